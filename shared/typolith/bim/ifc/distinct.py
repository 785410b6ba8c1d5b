"""Distinct shapes: meshes turned into their element's own frame, and kept once however often they occur."""

import math
import zlib

import numpy as np

from typolith.bim.ifc.meshing import Mesh
from typolith.bim.ifc.placements import Matrix

TOLERANCE = 5e-5
"""Metres by which two copies of a shape may differ. The meshers round to single precision."""
MAX_LOOKALIKES = 8
TILT_STEP = 0.002
"""Radians. Copies of a body whose tilts are this close, as on a railway's gradient, share a shape."""


class DistinctShapes:
    """Shapes are numbered as they first occur."""

    def __init__(self) -> None:
        self.meshes: list[tuple[np.ndarray, np.ndarray]] = []
        self.triangles = 0
        self._lookalikes: dict[tuple, list[int]] = {}

    def add(self, mesh: Mesh) -> tuple[int, np.ndarray]:
        """The shape of a mesh, and where the low corner of the mesh's box lies."""
        low, faces = mesh.vertices.min(axis=0), mesh.faces
        points = (mesh.vertices - low).T.astype(np.float32)
        # Sizes are often whole or half millimetres, so the bins' edges avoid both.
        extents = [math.floor(1000 * extent + 0.3) for extent in points.max(axis=1).tolist()]
        candidates = self._lookalikes.setdefault((points.shape, zlib.crc32(faces.data), *extents), [])
        for shape in candidates[-MAX_LOOKALIKES:]:
            known, known_faces = self.meshes[shape]
            if np.abs(known.T - points).max() <= TOLERANCE and np.array_equal(known_faces, faces):
                return shape, low
        candidates.append(len(self.meshes))
        self.meshes.append((points.T, faces))
        self.triangles += len(faces)
        return len(self.meshes) - 1, low


def headings(frames: Matrix) -> Matrix:
    """For each frame, the turn about z that follows its most level axis; x if that is as level as any."""
    axes = frames[:, :3, :3] / np.linalg.norm(frames[:, :3, :3], axis=1, keepdims=True)
    slopes = np.abs(axes[:, 2])
    level = (slopes <= slopes.min(axis=1, keepdims=True) + 1e-6).argmax(axis=1)
    x, y = axes[np.arange(len(frames)), :2, level].T
    angles = np.arctan2(y, x)
    turns = np.tile(np.eye(3), (len(frames), 1, 1))
    turns[:, 0, 0] = turns[:, 1, 1] = np.cos(angles)
    turns[:, 1, 0] = np.sin(angles)
    turns[:, 0, 1] = -turns[:, 1, 0]
    return turns


def stances(linears: Matrix) -> list[bytes]:
    """For each 3 × 3 map, a key that is equal for maps that scale alike and tilt nearly alike."""
    scales = np.linalg.norm(linears, axis=1, keepdims=True)
    tilts = (linears / scales).round(6)
    keys = np.hstack([(tilts / TILT_STEP).round(), np.sign(tilts), (1e6 * np.log(scales)).round()])
    return [key.tobytes() for key in keys.astype(np.int32)]
