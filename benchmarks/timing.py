"""Time a command from outside, and print figures as Markdown."""

import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

TYPOLITH = [sys.executable, "-m", "typolith_cli"]
SECONDS_BETWEEN_LOOKS = 0.1


@dataclass(frozen=True)
class Run:
    seconds: float
    gigabytes: float
    """The most that the process and its children were seen to hold together."""
    output: str
    stopped: bool = False

    def __str__(self) -> str:
        return f"over {self.seconds:.0f} s" if self.stopped else f"{self.seconds:.2f} s"

    @property
    def memory(self) -> str:
        return f"{self.gigabytes:.2f} GB"

    def over(self, other: "Run") -> str:
        return f"{'over ' * self.stopped}{self.seconds / other.seconds:.1f}×"


def run(*command: object, limit: float | None = None) -> Run:
    """A fresh process, which is stopped after `limit` seconds. If it fails, so does the benchmark."""
    with tempfile.TemporaryFile("w+") as output:
        start, peak, done = time.perf_counter(), [0], threading.Event()
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=subprocess.STDOUT)

        def watch() -> None:
            while not done.wait(SECONDS_BETWEEN_LOOKS):
                with suppress(psutil.Error):
                    family = [process, *process.children(recursive=True)]
                    peak[0] = max(peak[0], sum(member.memory_info().rss for member in family))
                    if limit and time.perf_counter() - start > limit:
                        process.kill()

        threading.Thread(target=watch, daemon=True).start()
        process.communicate()
        seconds = time.perf_counter() - start
        done.set()
        output.seek(0)
        found = Run(seconds, peak[0] / 1e9, output.read(), stopped=bool(limit and seconds > limit))
    if process.returncode and not found.stopped:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{found.output}")
    return found


def step(name: str, *arguments: object, limit: float | None = None) -> Run:
    """A function of steps.py, in a fresh process."""
    return run(sys.executable, Path(__file__).with_name("steps.py"), name, *arguments, limit=limit)


def flags(options: dict[str, Any]) -> list[object]:
    return [word for name, value in options.items() for word in (f"--{name}", value)]


def median(runs: Iterable[Run]) -> Run:
    runs = list(runs)
    middle = statistics.median_low(found.seconds for found in runs)
    return next(found for found in runs if found.seconds == middle)


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Each row is printed as soon as it is measured."""
    print(f"\n{title}\n\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
