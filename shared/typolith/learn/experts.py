"""The four experts of the default element learner, each giving every class a score.

- kernel: kernel ridge on all aspects, weighted by how well each fits this job's labels.
- portable: kernel ridge on the aspects that mean the same in any project.
- trees: extra trees on those same aspects.
- title: how like the class's own name and title the row's name is.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from typolith.learn.features import Features, Floats, Ints, Mask
from typolith.learn.similarity import Likeness, Singles, mixture
from typolith.learn.trees import forest_sums

EXPERTS = ("kernel", "portable", "trees", "title")
KERNELS = EXPERTS[:2]
SIMILAR = 3


@dataclass(frozen=True)
class Votes:
    """What the experts say about some rows."""

    scores: Floats
    """Rows × classes × EXPERTS."""
    possible: Mask
    """Rows × classes: whether the class had any example."""
    nearest: Floats
    """Rows × classes: the likeness of the class's most similar example."""
    similar: Ints
    """The most similar examples, one for each label and group; -1 where there are no more."""

    @classmethod
    def blank(cls, possible: Mask) -> "Votes":
        scores, nearest = (
            np.zeros((*possible.shape, len(EXPERTS)), np.float32),
            np.zeros(possible.shape, np.float32),
        )
        return cls(scores, possible, nearest, np.full((len(possible), SIMILAR), -1))

    @property
    def kernel_scores(self) -> Floats:
        """The kernel expert's, with minus infinity for a class that had no example."""
        return np.where(self.possible, self.scores[:, :, EXPERTS.index("kernel")], -np.inf)

    def take(self, rows: Ints | Mask) -> "Votes":
        return Votes(*(part[rows] for part in vars(self).values()))


def joined(parts: list[Votes]) -> Votes:
    return Votes(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True)
class Experts:
    members: Ints
    """The examples that they learned from, in order of class and then group."""
    aspect_weights: dict[str, dict[str, float]]
    """For each of KERNELS."""
    arrays: dict[str, NDArray[Any]]
    """The forest; and for each member its `target`, `group`, and the coefficients of each of KERNELS."""

    def votes(self, likeness: dict[str, Likeness], tree_rows: Singles, titles: Floats, rows: Ints) -> Votes:
        class_count = titles.shape[1]
        target, group = self.arrays["target"], self.arrays["group"]
        class_starts = np.flatnonzero(np.diff(target, prepend=-1))
        present = target[class_starts]
        votes = Votes.blank(np.tile(np.isin(np.arange(class_count), present), (len(rows), 1)))
        kernels = [mixture(likeness, self.aspect_weights[name], rows, self.members) for name in KERNELS]
        for place, kernel in enumerate(kernels):
            votes.scores[:, :, place] = kernel @ self.arrays[KERNELS[place]]
        votes.nearest[:, present] = np.maximum.reduceat(kernels[0], class_starts, axis=1)
        votes.scores[:, :, EXPERTS.index("trees")] = forest_sums(self.arrays, tree_rows[rows], class_count)
        votes.scores[:, :, EXPERTS.index("title")] = titles[rows]
        starts = np.flatnonzero(np.diff(target, prepend=-1) | np.diff(group, prepend=-1))
        votes.similar[:] = _best(np.maximum.reduceat(kernels[0], starts, axis=1), self.members[starts])
        return votes


def _best(likeness: Singles, examples: Ints) -> Ints:
    best = np.full((len(likeness), SIMILAR), -1)
    for place in range(min(SIMILAR, len(examples))):
        found = likeness.argmax(axis=1)
        best[:, place] = examples[found]
        likeness[np.arange(len(found)), found] = -1
    return best


def tree_inputs(features: Features, numbers: list[str], terms: dict[str, list[str]]) -> Singles:
    """The numbers, then for each field a 0 or 1 for each of these terms."""
    parts = [features.matrix(numbers)]
    for field, wanted in terms.items():
        of_row, distinct = pd.factorize(features.text(field))
        place = {term: column for column, term in enumerate(wanted)}
        present = np.zeros((len(distinct), len(wanted)), np.float32)
        for row, text in enumerate(distinct.tolist()):
            present[row, [place[term] for term in text.split() if term in place]] = 1
        parts.append(present[of_row])
    return np.hstack(parts)
