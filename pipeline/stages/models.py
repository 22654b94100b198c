"""The fit table of a mixture or of latent classes, and on request its likelihood-ratio tests."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import ceil
from typing import Any

import numpy as np

from jostle.errors import raise_if_accident
from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.job import Job
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.stages.stage import Stage, Variables
from jostle.pipeline.study.defaults.weights import ARGUMENT
from jostle.pipeline.study.run import Run
from jostle.storage.store import ORIGINAL, Store, cut, set_group
from jostle.tasks.arrays import Floats, Labels, is_dense
from jostle.tasks.engines.optima import Model
from jostle.tasks.fitting.likelihood import Likelihood, likelihood_ratio, scaling_gain, simulated
from jostle.tasks.fitting.preprocessing import preprocess
from jostle.tasks.fitting.recipe import REFERENCE, Recipe
from jostle.tasks.fitting.traits.steps import is_scaler
from jostle.tasks.sampling.resampling import Sample
from jostle.tasks.seeds import Purpose, generator, random_state

TASKS_PER_WORKER = 4
ROW = ("k", "log_likelihood", "entropy", "smallest", "degenerate", "lrt_p")
Fitted = tuple[dict[str, Any], Any]
"""A model's figures and its estimator, which is None if the fit failed."""


def _add_tasks(graph: Graph, runs: Sequence[Run], scheduler: Scheduler) -> None:
    for run in runs:
        recipe = run.design.recipe.without_posteriors()
        choice = run.root.choice
        own = {
            each.k: each
            for each in recipe.traits.models
            if not choice or each.family == choice.family
        }
        shared = graph.share(Job.of(run)), graph.share(recipe)
        starts = run.design.study.reference_starts
        tables = _tables(run)
        tested = [k for k in own if k > 1 and tables]
        models = {k - 1: replace(own[k], k=k - 1) for k in tested} | own
        fits = {
            k: graph.add(fit_model, *shared, graph.share(model), starts, work=1)
            for k, model in sorted(models.items())
        }
        tests = []
        for k in tested:
            # Table 0 is the real one.
            size = ceil((tables + 1) / (TASKS_PER_WORKER * scheduler.workers))
            smaller = graph.share(models[k - 1]), fits[k - 1]
            for part in cut(range(tables + 1), size):
                tests.append(graph.add(ratios, *shared, *smaller, starts, part, work=len(part)))
        save = partial(MODELS.save, run)
        graph.add(gather, *shared, len(fits), *fits.values(), *tests, then=save)


def _likelihood(job: Job, recipe: Recipe, model: Model) -> Likelihood:
    table = job.data().sets[0]
    space = table
    if len(recipe.steps) > 1 or not is_dense(table):
        space = preprocess(recipe, Sample.whole(table), [table], REFERENCE, 0).training
    weights = recipe.fit_arguments.get(ARGUMENT)
    return Likelihood(model, space, None if weights is None else np.asarray(weights, dtype=float))


def _known_labels(store: Store, k: int) -> Labels | None:
    """Those of the reference or, for another K, of the best solution that its search found."""
    labels = store.read(set_group(ORIGINAL), "reference")
    choice = store.root().choice
    if choice and choice.k != k:
        sizes = store.read("search", "rival_k").tolist() if store.has("search", "rival_k") else []
        return store.read("search", "rival_labels", sizes.index(k)) if k in sizes else None
    present, codes = np.unique(labels, return_inverse=True)
    return codes.astype(np.int32) if len(present) == k and present[0] >= 0 else None


def fit_model(job: Job, recipe: Recipe, model: Model, starts: int) -> Fitted:
    """Task: one row of the table. A model that cannot be fitted, as to too few cases, has none."""
    try:
        likelihood = _likelihood(job, recipe, model)
        labels = _known_labels(job.store, model.k)
        if labels is None or len(np.unique(labels)) < model.k:
            labels = likelihood.from_starts(starts, recipe.seed % 2**32).predict(likelihood.X)
        fitted = likelihood.from_labels(labels)
        return likelihood.figures(fitted), fitted
    except Exception as error:
        raise_if_accident(error)
    return {}, None


def ratios(
    job: Job, recipe: Recipe, model: Model, smaller: Fitted, starts: int, tables: range
) -> tuple[int, dict[int, float]]:
    """Task: for one class more than `model` has, the likelihood ratio on each of some tables."""
    fitted = smaller[1]
    if fitted is None or fitted.degenerate_:
        return model.k + 1, {}
    real = _likelihood(job, recipe, model)
    found = {}
    for table in tables:
        place = recipe.seed, Purpose.LIKELIHOOD_RATIO, table, model.k
        if table:
            values, labels = simulated(fitted, model, real.X, generator(*place))
        else:
            values, labels = real.X, fitted.predict(real.X)
        try:
            found[table] = likelihood_ratio(
                replace(real, X=values), labels, starts, random_state(*place)
            )
        except ValueError:  # Too few different cases for the classes.
            found[table] = np.nan
    return model.k + 1, found


def gather(job: Job, recipe: Recipe, fits: int, *results: Any) -> Variables:
    """Task: the group "models", from the rows and then the ratios."""
    rows = [dict(figures) for figures, fitted in results[:fits] if fitted is not None]
    if not rows:
        return {}
    for row in rows:
        found = {t: v for k, part in results[fits:] if k == row["k"] for t, v in part.items()}
        row["lrt_p"] = _p_value(np.array([found[table] for table in sorted(found)]))
    likelihood = _likelihood(job, recipe, recipe.traits.models[0])
    gain = _gain(job, recipe, likelihood)
    columns = {name: np.array([row[name] for row in rows]) for name in ROW}
    columns["log_likelihood"] += gain
    every = recipe.traits.models
    sizes = sorted({*columns["k"].tolist(), *(each.k for each in every)})
    tried = [replace(each, k=k) for k in sizes for each in {m.family: m for m in every}.values()]
    counted = {
        "model_k": [each.k for each in tried],
        "model_family": [each.family for each in tried],
        "parameters": [each.parameters(likelihood.X) for each in tried],
    }
    return {"models": columns | counted | {"cases": likelihood.cases, "gain": gain}}


def _p_value(ratios: Floats) -> float:
    """The real table's comes first. A simulated one without a sound fit counts against it."""
    if not len(ratios) or np.isnan(ratios[0]):
        return np.nan
    return float((~(ratios < ratios[0])).mean())


def _gain(job: Job, recipe: Recipe, scaled: Likelihood) -> float:
    """It undoes a scaler that comes just before the model."""
    *before, model = recipe.steps
    if not (before and is_scaler(before[-1])):
        return 0.0
    unscaled = _likelihood(job, replace(recipe, steps=[*before[:-1], model]), scaled.model)
    return scaling_gain(scaled.X, unscaled.X, scaled.weights)


def _tables(run: Run) -> int:
    """How many to simulate. A test that the store has stays, unless another size is asked for."""
    root = run.store.root_if_any()
    record = root.stages.get(MODELS.name) if root else None
    if not run.design.can_test_classes:
        return 0
    return run.questions.lrt or (record.inputs["lrt"] if record else 0)


MODELS = Stage(
    "models",
    title="Refits",
    needs=("reference",),
    version=1,
    add_tasks=_add_tasks,
    inputs=lambda run: {"lrt": _tables(run)},
    wanted=lambda run: run.design.has_likelihood,
)
