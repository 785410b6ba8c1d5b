import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from typolith.learn import metrics

CLASSES = list("abcde")
rows = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), st.integers(1, 9)), min_size=1, max_size=60)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(rows, st.booleans())
def test_scores_agree_with_scikit_learn(rows, weighted):
    truth, predicted, number = np.array(rows).T
    weights = 1 / number if weighted else None
    score = metrics.score("test", truth, predicted, number / 10, CLASSES, weights)

    def figures(average):
        return reference.precision_recall_fscore_support(
            truth, predicted, labels=np.unique(truth), average=average, sample_weight=weights, zero_division=0
        )[:3]

    assert (score.macro_precision, score.macro_recall, score.macro_f1) == pytest.approx(figures("macro"))
    assert score.weighted_f1 == pytest.approx(figures("weighted")[2])
    assert score.accuracy == pytest.approx(reference.accuracy_score(truth, predicted, sample_weight=weights))
    assert score.balanced_accuracy == pytest.approx(
        reference.balanced_accuracy_score(truth, predicted, sample_weight=weights)
    )
    assert score.confusion == reference.confusion_matrix(truth, predicted, labels=range(5)).tolist()


def test_the_coverage_curve_takes_equally_sure_rows_together():
    curve = metrics.coverage_curve(np.array([True, True, False, False]), np.array([0.9, 0.6, 0.6, 0.2]))
    assert [(point.confidence, point.coverage, point.precision) for point in curve] == [
        (0.9, 0.25, 1),
        (0.6, 0.75, pytest.approx(2 / 3)),
        (0.2, 1, 0.5),
    ]


def test_precision_and_recall_lie_on_scikit_learns_curve():
    random = np.random.default_rng(0)
    probability = random.random(500)
    positive = random.random(500) < probability
    precision, recall = metrics.precision_recall(positive, probability)
    expected = np.column_stack(reference.precision_recall_curve(positive, probability)[:2])
    assert 20 < len(recall) <= metrics.CURVE_POINTS + 1
    assert recall[-1] == 1
    for point in zip(precision, recall, strict=True):
        assert np.isclose(expected, point).all(axis=1).any()


def test_no_rows_score_zero():
    nothing = np.array([], dtype=int)
    score = metrics.score("test", nothing, nothing, np.array([]), CLASSES)
    assert (score.rows, score.weighted_f1, score.curve) == (0, 0, [])
