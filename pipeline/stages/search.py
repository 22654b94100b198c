"""The second part of the reference stage: a search for solutions that the starts missed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from jostle.pipeline.execution.attempts import attempt
from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.job import Job
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.stages.starts import PlainReference, all_cases
from jostle.pipeline.study.design import Design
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
from jostle.tasks.fitting.search import ROUNDS, SearchTable, Solution, Step, search
from jostle.tasks.sampling.resampling import Sample
from jostle.tasks.statistics.overlap import reference_codes
from jostle.tasks.statistics.succession import Succession, disagreement


@dataclass(frozen=True)
class Searched:
    findings: Findings
    adopted: Fit | None  # The best solution as a fit of the user's estimator, if it is adopted.
    criteria: Floats | None = None  # Shaped like the reference's, and NaN where none is sound.
    rivals: tuple[Solution, ...] = ()  # With selection, each model's best solution.

    @property
    def choice(self) -> Choice:
        model = self.findings.solutions[0].model
        return Choice(k=model.k, family=str(model.family))


def run_search(
    job: Job, design: Design, reference: PlainReference, scheduler: Scheduler, brief: bool = False
) -> Searched | None:
    """None if it found no sound solution."""
    recipe = design.recipe.without_posteriors()
    refit_recipe = design.refit_recipe.without_posteriors()
    record = reference.record
    criteria = reference.variables.get("criterion")
    models = _leading(recipe.traits.models, record.choice, criteria)
    plain = None
    if not record.given:
        objective = reference.variables["objective"][record.best]
        plain = Fit(record.status, objective, labels=reference.labels)

    def take(steps: Sequence[Step]) -> list[Any]:
        """One round of the search, as a graph."""
        graph = Graph()
        done: dict[int, list[Any]] = {}
        shared = [graph.share(each) for each in (job, recipe, refit_recipe)]
        # Each task preprocesses all cases, so there are no more than keep the workers busy.
        tasks = min(len(steps), scheduler.tasks_for(job.home, 2))
        for at in range(tasks):
            own = steps[at::tasks]
            keep = partial(done.__setitem__, at)
            graph.add(take_steps, *shared, at, graph.share(own), work=len(own), then=keep)
        scheduler.run(graph, "Search")
        return [done[at % tasks][at // tasks] for at in range(len(steps))]

    labels = reference.labels[0]
    codes = np.unique(labels, return_inverse=True)[1].astype(np.int32)
    usable = labels.min() >= 0 and (plain is not None or codes.max() + 1 == models[0].k)
    candidates = search(take, models, design.reference_starts, codes if usable else None, brief)
    adopt = design.search == "adopt"
    selects = record.choice is not None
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
        known = [-merits.get(model, np.nan) for model in recipe.traits.models]
        criteria = np.reshape(known, criteria.shape)
    rivals = tuple(each.solutions()[0] for each in candidates) if selects else ()
    if not (adopt and findings.better):
        return Searched(findings, None, criteria, rivals)
    fit = scheduler.call("Search", fit_solution, job, recipe, findings.challenger(0, exact=True))
    if fit.status == status.FAILED:
        return Searched(findings, None, criteria, rivals)
    solutions = [as_fitted(findings.solutions[0], fit), *findings.solutions[1:]]
    return Searched(replace(findings, solutions=solutions), fit, criteria, rivals)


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
        whole = all_cases(job, recipe, data.sets[:1])
        table = SearchTable(fit_sample, recipe, refit, whole, data.sample)
        return [step(table) for step in steps]


def fit_solution(job: Job, recipe: Recipe, best: Challenger) -> Fit:
    """Task: label every set by the best solution."""
    sets = job.data().sets
    with attempt(job, "solution", partial(challenge, [best])) as fit:
        return fit(recipe, Sample.whole(sets[0]), sets, REFERENCE, [0])[0]


def search_variables(
    searched: Searched, plain: Labels, reference: Labels, choice: Choice | None
) -> tuple[dict[str, Any], SearchRecord]:
    """The group "search", in which each solution is set against the reference, and its record."""
    findings = searched.findings
    solutions = findings.solutions
    labels = np.stack([number_by_size([each.labels.astype(np.int32)])[0] for each in solutions])
    clusters = np.unique(reference[reference >= 0])
    codes = reference_codes(reference, clusters)
    width = int(labels.max()) + 1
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
    rivals = [
        each
        for each in searched.rivals
        if choice and each.model.family == choice.family and each.model.k != choice.k
    ]
    if rivals:
        variables["rival_k"] = [each.model.k for each in rivals]
        variables["rival_labels"] = np.stack([each.labels for each in rivals])
    return variables, SearchRecord(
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
