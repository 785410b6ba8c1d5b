import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from typolith.learn.blend_training import Aspects, Trainer, best_mix
from typolith.learn.experts import Votes
from typolith.learn.features import Features
from typolith.learn.kernel import Ridge
from typolith.learn.learner import Training, predict
from typolith.learn.similarity import Examples, TermSets


def rows(seed, count=60):
    """The field `cue` gives the class away; `noise` and the numbers say nothing."""
    random = np.random.default_rng(seed)
    targets = random.integers(0, 3, count)
    texts = pd.DataFrame(
        {"cue": [f"c{t}" for t in targets], "noise": random.choice(list("xyz"), count), "title": ""}
    )
    numbers = pd.DataFrame(random.normal(size=(count, 2)).astype(np.float32), columns=["size:a", "size:b"])
    return Features(numbers, texts), targets


def fitted_on(features, targets):
    trainer = Trainer(
        Training("blend", features, targets, 3, np.arange(len(targets))),
        ["", "", ""],
        Aspects({}, {"size": 1}),
    )
    return trainer.fitted(
        trainer.experts(np.arange(len(targets)), trees=5), {"usual": np.array([6.0, 1, 1, 1])}
    )


def test_the_cosine_counts_terms_that_no_example_has():
    cosines = TermSets(["a b", ""]).cosines(["a b", "a b c d", "", "z"])
    assert cosines == pytest.approx(np.array([[1, 0], [0.5**0.5, 0], [0, 1], [0, 0]]))


@given(st.integers(0, 1000))
def test_likeness_is_one_for_the_same_row_and_the_same_both_ways(seed):
    features, _ = rows(seed, 20)
    everyone = np.arange(20)
    for aspect in Examples.of(features, np.ones(20)).likeness(features).values():
        table = aspect.between(everyone, everyone)
        assert np.allclose(table, table.T)
        assert np.allclose(table.diagonal(), 1)


@given(st.integers(0, 1000))
def test_left_out_scores_equal_those_of_solving_again(seed):
    random = np.random.default_rng(seed)
    points, targets, slack = random.normal(size=12), random.integers(0, 3, 12), random.uniform(0.05, 0.2, 12)
    kernel = np.exp(-np.abs(points[:, None] - points)).astype(np.float32)
    again = kernel[0, 1:] @ Ridge(kernel[1:, 1:].copy(), targets[1:], slack[1:], 3).coefficients
    assert Ridge(kernel.copy(), targets, slack, 3).left_out_scores()[0] == pytest.approx(again, abs=1e-3)


def test_the_aspect_that_fits_the_labels_leads():
    fitted = fitted_on(*rows(0))
    assert fitted.settings["aspect_weights"]["kernel"]["cue"] > 0.8
    features, targets = rows(1)
    assert (predict(fitted, features).probabilities.argmax(axis=1) == targets).all()


def test_a_rows_prediction_does_not_depend_on_the_other_rows():
    fitted, (features, _) = fitted_on(*rows(0)), rows(1, 2500)
    some = np.array([2400, 7, 1100])
    assert predict(fitted, features.take(some)).probabilities == pytest.approx(
        predict(fitted, features).probabilities[some], abs=1e-5
    )


def test_validation_moves_weight_to_the_expert_that_is_right():
    random = np.random.default_rng(0)
    truth, votes = random.integers(0, 3, 400), Votes.blank(np.ones((400, 3), bool))
    votes.scores[:, :, 0], votes.scores[:, :, 2] = random.random((400, 3)), np.eye(3)[truth]
    mix = best_mix(votes, truth, np.ones(400), np.array([5.0, 0, 1, 0]))
    assert mix[2] > mix[0]
