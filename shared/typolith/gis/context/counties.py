"""Each building's county, and that county's figures."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from typolith.errors import InputError
from typolith.gis.context.census import COUNTY_COLUMNS, ID_COLUMNS, LAND, county_codes, read_acs, read_cbp
from typolith.gis.context.layers import Area
from typolith.gis.formats.layer import as_text, find_column
from typolith.gis.tiles import Geometries, touches_box
from typolith.learn.features import Floats, Ints
from typolith.tables import to_numbers
from typolith.wording import listed

SNAP_DEGREES = 0.018
"""About 2 km. Generalised boundaries leave shores and islands outside every county."""
SQUARE_METRES_PER_SQUARE_MILE = 1609.344**2


class Counties:
    def __init__(self, path: Path, area: Area, centres: Floats) -> None:
        layer = area.read(path, ["polygons"], COUNTY_COLUMNS + ID_COLUMNS)
        table = (
            pa.table({name: as_text(cells) for name, cells in layer.columns.items()}).to_pandas().fillna("")
        )
        codes = county_codes(path.name, table)
        shapes, table = layer.shapes[codes.notna()], table[codes.notna()]
        self.of_row = codes.dropna().reset_index(drop=True).reindex(containing(shapes, centres))
        self.placed = np.isfinite(centres[:, 0])
        if self.of_row.isna().all():
            raise area.elsewhere(path.name, "none of them lies in one of its counties")
        if column := find_column(table, "ALAND", "ALAND20", "ALAND10"):
            self.land = to_numbers(table[column]).groupby(codes).first()
        else:
            self.land = pd.Series(_areas(shapes), table.index).groupby(codes).sum()

    def acs(self, paths: list[Path]) -> tuple[pd.DataFrame, list[str]]:
        figures = read_acs(paths)
        land = (self.land / SQUARE_METRES_PER_SQUARE_MILE).reindex(figures.index)
        if LAND in figures:
            land = figures.pop(LAND).fillna(land)
        if "county_housing_units" in figures:
            figures["county_housing_density"] = figures["county_housing_units"] / land.where(land > 0)
        return self._joined(figures, paths)

    def cbp(self, paths: list[Path]) -> tuple[pd.DataFrame, list[str]]:
        return self._joined(read_cbp(paths), paths)

    def _joined(self, figures: pd.DataFrame, paths: list[Path]) -> tuple[pd.DataFrame, list[str]]:
        names = listed(path.name for path in paths)
        joined = figures.reindex(self.of_row).reset_index(drop=True)
        found = joined.notna().any(axis=1).to_numpy()
        lacking = sorted(set(self.of_row[~found].dropna()))
        cause = ""
        if any(code.startswith("09") for code in lacking):
            cause = " Connecticut's counties became planning regions in 2022: use files of the same year."
        if not found.any():
            raise InputError(
                f"{names} does not overlap the footprints: it has no figures for their counties, "
                f"{listed(lacking)}.{cause or ' Give a table that covers them, or leave it out.'}"
            )
        note = f"{found.sum():,} of {self.placed.sum():,} buildings ({found[self.placed].mean():.1%}) "
        note += f"were joined to {names}."
        return joined, [
            f"{note} It has no figures for counties {listed(lacking)}.{cause}" if lacking else note
        ]


def containing(shapes: Geometries, centres: Floats) -> Ints:
    """Which shape each centre lies in or, failing that, just outside. -1 for none."""
    found = np.full(len(centres), -1)
    by_longitude = np.argsort(centres[:, 0])
    longitudes = centres[by_longitude, 0]
    for number, (shape, box) in enumerate(zip(shapes, shapely.bounds(shapes), strict=True)):
        rows = by_longitude[slice(*np.searchsorted(longitudes, box[::2] + np.array([0, 1e-12])))]
        rows = rows[touches_box(np.tile(centres[rows], 2), box)]
        found[rows[shapely.intersects_xy(shape, *centres[rows].T)]] = number
    outside = np.flatnonzero((found < 0) & np.isfinite(centres[:, 0]))
    points = shapely.points(centres[outside])
    point, shape = shapely.STRtree(shapes).query_nearest(points, SNAP_DEGREES, all_matches=False)
    found[outside[point]] = shape
    return found


def _areas(shapes: Geometries) -> Floats:
    import pyproj

    earth = pyproj.Geod(ellps="WGS84")
    return np.array([earth.geometry_area_perimeter(shape)[0] for shape in shapely.orient_polygons(shapes)])
