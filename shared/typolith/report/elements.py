"""What the report shows of elements: the groups that need a look, and a picture of each."""

from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from typolith.bim.extract import ElementExtract
from typolith.learn.features import Ints
from typolith.learn.task import Outcome
from typolith.report.thumbnails import thumbnail

MOST_GROUPS = 8


def element_content(
    outcome: Outcome, extract_folder: Path, types: Ints, classes: list[dict[str, Any]]
) -> dict[str, Any]:
    extract = ElementExtract.load(extract_folder)
    shapes = extract.elements["shape"].to_numpy()
    table = outcome.table.reset_index(drop=True)
    groups = _groups(table, types).assign(drawn=lambda groups: shapes[groups.index] >= 0)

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
    example = dict(zip(trusted["class"][::-1], trusted.index[::-1], strict=True))
    ranking = outcome.tables.get("next_labels", pd.DataFrame(columns=["row", "rows_settled"]))
    return {
        "suspect": shown(suspect),
        "suspect_groups": len(suspect),
        "review": shown(review),
        "review_groups": len(review),
        "next_labels": shown(ranking.set_index("row")[["rows_settled"]].set_axis(["size"], axis=1).head(5)),
        "pictures": {c["name"]: picture(shapes[example[c["name"]]]) for c in classes if c["name"] in example},
    }


def _groups(table: pd.DataFrame, types: Ints) -> pd.DataFrame:
    """Rows of one type, label, prediction and status; largest first, and indexed by their first row."""
    keys = table[["label", "predicted", "status"]].assign(type=types)
    number = keys.groupby(list(keys), dropna=False, sort=False).ngroup()
    first = ~number.duplicated()
    groups = pd.DataFrame(
        {
            "status": table["status"][first],
            "class": table["label"][first].fillna(table["predicted"]),
            "size": number.map(number.value_counts())[first],
        }
    )
    return groups.sort_values("size", ascending=False, kind="stable")
