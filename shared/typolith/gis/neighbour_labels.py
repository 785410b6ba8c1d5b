"""What the labels nearby say of a building. Its own label, and any at the same point, never count."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit
from numpy.typing import NDArray

from typolith.gis.nearby import CHUNK_ROWS, Finder
from typolith.gis.neighbourhood import REACH
from typolith.gis.stock import Stock
from typolith.learn.features import Floats, Ints
from typolith.threads import chunks, map_threads

NEIGHBOURS = 16
MOST_CLASSES = 8
WEIGHINGS = ("next_door", "nearby", "of_similar_size", "of_same_size", "of_large_neighbours")
NEAR = 60.0
"""A building with a label within this many metres is among labelled neighbours."""


def voting_classes(shares: Floats) -> Ints:
    """The classes that get features: the commonest few, commonest first."""
    return np.argsort(-shares, kind="stable")[:MOST_CLASSES]


def feature_names(classes: list[str], shares: Floats) -> list[str]:
    names = [classes[target] for target in voting_classes(shares)]
    return [
        "distance_to_label",
        *(f"labels_{how}" for how in WEIGHINGS),
        *(f"{name}_share_{how}" for how in WEIGHINGS for name in names),
        *(f"{what}_{name}" for name in names[1:] for what in ("gap_to", "distance_to_third", "nearness_of")),
    ]


def situations(features: Floats) -> Ints:
    """0 among labelled neighbours, 1 in an unlabelled block and 2 with no label in reach."""
    return np.digitize(features[:, 0], [NEAR, REACH])


def votes_nearby(features: Floats, shares: Floats) -> Floats:
    """Each class's share of the labels on nearby buildings of similar size."""
    voting, votes = voting_classes(shares), np.zeros((len(features), len(shares)))
    first = 1 + len(WEIGHINGS) + WEIGHINGS.index("of_similar_size") * len(voting)
    votes[:, voting] = features[:, first : first + len(voting)]
    return votes


@dataclass(frozen=True)
class KnownLabels:
    """The labels in view, with those at one point taken together."""

    stock: Stock
    buildings: Ints
    """One for each labelled point."""
    votes: Floats
    """The share of each voting class at each point."""
    finder: Finder
    rare: list[tuple[Ints, Finder]]
    """For each voting class but the commonest, its buildings and a finder of them."""

    @classmethod
    def of(cls, stock: Stock, known: Ints, shares: Floats) -> Self:
        _, first, point, counts = np.unique(stock.points[known], True, True, True)
        votes = np.column_stack(
            [np.bincount(point, stock.targets[known] == target) / counts for target in voting_classes(shares)]
        )
        buildings = known[first]
        rare = [buildings[column > 0] for column in votes.T[1:]]
        finders = [(found, Finder(stock.centres[found])) for found in rare]
        return cls(stock, buildings, votes, Finder(stock.centres[buildings]), finders)

    def features(self, buildings: Ints) -> NDArray[np.float32]:
        """The columns of `feature_names`."""
        parts = map_threads(lambda part: self._features(buildings[part]), chunks(len(buildings), CHUNK_ROWS))
        return np.vstack(parts or [self._features(buildings)])

    def _features(self, buildings: Ints) -> NDArray[np.float32]:
        sizes, centres = self.stock.sizes[buildings], self.stock.centres[buildings]
        distances, which = _others(*self.finder.nearest(centres, NEIGHBOURS + 1, REACH))
        others = np.append(self.buildings, 0)[which]
        totals, votes, gap_to_commonest = _weigh(
            distances, which, sizes, self.stock.sizes[others], self.votes
        )
        columns = [np.minimum(distances[:, 0], REACH), np.log(totals + 1e-12), votes]
        for members, finder in self.rare:
            distances, which = _others(*finder.nearest(centres, 4, REACH))
            radii = (
                np.exp(sizes / 2) / 2 + np.exp(self.stock.sizes[np.append(members, 0)[which[:, 0]]] / 2) / 2
            )
            gap = np.clip(distances[:, 0] - radii, 0, REACH)
            columns += [gap, np.minimum(distances[:, 2], REACH), (gap_to_commonest + 5) / (gap + 5)]
        return np.column_stack(columns).astype(np.float32)


def _others(distances: Floats, which: Ints) -> tuple[Floats, Ints]:
    own = distances[:, :1] == 0
    return np.where(own, distances[:, 1:], distances[:, :-1]), np.where(own, which[:, 1:], which[:, :-1])


@njit(cache=True, nogil=True)
def _weigh(
    distances: Floats, which: Ints, sizes: Floats, other_sizes: Floats, votes: Floats
) -> tuple[Floats, Floats, Floats]:
    """For each of `WEIGHINGS`, the labels' whole weight and each class's share; and the gap to the commonest."""
    count, classes = len(distances), votes.shape[1]
    totals, shares = np.zeros((count, len(WEIGHINGS))), np.zeros((count, len(WEIGHINGS) * classes))
    gap_to_commonest = np.full(count, REACH)
    for row in range(count):
        radius = np.exp(sizes[row] / 2) / 2
        for rank in range(distances.shape[1]):
            distance, other = distances[row, rank], which[row, rank]
            if distance > REACH:
                break
            side, unlike = np.exp(other_sizes[row, rank] / 2), abs(sizes[row] - other_sizes[row, rank])
            gap = max(distance - radius - side / 2, 0.0)
            if votes[other, 0] > 0:
                gap_to_commonest[row] = min(gap_to_commonest[row], gap)
            weights = (
                1 / (gap + 3) ** 3,
                1 / (distance + 30),
                np.exp(-2 * unlike**2) / (gap + 10) ** 2,
                np.exp(-20 * unlike) / (gap + 30),
                min(side * side, 1000) / (gap + 5) ** 2,
            )
            for how, weight in enumerate(weights):
                totals[row, how] += weight
                for voted in range(classes):
                    shares[row, how * classes + voted] += weight * votes[other, voted]
        for column in range(shares.shape[1]):
            total = totals[row, column // classes]
            shares[row, column] = shares[row, column] / total if total > 0 else np.nan
    return totals, shares, gap_to_commonest
