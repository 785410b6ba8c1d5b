"""The edges at which a shape's surface bends. Those that only cut a flat face into triangles do not count."""

import math

import numpy as np
from numba import njit

from typolith.bim.shape.scales import TINY, Columns, log_size, named
from typolith.bim.shape.topology import LONE, Surface

# Bends are told apart at angles that regular polygons do not have.
FLAT, CURVED, OBLIQUE, SQUARE = (math.cos(math.radians(angle)) for angle in (2.1, 38, 80, 100))
BENDS = ["curved", "oblique", "square", "sharp"]
RUNS = ["lengthwise", "crosswise", "upright", "slanted"]
SPANS = ["3mm", "1cm", "3cm", "10cm", "30cm", "1m", "3m"]
CREASE_SUMS = np.dtype(
    [
        ("lengths", float, (len(BENDS), len(RUNS))),
        ("counts", float, len(BENDS)),
        ("spans", float, len(SPANS)),
        ("concave", float),
        ("open", float),
        ("logs", float),
        ("longest", float),
        ("shortest_inverse", float),
        ("euler", float),
    ]
)


@njit(cache=True, nogil=True, error_model="numpy")
def sum_creases(surface: Surface, sums: np.void) -> None:
    """Add to a record of CREASE_SUMS, for a surface in its main frame."""
    points, faces, normals, _, twins, _ = surface
    sums["euler"] = len(points) - len(faces) / 2
    for side in range(len(twins)):
        face, twin = side // 3, twins[side]
        a, b = faces[face, side % 3], faces[face, (side + 1) % 3]
        x, y, z = points[b, 0] - points[a, 0], points[b, 1] - points[a, 1], points[b, 2] - points[a, 2]
        length = math.sqrt(x * x + y * y + z * z)
        if twin == LONE:
            sums["open"] += length
            sums["euler"] -= 0.5
        if twin < side:
            continue
        cos, rise, far = 0.0, 0.0, faces[twin // 3, (twin + 2) % 3]
        for axis in range(3):
            cos += normals[face, axis] * normals[twin // 3, axis]
            rise += normals[face, axis] * (points[far, axis] - points[a, axis])
        if cos > FLAT:
            continue
        bend = 0 if cos > CURVED else 1 if cos > OBLIQUE else 2 if cos > SQUARE else 3
        along = 0.99 * length
        run = 0 if abs(x) > along else 1 if abs(y) > along else 2 if abs(z) > along else 3
        sums["lengths"][bend, run] += length
        sums["counts"][bend] += 1
        sums["concave"] += length * (rise > 0)
        sums["logs"] += math.log(length / TINY + 1)
        sums["longest"] = max(sums["longest"], length)
        sums["shortest_inverse"] = max(sums["shortest_inverse"], 1 / (length + TINY))
        place = min(max(2 * math.log10(length) + 5, 0.0), 5.999999)  # shared between the two nearest spans
        sums["spans"][int(place)] += int(place) + 1 - place
        sums["spans"][int(place) + 1] += place - int(place)


def crease_measures(sums: np.ndarray, sides: np.ndarray, area: np.ndarray, parts: np.ndarray) -> Columns:
    girth = sides.sum(axis=1) + TINY
    by_run = np.log1p(sums["lengths"] / np.column_stack([sides + TINY, girth])[:, None])
    by_bend = sums["lengths"].sum(axis=2)
    return {
        **named("curved_{}", RUNS, by_run[:, 0]),
        **named("square_{}", RUNS, by_run[:, 2]),
        **named("{}_edges", BENDS[1::2], np.log1p(by_bend[:, 1::2] / girth[:, None])),
        **named("edges_near_{}", SPANS, np.log1p(sums["spans"])),
        "concave_edges": np.log1p(sums["concave"] / girth),
        "open_edges": np.log1p(sums["open"] / girth),
        "curve_count": np.log1p(sums["counts"][:, 0]),
        "edge_count": np.log1p(sums["counts"][:, 1:].sum(axis=1)),
        "typical_edge": sums["logs"] / np.maximum(sums["counts"].sum(axis=1), 1),
        "longest_edge": log_size(sums["longest"]),
        "shortest_edge": -np.log(sums["shortest_inverse"] + 0.01),
        "face_width": log_size(area / (by_bend.sum(axis=1) + sums["open"] + TINY)),
        "holes": np.log1p(np.maximum(parts - sums["euler"] / 2, 0)),  # Euler's formula, for closed parts
    }
