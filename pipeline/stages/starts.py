"""The first part of the reference stage: the best of some starts on all cases."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from jostle.errors import FitError, InputError, raise_if_accident
from jostle.pipeline.execution.attempts import attempt
from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.job import Job
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.study.run import Run
from jostle.storage.store import Store, cut, set_group
from jostle.storage.store.root import Choice, ReferenceRecord
from jostle.tasks import status
from jostle.tasks.arrays import Array, Labels, Values
from jostle.tasks.fitting import reference as choosing
from jostle.tasks.fitting.preprocessing import preprocess
from jostle.tasks.fitting.recipe import REFERENCE, Recipe
from jostle.tasks.fitting.refit import Fit, fit_failure
from jostle.tasks.sampling.resampling import Sample
from jostle.tasks.statistics.succession import mutual_disagreement

COMPARED_CASES = 20_000
COMPARED_STARTS = 100
"""The starts on all cases are compared with each other on at most so many."""

_sharing = threading.Lock()
_in_use = WeakValueDictionary[tuple[str, str], Sample]()


class TriedStarts(NamedTuple):
    fits: list[Fit]  # Only the best has its labels.
    compared: list[Labels]  # Those of each, for a few cases.
    seconds: float  # For one start.


@dataclass(frozen=True)
class PlainReference:
    """The reference before any search."""

    labels: list[Labels]  # Of each evaluation set.
    record: ReferenceRecord
    variables: dict[str, Any] = field(default_factory=dict)  # Of the group "reference".
    seconds: float = np.nan  # For one start, if any was fitted.


def stored_reference(store: Store, sets: tuple[str, ...]) -> PlainReference:
    """For a store whose search has not replaced it."""
    record = store.root().reference
    assert record is not None
    labels = [store.read(set_group(name), "reference") for name in sets]
    variables = {name: store.read("reference", name) for name in store.names("reference")}
    return PlainReference(labels, record, variables)


def given_reference(
    job: Job, recipe: Recipe, labels: Labels, scheduler: Scheduler
) -> PlainReference:
    """The user's own labels, which are carried to any added sets."""
    if len(job.sets) == 1:
        return PlainReference([labels], ReferenceRecord(given=True, carried_by=None))
    carried = scheduler.call("Reference", carry_labels, job, recipe, labels)
    rule = choosing.rule_for_labels(recipe)
    return PlainReference(carried, ReferenceRecord(given=True, carried_by=rule))


def carry_labels(job: Job, recipe: Recipe, labels: Labels) -> list[Labels]:
    """Task: the labels of every set."""
    try:
        return choosing.extend_labels(recipe, labels, job.data().sets)
    except Exception as error:
        raise_if_accident(error)
        raise FitError(f"Preprocessing all cases failed with {error!r}; mend that step.") from error


def fitted_reference(
    job: Job, recipe: Recipe, starts: int, scheduler: Scheduler
) -> PlainReference | Fit:
    """The best start. If even that failed, its fit, which says why."""
    by_first: dict[int, TriedStarts] = {}

    def first_is_enough() -> bool:
        return 0 in by_first and not choosing.needs_more_starts(by_first[0].fits[0])

    def keep(start: int, done: TriedStarts) -> None:
        """Only the best so far keeps its labels."""
        by_first[start] = done
        every = [fit for at in sorted(by_first) for fit in by_first[at].fits]
        best = every[0] if first_is_enough() else every[choosing.best_start(every)]
        for fits, _, _ in by_first.values():
            fits[:] = [replace(f, labels=[]) if f.labels and f is not best else f for f in fits]

    def fit(parts: list[range]) -> None:
        graph = Graph()
        shared = graph.share(job), graph.share(recipe)
        for part in parts:
            then = partial(keep, part.start)
            graph.add(fit_reference, *shared, part, work=len(part), fits=True, then=then)
        scheduler.run(graph, "Reference")

    # The first start shows whether there is an objective by which to rank others. Workers that
    # would be idle meanwhile begin on those.
    at_once = starts if starts <= scheduler.workers else 1
    fit(cut(range(at_once), 1))
    if first_is_enough():
        by_first = {0: by_first[0]}
    elif starts > at_once:
        fit(cut(range(1, starts), max(1, (starts - 1) // scheduler.tasks_for(job.home, 4))))
    parts = [by_first[first] for first in sorted(by_first)]
    fits = [each for part in parts for each in part.fits]
    best = fits[choosing.best_start(fits)]
    if best.status == status.FAILED:
        return best
    plain = described(recipe, fits, [each for part in parts for each in part.compared])
    return replace(plain, seconds=float(np.median([part.seconds for part in parts])))


def fit_reference(job: Job, recipe: Recipe, starts: range) -> TriedStarts:
    """Task: some starts on all cases."""
    sets = job.data().sets
    with attempt(job, f"reference-{starts.start}") as fit_sample:
        began = time.perf_counter()
        fits = fit_sample(recipe, all_cases(job, recipe, sets), sets, REFERENCE, starts)
        seconds = (time.perf_counter() - began) / len(starts)
    best = choosing.best_start(fits)
    cases = np.random.default_rng(0).permutation(sets[0].shape[0])[:COMPARED_CASES]
    compared = [fit.labels[0][cases] for fit in fits if fit.labels]
    bare = [fit if r == best else replace(fit, labels=[]) for r, fit in enumerate(fits)]
    return TriedStarts(bare, compared, seconds)


def all_cases(job: Job, recipe: Recipe, sets: list[Values]) -> Sample:
    """Threads that fit at one time share the standardised table, and the last one frees it."""
    plain = recipe.batched and recipe.traits.only_standardises
    if not plain or recipe.vary_preprocessing or recipe.rule != "predict" or job.time_limit:
        return Sample.whole(sets[0])
    with _sharing:
        sample = _in_use.get((job.token, job.name))
        if sample is None:
            sample = replace(Sample.whole(sets[0]), spaces={})
            _in_use[job.token, job.name] = sample
            with suppress(ValueError):  # The fit will meet it again, and record it.
                preprocess(recipe, sample, sets, REFERENCE, 0)
    return sample


def described(recipe: Recipe, fits: list[Fit], compared: list[Labels]) -> PlainReference:
    start = choosing.best_start(fits)
    best = fits[start]
    variables: dict[str, Any] = {
        name: [getattr(fit, name) for fit in fits] for name in ("status", "objective", "message")
    }
    if any(fit.parameters for fit in fits):
        variables["parameters"] = [fit.parameters for fit in fits]
    variables["start"] = np.arange(len(fits))
    facts: dict[str, Any] = {"status": best.status, "message": best.message}
    if len(compared) > 1:
        apart = mutual_disagreement(np.stack(compared[:COMPARED_STARTS]))
        facts["disagreement"] = float(apart.sum() / len(apart) / (len(apart) - 1))
    if best.selection is not None:
        facts["choice"] = Choice(k=best.selection.k, family=best.selection.family)
        sizes, families = recipe.model._candidates()
        variables |= {"k": sizes, "family": families, **_best_criteria(fits)}
    record = ReferenceRecord(given=False, starts=len(fits), best=start, **facts)
    return PlainReference(choosing.number_by_size(best.labels), record, variables)


def _best_criteria(fits: list[Fit]) -> dict[str, Array]:
    """Each candidate model's best start, where a sound one beats a degenerate one."""
    searches = [fit.selection for fit in fits if fit.selection is not None]
    criteria = np.array([search.criteria for search in searches])
    degenerate = np.array([search.degenerate for search in searches])
    sound = np.fmin.reduce(np.where(degenerate, np.nan, criteria))
    lowest = np.where(np.isnan(sound), np.fmin.reduce(criteria), sound)
    return {"criterion": lowest, "degenerate": np.isnan(sound) & ~np.isnan(lowest)}


def explained(failed: Fit, run: Run, scheduler: Scheduler) -> InputError:
    """The error for a reference that failed, which names the cases if a few are to blame."""
    blamed: list[int | None] = list(failed.blamed)
    # Not after a crash or a time limit, which would be paid for again and again.
    if not (blamed or failed.refused) and "Error" in failed.message.partition(":")[0]:
        recipe = run.design.recipe.without_posteriors()
        blamed.append(scheduler.call("Reference", find_fatal_case, Job.of(run), recipe))
    marked = np.isin(np.arange(len(run.inputs.table)), [at for at in blamed if at is not None])
    if not 0 < 2 * marked.sum() < len(marked):
        return fit_failure("The reference fit failed with", failed.message, failed.refused)
    cause = failed.message.removeprefix("ValueError: ").rstrip(".")
    return FitError(
        f"The reference fit failed because of {run.inputs.cases.some(marked)} ({cause}); correct "
        f"or remove {'those rows' if marked.sum() > 1 else 'that row'}."
    )


def find_fatal_case(job: Job, recipe: Recipe) -> int | None:
    """Task: the case that makes the reference fail, if it is one."""
    with attempt(job, "blame") as fit_sample:
        return choosing.fatal_case(fit_sample, recipe, job.data().sets[0])
