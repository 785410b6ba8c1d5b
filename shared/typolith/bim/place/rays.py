"""What each side of an element looks out on, by rays from its surface."""

import math

import numpy as np
from numba import njit

from typolith.bim.place.boxtree import crossed
from typolith.bim.place.scene import GRAZE, Scene, first_hit
from typolith.bim.shape.meshes import BATCH
from typolith.threads import chunks, map_threads

REACH = 30.0  # m: a ray that hits nothing so far is in the open
INSET = 0.0113  # m: rays start under the surface, so as to hit what lies flat against it
WIDE = 0.53  # m: a side wider than this gets three rays across, not one
# Per side, means over its rays: whether they hit nothing, and the logs of the distances to the first element
# hit and to the last, which is how deep within the building the side lies. Then the least such depth.
OUTLOOK = ["open", "gap", "depth", "least_depth"]


def outlooks(scene: Scene) -> np.ndarray:
    """(element, axis, side, OUTLOOK), along each element's length, width and height; side 0 looks back."""
    found = np.zeros((len(scene.bodies.roots), 3, 2, len(OUTLOOK)))
    map_threads(
        lambda rows: _look(scene, rows.start, rows.stop, scene.scratch(), scene.scratch(), found),
        chunks(len(found), BATCH),
    )
    return found


@njit(cache=True, nogil=True, error_model="numpy")
def _look(
    scene: Scene, start: int, stop: int, others: np.ndarray, faces: np.ndarray, found: np.ndarray
) -> None:
    centres, axes, halves, roots = scene.bodies
    own, ray, local = np.empty((2, 3)), np.empty((2, 3)), np.empty((2, 3))
    for row in range(start, stop):
        for face in range(6):
            w, side = face // 2, face % 2
            u, v, sign = (w + 1) % 3, (w + 2) % 3, 2.0 * side - 1
            across, along = int(2 * halves[row, u] > WIDE), int(2 * halves[row, v] > WIDE)
            total, least = 0.0, math.inf
            for place in range((2 * across + 1) * (2 * along + 1)):
                i, j = place // (2 * along + 1) - across, place % (2 * along + 1) - along
                own[0, u], own[0, v] = 0.65 * i * halves[row, u], 0.65 * j * halves[row, v]
                own[0, w], own[1, u], own[1, v], own[1, w] = sign * (halves[row, w] + INSET), 0.0, 0.0, -sign
                # Come in from outside to find the surface. A ray through an opening counts only if all do.
                sunk, weight = INSET, 1.0
                if roots[row] >= 0:
                    sunk = first_hit(scene.triangles, scene.triangle_trees, roots[row], own, 1e9, faces)
                    sunk, weight = (sunk, 1.0) if sunk < math.inf else (INSET, 1e-3)
                own[0, w] -= sign * (sunk + INSET)
                for k in range(3):
                    ray[0, k], ray[1, k] = centres[row, k], sign * axes[row, w, k]
                    for m in range(3):
                        ray[0, k] += own[0, m] * axes[row, m, k]
                first, last = _cast(scene, row, ray, local, others, faces)
                found[row, w, side, 0] += weight * (first == REACH)
                found[row, w, side, 1] += weight * math.log(first + 0.1)
                found[row, w, side, 2] += weight * math.log(last + 0.1)
                total, least = total + weight, min(least, last)
            for column in range(3):
                found[row, w, side, column] /= total
            found[row, w, side, 3] = math.log(least + 0.1)


@njit(cache=True, nogil=True, error_model="numpy")
def _cast(
    scene: Scene, source: int, ray: np.ndarray, local: np.ndarray, others: np.ndarray, faces: np.ndarray
) -> tuple[float, float]:
    """The distances to the first and the last other element on a ray; REACH and 0 if there is none."""
    centres, axes, halves, roots = scene.bodies
    first, last = REACH, 0.0
    for place in range(crossed(scene.tree, np.int64(0), ray, REACH, others)):
        other = others[place]
        if other == source:
            continue
        enter, leave = 0.0, REACH
        for m in range(3):
            origin, step = 0.0, 1e-30
            for k in range(3):
                origin += (ray[0, k] - centres[other, k]) * axes[other, m, k]
                step += ray[1, k] * axes[other, m, k]
            local[0, m], local[1, m] = origin, step
            a, b = (-halves[other, m] - GRAZE - origin) / step, (halves[other, m] + GRAZE - origin) / step
            enter, leave = max(enter, min(a, b)), min(leave, max(a, b))
        if enter > leave or (first < enter - INSET and leave - INSET < last):
            continue  # missed, or between two that were hit
        if roots[other] >= 0:
            enter = first_hit(scene.triangles, scene.triangle_trees, roots[other], local, REACH, faces)
        if enter <= leave:
            enter = max(enter - INSET, 0.0)
            first, last = min(first, enter), max(last, enter)
    return first, last
