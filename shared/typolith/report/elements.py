"""What the report shows of elements: the groups that need a look, and a picture of each."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from typolith.bim.extract import ElementExtract
from typolith.learn.task import Outcome
from typolith.report.thumbnails import thumbnail

MOST_GROUPS = 8


def element_content(outcome: Outcome, extract_folder: Path, classes: list[dict[str, Any]]) -> dict[str, Any]:
    extract = ElementExtract.load(extract_folder)
    shapes = extract.elements["shape"].to_numpy()
    table = outcome.table.reset_index(drop=True)
    groups = _groups(table).assign(drawn=lambda groups: shapes[groups.index] >= 0)

    @cache
    def picture(shape: int) -> bytes | None:
        return thumbnail(*extract.meshes[shape]) if shape >= 0 and len(extract.meshes[shape][1]) else None

    def shown(rows: pd.DataFrame) -> list[dict[str, Any]]:
        """Each with its element's columns and picture. The index says which element stands for a row."""
        rows = rows.head(MOST_GROUPS)
        elements = table.loc[rows.index].astype(object).fillna("").to_dict("records")
        return [
            element | more | {"picture": picture(shapes[row])}
            for row, element, more in zip(rows.index, elements, rows.to_dict("records"), strict=True)
        ]

    suspect, review = (groups.loc[groups["status"] == status, ["size"]] for status in ("suspect", "review"))
    trusted = groups[groups["drawn"]].sort_values(
        "status", key=lambda status: ~status.isin(["given", "accepted"]), kind="stable"
    )
    example = dict(zip(trusted["category"][::-1], trusted.index[::-1], strict=True))
    ranking = outcome.tables.get("next_labels", pd.DataFrame(columns=["row", "rows_settled"]))
    return {
        "suspect": shown(suspect),
        "suspect_groups": len(suspect),
        "review": shown(review),
        "review_groups": len(review),
        "next_labels": shown(ranking.set_index("row")[["rows_settled"]].set_axis(["size"], axis=1).head(5)),
        "pictures": {c["name"]: picture(shapes[example[c["name"]]]) for c in classes if c["name"] in example},
    }


def _groups(table: pd.DataFrame) -> pd.DataFrame:
    """Each group's rows of one status; largest first, and indexed by their first row."""
    number = table.groupby(["group", "status"], sort=False).ngroup()
    groups = table[["status"]].assign(
        size=np.bincount(number)[number], category=table["label"].fillna(table["predicted"])
    )
    return groups[~number.duplicated()].sort_values("size", ascending=False, kind="stable")
