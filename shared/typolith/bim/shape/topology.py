"""How a welded mesh hangs together: which way its faces point, and which part each belongs to."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

LONE, CROWDED = -1, -2  # in place of a twin: no other face shares the edge, or several do


class Surface(NamedTuple):
    points: np.ndarray  # (V, 3)
    faces: np.ndarray  # (F, 3)
    normals: np.ndarray  # (F, 3), of length 1, or 0 for a face with no area
    areas: np.ndarray
    twins: np.ndarray  # for side k of face f, at 3f + k: the other face's side on the same edge
    parts: np.ndarray  # for each face, the connected part that it is in, counted from 0


def surface_of(points: np.ndarray, faces: np.ndarray) -> Surface:
    """Neighbouring faces' normals are made to agree; a whole part may still be inside out."""
    normals, areas = _normals(points, faces)
    twins = _twins(faces, areas, len(points))
    _agree(faces, twins, areas, normals)
    return Surface(points, faces, normals, areas, twins, _parts(faces, len(points)))


@njit(cache=True, nogil=True)
def _normals(points: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    normals, areas = np.zeros((len(faces), 3)), np.zeros(len(faces))
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ux, uy, uz = points[b, 0] - points[a, 0], points[b, 1] - points[a, 1], points[b, 2] - points[a, 2]
        vx, vy, vz = points[c, 0] - points[a, 0], points[c, 1] - points[a, 1], points[c, 2] - points[a, 2]
        x, y, z = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        size = math.sqrt(x * x + y * y + z * z)
        if size > 1e-14:
            normals[face, 0], normals[face, 1], normals[face, 2] = x / size, y / size, z / size
            areas[face] = size / 2
    return normals, areas


@njit(cache=True, nogil=True)
def _twins(faces: np.ndarray, areas: np.ndarray, point_count: int) -> np.ndarray:
    slots = 16
    while slots < 4 * len(faces):
        slots *= 2
    keys, first = np.zeros(slots, np.int64), np.zeros(slots, np.int64)  # a hash table of edges
    twins = np.zeros(3 * len(faces), np.int64)
    for side in range(len(twins)):
        twins[side] = CROWDED
        if areas[side // 3] == 0:
            continue
        a, b = faces[side // 3, side % 3], faces[side // 3, (side + 1) % 3]
        key = min(a, b) * point_count + max(a, b)
        slot = (key * 0x2545F4914F6CDD1D >> 32) & (slots - 1)
        while keys[slot] != 0 and keys[slot] != key:
            slot = (slot + 1) & (slots - 1)
        other = first[slot]
        if keys[slot] == 0:
            keys[slot], first[slot], twins[side] = key, side, LONE
        elif twins[other] == LONE:
            twins[other], twins[side] = side, other
        elif twins[other] != CROWDED:
            twins[twins[other]] = CROWDED
            twins[other] = CROWDED
    return twins


@njit(cache=True, nogil=True)
def _agree(faces: np.ndarray, twins: np.ndarray, areas: np.ndarray, normals: np.ndarray) -> None:
    """Flip the normals that disagree with most of the patch that their face lies in."""
    signs, patch = np.zeros(len(faces), np.int64), np.zeros(len(faces), np.int64)
    for seed in range(len(faces)):
        if signs[seed]:
            continue
        signs[seed], patch[0], done, size, vote = 1, seed, 0, 1, 0.0
        while done < size:
            face = patch[done]
            done += 1
            vote += signs[face] * areas[face]
            for corner in range(3):
                twin = twins[3 * face + corner]
                if twin >= 0 and signs[twin // 3] == 0:
                    same_way = faces[face, corner] == faces[twin // 3, twin % 3]
                    signs[twin // 3], patch[size] = -signs[face] if same_way else signs[face], twin // 3
                    size += 1
        for member in range(size):
            if (signs[patch[member]] < 0) != (vote < 0):
                for axis in range(3):
                    normals[patch[member], axis] *= -1


@njit(cache=True, nogil=True)
def _parts(faces: np.ndarray, point_count: int) -> np.ndarray:
    parents, numbers = np.zeros(point_count, np.int64), np.zeros(point_count, np.int64)
    for point in range(point_count):
        parents[point], numbers[point] = point, -1
    for face in range(len(faces)):
        for corner in range(1, 3):
            parents[_root(parents, faces[face, corner])] = _root(parents, faces[face, 0])
    parts, count = np.zeros(len(faces), np.int64), 0
    for face in range(len(faces)):
        root = _root(parents, faces[face, 0])
        if numbers[root] < 0:
            numbers[root] = count
            count += 1
        parts[face] = numbers[root]
    return parts


@njit(cache=True, nogil=True)
def _root(parents: np.ndarray, item: int) -> int:
    while parents[item] != item:
        parents[item] = parents[parents[item]]
        item = parents[item]
    return item
