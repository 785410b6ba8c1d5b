"""A worker as a process of its own: signals, its instance, and a port for health checks and metrics."""

import signal
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from typolith.jobs.settings import Settings
from typolith.jobs.worker import Worker


def run_until_stopped(
    make_worker: Callable[..., Worker], settings: Settings, host: str, port: int | None
) -> None:
    """Work until SIGTERM, Ctrl-C or a spot notice, then hand the current job back."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    if settings.metadata_url:
        from typolith.jobs.instance import Instance

        instance = Instance(settings.metadata_url, settings.auto_scaling_group)
        worker = make_worker(protect=instance.protect)
        in_background(instance.watch_for_interruption, stop)
    else:
        worker = make_worker()
    try:
        if port is not None:
            in_background(_status_server(worker, host, port).serve_forever)
        in_background(worker.run)
        stop.wait()
    finally:
        worker.stop()


def in_background(function: Callable[..., object], *arguments: Any) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()


def _status_server(worker: Worker, host: str, port: int) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if self.path not in ("/health", "/metrics"):
                return self.send_error(404)
            if self.path == "/health" and not worker.healthy:
                return self.send_error(503, "The worker cannot reach its queue")
            self.send_response(200)
            self.send_header("Content-Type", CONTENT_TYPE_LATEST)
            self.end_headers()
            self.wfile.write(generate_latest() if self.path == "/metrics" else b"ok\n")
            return None

        def log_message(self, *_: Any) -> None:
            """Health checks would drown the log."""

    return ThreadingHTTPServer((host, port), Handler)
