"""Collect footprints and their context layers into a building extract."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from typolith.errors import InputError
from typolith.gis import extract as names
from typolith.gis.context import Area
from typolith.gis.crs import crs_option
from typolith.gis.extract import BuildingExtract, Context, Manifest
from typolith.gis.extract_check import earlier_extract
from typolith.gis.footprints import footprint_quality, outlines_of, read_region, stacked
from typolith.gis.measures import footprint_measures
from typolith.gis.tiles import Footprints, Tile, tiles
from typolith.progress import Advance, Progress
from typolith.spec import OccupancySpec
from typolith.wording import listed


def collect_buildings(spec: OccupancySpec, folder: Path, progress: Progress) -> None:
    """Make the extract in the new `folder`. An earlier extract is copied, and gains the layers given."""
    if (spec.acs or spec.cbp) and not spec.counties:
        raise InputError("--acs and --cbp are joined by county. Give a layer of counties with --counties.")
    if spec.counties and not (spec.acs or spec.cbp):
        raise InputError("--counties only joins Census tables. Give them with --acs or --cbp.")
    earlier = earlier_extract(spec.files)
    folder.mkdir(parents=True, exist_ok=True)
    with progress.phase("Reading footprints"):
        collection = _reopen(spec, earlier, folder) if earlier else _begin(spec, folder)
    # The quick layers come first, so that a wrong one is refused before the long work.
    steps: list[tuple[object, str, Callable[[Advance], None]]] = [
        (spec.counties, "Joining counties", collection.add_counties),
        (spec.impervious, "Reading imperviousness", collection.add_imperviousness),
        (spec.flood, "Marking flood zones", collection.add_flood),
        (spec.labels, "Joining labels", collection.add_labels),
        (spec.roads, "Finding the nearest roads", collection.add_roads),
        (spec.osm or not earlier, "Measuring footprints", collection.add_measures),
    ]
    for wanted, name, step in steps:
        if wanted:
            with progress.phase(name) as advance:
                step(advance)
    with progress.phase("Saving the extract"):
        collection.save(earlier)


def _begin(spec: OccupancySpec, folder: Path) -> "_Collection":
    regions = [read_region(path, spec.layer, crs_option(spec.crs)) for path in spec.files]
    rows, notes = stacked([region.layer for region in regions])
    places = pd.concat([region.places(number) for number, region in enumerate(regions)], ignore_index=True)
    _write(rows, folder / names.ROWS)
    _write(pa.Table.from_pandas(places, preserve_index=False), folder / names.PLACES)
    manifest = Manifest(
        files=[path.name for path in spec.files],
        notes={"footprints": [note for region in regions for note in region.notes] + notes},
        data_quality=footprint_quality(regions),
    )
    outlines = [region.outlines for region in regions]
    return _Collection(spec, folder, manifest, lambda: outlines, {})


def _reopen(spec: OccupancySpec, earlier: BuildingExtract, folder: Path) -> "_Collection":
    for name in names.TABLES:
        if (earlier.folder / name).is_file():
            shutil.copyfile(earlier.folder / name, folder / name)

    def outlines() -> list[Footprints]:
        whole = outlines_of(earlier)
        return [whole.take(rows) for rows in earlier.places.groupby("region").indices.values()]

    return _Collection(spec, folder, earlier.manifest.model_copy(deep=True), outlines, {})


@dataclass
class _Collection:
    """An extract in the making. Each step imports what only it needs."""

    spec: OccupancySpec
    folder: Path
    manifest: Manifest
    read_outlines: Callable[[], list[Footprints]]
    measures: dict[str, np.ndarray]

    @cached_property
    def regions(self) -> list[tuple[Footprints, list[Tile]]]:
        return [(outlines, list(tiles(outlines.centres))) for outlines in self.read_outlines()]

    @cached_property
    def centres(self) -> np.ndarray:
        return np.vstack([outlines.centres for outlines, _ in self.regions])

    @cached_property
    def area(self) -> Area:
        return Area([tile.box for _, found in self.regions for tile in found], crs_option(self.spec.crs))

    def add_measures(self, advance: Advance) -> None:
        osm = roads = None
        if self.spec.osm:
            from typolith.gis.osm import read_osm
            from typolith.gis.roads import mapped_roads

            osm = read_osm(self.spec.osm, self.area)
            roads = mapped_roads(osm.lines)
        self._put(pd.DataFrame(self.centres, columns=["longitude", "latitude"]))
        mapped = np.ones(len(self.centres), dtype=bool)
        for tile, outlines, rows in self._tiles(advance):
            footprints = tile.footprints(outlines)
            self._put(pd.DataFrame({"area": footprints.areas[: len(rows)]}), rows)
            self._put(footprint_measures(footprints, osm and osm.near(tile)).iloc[: len(rows)], rows)
            if roads and len(roads.lines):
                nearest = roads.measures(tile, footprints.centres[: len(rows)])
                mapped[rows] = nearest["road_class"].notna()
                if "roads" not in self.manifest.context:
                    self._put(nearest, rows)
        if osm:
            prefixes = ("osm_",) if "roads" in self.manifest.context else ("osm_", "road_")
            self.manifest.context["osm"] = [name for name in self.measures if name.startswith(prefixes)]
            # Far from every mapped road, an empty map is missing data, not empty land.
            for name in self.manifest.context["osm"]:
                self.measures[name][~mapped] = np.nan
            self._note_coverage("osm", mapped, self.spec.osm)

    def add_roads(self, advance: Advance) -> None:
        from typolith.gis.roads import REACH, read_roads

        assert self.spec.roads
        roads = read_roads(self.spec.roads, self.area)
        for tile, outlines, rows in self._tiles(advance):
            self._put(roads.measures(tile, tile.to_metres(outlines.centres[tile.rows])), rows)
        near = self.measures["road_distance"] < REACH
        self.measures["road_distance"][~near] = np.nan
        self.manifest.context["roads"] = ["road_class", "road_distance"]
        self._note_coverage("roads", near, [self.spec.roads], roads.notes)

    def add_imperviousness(self, advance: Advance) -> None:
        from typolith.gis.impervious import imperviousness

        assert self.spec.impervious
        values = imperviousness(self.spec.impervious, [outlines for outlines, _ in self.regions])
        self._add("impervious", pd.DataFrame({"imperviousness": values}))
        self._note_coverage("impervious", ~np.isnan(values), [self.spec.impervious])

    def add_counties(self, advance: Advance) -> None:
        from typolith.gis.counties import Counties

        assert self.spec.counties
        counties = Counties(self.spec.counties, self.area, self.centres)
        if self.spec.acs:
            self._add("acs", *counties.acs(self.spec.acs))
        if self.spec.cbp:
            self._add("cbp", *counties.cbp(self.spec.cbp))

    def add_flood(self, advance: Advance) -> None:
        from typolith.gis.flood_zones import read_flood_zones

        assert self.spec.flood
        zones = read_flood_zones(self.spec.flood, self.area)
        marks = pd.Series(np.concatenate([zones.mark(*region) for region in self.regions]), dtype="str")
        _write(pa.table({"flood": marks}), self.folder / names.FLOOD)
        wkb = pa.array(shapely.to_wkb(zones.for_maps(self.area)), pa.large_binary())
        _write(pa.table({"geometry": wkb}), self.folder / names.FLOOD_ZONES)
        self.manifest.notes["flood"] = zones.notes(marks)
        self.manifest.data_quality["share with a known flood status"] = (marks != "unknown").mean()

    def add_labels(self, advance: Advance) -> None:
        from typolith.gis.joining import SNAP, matches
        from typolith.gis.occupancy import LABEL_COLUMNS

        assert self.spec.labels
        columns = [self.spec.label] if self.spec.label else LABEL_COLUMNS
        layer = self.area.read(self.spec.labels, ["polygons", "points"], columns)
        pairs, first = [], 0
        for outlines, found in self.regions:
            pairs.append(matches(layer.shapes, outlines, found).assign(row=lambda p, n=first: p["row"] + n))
            first += len(outlines)
        matched = pd.concat(pairs)
        if matched.empty:
            raise self.area.elsewhere(layer.name, f"none of its features is within {SNAP:g} m of one")
        _write(pa.table(layer.columns), self.folder / names.JOINED)
        _write(pa.Table.from_pandas(matched, preserve_index=False), self.folder / names.MATCHES)
        self.manifest.label_layer = layer.name
        self.manifest.notes["labels"] = layer.notes

    def save(self, earlier: BuildingExtract | None) -> None:
        if self.measures:
            kept = {name: cells.to_numpy() for name, cells in earlier.measures.items()} if earlier else {}
            _write(pa.table(dict(sorted((kept | self.measures).items()))), self.folder / names.MEASURES)
        self.manifest.save(self.folder)

    def _tiles(self, advance: Advance) -> Iterator[tuple[Tile, Footprints, np.ndarray]]:
        """Each tile, its region's outlines, and its own rows' numbers in the whole input."""
        first = done = 0
        for outlines, found in self.regions:
            for tile in found:
                yield tile, outlines, first + tile.rows
                done += len(tile.rows)
                advance(done / len(self.centres))
            first += len(outlines)

    def _put(self, measures: pd.DataFrame, rows: np.ndarray | slice = slice(None)) -> None:
        for name, cells in measures.items():
            if name not in self.measures:
                self.measures[name] = np.full(len(self.centres), np.nan, np.float32)
            self.measures[name][rows] = cells.to_numpy()

    def _add(self, context: Context, measures: pd.DataFrame, notes: list[str] | None = None) -> None:
        self._put(measures)
        self.manifest.context[context] = list(measures.columns)
        if notes:
            self.manifest.notes[context] = notes
            joined = measures.notna().any(axis=1).mean()
            self.manifest.data_quality[f"share joined to {context.upper()}"] = joined

    def _note_coverage(
        self, context: Context, covered: np.ndarray, paths: list[Path], notes: list[str] | None = None
    ) -> None:
        covered, layer = covered[np.isfinite(self.centres[:, 0])], listed(path.name for path in paths)
        if not covered.any():
            raise self.area.elsewhere(layer, "it has no data at any of them")
        self.manifest.data_quality[f"share covered by --{context}"] = covered.mean()
        partly = f"{layer} does not cover {(~covered).sum():,} buildings ({1 - covered.mean():.1%})."
        self.manifest.notes[context] = (notes or []) + ([] if covered.all() else [partly])


def _write(table: pa.Table, path: Path) -> None:
    # Floats and geometry do not repeat, so dictionaries and statistics would only cost time.
    pq.write_table(table, path, use_dictionary=False, write_statistics=False, compression="lz4")
