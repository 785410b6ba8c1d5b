"""What a study found: each trial's accuracy, time and cost, and which trials no other beats."""

from collections.abc import Sequence
from typing import Literal

from typolith.qoa.meter import Machine
from typolith.spec import Kind
from typolith.summary import Record


class Figures(Record):
    learner: str
    label_source: str | None
    data_quality: dict[str, float]
    f1: float | None
    """On new types or blocks: weighted for elements, macro for buildings. None if none could be hidden."""
    random_f1: float | None
    """The same on a random split."""
    collection_seconds: float
    ml_seconds: float
    collection_cpu_seconds: float
    ml_cpu_seconds: float
    peak_memory_mb: float
    cost: float
    currency: str
    machine: Machine

    @property
    def seconds(self) -> float:
        return self.collection_seconds + self.ml_seconds


class Finding(Record):
    experiment: str
    value: str
    figures: Figures | None
    problem: str | None = None
    """Why the trial did not run."""
    ranked: bool = False
    """It has the job's own labels, and is not the same run as an earlier finding."""
    pareto: bool = False
    """No trial on the same labels is at least as accurate, quick and cheap, and better in one of these."""

    def point(self) -> tuple[float, ...]:
        """Its F1 negated, seconds and cost; or nothing, if it has no place in the ranking."""
        figures = self.figures
        return (
            (-figures.f1, figures.seconds, figures.cost)
            if self.ranked and figures and figures.f1 is not None
            else ()
        )


class Study(Record):
    format_version: Literal[1] = 1
    kind: Kind
    files: list[str]
    folds: int
    findings: list[Finding]
    """The first is the job as it was given."""
    notes: list[str]


def pareto_front(points: Sequence[tuple[float, ...]]) -> list[bool]:
    """Whether each point is beaten by no other. Less is better in every coordinate.

    >>> pareto_front([(1, 3), (2, 2), (2, 3), (1, 3)])
    [True, True, False, True]
    """
    return [
        not any(other != point and all(a <= b for a, b in zip(other, point, strict=True)) for other in points)
        for point in points
    ]
