"""Every element's shape and place. Of the copies of a shared body, only one is meshed."""

from collections.abc import Hashable, Iterator
from pathlib import Path

import numpy as np

from typolith.bim.bodies import mapped
from typolith.bim.distinct import DistinctShapes, headings
from typolith.bim.entities import Entity, instances, many, one
from typolith.bim.meshes import Meshes
from typolith.bim.meshing import MAX_COORDINATE, MAX_ELEMENT_TRIANGLES, Mesh, Meshing
from typolith.bim.placements import Matrix, Placements
from typolith.bim.readings import Shapes
from typolith.bim.structure import Structure

OPENINGS = (("IfcRelVoidsElement", "RelatingBuildingElement"), ("IfcRelProjectsElement", "RelatingElement"))


class Geometry:
    """Meshing starts at once, and goes on while the caller reads the rest of the model."""

    def __init__(
        self, path: Path, name: str, structure: Structure, bodies: list[list[Entity]], placements: Placements
    ) -> None:
        self._name, self._structure = name, structure
        self._frames = np.tile(np.eye(4), (len(bodies), 1, 1))
        self._original: dict[int, int] = {}
        """For each row with a body, the row that is meshed for it."""
        cut, first_rows = self._cut_rows(), {}
        for row, (element, body) in enumerate(zip(structure.elements, bodies, strict=True)):
            frame, key = _frame_and_key(element, body, placements)
            if frame is not None:
                self._frames[row] = frame
            if body:
                self._original[row] = row if frame is None or row in cut else first_rows.setdefault(key, row)
        originals = sorted(set(self._original.values()))
        self._meshing = Meshing(path, name, [structure.elements[row].id() for row in originals])

    def mesh(self) -> Iterator[float]:
        """Wait for the meshers, and yield the share that is done."""
        return self._meshing.finish()

    def close(self) -> None:
        self._meshing.close()

    def shapes(self) -> Shapes:
        count = len(self._frames)
        turns = headings(self._frames)
        shape, placements = np.full(count, -1, np.int32), np.tile(np.eye(4), (count, 1, 1))
        distinct, known = DistinctShapes(), {}
        own = self._own_meshes()
        for row in range(count):
            if row in own:
                original = self._original[row]
                linear = turns[row].T @ self._frames[row, :3, :3]
                key = (original, (linear.round(6) + 0.0).tobytes())
                if key not in known:
                    known[key] = distinct.add(own[row], linear)
                shape[row], low = known[key]
            elif assembled := self._assembled(row, own):
                shape[row], low = distinct.add(assembled, turns[row].T)
            else:
                continue
            placements[row, :3, :3] = turns[row]
            placements[row, :3, 3] = self._frames[row, :3, 3] + turns[row] @ low
        meshes = Meshes.of(distinct.meshes)
        return Shapes(meshes, shape, placements, _boxes(meshes, shape, placements), self._notes(shape))

    def _cut_rows(self) -> set[int]:
        """Elements that openings or projections make unlike other copies of their body."""
        structure = self._structure
        hosts = (one(link, side) for kind, side in OPENINGS for link in instances(structure.model, kind))
        rows = {structure.row_of.get(host.id()) for host in hosts if host is not None}
        return {part for row in rows if row is not None for part in structure.with_parts(row)}

    def _own_meshes(self) -> dict[int, Mesh]:
        """By row, each body in the coordinates of its frame."""
        local = {}
        for row in set(self._original.values()):
            if mesh := self._meshing.meshes.pop(self._structure.elements[row].id(), None):
                frame = self._frames[row]
                local[row] = _mapped(
                    Mesh(mesh.vertices - frame[:3, 3], mesh.faces), np.linalg.inv(frame[:3, :3])
                )
        return {row: local[original] for row, original in self._original.items() if original in local}

    def _assembled(self, row: int, own: dict[int, Mesh]) -> Mesh | None:
        """An assembly's parts as one mesh, measured from the assembly's origin along the world's axes."""
        parts = [part for part in self._structure.with_parts(row) if part in own]
        if not 0 < sum(len(own[part].faces) for part in parts) <= MAX_ELEMENT_TRIANGLES:
            return None
        vertices, faces, start = [], [], 0
        for part in parts:
            mesh = _mapped(own[part], self._frames[part, :3, :3])
            vertices.append(mesh.vertices + (self._frames[part, :3, 3] - self._frames[row, :3, 3]))
            faces.append(mesh.faces + start)
            start += len(mesh.vertices)
        return Mesh(np.concatenate(vertices), np.concatenate(faces))

    def _notes(self, shape: np.ndarray) -> list[str]:
        notes = [
            f"Meshing {self._name} hit a {cause}, so some shapes may differ on another machine."
            for cause in sorted(set(self._meshing.causes) - {"crash"})
        ]
        if lost := sum(shape[row] < 0 for row in self._original):
            notes.append(
                f"{lost:,} of the elements of {self._name} have a body that could not be meshed. "
                "They are classified without a shape."
            )
        return notes


def _frame_and_key(
    element: Entity, body: list[Entity], placements: Placements
) -> tuple[Matrix | None, Hashable]:
    """The frame in which the body is drawn, and a key that is equal for bodies that are equal in it."""
    items = [item for representation in body for item in many(representation, "Items")]
    frame = placements.of(element)
    if frame is None or not np.abs(frame).max() < MAX_COORDINATE:
        return None, None
    if len(items) == 1 and mapped(items[0]) is not None:
        target = placements.target(items[0])
        if abs(np.linalg.det(target)) > 1e-12 and np.abs(target).max() < MAX_COORDINATE:
            return frame @ target, one(items[0], "MappingSource").id()
    return frame, frozenset(
        item.id()
        if mapped(item) is None
        else (one(item, "MappingSource").id(), placements.target(item).tobytes())
        for item in items
    )


def _mapped(mesh: Mesh, linear: Matrix) -> Mesh:
    """A mirrored mesh has its triangles turned over, so that they still face out."""
    return Mesh(
        mesh.vertices @ linear.T, mesh.faces if np.linalg.det(linear) > 0 else mesh.faces[:, ::-1].copy()
    )


def _boxes(meshes: Meshes, shape: np.ndarray, placements: Matrix) -> np.ndarray:
    boxes = np.full((len(shape), 6), np.nan)
    for row in np.flatnonzero(shape >= 0):
        points = placements[row, :3, :3] @ meshes[shape[row]][0].T
        boxes[row, :3], boxes[row, 3:] = points.min(axis=1), points.max(axis=1)
    return boxes + np.tile(placements[:, :3, 3], 2)
