"""The chances of the classes that were not predicted, and the next choices among them."""

import numpy as np
import pandas as pd

from typolith.learn.features import Floats, Ints

NEXT_CHOICES = ("second", "third")


def normalised(weights: Floats) -> Floats:
    return weights / weights.sum(axis=1, keepdims=True)


def calibrated_chances(probabilities: Floats, predicted: Ints, confidence: Floats) -> Floats:
    """The predicted class gets its confidence, and the others share the rest as the learner says.

    >>> calibrated_chances(np.array([[0.6, 0.3, 0.1]]), np.array([0]), np.array([0.8])).round(2)
    array([[0.8 , 0.15, 0.05]])
    """
    chances, rows = probabilities.copy(), np.arange(len(predicted))
    chances[rows, predicted] = 0
    chances *= ((1 - confidence) / np.maximum(chances.sum(axis=1), 1e-30))[:, None]
    chances[rows, predicted] = confidence
    return chances


def next_choices(
    probabilities: Floats, predicted: Ints, confidence: Floats, classes: list[str]
) -> pd.DataFrame:
    """Each of NEXT_CHOICES with its `_confidence`, which is never above the first choice's.

    >>> next_choices(np.array([[0.1, 0.9]]), np.array([1]), np.array([0.8]), ["a", "b"])
      second  second_confidence third  third_confidence
    0      a                0.2   NaN               NaN
    """
    others, rows = calibrated_chances(probabilities, predicted, confidence), np.arange(len(predicted))
    others[rows, predicted] = -1
    names, columns = pd.Series(classes, dtype="str"), {}
    for name in NEXT_CHOICES:
        best = others.argmax(axis=1)
        exists = others[rows, best] >= 0
        columns[name] = names.take(best).where(exists).reset_index(drop=True)
        chance = np.minimum(others[rows, best], confidence).round(4)
        columns[f"{name}_confidence"] = pd.Series(chance).where(exists)
        others[rows, best] = -1
    return pd.DataFrame(columns)
