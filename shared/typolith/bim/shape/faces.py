"""Where a shape's surface lies and which way it faces. Every sum is by area, whatever the triangles."""

import math

import numpy as np
from numba import njit

from typolith.bim.shape.scales import TINY, Columns, log_size, named, root
from typolith.bim.shape.topology import Surface

AXES = ["length", "width", "height"]
SLOPES, BEARINGS, LEVELS = 7, 5, 64
FACE_SUMS = np.dtype(
    [
        ("places", float, 3),  # the integrals of x, y and z over the surface
        ("products", float, (3, 3)),
        ("cubes", float, 3),
        ("projected", float, 3),  # the area as seen along each axis, hidden faces too
        ("slopes", float, SLOPES),  # from level to upright
        ("bearings", float, BEARINGS),  # from facing along x to facing along y
        ("levels", float, LEVELS),  # level faces, by height
        ("bottom", float, 2),  # level faces at the very bottom, facing down and up
        ("top", float),
    ]
)


@njit(cache=True, nogil=True, error_model="numpy")
def sum_faces(surface: Surface, sides: np.ndarray, sums: np.void) -> None:
    """Add to a record of FACE_SUMS, for a surface in its main frame."""
    points, faces, normals, areas, _, _ = surface
    for face in range(len(faces)):
        a, b, c, area = faces[face, 0], faces[face, 1], faces[face, 2], areas[face]
        for i in range(3):
            p, q, r = points[a, i], points[b, i], points[c, i]
            sums["places"][i] += area * (p + q + r) / 3
            sums["cubes"][i] += area * ((p + q + r) * (p * p + q * q + r * r) + p * q * r) / 10
            sums["projected"][i] += area * abs(normals[face, i])
            for j in range(3):
                own = p * points[a, j] + q * points[b, j] + r * points[c, j]
                whole = (p + q + r) * (points[a, j] + points[b, j] + points[c, j])
                sums["products"][i, j] += area * (own + whole) / 12
        x, y, z = abs(normals[face, 0]), abs(normals[face, 1]), abs(normals[face, 2])
        upright = math.sqrt(x * x + y * y)
        _share(sums["slopes"], math.atan2(upright, z) / (math.pi / 2), area)
        _share(sums["bearings"], math.atan2(y, x) / (math.pi / 2), area * upright)
        if z > 0.9995:
            low = min(points[a, 2], min(points[b, 2], points[c, 2]))
            high = max(points[a, 2], max(points[b, 2], points[c, 2]))
            sums["bottom"][int(normals[face, 2] > 0)] += area * z * (high < 1.1 * TINY - sides[2] / 2)
            sums["top"] += area * (low > sides[2] / 2 - 1.1 * TINY)
            _share(sums["levels"], (low + high) / 2 / max(sides[2], 1e-5) + 0.5, area)


@njit(cache=True, nogil=True)
def _share(bins: np.ndarray, place: float, amount: float) -> None:
    """Add to the two bins nearest a place from 0 to 1, so that the histogram has no steps."""
    place = min(max(place, 0.0), 1.0) * (len(bins) - 1)
    lower = min(int(place), len(bins) - 2)
    bins[lower] += amount * (lower + 1 - place)
    bins[lower + 1] += amount * (place - lower)


def bottom_area(sums: np.ndarray) -> np.ndarray:
    """What the shape would stand on. A sheet has only one side there, which may face either way."""
    return sums["bottom"].max(axis=1)


def face_measures(sums: np.ndarray, sides: np.ndarray, area: np.ndarray) -> Columns:
    sides, whole = sides + TINY, area[:, None]
    box_faces = sides.prod(axis=1, keepdims=True) / sides
    levels = sums["levels"] / (sums["levels"].sum(axis=1, keepdims=True) + 1e-9)
    bands = np.add.reduceat(levels, [0, 1, 8, 32, 56, 63], axis=1)
    return {
        "bottom_share": root(np.minimum(bottom_area(sums) / box_faces[:, 2], 1)),
        "top_share": root(np.minimum(sums["top"] / box_faces[:, 2], 1)),
        **named("facing_{}", AXES, np.log(sums["projected"] / box_faces / 2 + 0.05)),
        **named("slope_{}", ["0", "15", "30", "45", "60", "75", "90"], root(sums["slopes"] / whole)),
        **named("bearing_{}", ["22", "45", "67"], root(sums["bearings"][:, 1:4] / whole)),
        **named("level_{}", ["bottom", "low", "lower", "upper", "high", "top"], root(bands)),
        "level_variety": -(levels * np.log(levels + 1e-9)).sum(axis=1),
        **_moments(sums, sides, whole),
    }


def _moments(sums: np.ndarray, sides: np.ndarray, area: np.ndarray) -> Columns:
    mean = sums["places"] / area
    covariance = sums["products"] / area[:, :, None] - mean[:, :, None] * mean[:, None]
    variance = np.einsum("nii->ni", covariance).clip(0) + 1e-7
    spread = np.sqrt(variance)
    skew = (sums["cubes"] / area - 3 * mean * variance - mean**3) / spread**3
    lean = covariance[:, 2, :2] / spread[:, :2] / spread[:, 2:]
    # Spreads along the principal axes see through a tilt: a rafter is as thin as a joist.
    principal = log_size(np.sqrt(np.linalg.eigvalsh(covariance).clip(0)))
    skew[:, :2] = np.abs(skew[:, :2])  # a mirror swaps left and right, but never up and down
    return {
        **named("skew_{}", AXES, np.arcsinh(5 * skew)),
        **named("spread_{}", AXES, spread / sides),
        **named("lean_{}", AXES[:2], root(np.abs(lean))),
        **named("{}_spread", ["least", "middle", "greatest"], principal),
        "tilt": (log_size(spread) - principal).sum(axis=1),
    }
