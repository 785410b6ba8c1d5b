"""How high an element is in its storey, by the floors themselves, since stated storeys are often wrong."""

import numpy as np
from numba import njit

from typolith.bim.place.boxtree import Forest, forest, overlapping
from typolith.bim.place.scene import Bodies
from typolith.bim.shape.scales import Columns

# In metres. A floor is any level plate this large: a slab, a screed, a ceiling, a flat roof.
LEAST_WIDTH, MOST_THICKNESS, LEAST_AREA = 1.11, 0.66, 3.03
OVERHANG = 0.61  # a floor counts for elements this far past its edge, such as windows
SUNK = 0.36  # and for those that stand this deep in it, such as walls in a screed
STOREY = 6.0  # no floor is looked for farther off


def storey_measures(bodies: Bodies) -> Columns:
    """NaN in a model with no floors, such as one of services alone."""
    length, width, height = 2 * bodies.halves.T
    floors = np.flatnonzero((width > LEAST_WIDTH) & (height < MOST_THICKNESS) & (length * width > LEAST_AREA))
    boxes, clear = bodies.boxes(), np.full((len(length), 2), STOREY if len(floors) else np.nan)
    if len(floors):
        plan = bodies.centres[:, :2]
        searched = np.column_stack(
            [plan - OVERHANG, boxes[:, 2] - STOREY, plan + OVERHANG, boxes[:, 5] + STOREY]
        )
        tree = forest(boxes[floors], np.array([0, len(floors)]))
        _clearances(tree, floors, boxes, searched, np.empty(len(floors), np.int64), clear)
    under, over = clear.T
    return {
        "above_floor": np.log(under + 0.1),
        "above_floor_to_1_m": np.minimum(under, 1),
        "above_floor_to_3_m": np.minimum(under, 3),
        "below_ceiling": np.log(over + 0.1),
        "below_ceiling_to_1_m": np.minimum(over, 1),
    }


@njit(cache=True, nogil=True)
def _clearances(
    tree: Forest,
    floors: np.ndarray,
    boxes: np.ndarray,
    searched: np.ndarray,
    found: np.ndarray,
    clear: np.ndarray,
) -> None:
    for row in range(len(boxes)):
        bottom, top = boxes[row, 2], boxes[row, 5]
        sunk = min(SUNK, 0.49 * (top - bottom) + 1e-4)
        for place in range(overlapping(tree, np.int64(0), searched[row], found)):
            floor = floors[found[place]]
            under, over = bottom - boxes[floor, 5], boxes[floor, 2] - top
            if floor != row and under > -sunk:
                clear[row, 0] = min(clear[row, 0], max(under, 0.0))
            if floor != row and over > -sunk:
                clear[row, 1] = min(clear[row, 1], max(over, 0.0))
