"""The result columns that both kinds of job share: entropy and status."""

from typing import get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from typolith.learn.features import Floats, Mask
from typolith.summary import Status

NOISE_NOTE = (
    "Nothing is accepted: with their labels hidden, the labelled rows were predicted no better than "
    "by chance. The labels may be noise, too few, or about something that the input does not show."
)


def entropy(probabilities: Floats) -> Floats:
    """Shannon entropy in nats.

    >>> entropy(np.array([[0.5, 0.5], [1.0, 0.0]])).round(3)
    array([0.693, 0.   ])
    """
    return np.abs((probabilities * np.log(np.maximum(probabilities, 1e-30))).sum(axis=1))


def statuses(labelled: Mask, suspect: Mask, accepted: Mask, skipped: Mask) -> NDArray[np.str_]:
    return np.select(
        [skipped, labelled & suspect, labelled, accepted],
        ["skipped", "suspect", "given", "accepted"],
        "review",
    )


def status_counts(status: pd.Series) -> dict[Status, int]:
    counts = status.value_counts()
    return {name: int(counts.get(name, 0)) for name in get_args(Status)}
