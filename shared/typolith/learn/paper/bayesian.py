"""The occupancy paper's Bayesian network: each kernel weight is a normal distribution, trained by Flipout.

The loss is the evidence lower bound: the data's loss, plus the distributions' KL divergence from a
standard normal prior, shared among the rows. A prediction is the mean of 100 networks drawn from them.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from typolith.learn.features import Features
from typolith.learn.learner import Fitted, Prediction, Training
from typolith.learn.paper import dense
from typolith.learn.paper import training as shared
from typolith.learn.paper.backend import keras, ops
from typolith.learn.paper.imbalance import IN_WORDS
from typolith.learn.paper.inputs import Encoding
from typolith.learn.paper.training import Batch, Layout, Schedule, Weights
from typolith.learn.status import entropy

HIDDEN = (26, 13, 8, 4)
LAYERS = range(len(HIDDEN) + 1)
PASSES = 100
FIRST_LOG_SPREAD = -4.0
LEAST_ROWS = 3000
"""The KL term is shared among at least this many rows: with fewer, the prior would drown the labels."""
SCHEDULE = Schedule(learning_rate=5e-3, most_epochs=150, patience=15, least_gain=0.002)


def fit(training: Training) -> Fitted:
    training = replace(training, imbalance=training.imbalance or "weights")
    encoding = Encoding.learn(training)
    matrix, random = encoding.encode(training.features), np.random.default_rng(0)
    first = shared.first_weights(_layout(encoding.width, training.class_count), random)
    for layer in LAYERS:
        first[f"log_spread{layer}"][:] = FIRST_LOG_SPREAD
    flat_batches = dense.flat_batches(training, matrix, np.arange(len(matrix)), random)

    def batches() -> Iterator[Batch]:
        for (rows,), classes, weights in flat_batches():
            yield [rows, np.full((len(rows), 1), max(len(matrix), LEAST_ROWS), np.int32)], classes, weights

    weights, epochs = shared.train(training, _forward, first, batches, SCHEDULE)
    words = f"Bayesian network{IN_WORDS[str(training.imbalance)]} ({epochs} epochs, {PASSES} passes)"
    return Fitted(
        training.learner, training.class_count, encoding.settings() | {"description": words}, weights
    )


def check(fitted: Fitted) -> None:
    shared.check_weights(fitted, _layout(Encoding.of(fitted).width, fitted.class_count))
    if any(fitted.arrays[f"log_spread{layer}"].max(initial=0) > 5 for layer in LAYERS):
        raise ValueError("its weights are spread too wide")


def predict(fitted: Fitted, features: Features) -> Prediction:
    """Every row meets the same 100 networks, so its answer does not depend on the other rows."""
    random, kernels = np.random.default_rng(0), []
    for layer in LAYERS:
        mean, spread = fitted.arrays[f"kernel{layer}"], np.exp(fitted.arrays[f"log_spread{layer}"])
        kernels.append(ops.array(mean + spread * random.standard_normal((PASSES, *mean.shape), np.float32)))

    def mean_of_passes(signal: Any) -> Any:
        for layer in LAYERS:
            signal = ops.matmul(_activated(signal, layer), kernels[layer]) + fitted.arrays[f"bias{layer}"]
        log_chances = ops.log_softmax(signal)  # by pass, row and class
        chances = ops.exp(log_chances)
        entropies = -ops.sum(chances * log_chances, axis=2, keepdims=True)
        return ops.mean(ops.concatenate([chances, entropies], axis=2), axis=0)

    means = shared.in_batches(mean_of_passes, Encoding.of(fitted).encode(features), 512).astype(float)
    probabilities = means[:, :-1] / means[:, :-1].sum(axis=1, keepdims=True)
    aleatoric = np.minimum(means[:, -1], entropy(probabilities))
    return Prediction(
        probabilities, {"aleatoric": aleatoric, "epistemic": entropy(probabilities) - aleatoric}
    )


def divergence(mean: Any, log_spread: Any) -> Any:
    """The KL divergence of these normal distributions from the standard one."""
    mean, log_spread = ops.cast(mean, "float32"), ops.cast(log_spread, "float32")
    return ops.sum((ops.square(mean) + ops.exp(2 * log_spread) - 1) / 2 - log_spread)


def flipout(signal: Any, mean: Any, log_spread: Any, seeds: Any) -> Any:
    """`signal` times a drawn kernel. Random signs turn the batch's one draw into another for each row."""

    def signs(like: Any) -> Any:
        return ops.cast(keras.random.randint(ops.shape(like), 0, 2, seed=seeds) * 2 - 1, signal.dtype)

    noise = ops.exp(log_spread) * keras.random.normal(mean.shape, dtype=signal.dtype, seed=seeds)
    centre = ops.matmul(signal, mean)
    return centre + ops.matmul(signal * signs(signal), noise) * signs(centre)


def _layout(width: int, class_count: int) -> Layout:
    """No layer is narrower than the classes are many."""
    shapes = dense.layout(width, tuple(max(size, class_count) for size in HIDDEN), class_count)
    return {**shapes, **{f"log_spread{layer}": shapes[f"kernel{layer}"] for layer in LAYERS}}


def _activated(signal: Any, layer: int) -> Any:
    return ops.leaky_relu(signal) if layer else signal


def _forward(weights: Weights, inputs: list[Any], seeds: Any) -> tuple[Any, Any]:
    signal, training_rows = inputs
    penalty = 0.0
    for layer in LAYERS:
        mean, log_spread = weights[f"kernel{layer}"], weights[f"log_spread{layer}"]
        signal = flipout(_activated(signal, layer), mean, log_spread, seeds) + weights[f"bias{layer}"]
        penalty += divergence(mean, log_spread)
    return signal, penalty / ops.cast(training_rows[0, 0], "float32")
