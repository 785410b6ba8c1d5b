"""The numbers of every input row, of which one part is in memory at a time."""

import threading
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from typolith.gis.parts import PartedTable
from typolith.learn.features import Ints


class Numbers:
    """An extract's measures, and `more` columns beside them. One that neither has is NaN."""

    def __init__(self, measures: PartedTable, more: pd.DataFrame) -> None:
        self._measures, self._stored = measures, set(measures.column_names)
        self._more = {str(name): cells.to_numpy() for name, cells in more.items()}
        self._latest: dict[int, dict[str, NDArray[np.float32]]] = {}
        sizes = np.diff(measures.starts)
        self._part_of_row = np.repeat(np.arange(len(sizes), dtype=np.min_scalar_type(len(sizes))), sizes)
        self._reading = threading.Lock()

    def __iter__(self) -> Iterator[str]:
        return iter([*self._measures.column_names, *self._more])

    def column(self, name: str) -> NDArray[np.float32]:
        if name in self._stored:
            return self._measures[name].to_numpy()
        return self._more[name] if name in self._more else np.full(len(self._measures), np.nan, np.float32)

    def parts(self, rows: Ints) -> list[Ints]:
        """Positions in `rows`, in groups that are stored together. Each group is in rising order."""
        parts = self._part_of_row[rows]
        groups = np.split(np.argsort(parts, kind="stable"), np.cumsum(np.bincount(parts)))
        return [group for group in groups if len(group)]

    def matrix(self, names: Sequence[str], rows: Ints) -> NDArray[np.float32]:
        matrix, starts = np.full((len(names), len(rows)), np.nan, np.float32), self._measures.starts
        groups = self.parts(rows)
        for group in groups:
            number = int(self._part_of_row[rows[group[0]]])
            with self._reading:
                columns, within = self._part(number, names), rows[group] - starts[number]
            for values, name in zip(matrix, names, strict=True):
                if name in columns:
                    values[group if len(groups) > 1 else slice(None)] = columns[name][within]
        return matrix.T

    def _part(self, number: int, names: Sequence[str]) -> dict[str, NDArray[np.float32]]:
        start, stop = self._measures.starts[number : number + 2]
        columns = self._latest.get(number) or {name: cells[start:stop] for name, cells in self._more.items()}
        self._latest = {number: columns}
        if wanted := [name for name in names if name in self._stored and name not in columns]:
            table = self._measures.part(number, wanted)
            columns |= {name: table[name].to_numpy() for name in wanted}
        return columns
