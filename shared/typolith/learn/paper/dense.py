"""The occupancy paper's network: hidden layers of 30 and 15, with class weights or focal loss."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from typolith.learn.features import Features, Ints
from typolith.learn.learner import Fitted, Prediction, Training
from typolith.learn.paper import training as shared
from typolith.learn.paper.backend import ops
from typolith.learn.paper.imbalance import IN_WORDS
from typolith.learn.paper.inputs import Encoding
from typolith.learn.paper.training import Batch, Layout, Schedule, Weights
from typolith.learn.splits import hold_out

HIDDEN = (30, 15)
SCHEDULE = Schedule(learning_rate=3e-3, most_epochs=150, patience=7, least_gain=0.002)
LEAST_GROUPS_TO_SPARE = 50


def fit(training: Training) -> Fitted:
    training = replace(training, imbalance=training.imbalance or "weights")
    encoding = Encoding.learn(training)
    matrix, random = encoding.encode(training.features), np.random.default_rng(0)
    watched = _rows_to_watch(training)
    classes = shared.one_hot(training.targets[watched], training.class_count)
    loss, row_weights = shared.loss_function(training.imbalance == "focal"), shared.row_weights(training)

    def held_out_loss(weights: Weights) -> float:
        return float(loss(classes, _forward(weights, [matrix[watched]])[0], row_weights[watched]))

    weights, epochs = shared.train(
        training,
        _forward,
        shared.first_weights(layout(encoding.width, HIDDEN, training.class_count), random),
        flat_batches(training, matrix, np.flatnonzero(~watched), random),
        SCHEDULE,
        held_out_loss if watched.any() else None,
    )
    words = f"30-15 network{IN_WORDS[str(training.imbalance)]} ({epochs} epochs)"
    return Fitted(
        training.learner, training.class_count, encoding.settings() | {"description": words}, weights
    )


def check(fitted: Fitted) -> None:
    shared.check_weights(fitted, layout(Encoding.of(fitted).width, HIDDEN, fitted.class_count))


def predict(fitted: Fitted, features: Features) -> Prediction:
    matrix = Encoding.of(fitted).encode(features)
    logits = shared.in_batches(lambda rows: _forward(fitted.arrays, [rows])[0], matrix, 4096)
    return Prediction(shared.probabilities(logits))


def layout(width: int, hidden: tuple[int, ...], class_count: int) -> Layout:
    shapes: dict[str, tuple[int, ...]] = {}
    for layer, (before, after) in enumerate(pairwise([width, *hidden, class_count])):
        shapes |= {f"kernel{layer}": (before, after), f"bias{layer}": (after,)}
    return shapes


def flat_batches(
    training: Training, matrix: NDArray[np.float32], rows: Ints, random: np.random.Generator
) -> Callable[[], Iterator[Batch]]:
    """Epochs over these rows, in about 50 steps each: a step costs more to start than to compute."""
    size = int(np.clip(2 ** np.ceil(np.log2(len(rows) / 64)), 32, 4096))
    weights = shared.row_weights(training)

    def epoch() -> Iterator[Batch]:
        for batch in rows[shared.epoch_of(len(rows), size, random)]:
            yield (
                [matrix[batch]],
                shared.one_hot(training.targets[batch], training.class_count),
                weights[batch],
            )

    return epoch


def _rows_to_watch(training: Training) -> NDArray[np.bool_]:
    """A tenth of the groups, kept out to tell when to stop; none if some class cannot spare them."""
    classes_of_groups = np.unique(np.column_stack([training.targets, training.groups]), axis=0)[:, 0]
    if np.unique(classes_of_groups, return_counts=True)[1].min() < LEAST_GROUPS_TO_SPARE:
        return np.zeros(len(training.targets), bool)
    return hold_out(training.groups, training.targets, 0.1)


def _forward(weights: Weights, inputs: list[Any], seeds: Any = None) -> tuple[Any, float]:
    signal = inputs[0]
    for layer in range(len(HIDDEN) + 1):
        signal = ops.matmul(ops.relu(signal) if layer else signal, weights[f"kernel{layer}"])
        signal += weights[f"bias{layer}"]
    return signal, 0.0
