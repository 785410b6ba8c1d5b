"""Everything that the API does, as methods."""

import hashlib
import os
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from typolith.client.files import as_one_file, digest_of, inputs_in, is_reference, model_files, place_in
from typolith.client.http import Gateway
from typolith.errors import InputError
from typolith.jobs.refusals import NotFoundError
from typolith.jobs.request import with_files
from typolith.jobs.run import SUPERSEDED
from typolith.jobs.views import JobPage, JobView, LayerView, ModelView, QualityPage, UploadView, VersionView
from typolith.progress import Listener
from typolith.publish import publishing
from typolith.summary import SUMMARY_FILE

LOCAL_URL = "http://127.0.0.1:8000"
TRANSFERS = 4
FORM_BYTES = 16 << 20
"""A larger file is uploaded in parts."""

File = str | Path


class Client:
    """The service at `url` (TYPOLITH_URL), as the team of `key` (TYPOLITH_KEY) sees it.

    While the service is away or busy, a request is repeated for `patience` seconds.
    """

    def __init__(self, url: str | None = None, key: str | None = None, patience: float = 60) -> None:
        url = url or os.environ.get("TYPOLITH_URL") or LOCAL_URL
        key = (key or os.environ.get("TYPOLITH_KEY", "")).strip()
        if not url.startswith(("http://", "https://")):
            raise InputError(f"{url} is no address of a service. Give one such as {LOCAL_URL}.")
        if not (key.isascii() and key.isidentifier()):
            raise InputError(
                "There is no key. Set TYPOLITH_KEY to one from `typolith serve` or `typolith keys`."
            )
        self._gateway = Gateway(url, key, patience)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._gateway.close()

    def submit(
        self, files: File | Sequence[File], idempotency_key: str | None = None, **options: Any
    ) -> JobView:
        """One job, with the command line's options. A file is a path or a reference, as in layer:NAME."""
        files = [files] if isinstance(files, File) else list(files)
        return self._submit(self._uploaded({"files": files} | options), idempotency_key)

    def submit_each(
        self, folder: File, idempotency_key: str | None = None, **options: Any
    ) -> Iterator[JobView]:
        """A job for each file in the folder, as it is submitted. The options' files are uploaded once."""
        inputs, shared = inputs_in(Path(folder), options), self._uploaded(options)
        for path in inputs:
            yield self.submit(path, idempotency_key and f"{idempotency_key}/{path.name}", **shared)

    def export(self, job: str, to: str, **options: Any) -> JobView:
        """A job that exports another's results. The options are `decisions` and `system`."""
        return self._submit(self._uploaded({"kind": "export", "job": job, "to": to} | options))

    def job(self, job: str, wait: float = 0) -> JobView:
        return JobView(**self._gateway.call("GET", _path("jobs", job), params={"wait": wait}))

    def jobs(self, state: str | None = None) -> Iterator[JobView]:
        """The team's jobs, the newest first."""
        query = {"state": state} if state else {}
        while True:
            page = JobPage(**self._gateway.call("GET", "jobs", params=query))
            yield from page.jobs
            if page.next is None:
                return
            query["after"] = page.next

    def qoa(self, limit: int = 50, after: str | None = None) -> QualityPage:
        """The qoa.json of the team's latest jobs that made predictions."""
        query = {"limit": limit} | ({"after": after} if after else {})
        return QualityPage(**self._gateway.call("GET", "qoa", params=query))

    def wait(self, job: str, listener: Listener | None = None) -> JobView:
        """The job once it has ended, in whichever state. `listener` gets each phase and its share."""
        while not (view := self.job(job, wait=0.5 if listener else 30)).final:
            if listener:
                listener(view.phase or "Waiting for a worker", view.share)
        return view

    def download(self, job: str, out: File, extract: bool = False) -> list[Path]:
        """Wait for the job and put its results into the folder `out`, whole or not at all."""
        view, out = self.wait(job).raise_unless_succeeded(), Path(out)
        routes = {name: f"results/{name}" for name in view.results}
        routes |= {f"extract/{name}": f"extract/{name}" for name in view.extract if extract}
        # An earlier run's extract would not fit these results.
        stale = (*SUPERSEDED, "extract") if SUMMARY_FILE in routes else ()
        with publishing(out, {name.split("/")[0] for name in routes}, stale) as folder:
            urls = [f"{_path('jobs', job)}/{quote(route)}" for route in routes.values()]
            with ThreadPoolExecutor(TRANSFERS) as pool:
                list(pool.map(self._gateway.download, urls, [place_in(folder, name) for name in routes]))
        return [out / name for name in routes]

    def cancel(self, job: str) -> JobView:
        return JobView(**self._gateway.call("POST", _path("jobs", job, "cancel")))

    def retry(self, job: str) -> JobView:
        return JobView(**self._gateway.call("POST", _path("jobs", job, "retry")))

    def delete(self, job: str) -> None:
        self._gateway.call("DELETE", _path("jobs", job))

    def upload(self, file: File) -> UploadView:
        """A shapefile or a File Geodatabase is zipped first."""
        call = self._gateway.call
        with as_one_file(Path(file)) as path:
            if (size := path.stat().st_size) <= FORM_BYTES:
                return UploadView(**call("POST", "uploads", files={"file": (path.name, path.read_bytes())}))
            upload = UploadView(**call("POST", "uploads/parts", json={"name": path.name, "size": size}))
            with ThreadPoolExecutor(TRANSFERS) as pool:
                while upload.parts:  # a few at a time, since presigned addresses expire
                    list(pool.map(lambda part: self._gateway.put_part(part, path), upload.parts[:8]))
                    upload = UploadView(**call("GET", _path("uploads", upload.id)))
        return UploadView(**call("POST", _path("uploads", upload.id, "complete")))

    def models(self) -> list[ModelView]:
        return [ModelView(**model) for model in self._gateway.call("GET", "models")]

    def save_model(self, name: str, job: str) -> VersionView:
        """Keep a job's model as the next version of `name`."""
        return VersionView(**self._gateway.call("POST", _path("models", name), json={"job": job}))

    def upload_model(self, name: str, folder: File) -> VersionView:
        uploads = [self.upload(path).id for path in model_files(Path(folder))]
        return VersionView(**self._gateway.call("POST", _path("models", name), json={"uploads": uploads}))

    def delete_model(self, name: str, version: int | None = None) -> None:
        parts = () if version is None else ("versions", str(version))
        self._gateway.call("DELETE", _path("models", name, *parts))

    def layers(self) -> list[LayerView]:
        return [LayerView(**layer) for layer in self._gateway.call("GET", "layers")]

    def save_layer(self, name: str, file: File) -> LayerView:
        return LayerView(
            **self._gateway.call("PUT", _path("layers", name), json={"upload": self.upload(file).id})
        )

    def delete_layer(self, name: str) -> None:
        self._gateway.call("DELETE", _path("layers", name))

    def _submit(self, request: dict[str, Any], idempotency_key: str | None = None) -> JobView:
        # A header holds only short ASCII text.
        text = (idempotency_key or uuid.uuid4().hex).encode(errors="surrogatepass")
        key = {"Idempotency-Key": hashlib.sha256(text).hexdigest()}
        return JobView(**self._gateway.call("POST", "jobs", key, json=request))

    def _uploaded(self, options: dict[str, Any]) -> dict[str, Any]:
        def reference(option: str, file: File) -> str:
            if is_reference(file):
                return str(file)
            return self._local_model(Path(file)) if option == "model" else self.upload(file).reference

        return with_files({name: value for name, value in options.items() if value is not None}, reference)

    def _local_model(self, folder: Path) -> str:
        """It is kept under a name made from its content, so that it is uploaded once."""
        name = f"uploaded-{digest_of(model_files(folder))[:16]}"
        with suppress(NotFoundError):
            return ModelView(**self._gateway.call("GET", _path("models", name))).versions[-1].reference
        return self.upload_model(name, folder).reference


def _path(*segments: str) -> str:
    # Unquoted, a segment of dots would lead to another route.
    return "/".join(quote(segment, safe="").replace(".", "%2E") for segment in segments)
