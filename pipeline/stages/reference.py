"""The first stage: fit the reference, or take the user's, and store it."""

from dataclasses import replace

import numpy as np

from jostle.errors import FitError
from jostle.pipeline.execution.attempts import attempt
from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.job import Job
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.study.columns import Given, check_cluster_count
from jostle.pipeline.study.design import Design
from jostle.pipeline.study.inputs import Inputs
from jostle.storage.store import COMMON, Store, cut, set_group
from jostle.storage.store.root import Choice, ReferenceRecord
from jostle.tasks import status
from jostle.tasks.arrays import Array, Labels
from jostle.tasks.fitting.recipe import REFERENCE, Recipe
from jostle.tasks.fitting.reference import (
    best_start,
    extend_labels,
    needs_more_starts,
    number_by_size,
    rule_for_labels,
)
from jostle.tasks.fitting.refit import Fit, fit_failure
from jostle.tasks.sampling.resampling import Sample


def make_reference(
    job: Job, design: Design, inputs: Inputs, scheduler: Scheduler
) -> ReferenceRecord:
    """Store the reference labels of every set, and return the record of how they came about."""
    recipe = replace(design.recipe, components=0)
    if inputs.given is None:
        fits = _fit_all_starts(job, recipe, design.reference_starts, scheduler)
        labels, record = _choose(job.store, recipe, fits)
    else:
        labels = _extend(job, recipe, inputs.given, scheduler)
        rule = rule_for_labels(recipe) if len(labels) > 1 else None
        record = ReferenceRecord(given=True, carried_by=rule)
    sets = dict(zip(job.sets, labels, strict=True))
    if inputs.frame.common is not None:
        sets[COMMON] = labels[0][inputs.frame.common]
    save_reference(job.store, sets, inputs.given.names if inputs.given else None)
    return record


def save_reference(store: Store, sets: dict[str, Labels], names: list[str] | None) -> None:
    """Every set gets the same clusters, even if it has no case in some."""
    clusters = np.unique(np.concatenate([labels[labels >= 0] for labels in sets.values()]))
    check_cluster_count(len(clusters), "The reference")
    named = {} if names is None else {"name": np.array(names, dtype=object)}
    for name, labels in sets.items():
        store.save_variables(set_group(name), {"reference": labels, "cluster": clusters, **named})


def fit_reference(job: Job, recipe: Recipe, starts: range) -> list[Fit]:
    """Task: some starts on all cases. Only the best keeps its labels."""
    sets = job.data().sets
    with attempt(job, f"reference-{starts.start}") as fit_sample:
        fits = fit_sample(recipe, Sample.whole(sets[0]), sets, REFERENCE, starts)
    best = best_start(fits)
    return [fit if r == best else replace(fit, labels=[]) for r, fit in enumerate(fits)]


def assign_reference(job: Job, recipe: Recipe, labels: Labels) -> list[Labels]:
    """Task: the user's labels, carried to the added sets."""
    try:
        return extend_labels(recipe, labels, job.data().sets)
    except Exception as error:
        raise FitError(f"Preprocessing all cases failed with {error!r}; mend that step.") from error


def _fit_all_starts(job: Job, recipe: Recipe, starts: int, scheduler: Scheduler) -> list[Fit]:
    by_first: dict[int, list[Fit]] = {}

    def fit(parts: list[range]) -> None:
        graph = Graph()
        shared = graph.share(job), graph.share(recipe)
        for part in parts:
            keep = lambda fits, first=part.start: by_first.update({first: fits})  # noqa: E731
            graph.add(fit_reference, *shared, part, work=len(part), then=keep)
        scheduler.run(graph, "Reference")

    fit([range(1)])
    if starts > 1 and needs_more_starts(by_first[0][0]):
        fit(cut(range(1, starts), max(1, (starts - 1) // (4 * scheduler.workers))))
    return [each for first in sorted(by_first) for each in by_first[first]]


def _choose(store: Store, recipe: Recipe, fits: list[Fit]) -> tuple[list[Labels], ReferenceRecord]:
    start = best_start(fits)
    best = fits[start]
    if best.status == status.FAILED:
        raise fit_failure("The reference fit failed with", best.message, best.refused)
    table = {
        name: [getattr(fit, name) for fit in fits] for name in ("status", "objective", "message")
    }
    store.save_variables("reference", {"start": np.arange(len(fits)), **table})
    record = ReferenceRecord(
        given=False, starts=len(fits), best=start, status=best.status, message=best.message
    )
    if best.selection is not None:
        choice = Choice(k=best.selection.k, family=best.selection.family)
        record = record.model_copy(update={"choice": choice})
        sizes, families = recipe.model._candidates()
        store.save_variables("reference", {"k": sizes, "family": families, **_best_criteria(fits)})
    return number_by_size(best.labels), record


def _best_criteria(fits: list[Fit]) -> dict[str, Array]:
    """Each candidate model's best start, where a sound one beats a degenerate one."""
    searches = [fit.selection for fit in fits if fit.selection is not None]
    criteria = np.array([search.criteria for search in searches])
    degenerate = np.array([search.degenerate for search in searches])
    sound = np.fmin.reduce(np.where(degenerate, np.nan, criteria))
    lowest = np.where(np.isnan(sound), np.fmin.reduce(criteria), sound)
    return {"criterion": lowest, "degenerate": np.isnan(sound) & ~np.isnan(lowest)}


def _extend(job: Job, recipe: Recipe, given: Given, scheduler: Scheduler) -> list[Labels]:
    if len(job.sets) == 1:
        return [given.labels]
    labels: list[Labels] = []
    graph = Graph()
    shared = map(graph.share, (job, recipe, given.labels))
    graph.add(assign_reference, *shared, work=1, then=labels.extend)
    scheduler.run(graph, "Reference")
    return labels
