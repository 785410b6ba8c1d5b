"""Carry decisions over to a later job: a retraining, or the next export of the same model."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from typolith.review.decisions import Decision, Standing
from typolith.review.rows import Rows


def carry_over(earlier: Rows, decided: Standing, later: Rows) -> Standing:
    """A row that the earlier job had gets its own decision, and a new row that of its type.

    A label that the author has changed since is newer than the decision, and stays.
    """
    known = _earlier_rows(earlier, later)
    carried: Standing = {}
    for row, twins in known.items():
        decisions = [decided.get(twin) for twin in twins]
        agree = len({decision and (decision.label, decision.rejected) for decision in decisions}) == 1
        if agree and (decision := decisions[0]) and _applies(decision, later, row):
            carried[row] = decision.but(origin="key")
    return carried | _by_type(earlier, decided, later, known, carried)


def _earlier_rows(earlier: Rows, later: Rows) -> dict[int, list[int]]:
    """For each row, those with its key in the earlier job: in the same file if it is there, else in any."""
    if (earlier.key, earlier.file) == (later.key, later.file):
        return {row: [row] for row in range(len(later))}
    in_file, anywhere = _rows_by(zip(earlier.file, earlier.key, strict=True)), _rows_by(earlier.key)
    return {
        row: in_file.get((file, key)) or anywhere[key]
        for row, (file, key) in enumerate(zip(later.file, later.key, strict=True))
        if key and key in anywhere
    }


def _by_type(
    earlier: Rows, decided: Standing, later: Rows, known: dict[int, list[int]], carried: Standing
) -> Standing:
    before, found = _rows_by(earlier.type), {}
    for name, rows in _rows_by(later.type).items():
        decisions = [decided[row] for row in before.get(name, []) if row in decided]
        labels = {_label(earlier, decided, row) for row in before.get(name, [])} - {""}
        if not name or len(labels) != 1 or not any(decision.label for decision in decisions):
            continue
        [label] = labels
        if any(decision.rejected == label for decision in decisions):
            continue
        replaces = tuple(sorted({old for decision in decisions for old in decision.replaces}))
        shared = Decision(label=label, replaces=replaces, origin="type")
        new = {row: shared for row in rows if row not in known and _applies(shared, later, row)}
        if all(row in new or _label(later, carried, row) in ("", label) for row in rows):
            found.update(new)
    return found


def _applies(decision: Decision, later: Rows, row: int) -> bool:
    if decision.rejected:
        return not later.label[row] and later.predicted[row] == decision.rejected
    allowed = later.allowed is None or decision.label in later.allowed
    return allowed and later.label[row] in ("", decision.label, *decision.replaces)


def _label(rows: Rows, standing: Standing, row: int) -> str:
    return standing[row].label if row in standing else rows.label[row]


def _rows_by(values: Iterable[Hashable]) -> dict[Hashable, list[int]]:
    rows = defaultdict(list)
    for row, value in enumerate(values):
        rows[value].append(row)
    return dict(rows)
