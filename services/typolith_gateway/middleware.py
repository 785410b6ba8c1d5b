"""Around every request: a limit on its body, safe headers, a log line and metrics."""

import logging
import time

from fastapi import HTTPException, Request
from prometheus_client import Histogram
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

BODY_BYTES = 1 << 20
_LIMIT = "typolith.body_limit"
_SECONDS = Histogram("typolith_request_seconds", "Time to answer a request.", ["route", "status"])
log = logging.getLogger(__name__)


def allow_body(request: Request, size: int, remedy: str) -> None:
    """Raise the limit for a route that reads its own body, once the key has been checked."""
    request.scope[_LIMIT] = (size, remedy)


class Watch:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, status, received = time.perf_counter(), 500, 0
        length = Headers(scope=scope).get("content-length", "")
        scope[_LIMIT] = (BODY_BYTES, "Send files as uploads.")

        def check(size: int) -> None:
            limit, remedy = scope[_LIMIT]
            if size > limit:
                raise HTTPException(413, f"The body may have {limit:,} bytes at most. {remedy}")

        async def receive_within_limit() -> Message:
            nonlocal received
            check(int(length) if length.isdecimal() else 0)
            message = await receive()
            received += len(message.get("body", b""))
            check(received)
            return message

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                headers["X-Content-Type-Options"] = "nosniff"
                if scope["path"].startswith("/v1/"):
                    headers.setdefault("Cache-Control", "no-store")
            await send(message)

        try:
            return await self._app(scope, receive_within_limit, send_with_headers)
        finally:
            _record(scope, status, time.perf_counter() - start)


def _record(scope: Scope, status: int, seconds: float) -> None:
    _SECONDS.labels(getattr(scope.get("route"), "name", "none"), status).observe(seconds)
    details = {
        "method": scope["method"],
        "path": scope["path"],
        "status": status,
        "seconds": round(seconds, 4),
        "team": scope.get("state", {}).get("team"),
        "job": scope.get("path_params", {}).get("job_id") or scope.get("state", {}).get("job"),
    }
    routine = scope["method"] == "GET" and status < 400
    log.log(logging.DEBUG if routine else logging.INFO, "Request", extra=details)
