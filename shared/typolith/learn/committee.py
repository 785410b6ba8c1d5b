"""A committee: each member leaves out one fold, and so can judge that fold's labels. Their mean predicts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from typolith.learn.choices import normalised
from typolith.learn.features import Floats, Ints, Mask
from typolith.learn.learner import Fitted

BALANCE = 0.5
"""Classes are weighted by their share to the minus this power, and the probabilities corrected for it."""
ALL = -1
"""In place of a member's number: the mean of all."""
MOST_MEMBERS = 10

Matrix = NDArray[np.float32]


@dataclass(frozen=True)
class Lessons:
    names: list[str]
    matrix: Matrix
    targets: Ints
    weights: Floats
    folds: Ints
    class_count: int

    @cached_property
    def members(self) -> int:
        return int(self.folds.max()) + 1

    @cached_property
    def totals(self) -> Floats:
        return np.bincount(self.targets, self.weights, self.class_count).astype(float)

    @cached_property
    def class_weights(self) -> Floats:
        return ((self.totals + 1) / (self.totals.max() + 1)) ** -BALANCE

    @cached_property
    def balanced_weights(self) -> Floats:
        return self.weights * self.class_weights[self.targets]

    def taught_to(self, member: int) -> Mask:
        """All rows but those of its fold. If there is only one fold, it has them all."""
        return (self.folds != member) | (self.folds == member).all()

    def fitted(self, learner: str, arrays: dict[str, np.ndarray], **settings: int) -> Fitted:
        common = {"features": self.names, "members": self.members}
        return Fitted(
            learner, self.class_count, common | settings, arrays | {"class_weights": self.class_weights}
        )


def check_committee(fitted: Fitted) -> None:
    names, members = fitted.settings["features"], fitted.settings["members"]
    weights = fitted.arrays["class_weights"]
    if not (
        isinstance(names, list)
        and all(isinstance(name, str) for name in names)
        and len(set(names)) == len(names)
        and isinstance(members, int)
        and 1 <= members <= MOST_MEMBERS
        and weights.shape == (fitted.class_count,)
        and ((weights > 1e-9) & (weights < 1e9)).all()
    ):
        raise ValueError("its settings do not fit its committee")


def mean_scores(
    fitted: Fitted, matrix: Matrix, members: Ints, sums: Callable[[Ints, Matrix], Floats]
) -> Floats:
    """Each row's scores from the member given for it, or from `ALL`. `sums` adds up some members' scores."""
    scores, everyone = np.empty((len(matrix), fitted.class_count)), np.arange(fitted.settings["members"])
    for member in np.unique(members):
        judges, rows = everyone if member == ALL else np.array([member]), members == member
        scores[rows] = sums(judges, matrix.compress(rows, axis=0)) / len(judges)
    return scores


def unbalanced(fitted: Fitted, odds: Floats) -> Floats:
    """Probabilities from odds that were learned with the class weights."""
    return normalised(odds / fitted.arrays["class_weights"])
