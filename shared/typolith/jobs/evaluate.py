"""Evaluate either kind of job, from its input files."""

import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from typolith.errors import InputError
from typolith.jobs import stages
from typolith.kinds import spec_for
from typolith.learn.evaluation import Evaluation, evaluate_model, evaluate_task
from typolith.learn.model import load_model
from typolith.progress import Progress
from typolith.publish import publishing
from typolith.report.evaluation import FILES, write_evaluation


def run_evaluation(options: dict[str, Any], folds: int, out: Path | None, progress: Progress) -> Evaluation:
    """Score the job on its own hidden labels, or its saved model on all of them. Write to `out` if named."""
    spec = spec_for(options)
    if spec.limits:
        raise InputError("An evaluation takes no limit. Pass the settings that `typolith plan` chooses.")
    if folds < 2:
        raise InputError(f"--folds is {folds}, which leaves nothing to learn from. Pass 2 or more.")
    with (
        publishing(out, FILES, FILES) if out else nullcontext() as results,
        tempfile.TemporaryDirectory(prefix="typolith-") as work,
    ):
        model = spec.model and load_model(spec.model, spec.kind)
        stages.collect(spec, extract := Path(work, "extract"), progress)
        task = stages.open_task(spec, extract, Progress())  # its many runs are shown as one phase
        evaluation = evaluate_model(task, model) if model else evaluate_task(task, spec.kind, folds, progress)
        if results:
            write_evaluation(evaluation, results)
    return evaluation
