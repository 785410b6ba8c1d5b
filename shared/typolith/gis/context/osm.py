"""Roads, land use and places from OpenStreetMap extracts.

The `building` tag is where many labels come from. GDAL is told to read only `KEYS`, so neither it nor
its kin (`building:use`, `building:part`, `house`) can reach a feature. A shop counts as a shop, whether it
was mapped as a node or on an outline.
"""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from typolith.errors import InputError
from typolith.gis.context.layers import Area
from typolith.gis.formats.gdal import open_dataset
from typolith.gis.formats.reading import Shape, files_in
from typolith.gis.tiles import Tile

AREA_KEYS = (
    *("landuse", "amenity", "shop", "office", "craft", "tourism", "leisure", "natural", "man_made"),
    *("aeroway", "healthcare", "power", "place", "military", "parking"),
)
"""A closed way with one of these is an area. With only the other keys, it is a loop."""
KEYS = ("highway", "service", "railway", "waterway", *AREA_KEYS)

LAYERS: dict[str, Shape] = {"points": "points", "lines": "lines", "multipolygons": "polygons"}
SETTINGS = f"[general]\nclosed_ways_are_polygons={','.join(AREA_KEYS)}\n" + "".join(
    f"[{layer}]\nosm_id=yes\nattributes={','.join(KEYS)}\nother_tags=no\n"
    for layer in (*LAYERS, "multilinestrings", "other_relations")
)
TAGGED = " OR ".join(f'"{key}" IS NOT NULL' for key in KEYS)


@dataclass(frozen=True)
class Osm:
    """Each table has `geometry` and a column for each of `KEYS`."""

    points: pd.DataFrame
    lines: pd.DataFrame
    areas: pd.DataFrame

    def near(self, tile: Tile) -> "Osm":
        """What reaches the tile, in its metres."""

        def part(things: pd.DataFrame) -> pd.DataFrame:
            rows, shapes = tile.near(things["geometry"].to_numpy())
            return things.iloc[rows].reset_index(drop=True).assign(geometry=shapes)

        return Osm(part(self.points), part(self.lines), part(self.areas))


def read_osm(paths: Sequence[Path], area: Area) -> Osm:
    """The extracts as one map, in degrees. What two of them share is counted once."""
    layers = zip(*(_read_extract(path, area) for path in paths), strict=True)
    return Osm(*map(_merged, layers))


def _read_extract(path: Path, area: Area) -> list[pd.DataFrame]:
    with files_in(path) as files, tempfile.TemporaryDirectory(prefix="typolith-") as folder:
        datasets = [found for found in map(open_dataset, files) if found and found.driver == "OSM"]
        if len(datasets) != 1:
            raise InputError(f"{path.name} is not one OpenStreetMap extract. Give a .osm.pbf or .osm file.")
        (settings := Path(folder, "osmconf.ini")).write_text(SETTINGS, encoding="utf-8")
        layers = [
            area.select(datasets[0].read(name, area.boxes, where=TAGGED, CONFIG_FILE=str(settings)), [shape])
            for name, shape in LAYERS.items()
        ]
    if not any(len(layer.shapes) for layer in layers):
        raise area.elsewhere(path.name, "it maps no road or place there")
    return [pa.table(layer.columns).to_pandas().assign(geometry=layer.shapes) for layer in layers]


def _merged(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    things = pd.concat(tables, ignore_index=True)
    # An extract cuts ways at its edge, so of two copies the longer is kept.
    sizes = shapely.get_num_coordinates(things["geometry"].to_numpy())
    things = things.iloc[np.argsort(-sizes, kind="stable")]
    ids = [name for name in ("osm_id", "osm_way_id") if name in things]
    return things.drop_duplicates(ids).sort_values(ids)[[*KEYS, "geometry"]].reset_index(drop=True)
