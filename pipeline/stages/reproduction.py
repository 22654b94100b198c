"""Check that the method which is to be refitted is one that gives the user's own labels."""

from collections.abc import Sequence
from functools import partial

from jostle.pipeline.execution.attempts import attempt
from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.job import Job
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.stages.stage import Stage
from jostle.pipeline.study.run import Run
from jostle.storage.store.root import ReproductionRecord
from jostle.tasks.arrays import Labels
from jostle.tasks.fitting.recipe import Recipe
from jostle.tasks.fitting.refit import fit_failure
from jostle.tasks.fitting.reproducing import Reproduction, reproduce


def _add_tasks(graph: Graph, runs: Sequence[Run], scheduler: Scheduler) -> None:
    for run in runs:
        assert run.inputs.given is not None
        recipe = run.design.recipe.without_posteriors()
        shared = map(graph.share, (Job.of(run), recipe, run.inputs.given.labels))
        starts = run.design.reference_starts
        save = partial(_save, run)
        graph.add(reproduce_reference, *shared, starts, work=starts, fits=True, then=save)


def reproduce_reference(job: Job, recipe: Recipe, labels: Labels, starts: int) -> Reproduction:
    """Task: the method's closest fit to the user's labels."""
    guard = partial(attempt, job, "reproduction")
    return reproduce(guard, recipe, job.data().sets[0], labels, starts)


def _save(run: Run, found: Reproduction) -> None:
    if found.failure is not None:
        lead = "The fit on all cases failed with"
        raise fit_failure(lead, found.failure.message, found.failure.refused)
    record = ReproductionRecord(jaccard=found.jaccard, reproduced=found.reproduced, lost=found.lost)
    REPRODUCTION.save(run, {}, reproduction=record)


REPRODUCTION = Stage(
    "reproduction",
    title="Your labels",
    needs=("reference",),
    version=1,
    add_tasks=_add_tasks,
    wanted=lambda run: run.inputs.given is not None,
)
