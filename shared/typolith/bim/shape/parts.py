"""A shape's separate parts, such as a door's leaf, frame and handle, and the volume that they enclose."""

import math

import numpy as np
from numba import njit

from typolith.bim.shape.scales import Columns, log_size, named
from typolith.bim.shape.topology import Surface

# The columns that describe a part. The last four have one each for x, y and z.
AREA, VOLUME, LOW, HIGH, FLUX, VOLUME_BY = 0, 1, 2, 5, 8, 11
SLENDER = 4.9  # a side this many times the next makes a bar or a plate


@njit(cache=True, nogil=True)
def parts_of(surface: Surface) -> np.ndarray:
    """A row for each part. Normals are turned to point out of the material."""
    points, faces, normals, areas, _, parts = surface
    count = 0
    for part in parts:
        count = max(count, part + 1)
    found = np.zeros((count, VOLUME_BY + 3))
    for part in range(count):
        for axis in range(3):
            found[part, LOW + axis], found[part, HIGH + axis] = math.inf, -math.inf
    for face in range(len(faces)):
        part = parts[face]
        found[part, AREA] += areas[face]
        for axis in range(3):
            a, b, c = points[faces[face, 0], axis], points[faces[face, 1], axis], points[faces[face, 2], axis]
            found[part, LOW + axis] = min(min(found[part, LOW + axis], a), min(b, c))
            found[part, HIGH + axis] = max(max(found[part, HIGH + axis], a), max(b, c))
            flux = normals[face, axis] * areas[face]
            found[part, FLUX + axis] += flux
            found[part, VOLUME_BY + axis] += flux * (a + b + c) / 3
            found[part, VOLUME] += flux * (a + b + c) / 9
    _turn_outwards(found, parts, normals)
    return found


@njit(cache=True, nogil=True)
def _turn_outwards(found: np.ndarray, parts: np.ndarray, normals: np.ndarray) -> None:
    """A part within the largest, and wound the other way, is a cavity. Any other part is solid."""
    largest, signs = 0, np.zeros(len(found))
    for part in range(len(found)):
        if abs(found[part, VOLUME]) > abs(found[largest, VOLUME]):
            largest = part
    for part in range(len(found)):
        cavity = found[part, VOLUME] * found[largest, VOLUME] < 0
        for axis in range(3):
            cavity &= found[part, LOW + axis] > found[largest, LOW + axis] + 1e-4
            cavity &= found[part, HIGH + axis] < found[largest, HIGH + axis] - 1e-4
        signs[part] = -1.0 if (found[part, VOLUME] < 0) != cavity else 1.0
    for part in range(len(found)):
        found[part, VOLUME] *= signs[part]
    for face in range(len(parts)):
        for axis in range(3):
            normals[face, axis] *= signs[parts[face]]


class Parts:
    """The parts of many shapes, each of which has at least one."""

    def __init__(self, of_each_shape: list[np.ndarray]) -> None:
        self.table = np.concatenate([np.empty((0, VOLUME_BY + 3)), *of_each_shape])
        self.counts = np.array([len(parts) for parts in of_each_shape], np.int64)
        self.starts = np.cumsum(self.counts) - self.counts
        self.area = self._sum(self.table[:, AREA]) + 1e-12

    def enclosed_volume(self) -> np.ndarray:
        """NaN unless the surface is closed: then as much faces each way, and x, y and z give one volume."""
        volume = self._sum(self.table[:, VOLUME])
        leak = self._sum(np.abs(self.table[:, FLUX : FLUX + 3]).sum(axis=1))
        doubt = self._sum(np.ptp(self.table[:, VOLUME_BY:], axis=1))
        return np.where((leak < 1e-3 * self.area) & (doubt < 0.02 * volume - 1e-12), volume, np.nan)

    def measures(self, sides: np.ndarray) -> Columns:
        area, extents = self.table[:, AREA] + 1e-12, self.table[:, HIGH:FLUX] - self.table[:, LOW:HIGH] + 2e-3
        weights = (area / np.repeat(self._sum(area), self.counts))[:, None]
        ranked = np.sort(extents, axis=1)
        ranks, axes = ["least", "middle", "longest"], ["length", "width", "height"]
        kinds = {
            "bar": ranked[:, 2] > SLENDER * ranked[:, 1],
            "plate": ranked[:, 1] > SLENDER * ranked[:, 0],
            "post": extents[:, 2] > SLENDER * extents[:, :2].max(axis=1),
            "small": ranked[:, 2] < 0.247,
        }
        smallest = np.log(np.minimum.reduceat(ranked, self.starts))
        return {
            "part_count": np.log(self.counts),
            "several_parts": self.counts > 1,
            "largest_part_share": np.maximum.reduceat(weights[:, 0], self.starts),
            "part_area": self._sum(log_size(area, 2)) / self.counts,
            "part_thickness": self._sum(log_size(2 * np.abs(self.table[:, VOLUME]) / area)) / self.counts,
            "thinnest_part": smallest[:, 0],
            "shortest_part": smallest[:, 2],
            **named("part_{}_side", ranks, self._sum(np.log(ranked)) / self.counts[:, None]),
            **named("main_parts_{}", axes, self._sum(weights * np.log(extents))),
            **named("main_parts_{}_share", axes, self._sum(weights * extents) / (sides + 2e-3)),
            **{f"{kind}_parts": np.log1p(self._sum(found)) for kind, found in kinds.items()},
        }

    def _sum(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts, dtype=np.float64)
