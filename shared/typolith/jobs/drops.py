"""A file under `drop/TEAM/` in the input store is a job, with the options in the nearest defaults.json."""

import logging
import re
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from typolith.errors import InputError
from typolith.jobs import documents
from typolith.jobs.backend import Backend
from typolith.jobs.documents import NAME
from typolith.jobs.events import DROP
from typolith.jobs.intake import Intake, new_job, receipt_key
from typolith.jobs.lifecycle import Jobs, Receipt
from typolith.jobs.record import Failure, Job
from typolith.jobs.refusals import ConflictError
from typolith.jobs.request import kinds_by_name, parse_options
from typolith.jobs.store import Entry, MissingError, Store
from typolith.jobs.uploads import Uploads

DEFAULTS = "defaults.json"
log = logging.getLogger(__name__)


def take_drop(backend: Backend, key: str) -> Job | None:
    """Make the job for this version of a dropped file, unless it has been made."""
    found = re.fullmatch(rf"{DROP}(?:([^/.][^/]*)/)?(?:[^/.][^/]*/)*([^/.][^/]*)", key)
    if not found or found[2] == DEFAULTS:
        return None
    team = found[1] or ""
    if not re.fullmatch(NAME, team):
        log.warning(
            "A dropped file is in no team's folder. Move it under drop/TEAM/, with TEAM in lower case",
            extra={"key": key},
        )
        return None
    # The file may be gone again, or so may its job.
    with suppress(MissingError, ConflictError):
        entry = backend.stores["input"].entry(key)
        receipt = receipt_key(team, ascii((key, entry.version, entry.modified.replace(microsecond=0))))
        known = documents.load(backend.records, receipt, Receipt)
        if known and (known.deleted or Jobs(backend).find(team, known.job)):
            return None
        job = _job_for(backend, team, entry)
        # A folder's file names need not be valid text.
        dropped_as = key.encode(errors="replace").decode()
        return Intake(backend).admit(job.but(receipt=receipt, dropped_as=dropped_as), fingerprint="")[0]
    return None


def _job_for(backend: Backend, team: str, entry: Entry) -> Job:
    try:
        options = _defaults(backend.stores["input"], entry.key)
        upload = Uploads(backend).add_copy(team, entry.key, entry.size)
        return Intake(backend).prepare(team, options | {"files": [f"upload:{upload.id}"]})
    except InputError as error:
        # Nobody waits for an answer, so the refusal is kept as a job.
        refusal = Failure(cause="input", message=str(error))
        return new_job(team, kinds_by_name(entry.key)[0], {}).ended("invalid", refusal)


def _defaults(store: Store, key: str) -> dict[str, Any]:
    for folder in PurePosixPath(key).parents[:-2]:
        name = f"{folder}/{DEFAULTS}"
        with suppress(MissingError):
            return parse_options(next(store.chunks(name), b""), name)
    return {}
