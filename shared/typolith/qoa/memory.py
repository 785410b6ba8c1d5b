"""The most memory that this process and its children hold while some work runs."""

import resource
import sys
from contextlib import suppress
from threading import Event, Thread
from typing import Self

import psutil

SECONDS_BETWEEN_LOOKS = 0.2
_BYTES_PER_UNIT = 1 if sys.platform == "darwin" else 1024  # of ru_maxrss


class PeakMemory:
    """Looks five times a second. A new record for the process itself is caught however brief it is."""

    def __init__(self) -> None:
        self.megabytes = 0.0
        self._process, self._done = psutil.Process(), Event()
        self._watcher = Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._record = _process_record()
        self._note(self._process.memory_info().rss)
        self._watcher.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._done.set()
        self._watcher.join()
        record = _process_record()
        self._note(record if record > self._record else self._process.memory_info().rss)

    def _watch(self) -> None:
        while not self._done.wait(SECONDS_BETWEEN_LOOKS):
            with suppress(psutil.Error):  # a child may end meanwhile
                family = [self._process, *self._process.children(recursive=True)]
                self._note(sum(process.memory_info().rss for process in family))

    def _note(self, resident_bytes: int) -> None:
        self.megabytes = max(self.megabytes, round(resident_bytes / 1e6, 1))


def _process_record() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _BYTES_PER_UNIT
