"""Run all stages of a job in this process."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from typolith.jobs import stages
from typolith.progress import Progress
from typolith.publish import publishing
from typolith.qoa.tracking import log_job, tracking_uri
from typolith.spec import ClassifySpec, OccupancySpec
from typolith.summary import SUMMARY_FILE, Summary

if TYPE_CHECKING:
    from typolith.learn.task import Outcome

# An earlier model is not among them: a run that only predicts leaves it in place.
SUPERSEDED = (
    *(f"predictions.{end}" for end in ("csv", "prj", "parquet", "gpkg")),
    "answers.parquet",
    "flood.csv",
)


def run_job(spec: ClassifySpec | OccupancySpec, out: Path, progress: Progress) -> "Outcome":
    """Write the job's results to `out`. If it fails, `out` stays as it was."""
    predictions = f"predictions.{spec.format if isinstance(spec, OccupancySpec) else 'csv'}"
    expected = [predictions, "extract", SUMMARY_FILE, "qoa.json", "report.html", "next_labels.csv"]
    if getattr(spec, "flood", None):
        expected.append("flood.csv")
    with publishing(out, expected if spec.model else [*expected, "model"], SUPERSEDED) as results:
        stages.collect(spec, results / "extract", progress)
        outcome = stages.learn(spec, results / "extract", results, progress)
        stages.finish(spec, results, progress)
        if spec.limits:
            outcome.summary.notes = Summary.load(results).notes
    if tracking_uri():
        options = spec.with_paths(lambda path: Path(path.name)).model_dump(mode="json", exclude_defaults=True)
        outcome.summary.notes.append(log_job(out, options, {}))
    return outcome


def run_export(results: Path, to: str, out: Path, progress: Progress, **options: Any) -> list[Path]:
    """Write an export to `out`, whole or not at all. The options are those of `stages.export`."""
    with publishing(out, supersedes=["buildings.prj"] if to == "csv" else []) as folder:
        written = stages.export(results, to, folder, progress, **options)
    return [out / path.name for path in written]
