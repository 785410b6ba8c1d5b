"""The ML worker trains and predicts. It reads extracts, never IFC or GIS files."""

from collections.abc import Callable

from typolith.jobs import stages
from typolith.jobs.attempt import Attempt, Handover
from typolith.jobs.backend import Backend
from typolith.jobs.request import LEARNING_FILES
from typolith.jobs.store import MissingError
from typolith.jobs.worker import Worker
from typolith.review.stage import learn_with_view

PRELOAD = ["typolith.bim.task", "typolith.gis.task", "typolith.report.job", "typolith.review.buildings"]


def ml_worker(
    backend: Backend, gpu: bool = False, protect: Callable[[bool], None] = lambda busy: None
) -> Worker:
    return Worker(backend, "gpu" if gpu else "cpu", handle, [*PRELOAD, "keras"] if gpu else PRELOAD, protect)


def handle(attempt: Attempt) -> Handover:
    job = attempt.job
    assert job.extract
    try:
        extract = attempt.fetch(job.extract, attempt.folder() / "extract")
    except MissingError:  # it expired while the job lay failed
        return Handover(next=("collect", "collect"))
    spec, results = attempt.spec(job, only=LEARNING_FILES[job.kind]), attempt.folder()
    attempt.run(learn_with_view, spec, extract, results)
    stored = attempt.put_results(results)
    return Handover(results=stored, next=("finish", "collect") if stages.needs_finish(spec) else None)
