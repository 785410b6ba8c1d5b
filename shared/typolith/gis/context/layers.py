"""Context layers: read only around the footprints, and refused if they are somewhere else."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import shapely

from typolith.errors import InputError
from typolith.gis.footprints import with_crs
from typolith.gis.formats.crs import Crs, to_degrees
from typolith.gis.formats.layer import Layer
from typolith.gis.formats.reading import Shape, read_layer
from typolith.gis.formats.shapes import to_shapes, valid
from typolith.gis.tiles import Box, Geometries, touches_box

DIMENSIONS = {"points": 0, "lines": 1, "polygons": 2}


@dataclass(frozen=True)
class Nearby:
    """The features of a layer that are around the footprints."""

    name: str
    columns: dict[str, pa.ChunkedArray]
    shapes: Geometries
    """Valid, in degrees."""
    notes: list[str]


@dataclass(frozen=True)
class Area:
    """Where the footprints are."""

    boxes: list[Box]
    crs: Crs | None = None
    """What to assume of a layer that names no coordinate system."""

    def read(self, path: Path, shapes: Sequence[Shape], columns: Sequence[str] = ()) -> Nearby:
        """The layer of these shapes in the file. `columns` tell it apart from others there."""
        nearby = self.select(read_layer(path, shapes, columns=columns, boxes=self.boxes), shapes)
        if not len(nearby.shapes):
            raise self.elsewhere(path.name, f"it has no {' or '.join(shapes)} there")
        return nearby

    def select(self, layer: Layer, wanted: Sequence[Shape]) -> Nearby:
        shapes = to_shapes(layer.wkb)
        present = np.flatnonzero(~shapely.is_missing(shapes))
        if len(present):
            corners = shapely.bounds(shapes[present])[:, :2]
            if crs := with_crs(layer, corners, self.crs).crs:
                shapes = shapely.transform(shapes, to_degrees(crs))
        bounds = shapely.bounds(shapes)
        near = np.any([touches_box(bounds, box) for box in self.boxes], axis=0)
        fitting = np.isin(shapely.get_dimensions(shapes), [DIMENSIONS[shape] for shape in wanted])
        rows = np.flatnonzero(near & fitting & np.isfinite(bounds).all(axis=1))
        mended = valid(shapes[rows])
        rows, mended = rows[~shapely.is_empty(mended)], mended[~shapely.is_empty(mended)]
        columns = {name: column.take(rows) for name, column in layer.columns.items()}
        return Nearby(layer.name, columns, mended, layer.notes)

    def elsewhere(self, name: str, evidence: str) -> InputError:
        corners = np.array(self.boxes)
        (west, south), (east, north) = corners[:, :2].min(axis=0), corners[:, 2:].max(axis=0)
        return InputError(
            f"{name} does not overlap the footprints, which lie at longitude {west:.2f} to {east:.2f} and "
            f"latitude {south:.2f} to {north:.2f}: {evidence}. Give one of that area, or leave it out."
        )
