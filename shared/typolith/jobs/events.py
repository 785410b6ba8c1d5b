"""Which objects raise events, on which queue, and what an S3 event says.

An event is only a hint to look at a job's record, so a repeated, late or reordered one does no harm.
"""

import json
import re
from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote_plus, unquote_plus

from typolith.jobs.documents import ID, NAME

Area = Literal["input", "extract", "output"]
QueueName = Literal["collect", "cpu", "gpu"]

DROP = "drop/"
ROUTES: dict[str, tuple[Area, QueueName]] = {
    "submit/": ("input", "collect"),
    DROP: ("input", "collect"),
    "ready/cpu/": ("extract", "cpu"),
    "ready/gpu/": ("extract", "gpu"),
    "ready/finish/": ("extract", "collect"),
}
MANIFESTS = [prefix for prefix in ROUTES if prefix != DROP]


@dataclass(frozen=True)
class Ticket:
    """One round of one job. A job that failed and is retried starts a new round."""

    team: str
    job: str
    round: int

    def key(self, prefix: str) -> str:
        return f"{prefix}{self.team}/{self.job}/{self.round}"


def ticket_of(key: str) -> Ticket | None:
    """
    >>> ticket_of("ready/cpu/acme/0123456789abcdef0123/1")
    Ticket(team='acme', job='0123456789abcdef0123', round=1)
    """
    found = re.search(rf"/({NAME})/({ID})/([0-9]{{1,9}})\Z", key)
    return Ticket(found[1], found[2], int(found[3])) if found and not key.startswith(DROP) else None


def event_for(key: str) -> str:
    return json.dumps({"Records": [{"s3": {"object": {"key": quote_plus(key, safe="/")}}}]})


def keys_of(body: str) -> list[str]:
    """The objects that an event names. S3's test event, and anything that is no event, names none.

    >>> keys_of(event_for("drop/acme/Tür 1+2.ifc")), keys_of('{"Event": "s3:TestEvent"}')
    (['drop/acme/Tür 1+2.ifc'], [])
    """
    try:
        return [unquote_plus(record["s3"]["object"]["key"]) for record in json.loads(body)["Records"]]
    except (ValueError, LookupError, TypeError, AttributeError):
        return []
