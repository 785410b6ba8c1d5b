"""Measures of a shape that stay the same when it is moved, turned about z or mirrored."""

from itertools import pairwise

import numpy as np
import pandas as pd

from typolith.bim.shape.creases import CREASE_SUMS, crease_measures, sum_creases
from typolith.bim.shape.faces import FACE_SUMS, bottom_area, face_measures, sum_faces
from typolith.bim.shape.frames import FRAME, in_main_frame
from typolith.bim.shape.meshes import BATCH, Meshes
from typolith.bim.shape.parts import Parts, parts_of
from typolith.bim.shape.scales import TINY, Columns, log_size, named
from typolith.bim.shape.topology import surface_of
from typolith.bim.shape.views import VIEW_SUMS, scanned_volume, sum_views, view_measures
from typolith.threads import chunks, map_threads

SIZES = ["length", "width", "height", "volume", "bottom_area"]  # in m, m³ and m²; not scaled for learning

# Buildings are made to the measure of people, so small differences matter within these ranges, in metres.
RANGES = {
    "height": (0.05, 0.3, 0.8, 1.3, 1.9, 2.4, 3.5),
    "width": (0.02, 0.1, 0.3, 0.8, 2),
    "length": (1, 2.5),
}


def shape_measures(meshes: Meshes) -> pd.DataFrame:
    """One row per shape: the `SIZES`, then measures scaled for learning. NaN for a mesh with no faces.

    >>> corner = [[0, 0, 0], [4, 0, 0], [0, 3, 0], [0, 0, 2]], [[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]]
    >>> shape_measures(Meshes.of([corner])).loc[0, SIZES].round(6).tolist()
    [4.0, 3.0, 2.0, 4.0, 6.0]
    """
    shapes = np.flatnonzero(np.diff(meshes.face_starts))
    frames, faces, creases, views = (
        np.zeros(len(shapes), sums) for sums in (FRAME, FACE_SUMS, CREASE_SUMS, VIEW_SUMS)
    )
    sides = frames["sides"]

    def measure(row: int) -> np.ndarray:
        surface = surface_of(*in_main_frame(*meshes[shapes[row]], frames[row]))
        parts = parts_of(surface)
        sum_faces(surface, sides[row], faces[row])
        sum_creases(surface, creases[row])
        sum_views(surface, sides[row], views[row])
        return parts

    batches = map_threads(
        lambda rows: list(map(measure, range(len(shapes))[rows])), chunks(len(shapes), BATCH)
    )
    parts = Parts([found for batch in batches for found in batch])
    volume = parts.enclosed_volume()
    volume = np.where(np.isnan(volume), scanned_volume(views, sides), np.minimum(volume, sides.prod(axis=1)))
    scaled = {
        **_size_measures(frames, parts.area, volume),
        **parts.measures(sides),
        **face_measures(faces, sides, parts.area),
        **crease_measures(creases, sides, parts.area, parts.counts),
        **view_measures(views, sides),
    }
    sizes = named("{}", SIZES, np.column_stack([sides, volume, bottom_area(faces)]))
    table = pd.DataFrame(sizes | {name: values.astype(np.float32) for name, values in scaled.items()}, shapes)
    return table.reindex(range(len(meshes)))


def _size_measures(frames: np.ndarray, area: np.ndarray, volume: np.ndarray) -> Columns:
    sides = named("{}", SIZES[:3], frames["sides"])
    length, width, height = (side + TINY for side in sides.values())
    columns = {
        **{f"log_{name}": log_size(side) for name, side in sides.items()},
        **named("{}_side", ["least", "middle", "longest"], log_size(np.sort(frames["sides"], axis=1))),
        "log_area": log_size(area, 2),
        "log_volume": log_size(volume, 3),
        "thickness": log_size(2 * volume / area),
        "end_area": np.log(width * height),
        "side_area": np.log(length * height),
        "plan_area": np.log(length * width),
        "length_to_width": np.log(length / width),
        "height_to_width": np.log(height / width),
        "fill": np.log(volume / (length * width * height) + 0.003),
        "hull_fill": frames["hull_area"] / (length * width),
    }
    for name, bounds in RANGES.items():
        for low, high in pairwise(bounds):
            columns[f"{name}_{low}_to_{high}_m"] = np.clip((sides[name] - low) / (high - low), 0, 1)
    # A side that was chosen is a round number; one that was cut to fit is not.
    for name, step in (("length", 10), ("width", 10), ("width", 50), ("height", 10)):
        millimetres = 1000 * sides[name]
        columns[f"{name}_in_{step}_mm_steps"] = (
            np.abs(millimetres - step * np.round(millimetres / step)) < 0.3
        )
    return columns
