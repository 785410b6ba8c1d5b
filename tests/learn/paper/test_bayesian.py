from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from typolith.learn.features import Features
from typolith.learn.paper import bayesian
from typolith.learn.paper.backend import keras, ops
from typolith.learn.status import entropy


def test_divergence_by_hand():
    assert float(bayesian.divergence(np.zeros(3), np.zeros(3))) == 0
    assert float(bayesian.divergence(np.array([1.0]), np.log([2.0]))) == pytest.approx(2 - np.log(2))


def test_flipout_gives_each_row_its_own_draw_of_the_kernel():
    signal, mean = ops.ones((4000, 200)), ops.full((200, 1), 0.01, "float32")
    drawn = np.array(bayesian.flipout(signal, mean, ops.log(mean * 10), keras.random.SeedGenerator(0)))
    assert drawn.mean() == pytest.approx(2, abs=0.1)
    assert drawn.std() == pytest.approx(0.1 * np.sqrt(200), rel=0.2)


def test_overlap_is_aleatoric_and_the_unseen_is_epistemic(lopsided):
    fitted = bayesian.fit(lopsided("bayesian", None))
    rows = Features(pd.DataFrame({"a": [0.5, -2, 9], "b": [0.5, -2, -8]}))
    answer = bayesian.predict(fitted, rows)
    aleatoric, epistemic = answer.columns["aleatoric"], answer.columns["epistemic"]
    assert aleatoric + epistemic == pytest.approx(entropy(answer.probabilities))
    assert aleatoric[0] > 2 * aleatoric[1]
    assert epistemic[2] > 3 * epistemic[0] > 0

    certain = {name: array - 20 * name.startswith("log_spread") for name, array in fitted.arrays.items()}
    assert bayesian.predict(replace(fitted, arrays=certain), rows).columns["epistemic"].max() < 1e-5
