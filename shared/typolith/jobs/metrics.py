"""The Prometheus metrics of workers and the sweeper. No label holds a team's data."""

from prometheus_client import Counter, Gauge, Histogram

from typolith.jobs.record import StageRun
from typolith.jobs.settings import GB

_SECONDS = (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000, 10_000)
_BYTES = [GB * 2**power for power in range(-2, 7)]

STAGES = Counter("typolith_stages", "Attempts at a stage, by how they ended.", ["stage", "outcome"])
BUSY = Gauge("typolith_workers_busy", "Workers that are running a stage.", ["queue"])
PENDING = Gauge("typolith_jobs", "Unfinished jobs at the last sweep.", ["state"])
QUEUE_DEPTH = Gauge("typolith_queue_messages", "Messages in a queue at the last sweep.", ["queue"])
_WAITED = Histogram("typolith_wait_seconds", "Time that a stage waited.", ["queue"], buckets=_SECONDS)
_RAN = Histogram("typolith_stage_seconds", "Time that a stage took.", ["kind", "stage"], buckets=_SECONDS)
_MEMORY = Histogram(
    "typolith_stage_memory_bytes", "Peak memory of a stage.", ["kind", "stage"], buckets=_BYTES
)


def observe(kind: str, run: StageRun) -> None:
    _WAITED.labels(run.queue).observe(run.waited)
    _RAN.labels(kind, run.stage).observe(run.seconds)
    _MEMORY.labels(kind, run.stage).observe(run.peak_memory)
