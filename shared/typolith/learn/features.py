"""What learners read: named numbers, sparse terms and voxel grids, one row per thing."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Grids:
    """Voxel grids, held once per distinct shape."""

    packed: NDArray[np.uint8]
    """One row per distinct shape: `np.packbits` of its flattened grid."""
    shape_of_row: Ints
    """Each row's index into `packed`, or -1 where it has no shape."""
    resolution: int


@dataclass(frozen=True)
class Features:
    numbers: pd.DataFrame
    """Float32 columns, NaN where missing. A feature whose definition changes takes a new name."""
    texts: pd.DataFrame | None = None
    """One column of text for each field, such as name or properties."""
    grids: Grids | None = None

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Ints | Mask) -> Self:
        grids = self.grids and Grids(self.grids.packed, self.grids.shape_of_row[rows], self.grids.resolution)
        return type(self)(
            self.numbers.iloc[rows], None if self.texts is None else self.texts.iloc[rows], grids
        )

    def matrix(self, names: list[str]) -> NDArray[np.float32]:
        """These numbers as an array. One that the rows lack is NaN."""
        return np.ascontiguousarray(self.numbers.reindex(columns=names), dtype=np.float32)

    def text(self, field: str) -> pd.Series:
        """One field of text. One that the rows lack is empty."""
        if self.texts is None or field not in self.texts:
            return pd.Series([""] * len(self), dtype="str")
        return self.texts[field]
