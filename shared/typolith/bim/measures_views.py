"""Three views of a shape, each a square of parallel rays through its box."""

import math

import numpy as np
from numba import njit

RAYS = 24  # along each side of a view
NEAR, FAR, SOLID, CROSSINGS, BALANCE = range(5)
LAYERS = 5


@njit(cache=True, nogil=True, error_model="numpy")
def scan(
    points: np.ndarray, faces: np.ndarray, normals: np.ndarray, sides: np.ndarray, views: np.ndarray
) -> None:
    """Fill zeroed `views` (3, LAYERS, RAYS, RAYS), looking along x, y and z. Depths run from 0 to 1."""
    corners = np.empty((3, 3))
    for face in range(len(faces)):
        for corner in range(3):
            for axis in range(3):
                corners[corner, axis] = points[faces[face, corner], axis] / max(sides[axis], 1e-5) + 0.5
        for w in range(3):
            u, v = 1 if w == 0 else 0, 1 if w == 2 else 2
            # Rays are a hair off the cells' centres, where diagonals and symmetric edges lie.
            ax, ay = corners[0, u] * RAYS - 0.500137, corners[0, v] * RAYS - 0.500291
            bx, by = (corners[1, u] - corners[0, u]) * RAYS, (corners[1, v] - corners[0, v]) * RAYS
            cx, cy = (corners[2, u] - corners[0, u]) * RAYS, (corners[2, v] - corners[0, v]) * RAYS
            twice = bx * cy - by * cx
            if abs(twice) < 1e-9:
                continue
            sign, scale = 1.0 if normals[face, w] > 0 else -1.0, 1 / twice
            for i in range(math.ceil(ax + min(0.0, min(bx, cx))), math.floor(ax + max(0.0, max(bx, cx))) + 1):
                for j in range(
                    math.ceil(ay + min(0.0, min(by, cy))), math.floor(ay + max(0.0, max(by, cy))) + 1
                ):
                    b, c = ((i - ax) * cy - (j - ay) * cx) * scale, ((j - ay) * bx - (i - ax) * by) * scale
                    if b >= 0 and c >= 0 and b + c <= 1:
                        depth = corners[0, w] * (1 - b - c) + corners[1, w] * b + corners[2, w] * c
                        views[w, NEAR, i, j] = max(views[w, NEAR, i, j], 1 - depth)
                        views[w, FAR, i, j] = max(views[w, FAR, i, j], depth)
                        views[w, SOLID, i, j] += sign * depth
                        views[w, CROSSINGS, i, j] += 1
                        views[w, BALANCE, i, j] += sign
