import numpy as np
from shapely import box

from gis_builder import layer, squares
from towns import stock_of
from typolith.gis.learning.deciding import agreed


def test_an_unsure_building_follows_its_like_next_door_and_a_different_one_does_not():
    stock = stock_of(layer([*squares(3, step=14), box(45, -45, 145, 55)]))
    unsure = np.isin(stock.rows, [1, 3])
    before = np.where(unsure[:, None], [0.6, 0.4], [0.02, 0.98])
    after = agreed(stock, np.arange(4), before, 0.5)
    assert after.argmax(axis=1)[np.argsort(stock.rows)].tolist() == [1, 1, 1, 0]
    np.testing.assert_allclose(after.sum(axis=1), 1)
