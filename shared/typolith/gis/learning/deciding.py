"""From a learner's probabilities to a choice: neighbours agree, and rare classes get their due."""

import numpy as np

from typolith.gis.learning.stock import Stock
from typolith.gis.measuring.nearby import Finder
from typolith.gis.measuring.neighbourhood import NEXT_DOOR_REACH
from typolith.gis.parts import parts_of
from typolith.learn.calibration import Signals, log_odds
from typolith.learn.features import Floats, Ints

NEIGHBOURS = 8
NEAR_FAVOUR = 0.3
"""Among labelled neighbours, rare classes need less help."""


def normalised(weights: Floats) -> Floats:
    return weights / weights.sum(axis=1, keepdims=True)


def kinship(stock: Stock, one: Ints, other: Ints, distances: Floats) -> Floats:
    """From 0 to 1: how far two buildings are of a piece, being close together and alike in size."""
    sizes, other_sizes = stock.sizes[one], stock.sizes[other]
    gaps = np.maximum(distances - (np.exp(sizes / 2) + np.exp(other_sizes / 2)) / 2, 0)
    return np.exp(-((sizes - other_sizes) ** 2) / 2) / (1 + (gaps / 15) ** 2)


def agreed(stock: Stock, buildings: Ints, probabilities: Floats, strength: float) -> Floats:
    """A second pass: each of these buildings leans towards what was predicted of its like among them."""
    if not strength or len(buildings) < 2:
        return probabilities
    centres = stock.centres[buildings]
    finder, own, leaning = Finder(centres), np.log(probabilities + 1e-4), np.empty(probabilities.shape)
    for part in parts_of(len(buildings)):
        distances, which = finder.nearest(centres[part], NEIGHBOURS + 1, NEXT_DOOR_REACH)
        sums, totals = own[part].copy(), np.ones(len(which))
        for distance, other in zip(distances.T, which.T % len(buildings), strict=True):
            weights = strength * kinship(stock, buildings[part], buildings[other], distance) * (distance > 0)
            sums += weights[:, None] * own[other]
            totals += weights
        leaning[part] = normalised(np.exp(sums / totals[:, None]))
    return leaning


def chosen(probabilities: Floats, shares: Floats, favour: Floats | float) -> Ints:
    """The likeliest class, once rare ones are favoured: that is what raises macro F1.

    >>> probabilities, shares = np.array([[0.6, 0.4]]), np.array([0.9, 0.1])
    >>> chosen(probabilities, shares, 0), chosen(probabilities, shares, 0.5)
    (array([0]), array([1]))
    """
    return (probabilities * shares ** -np.reshape(favour, (-1, 1))).argmax(axis=1)


def signals(probabilities: Floats, predicted: Ints) -> Signals:
    return {"odds": log_odds(np.take_along_axis(probabilities, predicted[:, None], axis=1))}
