"""Mesh elements so that one bad shape costs only that shape.

ifclite-geom takes them in large batches. IfcOpenShell takes, one by one, what it missed and any batch on
which it was stopped. What is left of such a batch goes back to ifclite-geom in smaller and smaller ones.
"""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from typolith.bim.limited import Child, Limits, StoppedError
from typolith.bim.meshers import Batch, RawMesh, ifclite_meshes, ifcopenshell_meshes
from typolith.errors import InputError
from typolith.threads import chunks, map_threads, thread_count

BASE_SECONDS = 5.0
SECONDS_PER_MB = 0.5
BASE_MEMORY = 2 * 2**30
MEMORY_PER_BYTE = 6
MAX_STOPS = 12
"""A mesher that is stopped this often in one file is not started again."""
MAX_TRIANGLES = 60_000_000
MAX_ELEMENT_TRIANGLES = 5_000_000
MAX_COORDINATE = 1e9
MIN_BATCH = 4000
MAX_BATCHES = 8
"""Each costs a scan of the whole file."""
FALLBACK_SHARE = 16
"""The fewest elements that are worth another IfcOpenShell process."""

Mesher = Callable[[Path, list[list[int]]], Iterator[Batch]]


class Mesh(NamedTuple):
    vertices: NDArray[np.float64]
    faces: NDArray[np.int32]


class Attempt:
    """One mesher's pass over some batches, started at once. After a stop it goes on with the next batch."""

    def __init__(self, mesher: Mesher, path: Path, batches: list[list[int]]) -> None:
        size = path.stat().st_size
        limits = Limits(BASE_SECONDS + SECONDS_PER_MB * size / 1e6, BASE_MEMORY + MEMORY_PER_BYTE * size)
        self._waiting = batches[::-1]
        self._start = lambda: Child(limits, mesher, path, self._waiting[::-1]) if self._waiting else None
        self._child = self._start()
        self.stopped: list[list[int]] = []
        self.causes: list[str] = []

    def __iter__(self) -> Iterator[Batch]:
        while self._child:
            with self._child as child:
                try:
                    for meshes in child:
                        self._waiting.pop()
                        yield meshes
                except StoppedError as error:
                    self.causes.append(error.cause)
                    self.stopped += self._waiting[-1:]
                    del self._waiting[-1:]
            self._child = self._start() if len(self.causes) < MAX_STOPS else None
        self.stopped += self._waiting

    def close(self) -> None:
        if self._child:
            self._child.close()


class Meshing:
    """The meshes of these elements of a file. The work starts at once."""

    def __init__(self, path: Path, name: str, step_ids: list[int]) -> None:
        self._path, self._name, self._step_ids = path, name, step_ids
        size = max(MIN_BATCH, math.ceil(len(step_ids) / MAX_BATCHES))
        self._first = Attempt(ifclite_meshes, path, [step_ids[part] for part in chunks(len(step_ids), size)])
        self._triangles = 0
        self.meshes: dict[int, Mesh] = {}
        self.causes: list[str] = []
        """Why a mesher was stopped, each time that one was."""

    def finish(self) -> Iterator[float]:
        """Fill `meshes`, and yield the share that is done on the way."""
        for meshes in self._first:
            self._keep(meshes)
            yield len(self.meshes) / len(self._step_ids)
        self.causes += self._first.causes
        self._fall_back(self._missing(self._step_ids))
        stopped, stops = self._first.stopped, 0
        while stops < MAX_STOPS and (batches := self._split(stopped)):
            attempt = Attempt(ifclite_meshes, self._path, batches)
            for meshes in attempt:
                self._keep(meshes)
            self.causes += attempt.causes
            stopped, stops = attempt.stopped, stops + len(attempt.causes)

    def close(self) -> None:
        self._first.close()

    def _fall_back(self, step_ids: list[int]) -> None:
        count = min(thread_count(), math.ceil(len(step_ids) / FALLBACK_SHARE))
        singles = [[step_id] for step_id in step_ids]
        attempts = [Attempt(ifcopenshell_meshes, self._path, singles[start::count]) for start in range(count)]
        for attempt, batches in zip(attempts, map_threads(list, attempts), strict=True):
            self.causes += attempt.causes
            for meshes in batches:
                self._keep(meshes)

    def _split(self, stopped: list[list[int]]) -> list[list[int]]:
        left = [self._missing(batch) for batch in stopped if len(batch) > 1]
        return [ids[part] for ids in left if ids for part in chunks(len(ids), math.ceil(len(ids) / 16))]

    def _missing(self, step_ids: list[int]) -> list[int]:
        return [step_id for step_id in step_ids if step_id not in self.meshes]

    def _keep(self, batch: Batch) -> None:
        for step_id, raw in batch.items():
            if mesh := sound_mesh(raw):
                self.meshes[step_id] = mesh
                self._triangles += len(mesh.faces)
        if self._triangles > MAX_TRIANGLES:
            raise InputError(
                f"The shapes of {self._name} have more than the limit of {MAX_TRIANGLES:,} triangles. "
                "Export it in parts, or at a lower level of detail."
            )


def sound_mesh(raw: RawMesh) -> Mesh | None:
    """The mesh, unless it is empty, too large, or has numbers that cannot be right."""
    vertices, faces = np.frombuffer(raw[0], "<f8").reshape(-1, 3), np.frombuffer(raw[1], "<u4").reshape(-1, 3)
    if not 0 < len(faces) <= MAX_ELEMENT_TRIANGLES or faces.max() >= len(vertices):
        return None
    return Mesh(vertices, faces.view("<i4")) if np.abs(vertices).max() < MAX_COORDINATE else None
