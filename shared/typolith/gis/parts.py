"""Tables too large to hold: read a column or a part at a time, and put aside on disk until their turn."""

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from typolith.errors import InputError
from typolith.threads import chunks

PART_ROWS = 100_000
"""The most rows whose geometry, input columns or measures are worked on together."""


def parts_of(count: int) -> list[slice]:
    return chunks(count, PART_ROWS)


def give_back_memory(rows: int) -> None:
    """The allocators keep what many parts have freed, though the large arrays that follow cannot use it."""
    if rows > PART_ROWS:
        pa.default_memory_pool().release_unused()
        pa.system_memory_pool().release_unused()  # numpy's too


class PartedTable:
    """A Parquet file that Typolith wrote. Index it for a column, and iterate for its parts."""

    def __init__(self, path: Path) -> None:
        self._path, self._metadata = path, None
        with self._opened() as file:
            self._metadata, self.schema = file.metadata, file.schema_arrow
            sizes = [file.metadata.row_group(number).num_rows for number in range(file.num_row_groups)]
        self.column_names: list[str] = self.schema.names
        self.starts = np.cumsum([0, *sizes])
        """Each part's first row, and last, the number of rows."""

    def __len__(self) -> int:
        return int(self.starts[-1])

    def __getitem__(self, name: str) -> pa.ChunkedArray:
        with self._opened() as file:
            return file.read([name])[name]

    def __iter__(self) -> Iterator[pa.Table]:
        return map(self.part, range(len(self.starts) - 1))

    def part(self, number: int, names: list[str] | None = None) -> pa.Table:
        with self._opened() as file:
            return file.read_row_group(number, names)

    def whole(self) -> pa.Table:
        with self._opened() as file:
            return file.read()

    @contextmanager
    def _opened(self) -> Iterator[pq.ParquetFile]:
        try:
            with pq.ParquetFile(self._path, metadata=self._metadata) as file:
                yield file
        except (OSError, pa.ArrowException):
            raise InputError(f"{self._path.name} is damaged. Run again on the original files.") from None


Table = pa.Table | PartedTable


def write_parts(tables: Iterable[pa.Table], path: Path, **options: Any) -> None:
    """One Parquet file of one or more tables with the same columns. The options are pyarrow's."""
    tables = iter(tables)
    first = next(tables)
    with pq.ParquetWriter(path, first.schema, **options) as writer:
        for table in chain([first], tables):
            writer.write_table(table, row_group_size=PART_ROWS)


class Shelf:
    """Things put aside under numbers. All but the first part's worth of rows wait in a scratch folder."""

    def __init__(self, folder: Path) -> None:
        self._scratch = tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True)
        self._held: dict[int, list[Any]] = defaultdict(list)
        self._rows = 0

    def put(self, number: int, thing: Any, rows: int) -> None:
        self._rows += rows
        if self._rows <= PART_ROWS:
            self._held[number].append(thing)
        else:
            with Path(self._scratch.name, str(number)).open("ab") as file:
                pickle.dump(thing, file, pickle.HIGHEST_PROTOCOL)

    def take(self, number: int) -> Iterator[Any]:
        """What was put under this number, in turn and only once."""
        yield from self._held.pop(number, [])
        if (path := Path(self._scratch.name, str(number))).exists():
            with path.open("rb") as file:
                while file.peek(1):
                    yield pickle.load(file)
            path.unlink()

    def close(self) -> None:
        self._scratch.cleanup()
