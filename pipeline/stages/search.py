"""The search for better solutions as Dask work, and its place in the store."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from jostle.pipeline.execution.attempts import attempt
from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.job import Job
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.study.design import Design
from jostle.pipeline.study.plan import tasks_per_worker
from jostle.storage.store import Store
from jostle.storage.store.root import Choice, SearchRecord
from jostle.tasks import status
from jostle.tasks.arrays import Array, Floats, Labels
from jostle.tasks.engines.optima import Model
from jostle.tasks.fitting.challenge import Challenger, challenge
from jostle.tasks.fitting.findings import Findings, as_fitted, conclude
from jostle.tasks.fitting.recipe import REFERENCE, Recipe
from jostle.tasks.fitting.reference import number_by_size
from jostle.tasks.fitting.refit import Fit
from jostle.tasks.fitting.search import ROUNDS, Ground, Step, search
from jostle.tasks.sampling.resampling import Sample
from jostle.tasks.statistics.overlap import reference_codes
from jostle.tasks.statistics.succession import Succession, disagreement


@dataclass(frozen=True)
class Searched:
    findings: Findings
    adopted: Fit | None  # The best solution as a fit of the user's estimator, if it is adopted.
    criteria: Floats | None = None  # Shaped like the reference's, and NaN where none is sound.

    @property
    def choice(self) -> Choice:
        model = self.findings.solutions[0].model
        return Choice(k=model.k, family=str(model.family))


def run_search(
    job: Job,
    design: Design,
    scheduler: Scheduler,
    plain: Fit | None,
    labels: Labels,
    choice: Choice | None,
    criteria: Floats | None,
) -> Searched | None:
    """`labels` are those of the `plain` reference fit, or without one the user's."""
    recipes = [replace(each, components=0) for each in (design.recipe, design.refit_recipe)]
    models = _leading(design.recipe.traits.models, choice, criteria)

    def run(steps: Sequence[Step]) -> list[Any]:
        graph, done = Graph(), dict[int, list[Any]]()
        shared = [graph.share(each) for each in (job, *recipes)]
        # Each task preprocesses all cases, so there are no more than keep the workers busy.
        tasks = min(len(steps), tasks_per_worker(job.store, 2) * scheduler.workers)
        for at in range(tasks):
            own, keep = steps[at::tasks], partial(done.__setitem__, at)
            graph.add(take_steps, *shared, at, graph.share(own), work=len(own), then=keep)
        scheduler.run(graph, "Search")
        return [done[at % tasks][at // tasks] for at in range(len(steps))]

    codes = np.unique(labels, return_inverse=True)[1].astype(np.int32)
    usable = labels.min() >= 0 and (plain is not None or codes.max() + 1 == models[0].k)
    candidates = search(run, models, design.reference_starts, codes if usable else None)
    adopt, selects = design.search == "adopt", choice is not None
    findings = conclude(
        candidates, models[0], plain, selects=selects, adopt=adopt, reselect=design.study.reselect
    )
    if findings is None:
        return None
    if not usable:  # Labels that the model cannot give have no objective to be beaten.
        unmarked = [replace(each, plain=False) for each in findings.solutions]
        findings = replace(findings, solutions=unmarked, better=False, lead=0.0)
    if criteria is not None:
        merits = {each.plain.model: each.merit[1] for each in candidates if each.merit[0]}
        known = [-merits.get(model, np.nan) for model in design.recipe.traits.models]
        criteria = np.reshape(known, criteria.shape)
    if not (adopt and findings.better):
        return Searched(findings, None, criteria)
    graph, fits = Graph(), list[Fit]()
    best = graph.share(findings.challenger(0, exact=True))
    graph.add(fit_solution, graph.share(job), graph.share(recipes[0]), best, then=fits.append)
    scheduler.run(graph, "Search")
    if fits[0].status == status.FAILED:
        return Searched(findings, None, criteria)
    solutions = [as_fitted(findings.solutions[0], fits[0]), *findings.solutions[1:]]
    return Searched(replace(findings, solutions=solutions), fits[0], criteria)


def _leading(models: list[Model], choice: Choice | None, criteria: Floats | None) -> list[Model]:
    """The chosen model, then the others by the criterion that plain starts gave them."""
    if choice is None or criteria is None:
        return models
    ranked = [models[at] for at in np.argsort(criteria.ravel(), kind="stable")]
    ranked = ranked[: int(np.isfinite(criteria).sum())]
    ranked.sort(key=lambda each: (each.k, each.family) != (choice.k, choice.family))
    return list(dict.fromkeys(ranked))[: ROUNDS[0][1]]


def take_steps(job: Job, recipe: Recipe, refit: Recipe, at: int, steps: list[Step]) -> list[Any]:
    """Task: some steps of the search."""
    data = job.data()
    with attempt(job, f"search-{at}") as fit_sample:
        ground = Ground(fit_sample, recipe, refit, data.sets[0], data.sample)
        return [step(ground) for step in steps]


def fit_solution(job: Job, recipe: Recipe, best: Challenger) -> Fit:
    """Task: label every set by the best solution."""
    sets = job.data().sets
    with attempt(job, "solution", partial(challenge, [best])) as fit:
        return fit(recipe, Sample.whole(sets[0]), sets, REFERENCE, [0])[0]


def save_search(store: Store, searched: Searched, plain: Labels, reference: Labels) -> SearchRecord:
    """Store the solutions, each set against the reference."""
    findings, solutions = searched.findings, searched.findings.solutions
    labels = np.stack([number_by_size([each.labels.astype(np.int32)])[0] for each in solutions])
    clusters = np.unique(reference[reference >= 0])
    codes, width = reference_codes(reference, clusters), int(labels.max()) + 1
    shape = len(clusters) + 1, width + 1
    fates = [Succession.of(codes, each + 1, shape).fates for each in labels]
    variables: dict[str, Any] = {
        "solution": np.arange(len(solutions)),
        "k": [each.model.k for each in solutions],
        "family": [each.model.family or "" for each in solutions],
        "objective": [each.optimum.objective for each in solutions],
        **{key: [getattr(each, key) for each in solutions] for key in _OWN},
        "challenger": np.isin(np.arange(len(solutions)), findings.challengers),
        "labels": labels,
        "size": [np.bincount(each, minlength=width) for each in labels],
        "disagreement": disagreement(codes, len(clusters), labels),
        "fate": np.array(fates, dtype=object).reshape(len(solutions), len(clusters)),
        "plain_labels": plain,
    }
    if searched.adopted is not None and searched.adopted.parameters:
        variables["parameters"] = [searched.adopted.parameters] + [""] * (len(solutions) - 1)
    if searched.criteria is not None:
        variables["searched"] = searched.criteria
    store.save_variables("search", variables)
    return SearchRecord(
        searches=findings.searches,
        better=findings.better,
        distinct=status.agreement(plain, labels[0]) < status.SAME_SOLUTION,
        adopted=searched.adopted is not None,
        lead=findings.lead,
        margin=findings.margin,
        challengers=len(findings.challengers),
    )


_OWN = ("merit", "reached", "suspect", "weak", "plain")


def load_challengers(store: Store, recipe: Recipe) -> list[Challenger]:
    read: dict[str, Array] = {n: store.read("search", n) for n in ("k", "family", "weak")}
    own = recipe.traits.models[0]
    return [
        Challenger(
            replace(own, k=int(read["k"][at]), family=str(read["family"][at]) or None),
            store.read("search", "labels", at),
            int(read["weak"][at]),
        )
        for at in np.flatnonzero(store.read("search", "challenger")).tolist()
    ]
