"""Where a shape's surface lies and which way it faces. Every sum is by area, whatever the triangles."""

import math

import numpy as np
from numba import njit

SLOPES, BEARINGS, LEVELS = 7, 7, 64
# The columns of what `tally` finds.
BOTTOM, TOP, MEAN, PRODUCTS, CUBES = 0, 1, 2, 5, 14
SLOPE = 17
BEARING = SLOPE + SLOPES
PROJECTED = BEARING + BEARINGS
LEVEL = PROJECTED + 3
TALLY_COLUMNS = LEVEL + LEVELS


@njit(cache=True, nogil=True, error_model="numpy")
def tally(
    points: np.ndarray, faces: np.ndarray, normals: np.ndarray, height: float, found: np.ndarray
) -> None:
    """Fill zeroed `found` for a mesh in its main frame."""
    for face in range(len(faces)):
        a, b, c, area = faces[face, 0], faces[face, 1], faces[face, 2], normals[face, 3]
        for i in range(3):
            p, q, r = points[a, i], points[b, i], points[c, i]
            found[MEAN + i] += area * (p + q + r) / 3
            found[CUBES + i] += area * ((p + q + r) * (p * p + q * q + r * r) + p * q * r) / 10
            found[PROJECTED + i] += area * abs(normals[face, i])
            for j in range(3):
                own = p * points[a, j] + q * points[b, j] + r * points[c, j]
                whole = (p + q + r) * (points[a, j] + points[b, j] + points[c, j])
                found[PRODUCTS + 3 * i + j] += area * (own + whole) / 12

        x, y, z = abs(normals[face, 0]), abs(normals[face, 1]), abs(normals[face, 2])
        upright = math.sqrt(x * x + y * y)
        _share(found, SLOPE, SLOPES, math.atan2(upright, z) / (math.pi / 2), area)
        _share(found, BEARING, BEARINGS, math.atan2(y, x) / (math.pi / 2), area * upright)
        if z > 0.999:
            low = min(points[a, 2], min(points[b, 2], points[c, 2]))
            high = max(points[a, 2], max(points[b, 2], points[c, 2]))
            if high < 1e-3 - height / 2:
                found[BOTTOM] += area * z * (1.0 if normals[face, 2] < 0 or height < 1e-6 else 0.0)
            if low > height / 2 - 1e-3:
                found[TOP] += area
            _share(found, LEVEL, LEVELS, (low + high) / 2 / max(height, 1e-5) + 0.5, area)


@njit(cache=True, nogil=True)
def _share(found: np.ndarray, start: int, bins: int, place: float, amount: float) -> None:
    """Add to the two bins nearest a place from 0 to 1, so that the histogram has no steps."""
    place = min(max(place, 0.0), 1.0) * (bins - 1)
    lower = min(int(place), bins - 2)
    found[start + lower] += amount * (lower + 1 - place)
    found[start + lower + 1] += amount * (place - lower)
