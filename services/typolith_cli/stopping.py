"""Ctrl-C and `kill` end a command the same way: its clean-up runs, and it says that it was stopped."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

INTERRUPTED = 128 + signal.SIGINT


@contextmanager
def stoppable() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # only that one gets signals
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except SystemExit as end:
        if end.code == INTERRUPTED:  # Typer's answer to KeyboardInterrupt
            print("Stopped. No results were left half-written.", file=sys.stderr)
        raise
    finally:
        signal.signal(signal.SIGTERM, before)
