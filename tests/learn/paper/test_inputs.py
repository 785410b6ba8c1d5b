import numpy as np
import pandas as pd
import pytest

from typolith.learn.features import Features, Grids
from typolith.learn.learner import Training
from typolith.learn.paper.inputs import LIMIT, Encoding, Shapes


def test_numbers_are_standardised_and_what_is_missing_is_zero():
    numbers = pd.DataFrame({"height": [1000, 3000, np.nan], "same": 5.0, "none": np.nan})
    encoding = Encoding.learn(Training("forest", Features(numbers), np.arange(3), 3, np.arange(3)))
    rows = Features(pd.DataFrame({"height": [1000, 4000, np.nan, np.inf, 1e30]}))
    assert encoding.encode(rows).tolist() == [[-1], [2], [0], [0], [LIMIT]]


def test_equal_grids_are_one_shape_and_no_shape_is_the_empty_grid():
    packed = np.array([[7], [3], [7], [9]], np.uint8)
    shapes = Shapes.of(Grids(packed, np.array([2, -1, 0, 1]), 2))
    assert shapes.packed.tolist() == [[0], [3], [7]]
    assert shapes.of_row.tolist() == [2, 0, 2, 1]


def test_a_learner_without_convolutions_reads_the_fill_of_blocks(training):
    shapes_only = training("forest", inputs=["grids"])
    fill = Encoding.learn(shapes_only).encode(shapes_only.features)
    assert fill.shape == (90, 64)
    assert fill[[0, -1]].mean(axis=1) == pytest.approx([2 / 12, (8 / 12) ** 3])
