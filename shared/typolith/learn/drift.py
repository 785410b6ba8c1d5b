"""Name the features in which a batch is unlike the training data."""

import numpy as np
import pandas as pd

SAMPLE_ROWS = 5000
FAR_SHARE = 0.4
"""A feature differs when this share of the batch lies outside the middle 90% of the training data."""
UNLIKE_SHARE = 0.1
"""A batch is unlike the training data when this share of its features differ."""


def profile(numbers: pd.DataFrame) -> pd.DataFrame:
    """The usual range of each feature: a table to keep in the model."""
    sample = numbers.iloc[:: len(numbers) // SAMPLE_ROWS + 1].dropna(axis="columns", how="all")
    ordered = np.sort(sample.to_numpy(np.float32), axis=0)  # NaN sorts last
    last, columns = np.isfinite(ordered).sum(axis=0) - 1, np.arange(sample.shape[1])
    low, high = (ordered[np.rint(last * share).astype(int), columns] for share in (0.05, 0.95))
    return pd.DataFrame({"feature": sample.columns.astype(str), "low": low, "high": high})


def is_profile(table: pd.DataFrame) -> bool:
    """Whether a table that a stranger may have made is one."""
    kinds = {name: "text" if dtype == "str" else dtype.kind for name, dtype in table.dtypes.items()}
    return kinds == {"feature": "text", "low": "f", "high": "f"} and table["feature"].is_unique


def differences(usual: pd.DataFrame, numbers: pd.DataFrame) -> pd.Series:
    """The features that differ, most different first, each as "higher" or "lower"."""
    values = numbers.reindex(columns=usual.feature).to_numpy(np.float32)
    known = np.maximum(np.isfinite(values).sum(axis=0), 1)
    slack = 0.05 * (usual.high - usual.low).to_numpy() + 1e-4
    above = (values > usual.high.to_numpy() + slack).sum(axis=0) / known
    below = (values < usual.low.to_numpy() - slack).sum(axis=0) / known
    order = np.argsort(-(above + below), kind="stable")
    directions = pd.Series(np.where(above >= below, "higher", "lower"), index=usual.feature)
    return directions.iloc[order[(above + below)[order] >= FAR_SHARE]]


def drift_notes(usual: pd.DataFrame, numbers: pd.DataFrame, what: str) -> list[str]:
    """A note if the batch is unlike the training data. `what` names the batch, as in "These buildings"."""
    found = differences(usual, numbers)
    if len(numbers) < 10 or len(found) < max(1, UNLIKE_SHARE * len(usual)):
        return []
    named = ", ".join(f"{str(name).replace('_', ' ')} ({direction})" for name, direction in found[:5].items())
    return [
        f"{what} are unlike the training data in {len(found)} of {len(usual)} features, most of all: {named}."
    ]
