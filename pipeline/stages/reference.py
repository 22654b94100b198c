"""The first stage: fit the reference or take the user's, search for a better one, and store it."""

import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from jostle.errors import FitError, InputError, raise_if_accident
from jostle.pipeline.execution.attempts import attempt
from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.job import Job
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.stages.search import Searched, run_search, save_search
from jostle.pipeline.study.columns import Given, check_cluster_count
from jostle.pipeline.study.design import Design
from jostle.pipeline.study.inputs import Inputs
from jostle.pipeline.study.plan import tasks_per_worker
from jostle.storage.store import COMMON, Store, cut, set_group
from jostle.storage.store.root import Choice, ReferenceRecord, ReproductionRecord, SearchRecord
from jostle.tasks import status
from jostle.tasks.arrays import Array, Labels
from jostle.tasks.fitting import reference as choosing
from jostle.tasks.fitting.preprocessing import preprocess
from jostle.tasks.fitting.recipe import REFERENCE, Recipe
from jostle.tasks.fitting.refit import Fit, fit_failure
from jostle.tasks.fitting.reproducing import Reproduction, reproduce
from jostle.tasks.sampling.resampling import Sample
from jostle.tasks.statistics.succession import mutual_disagreement

COMPARED_CASES = 20_000
"""The starts on all cases are compared with each other on at most this many."""

_sharing, _in_use = threading.Lock(), WeakValueDictionary[str, Sample]()


@dataclass(frozen=True)
class Reference:
    """The labels of each set, and how they came about."""

    labels: list[Labels]
    record: ReferenceRecord
    variables: dict[str, Any] = field(default_factory=dict)  # Of the group "reference".
    searched: Searched | None = None

    @property
    def choice(self) -> Choice | None:
        adopted = self.searched is not None and self.searched.adopted and self.record.choice
        return self.searched.choice if self.searched and adopted else self.record.choice


def plain_reference(job: Job, design: Design, inputs: Inputs, scheduler: Scheduler) -> Reference:
    recipe = replace(design.recipe, components=0)
    if inputs.given is None:
        fits, some = _fit_all_starts(job, recipe, design.reference_starts, scheduler)
        if (best := fits[choosing.best_start(fits)]).status == status.FAILED:
            raise _explained(best, job, recipe, inputs, scheduler)
        return _choose(recipe, fits, some)
    labels = _extend(job, recipe, inputs.given, scheduler)
    rule = choosing.rule_for_labels(recipe) if len(labels) > 1 else None
    return Reference(labels, ReferenceRecord(given=True, carried_by=rule))


def stored_reference(job: Job, record: ReferenceRecord) -> Reference:
    """A plain reference as the store has it, so that no fit is repeated."""
    store = job.store
    variables = {name: store.read("reference", name) for name in store.names("reference")}
    return Reference([store.read(set_group(n), "reference") for n in job.sets], record, variables)


def with_search(job: Job, design: Design, plain: Reference, scheduler: Scheduler) -> Reference:
    if design.search == "off":
        return plain
    record, fit = plain.record, None
    if not record.given:
        fit = Fit(record.status, plain.variables["objective"][record.best], labels=plain.labels)
    known = plain.labels[0], record.choice, plain.variables.get("criterion")
    return replace(plain, searched=run_search(job, design, scheduler, fit, *known))


def save_reference(
    job: Job, inputs: Inputs, made: Reference
) -> tuple[ReferenceRecord, SearchRecord | None]:
    store, labels, record, searched = job.store, made.labels, made.record, made.searched
    if searched is not None and (fit := searched.adopted) is not None:
        labels = choosing.number_by_size(fit.labels)
        changes = {"status": fit.status, "message": fit.message}
        record = record.model_copy(
            update=changes | ({"choice": made.choice} if made.choice else {})
        )
    sets = dict(zip(job.sets, labels, strict=True))
    if inputs.frame.common is not None:
        sets[COMMON] = labels[0][inputs.frame.common]
    save_labels(store, sets, inputs.given.names if inputs.given else None)
    if made.variables:
        store.save_variables("reference", made.variables)
    return record, save_search(store, searched, made.labels[0], labels[0]) if searched else None


def save_labels(store: Store, sets: dict[str, Labels], names: list[str] | None) -> None:
    """Every set gets the same clusters, even if it has no case in some."""
    clusters = np.unique(np.concatenate([labels[labels >= 0] for labels in sets.values()]))
    check_cluster_count(len(clusters), "The reference")
    named = {} if names is None else {"name": np.array(names, dtype=object)}
    for name, labels in sets.items():
        store.save_variables(set_group(name), {"reference": labels, "cluster": clusters, **named})


def fit_reference(job: Job, recipe: Recipe, starts: range) -> tuple[list[Fit], list[Labels]]:
    """Task: some starts on all cases. Only the best keeps all its labels."""
    sets = job.data().sets
    with attempt(job, f"reference-{starts.start}") as fit_sample:
        fits = fit_sample(recipe, _all_cases(job, recipe), sets, REFERENCE, starts)
    best, cases = choosing.best_start(fits), sets[0].shape[0]
    compared = np.random.default_rng(0).permutation(cases)[:COMPARED_CASES]
    some = [fit.labels[0][compared] for fit in fits if fit.labels]
    return [fit if r == best else replace(fit, labels=[]) for r, fit in enumerate(fits)], some


def _all_cases(job: Job, recipe: Recipe) -> Sample:
    """Threads that fit at one time share the standardised table, and the last one frees it."""
    sets, plain = job.data().sets, recipe.batched and recipe.traits.only_standardises
    if not plain or recipe.vary_preprocessing or recipe.rule != "predict" or job.time_limit:
        return Sample.whole(sets[0])
    with _sharing:
        if (sample := _in_use.get(job.token)) is None:
            sample = _in_use[job.token] = replace(Sample.whole(sets[0]), spaces={})
            with suppress(ValueError):  # The fit will meet it again, and record it.
                preprocess(recipe, sample, sets, REFERENCE, 0)
    return sample


def assign_reference(job: Job, recipe: Recipe, labels: Labels) -> list[Labels]:
    """Task: the user's labels, carried to the added sets."""
    try:
        return choosing.extend_labels(recipe, labels, job.data().sets)
    except Exception as error:
        raise_if_accident(error)
        raise FitError(f"Preprocessing all cases failed with {error!r}; mend that step.") from error


def check_reproduction(
    job: Job, design: Design, given: Given, scheduler: Scheduler
) -> ReproductionRecord:
    """Whether the method that is to be refitted is one that gives the user's labels."""
    graph = Graph()
    made: list[Reproduction] = []
    shared = map(graph.share, (job, replace(design.recipe, components=0), given.labels))
    starts = design.reference_starts
    graph.add(reproduce_reference, *shared, starts, work=starts, fits=True, then=made.append)
    scheduler.run(graph, "Reference")
    jaccard, reproduced, lost, _, failure = made[0]
    if failure is not None:
        raise fit_failure("The fit on all cases failed with", failure.message, failure.refused)
    return ReproductionRecord(jaccard=jaccard, reproduced=reproduced, lost=lost)


def reproduce_reference(job: Job, recipe: Recipe, labels: Labels, starts: int) -> Reproduction:
    """Task: the method's closest fit to the user's labels."""
    guard = partial(attempt, job, "reproduction")
    return reproduce(guard, recipe, job.data().sets[0], labels, starts)


def _fit_all_starts(
    job: Job, recipe: Recipe, starts: int, scheduler: Scheduler
) -> tuple[list[Fit], list[Labels]]:
    by_first: dict[int, tuple[list[Fit], list[Labels]]] = {}

    def keep(first: int, done: tuple[list[Fit], list[Labels]]) -> None:
        """Only the best so far keeps its labels."""
        by_first[first] = done
        every = [fit for _, (fits, _) in sorted(by_first.items()) for fit in fits]
        best = every[choosing.best_start(every)]
        for fits, _ in by_first.values():
            fits[:] = [replace(f, labels=[]) if f.labels and f is not best else f for f in fits]

    def fit(parts: list[range]) -> None:
        graph = Graph()
        shared = graph.share(job), graph.share(recipe)
        for part in parts:
            then = partial(keep, part.start)
            graph.add(fit_reference, *shared, part, work=len(part), fits=True, then=then)
        scheduler.run(graph, "Reference")

    fit([range(1)])
    if starts > 1 and choosing.needs_more_starts(by_first[0][0][0]):
        tasks = tasks_per_worker(job.store, 4) * scheduler.workers
        fit(cut(range(1, starts), max(1, (starts - 1) // tasks)))
    parts = [by_first[first] for first in sorted(by_first)]
    return [fit for fits, _ in parts for fit in fits], [each for _, some in parts for each in some]


def find_fatal_case(job: Job, recipe: Recipe) -> int | None:
    """Task: the case that makes the reference fail, if it is one."""
    with attempt(job, "blame") as fit_sample:
        return choosing.fatal_case(fit_sample, recipe, job.data().sets[0])


def _explained(
    failed: Fit, job: Job, recipe: Recipe, inputs: Inputs, scheduler: Scheduler
) -> InputError:
    blamed: list[int | None] = list(failed.blamed)
    # Not after a crash or a time limit, which would be paid for again and again.
    if not (blamed or failed.refused) and "Error" in failed.message.partition(":")[0]:
        graph = Graph()
        graph.add(find_fatal_case, graph.share(job), graph.share(recipe), then=blamed.append)
        scheduler.run(graph, "Reference")
    marked = np.isin(np.arange(len(inputs.table)), [at for at in blamed if at is not None])
    if not 0 < 2 * marked.sum() < len(marked):
        return fit_failure("The reference fit failed with", failed.message, failed.refused)
    cause = failed.message.removeprefix("ValueError: ").rstrip(".")
    error = FitError(
        f"The reference fit failed because of {inputs.cases.some(marked)} ({cause}); correct or "
        f"remove {'those rows' if marked.sum() > 1 else 'that row'}."
    )
    error._of_fit = failed.message
    return error


def _choose(recipe: Recipe, fits: list[Fit], some: list[Labels]) -> Reference:
    start = choosing.best_start(fits)
    best = fits[start]
    variables: dict[str, Any] = {
        name: [getattr(fit, name) for fit in fits] for name in ("status", "objective", "message")
    }
    if any(fit.parameters for fit in fits):
        variables["parameters"] = [fit.parameters for fit in fits]
    variables["start"] = np.arange(len(fits))
    facts: dict[str, Any] = {"status": best.status, "message": best.message}
    if len(some) > 1:
        apart = mutual_disagreement(np.stack(some[:100]))
        facts["disagreement"] = float(apart.sum() / len(apart) / (len(apart) - 1))
    if best.selection is not None:
        facts["choice"] = Choice(k=best.selection.k, family=best.selection.family)
        sizes, families = recipe.model._candidates()
        variables |= {"k": sizes, "family": families, **_best_criteria(fits)}
    record = ReferenceRecord(given=False, starts=len(fits), best=start, **facts)
    return Reference(choosing.number_by_size(best.labels), record, variables)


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
