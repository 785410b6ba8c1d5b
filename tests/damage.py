"""Ways to spoil one part of a stored folder, so that it is still a valid array, table or JSON file."""

import json
import random
from contextlib import contextmanager
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from typolith.learn.model import CHECKSUMS
from typolith.qoa.record import COLLECTION_FILE

ARRAYS = {
    "shorter": lambda array: array[:-1],
    "empty": lambda array: array[:0],
    "one number": lambda array: array.ravel()[:1].sum(),
    "another axis": lambda array: array[..., None],
    "another type": lambda array: array.astype(np.int8 if array.dtype.kind == "f" else np.float64),
    "negative": lambda array: np.full(array.shape, -7).astype(array.dtype),
    "huge": lambda array: np.full(array.shape, 3e38 if array.dtype.kind == "f" else 2**30).astype(
        array.dtype
    ),
    "zero": np.zeros_like,
    "NaN": lambda array: np.full(array.shape, np.nan if array.dtype.kind == "f" else 1, array.dtype),
}
COLUMNS = {
    "gaps": lambda cells: pa.nulls(len(cells), cells.type),
    "text": lambda cells: pa.array(["x"] * len(cells), cells.type if "string" in str(cells.type) else None),
    "lists": lambda cells: pa.array([[1]] * len(cells)),
    "negative": lambda cells: _filled(cells, -7),
    "huge": lambda cells: _filled(cells, 2**30),
    "infinite": lambda cells: pa.array([np.inf] * len(cells), cells.type if _is_float(cells) else None),
}
VALUES = (None, -1, 0, 2**40, 1e308, "x", [], {}, ["x"], [[0]])
MISSING = object()


def damages(folder, count=None):
    """Names and contexts, in each of which one part is spoiled. With a count, a seeded choice of them."""
    found = [
        (f"{path.name}: {name}", partial(_spoiled, path, write))
        for path in sorted(folder.glob("*.*"))
        if path.name not in (CHECKSUMS, COLLECTION_FILE)  # both are written anew
        for name, write in {".npy": _of_array, ".parquet": _of_table, ".json": _of_json}[path.suffix](path)
    ]
    return random.Random(0).sample(found, min(count or len(found), len(found)))


@contextmanager
def _spoiled(path, write):
    whole = path.read_bytes()
    try:
        write()
        yield
    finally:
        path.write_bytes(whole)


def _of_array(path):
    array = np.load(path)
    for name, change in ARRAYS.items():
        yield name, lambda change=change: np.save(path, change(array))


def _of_table(path):
    table = pq.read_table(path)
    for name, changed in {"shorter": table.slice(1), "empty": table.slice(0, 0)}.items():
        yield name, partial(pq.write_table, changed, path)
    for place, column in enumerate(table.column_names[:8]):
        yield f"no {column}", partial(pq.write_table, table.remove_column(place), path)
        for name, change in COLUMNS.items():
            changed = table.set_column(place, column, change(table[place]))
            yield f"{column} {name}", partial(pq.write_table, changed, path)


def _of_json(path):
    text = path.read_text()

    def write(keys, value):
        node = root = json.loads(text)
        for key in keys[:-1]:
            node = node[key]
        node.pop(keys[-1]) if value is MISSING else node.__setitem__(keys[-1], value)
        path.write_text(json.dumps(root))

    for keys in _places(json.loads(text)):
        for value in (MISSING, *VALUES):
            yield f"{keys} = {'nothing' if value is MISSING else value}", partial(write, keys, value)


def _places(node, above=()):
    """Every key, but only the first item of a list, or of a mapping whose items are all alike."""
    keys = list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else []
    alike = isinstance(node, list) or (len(keys) > 3 and len({type(node[key]) for key in keys}) == 1)
    for key in keys[:1] if alike else keys:
        yield (*above, key)
        yield from _places(node[key], (*above, key))


def _filled(cells, number):
    filled = pa.array([number] * len(cells))
    return filled.cast(cells.type, safe=False) if _is_float(cells) or cells.type == pa.int32() else filled


def _is_float(cells):
    return pa.types.is_floating(cells.type)
