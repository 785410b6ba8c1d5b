"""Requests to the gateway: retried while it is away or busy, with its problems raised as our errors."""

import math
import random
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import httpx

from typolith.errors import InputError, TypolithError
from typolith.jobs.refusals import ConflictError, NotFoundError, TooLargeError, UnavailableError
from typolith.jobs.store import CHUNK_BYTES
from typolith.jobs.views import Part

_PASSING = (408, 429, 500, 502, 503, 504)
_REFUSALS = {404: NotFoundError, 409: ConflictError, 413: TooLargeError}


class Gateway:
    def __init__(self, url: str, key: str, patience: float) -> None:
        self._url, self._patience = url.rstrip("/"), patience
        self._key = {"Authorization": f"Bearer {key}"}
        self._http = httpx.Client(timeout=httpx.Timeout(300, connect=10))
        self._has_answered = False

    def close(self) -> None:
        self._http.close()

    def call(self, method: str, path: str, headers: dict[str, str] | None = None, **request: Any) -> Any:
        """The JSON of the answer to a request under /v1."""
        url, headers = f"{self._url}/v1/{path}", self._key | (headers or {})
        response = self._retrying(lambda: self._http.request(method, url, headers=headers, **request))
        return response.json() if response.content else None

    def download(self, path: str, target: Path) -> None:
        def fetch() -> httpx.Response:
            with self._http.stream("GET", f"{self._url}/v1/{path}", headers=self._key) as response:
                if response.is_success:
                    with target.open("wb") as file:
                        file.writelines(response.iter_bytes())
                else:
                    response.read()
                return response

        self._retrying(fetch)

    def put_part(self, part: Part, path: Path) -> None:
        """The key goes to the gateway only, never to a presigned address."""
        url, key = (self._url + part.url, self._key) if part.url.startswith("/") else (part.url, {})
        headers = key | {"Content-Length": str(part.size)}
        self._retrying(lambda: self._http.put(url, headers=headers, content=_pieces(path, part)))

    def _retrying(self, send: Callable[[], httpx.Response]) -> httpx.Response:
        deadline, pause = math.inf, 0.1
        while True:
            try:
                response = send()
            except httpx.TransportError as error:
                cause = (
                    f"{self._url} does not answer ({error}). Check TYPOLITH_URL, and that the service runs."
                )
                if not self._has_answered and isinstance(
                    error, httpx.ConnectError
                ):  # a wrong address, most often
                    deadline = min(deadline, time.monotonic() + 1)
            else:
                self._has_answered = True
                if response.status_code not in _PASSING:
                    return _checked(response)
                cause = _detail(response)
            deadline = min(deadline, time.monotonic() + self._patience)  # so, from the first failure
            if time.monotonic() + pause > deadline:
                raise UnavailableError(cause)
            time.sleep(pause * random.uniform(0.5, 1))
            pause = min(2 * pause, 5)


def _pieces(path: Path, part: Part) -> Iterator[bytes]:
    with path.open("rb") as file:
        file.seek(part.offset)
        for start in range(0, part.size, CHUNK_BYTES):
            yield file.read(min(CHUNK_BYTES, part.size - start))


def _checked(response: httpx.Response) -> httpx.Response:
    if response.is_success:
        return response
    error_type = _REFUSALS.get(response.status_code, InputError) if _is_problem(response) else TypolithError
    raise error_type(_detail(response))


def _is_problem(response: httpx.Response) -> bool:
    return response.headers.get("content-type") == "application/problem+json"


def _detail(response: httpx.Response) -> str:
    if _is_problem(response):
        return str(response.json()["detail"])
    return (
        f"{response.url.host} answered {response.status_code} {response.reason_phrase}. Check TYPOLITH_URL."
    )
