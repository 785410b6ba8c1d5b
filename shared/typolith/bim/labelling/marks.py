"""The property set that an export leaves on each element it classifies, and how it is read back."""

import pandas as pd

from typolith.bim.extract import ElementExtract

PSET_PREFIX = "Typolith_"
"""The set's name is this and the classification system's."""
ACCEPTED, CONFIRMED = "accepted", "confirmed"
COLUMNS = ["System", "Code", "Status", "Source", "SourceValue"]


def is_mark(properties: pd.DataFrame) -> pd.Series:
    return properties.pset.str.startswith(PSET_PREFIX)


def read_marks(extract: ElementExtract) -> pd.DataFrame:
    """One row per element and system that an export classified: `row` and COLUMNS."""
    ours = extract.properties[is_mark(extract.properties)].drop_duplicates(["set", "name"])
    if ours.empty:
        return pd.DataFrame(columns=["row", *COLUMNS], dtype="str").astype({"row": "int64"})
    marks = ours.pivot(index="set", columns="name", values="value").reindex(columns=COLUMNS)
    marks = marks.astype("str").fillna("")
    return extract.element_sets.join(marks, on="set", how="inner")[["row", *COLUMNS]].reset_index(drop=True)
