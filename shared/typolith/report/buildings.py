"""What the report shows of buildings: maps, and the kinds of row that need a look."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from typolith import colours
from typolith.gis.extract import MEASURES, PLACES, BuildingExtract
from typolith.learn.task import Outcome
from typolith.report.maps import Frame

MOST_ROWS = 8
MOST_MAPS = 4
MOST_COLOURS = 9
FAINT = "#CDD4DB"
UNSURE = "#7D8893"
STATUS_PALETTE = colours.STATUS | {"given": FAINT}
"""On the map, what needs no look fades."""


def building_content(outcome: Outcome, extract_folder: Path, classes: list[dict[str, Any]]) -> dict[str, Any]:
    extract = BuildingExtract.load(extract_folder)
    table = outcome.table.reset_index(drop=True)
    sources = {"longitude": PLACES, "latitude": PLACES, "region": PLACES, "area": MEASURES}
    places = pd.DataFrame(
        {name: extract.parted(file)[name].to_numpy() for name, file in sources.items()}, copy=False
    )
    palette = colours.class_colours(entry["name"] for entry in classes[:MOST_COLOURS])

    def listed(rows: pd.DataFrame) -> list[dict[str, Any]]:
        rows = rows.head(MOST_ROWS)
        known = (
            table.loc[rows.index, ["label", "predicted", "confidence", "reason"]].astype(object).fillna("")
        )
        return (
            known.join([rows, places.loc[rows.index, ["longitude", "latitude", "area"]]])
            .reset_index(names="row")
            .to_dict("records")
        )

    suspect = table.loc[table["status"] == "suspect", ["confidence"]].nlargest(MOST_ROWS, "confidence")
    review = (
        table.loc[table["status"] == "review", ["predicted", "reason", "confidence"]]
        .groupby(["predicted", "reason"])["confidence"]
        .agg(["size", "median"])
    )
    ranking = outcome.tables.get("next_labels", pd.DataFrame(columns=["row", "rows_settled"]))
    return {
        "suspect": listed(suspect[[]]),
        "review": review.nlargest(MOST_ROWS, "size").reset_index().to_dict("records"),
        "next_labels": listed(ranking.set_index("row")[["rows_settled"]].head(5)),
        "palette": palette,
        "class_legend": [
            *palette.items(),
            ("To review" + ", or rare" * (len(classes) > MOST_COLOURS), UNSURE),
        ],
        "status_palette": {
            status: colour for status, colour in STATUS_PALETTE.items() if status != "skipped"
        },
        "regions": _regions(extract, places, table, palette),
        "flood_counts": None if extract.flood is None else extract.flood.value_counts().to_dict(),
    }


def _regions(
    extract: BuildingExtract, places: pd.DataFrame, table: pd.DataFrame, palette: dict[str, str]
) -> list[dict[str, Any]]:
    """The maps of the first few input files."""
    kinds = _positions(table["label"].fillna(table["predicted"]), list(palette)) + 2
    kinds[(table["status"] == "review").to_numpy()] = 1
    layers = {
        "classes": (kinds, [FAINT, UNSURE, *palette.values()]),
        "statuses": (
            _positions(table["status"], list(STATUS_PALETTE)),
            list(STATUS_PALETTE.values()),
        ),
    }
    if extract.flood is not None:
        layers["flood"] = (kinds * (extract.flood == "in").to_numpy(), layers["classes"][1])
    longitude, latitude, area = (places[name].to_numpy() for name in ("longitude", "latitude", "area"))
    regions = []
    for region, name in enumerate(extract.manifest.files[:MOST_MAPS]):
        rows = np.flatnonzero((places["region"].to_numpy() == region) & np.isfinite(longitude))
        if len(rows):
            frame = Frame.around(longitude[rows], latitude[rows])
            x, y = frame.pixels(longitude[rows], latitude[rows])
            pictures = {
                key: frame.picture(x, y, area[rows], kind[rows], shades)
                for key, (kind, shades) in layers.items()
            }
            regions.append({"name": name, "frame": frame, "zones": _zones(extract, frame)} | pictures)
    return regions


def _positions(cells: pd.Series, names: list[str]) -> np.ndarray:
    """Of each cell among the names, or -1."""
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    return pd.Index(names).get_indexer(distinct).astype(np.int8)[codes]


def _zones(extract: BuildingExtract, frame: Frame) -> list[str]:
    if extract.flood_zones is None:
        return []
    import shapely

    return frame.outlines(shapely.from_wkb(extract.flood_zones["geometry"].to_numpy(zero_copy_only=False)))
