"""Predictions beside the input's own columns and geometry, as GeoParquet, CSV or a GeoDataFrame."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from typolith.errors import InputError
from typolith.gis.crs import crs_wkt, is_degrees
from typolith.gis.extract import BuildingExtract
from typolith.gis.geoparquet import to_layer, to_table, with_nullable_integers
from typolith.gis.layer import GEOMETRY, Layer, free_name, is_binary
from typolith.gis.shapes import as_written
from typolith.tables import write_csv

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

PREDICTIONS = "predictions"
ANSWERS = "answers.parquet"
ALL_DIGITS = 24
"""Decimals that give back any coordinate exactly. Only those needed are written."""
RESERVED = ("fid", GEOMETRY)
"""Names that a GeoPackage keeps for itself. Every format avoids them, so that all have the same columns."""


def write_predictions(extract: BuildingExtract, table: pd.DataFrame, results: Path, format: str) -> None:
    """Write one row per input row. For `gpkg` that is GeoParquet, which the last stage converts."""
    table.to_parquet(results / ANSWERS, index=False)
    layer = beside_input(extract, table)
    if format == "csv":
        write_layer_csv(layer, results / f"{PREDICTIONS}.csv")
    else:
        write_layer_parquet(layer, results / f"{PREDICTIONS}.parquet")


def read_answers(results: Path) -> pd.DataFrame:
    """The table that `write_predictions` was given, whatever the format of the predictions."""
    try:
        return pq.ParquetFile(results / ANSWERS).read().to_pandas()
    except (OSError, pa.ArrowException):
        raise InputError(
            f"{results.name} has no whole {ANSWERS}. Give the folder of a finished run."
        ) from None


def with_input(table: pd.DataFrame, extract: Path) -> "GeoDataFrame":
    """The same rows as `write_predictions` writes."""
    import geopandas

    layer = beside_input(BuildingExtract.load(extract), table)
    frame = to_table(layer.columns, layer.wkb, layer.crs).to_pandas()
    frame[GEOMETRY] = as_written(layer.wkb)
    return geopandas.GeoDataFrame(frame, crs=layer.crs and json.dumps(layer.crs))


def beside_input(extract: BuildingExtract, table: pd.DataFrame) -> Layer:
    """The input's columns, then the table's. One of the input's that has a name of ours gains `input_`."""
    layer = to_layer(PREDICTIONS, extract.rows)
    ours: dict[str, pa.ChunkedArray] = {}
    if len(extract.manifest.files) > 1:
        ours["file"] = pa.chunked_array(
            [pa.array(extract.manifest.files).take(extract.places["region"].to_numpy())]
        )
    for name, cells in table.items():
        ours[free_name(name, ours)] = pa.chunked_array(pa.table({"": cells})[0])
    taken = {name.lower() for name in (*ours, *RESERVED)}
    theirs: dict[str, pa.ChunkedArray] = {}
    for name, cells in layer.columns.items():
        if name.lower() in taken or not name:
            name = free_name(f"input_{name}", [*taken, *layer.columns])
        taken.add(name.lower())
        theirs[name] = cells
    return Layer(layer.name, theirs | ours, layer.wkb, layer.crs)


def write_layer_parquet(layer: Layer, path: Path) -> None:
    pq.write_table(to_table(layer.columns, layer.wkb, layer.crs), path, compression="zstd")


def write_layer_csv(layer: Layer, path: Path, geometry: bool = True) -> None:
    """Geometry is WKT. A .prj file beside the table names any coordinate system but degrees."""
    columns = {name: flat(cells) for name, cells in layer.columns.items()}
    if geometry:
        columns[GEOMETRY] = pa.array(
            shapely.to_wkt(as_written(layer.wkb), rounding_precision=ALL_DIGITS), pa.large_string()
        )
    write_csv(with_nullable_integers(pa.table(columns)).to_pandas(), path)
    if geometry and layer.crs and not is_degrees(layer.crs):
        path.with_suffix(".prj").write_text(crs_wkt(layer.crs), encoding="utf-8")


def flat(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column in a type that tables hold: lists and records become JSON, and bytes hexadecimal."""
    if pa.types.is_null(cells.type):
        return cells.cast(pa.large_string())
    if pa.types.is_nested(cells.type) or is_binary(cells):
        return pa.chunked_array([[_as_text(cell) for cell in cells.to_pylist()]], pa.large_string())
    return cells


def _as_text(cell: Any) -> str | None:
    if isinstance(cell, bytes):
        return cell.hex()
    return None if cell is None else json.dumps(cell, default=str, ensure_ascii=False)
