"""Rows written by hand, and jobs that ended with them."""

import gzip

from service_kit.scripted import RESULTS, succeed
from typolith.review.rows import ROWS, Rows


def rows_of(*lines, **fields):
    """Each line is "key type label predicted status", with - for nothing."""
    key, type_, label, predicted, status = (
        [word.strip("-") for word in column] for column in zip(*map(str.split, lines), strict=True)
    )
    usual = {"kind": "elements", "model_id": "m1", "label_source": "system:S", "allowed": None}
    usual |= {"training": {"label": "system:S"}, "file": ["a.ifc"] * len(lines)}
    return Rows(key=key, type=type_, label=label, predicted=predicted, status=status, **usual | fields)


MIXED = rows_of(
    "a Door - D review",
    "b Door - D review",
    "c Wall - W accepted",
    "d Wall W D given",
    "e Slab W S suspect",
    "f - - - skipped",
)


def finish(team, job, rows=MIXED):
    succeed(team.backend, team.name, job, RESULTS | {ROWS: gzip.compress(rows.model_dump_json().encode())})
    return job


def reviewable(team, rows=MIXED, **options):
    return finish(team, team.submit(kind=rows.kind, **options)["id"], rows)
