import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from typolith.learn.metrics import score
from typolith.report import charts

shares = st.floats(0, 1)


@given(st.lists(st.tuples(shares, shares), min_size=1), st.floats(0.5, 0.999))
def test_lines_and_the_target_stay_inside_the_plot(points, target):
    plot = charts.plot([("name", "#000", points)], target)
    drawn = np.array([point.split(",") for point in plot.lines[0][2].split()], float)
    assert ((drawn >= 0) & (drawn <= [charts.WIDTH, charts.HEIGHT])).all()
    assert 0 <= plot.target <= charts.HEIGHT


@given(st.integers(1, 40), st.integers(0, 99))
def test_the_matrix_pools_small_classes_and_loses_no_row(class_count, seed):
    truth, predicted = np.random.default_rng(seed).integers(0, class_count, (2, 100))
    matrix = charts.matrix(
        score("test", truth, predicted, np.ones(100), [f"c{i}" for i in range(class_count)])
    )
    assert len(matrix.classes) <= charts.MOST_CLASSES
    assert sum(cell[0] for _, cells in matrix.rows for cell in cells) == 100
    assert matrix.classes[0] == f"c{np.bincount(truth).argmax()}"
