"""Ways to hide labelled rows. Each depends on the rows' group numbers and classes, never on their order."""

import numpy as np
from numpy.typing import NDArray

from typolith.learn.features import Ints, Mask


def grouped_folds(groups: Ints, targets: Ints, count: int, seed: int = 0) -> Ints:
    """Each row's fold, from 0. A group stays whole, and each class's groups are spread over the folds.

    With fewer groups than `count`, the last folds are empty.

    >>> grouped_folds(np.array([7, 7, 8, 9]), np.array([0, 0, 0, 1]), 2).tolist()
    [1, 1, 0, 0]
    """
    group_of_row, place, _ = _shuffled_by_class(groups, targets, seed)
    return (place % count)[group_of_row]


def hold_out(groups: Ints, targets: Ints, share: float, seed: int = 0) -> Mask:
    """The rows to hide: `share` of each class's groups, at least one, and never the only one.

    With one group for each row, this is the papers' random split.
    """
    group_of_row, place, stratum = _shuffled_by_class(groups, targets, seed)
    sizes = np.bincount(stratum)
    hidden = np.minimum(np.maximum(np.round(sizes * share), 1), sizes - 1)
    first_place = sizes.cumsum() - sizes
    return (place - first_place[stratum] < hidden[stratum])[group_of_row]


def _shuffled_by_class(groups: Ints, targets: Ints, seed: int) -> tuple[Ints, Ints, Ints]:
    """Each row's group; each group's place when sorted by stratum and then by lot; and its stratum.

    A group's stratum is the rank of its rarest class, so that rare classes are spread first.
    """
    names, group_of_row = np.unique(groups, return_inverse=True)
    rarity = _ranks(np.argsort(np.bincount(targets), kind="stable"))
    stratum = np.full(len(names), len(rarity))
    np.minimum.at(stratum, group_of_row, rarity[targets])
    return group_of_row, _ranks(np.lexsort((lots(names, seed), stratum))), stratum


def _ranks(order: Ints) -> Ints:
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    return ranks


def lots(numbers: Ints, seed: int) -> NDArray[np.uint64]:
    """The SplitMix64 hash, which unlike numpy's generators cannot change between versions."""
    bits = numbers.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
