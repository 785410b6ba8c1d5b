"""The learning stage as an ML worker runs it. The command line has no use for a view, and writes none."""

from pathlib import Path

from typolith.jobs import stages
from typolith.progress import Progress
from typolith.spec import ClassifySpec, OccupancySpec
from typolith.summary import MOST_REVIEWED_ROWS


def learn_with_view(
    spec: ClassifySpec | OccupancySpec, extract: Path, results: Path, progress: Progress
) -> None:
    outcome = stages.learn(spec, extract, results, progress)
    if len(outcome.table) > MOST_REVIEWED_ROWS:
        return
    with progress.phase("Preparing the review"):
        from typolith.review.view import write_view

        if isinstance(spec, ClassifySpec):
            from typolith.review.elements import element_subject

            write_view(element_subject(spec, extract, outcome), outcome, results)
        else:
            from typolith.review.buildings import building_subject

            write_view(building_subject(spec, extract, outcome), outcome, results)
