"""Which features a model relies on, whatever its learner."""

from dataclasses import replace

import numpy as np
import pandas as pd

from typolith.learn.features import Features
from typolith.learn.learner import predict
from typolith.learn.model import Model

ROWS_PER_CLASS = 500


def feature_importance(model: Model, features: Features, labels: pd.Series) -> dict[str, float]:
    """How far the probability of the true class falls when each number is shuffled; largest first.

    The rows must be ones that the model did not learn from. Every class counts the same.
    """
    random = np.random.default_rng(0)
    truth = pd.Index(list(model.info.classes)).get_indexer(labels)
    samples = [
        random.permutation(np.flatnonzero(truth == i))[:ROWS_PER_CLASS] for i in np.unique(truth[truth >= 0])
    ]
    if not samples:
        return {}
    rows = np.concatenate(samples)
    features, truth, order = features.take(rows), truth[rows], random.permutation(len(rows))
    weights = 1 / np.bincount(truth)[truth]

    def sureness(numbers: pd.DataFrame) -> float:
        probabilities = predict(model.fitted["main"], replace(features, numbers=numbers)).probabilities
        return float(np.average(probabilities[np.arange(len(truth)), truth], weights=weights))

    numbers, whole = features.numbers, sureness(features.numbers)
    falls = {
        name: round(whole - sureness(numbers.assign(**{name: numbers[name].to_numpy()[order]})), 5)
        for name in numbers
    }
    return dict(sorted(falls.items(), key=lambda item: -item[1]))
