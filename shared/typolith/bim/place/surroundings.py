"""An element's place in its building: how high and how far in it is, what it faces, and what it touches."""

import numpy as np
import pandas as pd

from typolith.bim.place.contacts import HOWS, contacts_in
from typolith.bim.place.floors import storey_measures
from typolith.bim.place.rays import OUTLOOK, outlooks
from typolith.bim.place.scene import Bodies, scene_of
from typolith.bim.shape.meshes import Meshes
from typolith.bim.shape.scales import Columns, root

STRAY = 0.02  # the share of elements, at either end of each axis, that may lie outside the building


def surroundings(meshes: Meshes, shape_of_element: np.ndarray, placements: np.ndarray) -> pd.DataFrame:
    """Measures per element of one model, scaled for learning.

    Placements (n, 4, 4) take each shape to the world without scaling it, and keep z up. The measures
    are NaN for an element with no shape (-1), and for elements that are heaped on one spot.
    """
    shapes = np.asarray(shape_of_element, np.int64)
    scene, rows = scene_of(meshes, shapes, np.asarray(placements, np.float64).reshape(-1, 4, 4))
    columns = {
        "copies": np.log(np.bincount(shapes[rows])[shapes[rows]]),
        **_place(scene.bodies),
        **storey_measures(scene.bodies),
        **_exposure(outlooks(scene)),
        **_neighbours(scene.bodies, contacts_in(scene)),
    }
    return pd.DataFrame(columns, index=rows, dtype=np.float32).reindex(range(len(shapes)))


def _place(bodies: Bodies) -> Columns:
    boxes = bodies.boxes()
    known = boxes if len(boxes) else np.zeros((1, 6))
    low = np.quantile(known[:, :3], STRAY, axis=0, method="lower")
    high = np.quantile(known[:, 3:], 1 - STRAY, axis=0, method="higher")
    to_edge = np.minimum(bodies.centres - low, high - bodies.centres)[:, :2]
    return {
        "relative_height": np.clip((bodies.centres[:, 2] - low[2]) / (high[2] - low[2] + 1e-3), 0, 1),
        "above_base": np.log1p(np.clip(boxes[:, 2] - low[2], 0, 30)),
        "below_top": np.log1p(np.clip(high[2] - boxes[:, 5], 0, 30)),
        "from_plan_edge": np.log1p(np.clip(to_edge.min(axis=1), 0, 30)),
    }


def _exposure(found: np.ndarray) -> Columns:
    """Nothing tells an element's front from its back, so each pair of sides gives its least and its most."""
    sides = {
        "down": found[:, 2, 0],
        "up": found[:, 2, 1],
        "face_min": found[:, 1].min(axis=1),
        "face_max": found[:, 1].max(axis=1),
        "end_min": found[:, 0].min(axis=1),
        "end_max": found[:, 0].max(axis=1),
    }
    return {
        f"{side}_{name}": values[:, i] for side, values in sides.items() for i, name in enumerate(OUTLOOK)
    }


def _neighbours(bodies: Bodies, contacts: pd.DataFrame) -> Columns:
    count, boxes, sizes = len(bodies.roots), bodies.boxes(), np.log(2 * bodies.halves + 0.01)
    row, other, share = (contacts[name].to_numpy() for name in ("row", "other", "share"))
    of_kind = {how: (contacts["how"] == how).to_numpy() for how in HOWS}

    def total(chosen: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.bincount(row[chosen], values[chosen], count)

    def mean(chosen: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Weighted by how much of the element each neighbour touches; 0 with no neighbours."""
        return total(chosen, (share + 0.01) * values) / np.maximum(total(chosen, share + 0.01), 0.01)

    columns = {}
    for how, chosen in of_kind.items():
        columns[f"{how}_count"] = np.log1p(total(chosen, chosen))
        columns[f"{how}_share"] = root(np.minimum(total(chosen, share), 1))
        for axis, name in enumerate(["length", "width", "height"]):
            columns[f"{how}_{name}"] = mean(chosen, sizes[other, axis])
    # A window starts above the foot of the wall that holds it, and a door does not.
    level = of_kind["beside"] | of_kind["around"]
    columns["sill"] = mean(level, np.arcsinh((boxes[row, 2] - boxes[other, 2]) / 0.3))
    columns["head"] = mean(level, np.arcsinh((boxes[other, 5] - boxes[row, 5]) / 0.3))
    return columns
