"""The two meshers. Each runs in a limited child, and imports only its own library."""

from collections.abc import Iterator
from pathlib import Path

RawMesh = tuple[bytes, bytes]
"""Vertices as float64 triples in world metres, and triangles as triples of 32-bit indices."""
Batch = dict[int, RawMesh]
"""By step id. An element that gave no mesh is absent."""


def ifclite_meshes(path: Path, batches: list[list[int]]) -> Iterator[Batch]:
    import ifclite_geom

    data = path.read_bytes()
    for batch in batches:
        try:
            elements = ifclite_geom.geometry_data_buffers(data, ids=set(batch))["elements"]
        except RuntimeError:
            elements = {}
        yield {step_id: (mesh["vertices"], mesh["faces"]) for step_id, mesh in elements.items()}


def ifcopenshell_meshes(path: Path, batches: list[list[int]]) -> Iterator[Batch]:
    import ifcopenshell
    import ifcopenshell.geom

    model = ifcopenshell.open(path, format=".ifc", lazy=True)
    settings = ifcopenshell.geom.settings()
    settings.set("use-world-coords", True)
    for batch in batches:
        meshes = {}
        for step_id in batch:
            try:
                shape = ifcopenshell.geom.create_shape(
                    settings, model.by_id(step_id), geometry_library="hybrid-cgal-simple-opencascade"
                )
            except RuntimeError:
                continue
            meshes[step_id] = shape.geometry.verts_buffer, shape.geometry.faces_buffer
        yield meshes
