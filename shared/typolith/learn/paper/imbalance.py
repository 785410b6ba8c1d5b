"""The occupancy paper's remedies for one class that outnumbers the rest."""

import warnings

import numpy as np

from typolith.learn.features import Floats, Ints
from typolith.learn.metrics import confusion, macro_f1

IN_WORDS = {
    "none": "",
    "weights": " with class weights",
    "focal": " with focal loss",
    "nearmiss": " after NearMiss",
    "threshold": "",
}
NEIGHBOURS = 3


def class_weights(targets: Ints) -> Floats:
    """A weight for each row, such that all classes weigh the same and the mean weight is 1.

    >>> class_weights(np.array([0, 0, 0, 2])).round(2).tolist()
    [0.67, 0.67, 0.67, 2.0]
    """
    counts = np.bincount(targets)
    return len(targets) / (np.count_nonzero(counts) * counts[targets])


def near_miss(matrix: Floats, targets: Ints) -> Ints:
    """The rows left when NearMiss-3 has cut the commonest class to at most the size of all the others."""
    from imblearn.under_sampling import NearMiss

    common = targets == np.bincount(targets).argmax()
    others = int((~common).sum())
    if not 0 < others < common.sum():
        return np.arange(len(targets))
    neighbours = min(NEIGHBOURS, others)
    sampler = NearMiss(version=3, n_neighbors=neighbours, n_neighbors_ver3=neighbours)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that fewer rows lie on the border
        sampler.fit_resample(matrix, common)
    return np.sort(sampler.sample_indices_)


def best_threshold(probabilities: Floats, targets: Ints, common: int) -> float:
    """The threshold for the class `common` that gives the best macro F1; of equals, the nearest to a half."""

    def f1(threshold: float) -> float:
        predicted = moved(probabilities, common, threshold).argmax(axis=1)
        return macro_f1(confusion(targets, predicted, probabilities.shape[1]))

    return max(sorted(range(5, 96), key=lambda percent: abs(percent - 50)), key=lambda p: f1(p / 100)) / 100


def moved(probabilities: Floats, common: int, threshold: float) -> Floats:
    """Probabilities by which `common` beats another class only with over `threshold` of their joint vote.

    >>> moved(np.array([[0.6, 0.4]]), 0, 0.6).round(2).tolist()
    [[0.5, 0.5]]
    """
    scaled = probabilities.copy()
    scaled[:, common] *= (1 - threshold) / threshold
    return scaled / scaled.sum(axis=1, keepdims=True)
