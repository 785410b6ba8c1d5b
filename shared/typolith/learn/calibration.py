"""Confidence: the chance that a prediction is right, learned from predictions of hidden rows.

It is a Bayesian logistic regression on a few signals, such as the margin between the first two
choices, with an offset for each predicted class. Few hidden rows leave the weights uncertain, which
pulls confidence towards one half: a job with few labels accepts less, and so does a rare class.
"""

from collections.abc import Mapping
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator

from typolith.learn.features import Floats, Ints

Signals = Mapping[str, Floats]
"""Named evidence about each row's prediction, on scales of about one. "bias" is added."""

Prior = Mapping[str, tuple[float, float]]
"""The mean and standard deviation of each signal's weight, and of "bias", before any evidence."""

TRUSTING: Prior = {"bias": (-0.5, 1.5), "odds": (0.7, 0.4)}
"""For a learner of which nothing more is known: its log odds, taken with caution."""

CLASS_SPREAD = 0.5
LEAST_KAPPA = 0.15
NEARLY_ALL = 0.9
"""Where this share of the hidden rows is of one class, kappa says little."""


class Calibration(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    signals: list[str]
    weights: list[float]
    covariance: list[list[float]]
    class_offsets: list[float]
    class_variances: list[float]
    evidence: float
    """How many independent hidden rows it rests on."""
    informative: bool
    """False when the predictions were no better than chance. Then nothing is accepted."""

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        count = len(self.signals)
        if len(self.weights) != count or np.shape(self.covariance) != (count, count):
            raise ValueError("its weights do not fit its signals")
        if len(self.class_offsets) != len(self.class_variances):
            raise ValueError("its offsets do not fit its classes")
        return self

    def confidence(self, signals: Signals, predicted: Ints) -> Floats:
        design = _design(signals, self.signals, len(predicted))
        log_odds = (design * self.weights).sum(axis=1) + np.take(self.class_offsets, predicted)
        variance = np.einsum("ni,ij,nj->n", design, self.covariance, design)
        variance += np.take(self.class_variances, predicted)
        # MacKay's approximation of the mean of a sigmoid over a Gaussian.
        return _sigmoid(log_odds / np.sqrt(1 + np.pi * variance / 8)).round(4)


def log_odds(probabilities: Floats) -> Floats:
    """The log odds of each row's first choice: the signal named "odds".

    >>> log_odds(np.array([[0.5, 0.5], [0.1, 0.9]])).round(2)
    array([0. , 2.2])
    """
    best = np.clip(probabilities.max(axis=1), 1e-3, 1 - 1e-4)
    return np.log(best / (1 - best))


def calibrate(
    signals: Signals,
    predicted: Ints,
    truth: Ints,
    class_count: int,
    weights: Floats | None = None,
    prior: Prior = TRUSTING,
) -> Calibration:
    """Learn confidence from rows that were predicted while hidden.

    `weights` says how much independent evidence each row is: near copies should share a weight of one.
    """
    weights = np.ones(len(truth)) if weights is None else weights
    names, right = list(prior), predicted == truth
    design = _design(signals, names, len(truth))
    mean, spread = np.array(list(prior.values())).T
    coefficients, offsets = mean.copy(), np.zeros(class_count)
    for _ in range(100):  # Newton steps. The offsets do not touch each other, so they are solved for last.
        chance = _sigmoid(design @ coefficients + offsets[predicted])
        errors, bends = weights * (right - chance), weights * chance * (1 - chance)
        curvature = np.einsum("ni,n,nj->ij", design, bends, design) + np.diag(spread**-2.0)
        slope = np.einsum("ni,n->i", design, errors) - (coefficients - mean) / spread**2
        links = np.array([np.bincount(predicted, bends * column, class_count) for column in design.T])
        variances = 1 / (np.bincount(predicted, bends, class_count) + CLASS_SPREAD**-2)
        slopes = np.bincount(predicted, errors, class_count) - offsets / CLASS_SPREAD**2
        step = np.linalg.solve(curvature - links * variances @ links.T, slope - links * variances @ slopes)
        class_steps = variances * (slopes - step @ links)
        largest = np.abs(design @ step + class_steps[predicted]).max(initial=0)
        coefficients += step / max(1.0, largest / 2)
        offsets += class_steps / max(1.0, largest / 2)
        if largest < 1e-5:
            break
    return Calibration(
        signals=names,
        weights=coefficients.tolist(),
        covariance=np.linalg.inv(curvature).tolist(),
        class_offsets=offsets.tolist(),
        class_variances=variances.tolist(),
        evidence=float(weights.sum()),
        informative=kappa(truth, predicted, weights) >= LEAST_KAPPA or nearly_one_class(truth, weights),
    )


def kappa(truth: Ints, predicted: Ints, weights: Floats) -> float:
    """Cohen's kappa: 0 for agreement by chance, 1 for full agreement.

    >>> kappa(np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]), np.ones(4))
    0.0
    """
    if not len(truth):
        return 0.0
    count, shares = max(truth.max(), predicted.max()) + 1, weights / weights.sum()
    by_chance = (np.bincount(truth, shares, count) * np.bincount(predicted, shares, count)).sum()
    return float((shares[truth == predicted].sum() - by_chance) / max(1 - by_chance, 1e-9))


def nearly_one_class(truth: Ints, weights: Floats) -> bool:
    return bool(np.bincount(truth, weights).max(initial=0) > NEARLY_ALL * weights.sum())


def _design(signals: Signals, names: list[str], rows: int) -> Floats:
    return np.column_stack([np.ones(rows) if name == "bias" else signals[name] for name in names])


def _sigmoid(value: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(value / 2)
