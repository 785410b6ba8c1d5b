"""What one stage of a job used: time, memory, a machine and money."""

import os
import platform
import sys
import time
from typing import Literal

import psutil

from typolith.progress import Phase, Progress
from typolith.qoa.prices import Prices
from typolith.summary import Record
from typolith.threads import thread_count

StageName = Literal["collection", "ml", "finishing"]


class Machine(Record):
    system: str
    cores: int
    """That the job may use."""
    memory_gb: float
    gpus: int
    """That the job used."""

    @classmethod
    def this(cls) -> "Machine":
        networks = sys.modules.get("typolith.learn.paper.backend")  # only they use a GPU
        return cls(
            system=f"{platform.system()} {platform.machine()}",
            cores=thread_count(),
            memory_gb=round(psutil.virtual_memory().total / 2**30, 1),
            gpus=int(getattr(networks, "ON_GPU", False)),
        )


class Stage(Record):
    seconds: float
    """More than the sum of the phases, since libraries load between them."""
    cpu_seconds: float = 0
    """Of the process and of the children that it waited for."""
    peak_memory_mb: float
    phases: list[Phase]
    machine: Machine
    priced_as: str
    cost: float
    currency: str


class Meter:
    """Runs from its making, which is also when a faulty price table is refused."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._earlier_phases = progress, len(progress.phases)
        self._prices, self._start = Prices.load(), time.perf_counter()
        self._cpu_start = _cpu_seconds()

    def read(self) -> Stage:
        seconds, machine = time.perf_counter() - self._start, Machine.this()
        phases = self._progress.phases[self._earlier_phases :]
        peak = max([psutil.Process().memory_info().rss / 1e6, *(phase.peak_memory_mb for phase in phases)])
        priced_as, per_hour = self._prices.cheapest(machine.cores, peak * 1e6 / 2**30, machine.gpus)
        return Stage(
            seconds=round(seconds, 3),
            cpu_seconds=round(_cpu_seconds() - self._cpu_start, 2),
            peak_memory_mb=round(peak, 1),
            phases=phases,
            machine=machine,
            priced_as=priced_as,
            cost=round(per_hour * seconds / 3600, 9),
            currency=self._prices.currency,
        )


def _cpu_seconds() -> float:
    return sum(os.times()[:4])
