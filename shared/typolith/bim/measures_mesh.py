"""How a mesh hangs together: which way its faces point, its separate parts, and its creases."""

import math

import numpy as np
from numba import njit

# The columns of what `survey` finds.
AREA, VOLUME, LEAK, PARTS, LARGEST_PART, HANDLES, OPEN_LENGTH, CREASE_COUNT = range(8)
BENDS = 8  # then edge lengths by bend (curved, oblique, square, sharp) and by direction (x, y, z, slanted)
CONCAVE_LENGTH, PART_SIZE, PART_SLENDERNESS, FACETS = range(BENDS + 16, BENDS + 20)
SURVEY_COLUMNS = BENDS + 20

FLAT = math.cos(math.radians(2))
CURVED, OBLIQUE, SQUARE = (math.cos(math.radians(angle)) for angle in (38, 80, 100))


def survey(points: np.ndarray, faces: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Fill `found` for a welded mesh, and return each face's outward normal (x, y, z) and area."""
    normals = _normals(points, faces)
    twins = _twins(faces, normals, len(points))
    _agree(faces, twins, normals)
    _parts(points, faces, normals, found)
    _creases(points, faces, twins, normals, found)
    return normals


@njit(cache=True, nogil=True)
def _normals(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    normals = np.zeros((len(faces), 4))
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ux, uy, uz = points[b, 0] - points[a, 0], points[b, 1] - points[a, 1], points[b, 2] - points[a, 2]
        vx, vy, vz = points[c, 0] - points[a, 0], points[c, 1] - points[a, 1], points[c, 2] - points[a, 2]
        x, y, z = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        size = math.sqrt(x * x + y * y + z * z)
        if size > 1e-14:
            normals[face, 0], normals[face, 1], normals[face, 2] = x / size, y / size, z / size
            normals[face, 3] = size / 2
    return normals


@njit(cache=True, nogil=True)
def _twins(faces: np.ndarray, normals: np.ndarray, count: int) -> np.ndarray:
    """For side k of face f, at 3f + k: the one other side on the same edge; -1 if none, -2 if several."""
    slots = 16
    while slots < 4 * len(faces):
        slots *= 2
    keys, first = np.zeros(slots, np.int64), np.zeros(slots, np.int64)
    twins = np.zeros(3 * len(faces), np.int64)
    for face in range(len(faces)):
        for corner in range(3):
            side = 3 * face + corner
            twins[side] = -2
            if normals[face, 3] == 0:
                continue
            a, b = faces[face, corner], faces[face, (corner + 1) % 3]
            key = min(a, b) * count + max(a, b)
            slot = (key * 0x2545F4914F6CDD1D >> 32) & (slots - 1)
            while keys[slot] != 0 and keys[slot] != key:
                slot = (slot + 1) & (slots - 1)
            other = first[slot]
            if keys[slot] == 0:
                keys[slot], first[slot], twins[side] = key, side, -1
            elif twins[other] == -1:
                twins[other], twins[side] = side, other
            elif twins[other] >= 0:
                twins[twins[other]] = -2
                twins[other] = -2
    return twins


@njit(cache=True, nogil=True)
def _agree(faces: np.ndarray, twins: np.ndarray, normals: np.ndarray) -> None:
    """Flip the normals that disagree with most of the patch that their face lies in."""
    signs, patch = np.zeros(len(faces), np.int64), np.zeros(len(faces), np.int64)
    for seed in range(len(faces)):
        if signs[seed]:
            continue
        signs[seed], patch[0], done, size, vote = 1, seed, 0, 1, 0.0
        while done < size:
            face = patch[done]
            done += 1
            vote += signs[face] * normals[face, 3]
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
def _root(parents: np.ndarray, item: int) -> int:
    while parents[item] != item:
        parents[item] = parents[parents[item]]
        item = parents[item]
    return item


@njit(cache=True, nogil=True, error_model="numpy")
def _parts(points: np.ndarray, faces: np.ndarray, normals: np.ndarray, found: np.ndarray) -> None:
    """Measure the connected parts, and turn outwards those that are inside out."""
    parents = np.zeros(len(points), np.int64)
    for point in range(len(points)):
        parents[point] = point
    for face in range(len(faces)):
        for corner in range(1, 3):
            parents[_root(parents, faces[face, corner])] = _root(parents, faces[face, 0])

    sums = np.zeros((len(points), 5))  # per part: the sum of its faces' area vectors, its area, its volume
    for face in range(len(faces)):
        part, area = _root(parents, faces[face, 0]), normals[face, 3]
        sums[part, 3] += area
        for axis in range(3):
            sums[part, axis] += normals[face, axis] * area
            sums[part, 4] += normals[face, axis] * area * points[faces[face, 0], axis] / 3
    for face in range(len(faces)):
        if sums[_root(parents, faces[face, 0]), 4] < 0:
            for axis in range(3):
                normals[face, axis] *= -1
    for part in range(len(points)):
        area, volume = sums[part, 3], abs(sums[part, 4])
        if area > 0:
            found[AREA] += area
            found[VOLUME] += volume
            found[LEAK] += abs(sums[part, 0]) + abs(sums[part, 1]) + abs(sums[part, 2])
            found[PARTS] += 1
            found[LARGEST_PART] = max(found[LARGEST_PART], area)
            found[PART_SIZE] += math.log(area + 1e-4)
            found[PART_SLENDERNESS] += math.log(2 * volume / area + 1e-3)
    found[HANDLES] = found[PARTS] - (len(points) - len(faces) / 2) / 2  # Euler's formula, for closed parts


@njit(cache=True, nogil=True, error_model="numpy")
def _creases(
    points: np.ndarray, faces: np.ndarray, twins: np.ndarray, normals: np.ndarray, found: np.ndarray
) -> None:
    for side in range(len(twins)):
        face, twin = side // 3, twins[side]
        a, b = faces[face, side % 3], faces[face, (side + 1) % 3]
        x, y, z = points[b, 0] - points[a, 0], points[b, 1] - points[a, 1], points[b, 2] - points[a, 2]
        length = math.sqrt(x * x + y * y + z * z)
        if twin == -1:
            found[OPEN_LENGTH] += length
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
        direction = 0 if abs(x) > along else 1 if abs(y) > along else 2 if abs(z) > along else 3
        found[BENDS + 4 * bend + direction] += length
        found[CREASE_COUNT] += bend > 0
        found[FACETS] += bend == 0
        found[CONCAVE_LENGTH] += length * (rise > 0)
