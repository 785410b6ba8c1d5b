"""The phases of a job: told to a listener as they run, and measured."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

Listener = Callable[[str, float], None]
"""Called with a phase's name and the share of it that is done."""

Advance = Callable[[float], None]
"""Called with the share of the current phase that is done."""


@dataclass(frozen=True)
class Phase:
    name: str
    seconds: float
    peak_memory_mb: float


@dataclass
class Progress:
    listener: Listener = lambda name, share: None
    phases: list[Phase] = field(default_factory=list)
    tell: Callable[[str], None] = lambda note: None
    """Called with what the user should know at once."""

    @contextmanager
    def phase(self, name: str) -> Iterator[Advance]:
        """Measure one phase. Its name is shown to users, as in "Meshing"."""
        from typolith.qoa.memory import PeakMemory

        start = time.perf_counter()
        self.listener(name, 0.0)
        with PeakMemory() as peak:
            yield lambda share: self.listener(name, share)
        self.listener(name, 1.0)
        self.phases.append(Phase(name, round(time.perf_counter() - start, 3), peak.megabytes))
