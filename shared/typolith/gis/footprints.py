"""The input files as rows to keep and as outlines in degrees to measure."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from typolith.errors import InputError
from typolith.gis.crs import Crs, crs_name, on_earth, same_crs, to_degrees, wgs84
from typolith.gis.extract import BuildingExtract
from typolith.gis.geoparquet import to_layer, to_table
from typolith.gis.layer import GEOMETRY, Layer, as_wkb, check_size, free_name
from typolith.gis.reading import Shape, read_layer
from typolith.gis.shapes import as_written, to_footprints
from typolith.gis.tiles import METRES_PER_DEGREE, Footprints, earth_centred
from typolith.learn.features import Floats

SHAPES: tuple[Shape, ...] = ("polygons", "points")
WIDEST = 5000.0
"""Metres. Anything wider is a site or a slip of the hand, and is skipped."""
NARROWEST_TYPICAL, WIDEST_TYPICAL = 0.5, 1000.0
"""A file whose median footprint is outside these widths is in other units than it says."""
MAX_VERTICES = 100_000


@dataclass(frozen=True)
class Region:
    """One input file."""

    layer: Layer
    outlines: Footprints
    """In degrees."""
    problems: pd.Series
    repaired: int

    def places(self, number: int) -> pd.DataFrame:
        centres = self.outlines.centres
        coordinates = np.hstack([centres, earth_centred(centres)])
        places = pd.DataFrame(coordinates, columns=["longitude", "latitude", "x", "y", "z"])
        places.insert(0, "region", np.int32(number))
        return places.assign(problem=self.problems)

    @property
    def notes(self) -> list[str]:
        notes = list(self.layer.notes)
        if self.repaired:
            notes.append(
                f"{self.repaired:,} invalid polygons in {self.layer.name} were repaired for measuring. "
                "The results keep them as they were."
            )
        for problem, count in self.problems[self.problems != ""].value_counts().items():
            notes.append(f"{count:,} rows of {self.layer.name} cannot be measured: {problem}.")
        return notes


def read_region(path: Path, layer: str | None, crs: Crs | None) -> Region:
    found = read_layer(path, SHAPES, name=layer, remedy="Choose one with --layer.")
    if not len(found):
        raise InputError(f"{path.name} has no footprints. Check the file, and the layer's filter on export.")
    return to_region(found, crs)


def outlines_of(extract: BuildingExtract) -> Footprints:
    """Every row's valid outline in longitude and latitude. A row that cannot be measured has no centre."""
    return to_region(to_layer(extract.folder.name, extract.rows)).outlines


def to_region(layer: Layer, crs: Crs | None = None) -> Region:
    own, repaired = to_footprints(layer.wkb)
    placed = np.isfinite(own.centres[:, 0])
    if not placed.any():
        raise InputError(f"{layer.name} holds no polygons or points. Give a layer of building footprints.")
    layer = with_crs(layer, own.centres[placed], crs)
    assert layer.crs
    outlines = own.moved(to_degrees(layer.crs))
    with np.errstate(invalid="ignore"):
        west, south, east, north = outlines.bounds.T
        widths = np.maximum((east - west) * np.cos(np.radians(north)), north - south) * METRES_PER_DEGREE
    causes = {
        "no geometry": layer.wkb.is_null().to_numpy(zero_copy_only=False),
        "its geometry is empty, damaged or a line": ~placed,
        "its coordinates are not on the Earth": ~on_earth(outlines.centres),
        f"it is over {WIDEST / 1000:g} km wide": ~(widths <= WIDEST),
        f"it has over {MAX_VERTICES:,} vertices": np.diff(own.ring_starts[own.row_rings]) > MAX_VERTICES,
    }
    cause = np.select(list(causes.values()), range(1, len(causes) + 1))
    _check_scale(layer, widths[widths > 0], on_earth(outlines.centres[placed]).mean())
    if cause.any():
        outlines = replace(outlines, centres=np.where(cause[:, None] > 0, np.nan, outlines.centres))
    problems = pa.array(["", *causes]).take(cause).to_pandas()
    return Region(layer, outlines, problems, int(repaired.sum()))


def with_crs(layer: Layer, xy: Floats, given: Crs | None) -> Layer:
    """The layer with its own coordinate system, or else the given one, or else degrees if they fit."""
    fits_degrees = on_earth(xy).mean() > 0.5
    # GeoJSON is read as degrees unless it says otherwise, and files in feet often do not say.
    if layer.crs and (fits_degrees or not str(layer.crs.get("type", "Geographic")).startswith("Geographic")):
        if given is None or same_crs(given, layer.crs):
            return layer
        note = f"{layer.name} says that it is in {crs_name(layer.crs)}, so --crs was not applied to it."
        return replace(layer, notes=[*layer.notes, note])
    if given:
        return replace(layer, crs=given)
    if not fits_degrees:
        raise InputError(
            f"{layer.name} names no coordinate system that fits its coordinates ({xy[0, 0]:.1f}, "
            f"{xy[0, 1]:.1f}), which are not longitude and latitude. Name it, as in --crs EPSG:2925."
        )
    note = f"{layer.name} names no coordinate system. It was read as longitude and latitude (WGS 84)."
    return replace(layer, crs=wgs84(), notes=[*layer.notes, note])


def footprint_quality(regions: list[Region]) -> dict[str, float]:
    placed = np.concatenate([region.problems == "" for region in regions])
    polygons = np.concatenate([np.diff(region.outlines.row_rings) > 0 for region in regions])
    return {
        "rows": len(placed),
        "share with geometry": placed.mean(),
        "share with an outline": (placed & polygons).mean(),
        "repaired polygons": sum(region.repaired for region in regions),
        "vertices": sum(len(region.outlines.xy) for region in regions),
    }


def stacked(layers: Sequence[Layer]) -> tuple[pa.Table, list[str]]:
    """All files' rows as one GeoParquet table, and notes on what had to change for that."""
    check_size("The input", sum(map(len, layers)), 0)
    crs, notes = layers[0].crs, []
    assert crs
    if not all(layer.crs and same_crs(layer.crs, crs) for layer in layers[1:]):
        layers, crs = [in_degrees(layer) for layer in layers], wgs84()
        notes.append("The files' coordinate systems differ, so the results are in longitude and latitude.")
    layers = _spelled_alike(layers)
    names = list(dict.fromkeys(name for layer in layers for name in layer.columns))
    columns = {}
    for name in names:
        kept = free_name(f"input_{name}", names) if name.lower() == GEOMETRY else name
        columns[kept] = _stacked_column(layers, name)
    return to_table(columns, pa.chunked_array([layer.wkb for layer in layers]), crs), notes


def in_degrees(layer: Layer) -> Layer:
    assert layer.crs
    move = to_degrees(layer.crs)
    shapes = as_written(layer.wkb)
    moved = shapely.transform(shapes, lambda xyz: np.hstack([move(xyz[:, :2]), xyz[:, 2:]]), include_z=None)
    wkb = pa.chunked_array([shapely.to_wkb(moved, flavor="iso")], pa.large_binary())
    return replace(layer, wkb=as_wkb(wkb), crs=wgs84())


def _spelled_alike(layers: Sequence[Layer]) -> list[Layer]:
    """The layers, with names that differ only in case spelled as in the first file that has them."""
    spellings: dict[str, str] = {}
    alike = []
    for layer in layers:
        repeats = Counter(name.lower() for name in layer.columns)
        columns = {
            spellings.setdefault(name.lower(), name) if repeats[name.lower()] == 1 else name: cells
            for name, cells in layer.columns.items()
        }
        alike.append(replace(layer, columns=columns))
    return alike


def _stacked_column(layers: Sequence[Layer], name: str) -> pa.ChunkedArray:
    """Where the files' types differ, the column becomes text, which loses no digit."""
    types = {layer.columns[name].type for layer in layers if name in layer.columns}
    types = types - {pa.null()} or types
    if len(types) == 1:
        common = types.pop()
    elif all(map(pa.types.is_signed_integer, types)):
        common = pa.int64()
    else:
        common = pa.float64() if all(map(pa.types.is_floating, types)) else pa.large_string()
    try:
        parts = [
            layer.columns[name].cast(common).chunks
            if name in layer.columns
            else [pa.nulls(len(layer), common)]
            for layer in layers
        ]
    except pa.ArrowException:
        raise InputError(f"Column {name} holds other kinds of values in each file. Rename one.") from None
    return pa.chunked_array([chunk for part in parts for chunk in part], common)


def _check_scale(layer: Layer, widths: Floats, share_on_earth: float) -> None:
    assert layer.crs
    typical = np.median(widths) if len(widths) else 10.0
    if share_on_earth <= 0.5 or not NARROWEST_TYPICAL <= typical <= WIDEST_TYPICAL:
        found = "are not on the Earth" if share_on_earth <= 0.5 else f"are typically {typical:,.2f} m wide"
        raise InputError(
            f"Read as {crs_name(layer.crs)}, the shapes in {layer.name} {found}. Check that they are "
            "building footprints, and correct the file's coordinate system or --crs."
        )
