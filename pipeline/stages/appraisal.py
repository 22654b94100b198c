"""The usual yardsticks for each setting of a sweep: BIC, the silhouette and ambiguous pairs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import pairwise_distances

from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.job import Job
from jostle.pipeline.results.stored import Stored
from jostle.pipeline.stages.consensus import chosen_labels
from jostle.pipeline.stages.evidence import MOST_CASES, preprocessed
from jostle.storage.store import ORIGINAL
from jostle.tasks.arrays import Floats, Ints, Labels, Values, is_dense, ratio, rows_of
from jostle.tasks.engines.pairwise.metrics import Metric
from jostle.tasks.fitting.recipe import Recipe
from jostle.tasks.statistics.consensus import matrix_rows
from jostle.tasks.status import FAILED

YARDSTICKS = ("bic", "silhouette", "ambiguous")
SILHOUETTE_CASES, PAIRED_CASES, PAIRED_FITS = 2_000, 1_000, 200


class Appraised(NamedTuple):
    job: Job  # With the setting's store.
    recipe: Recipe


def add_appraisal(graph: Graph, alike: list[Appraised], then: Callable[[Any], None]) -> None:
    """For settings that have their preprocessing in common."""
    graph.add(appraise, graph.share(alike), work=1, then=then)


def appraise(alike: list[Appraised]) -> list[tuple[float, float, float]]:
    """Task: each one's `YARDSTICKS`."""
    job, first = alike[0]
    table = job.data().sets[0]
    order = np.random.default_rng(0).permutation(table.shape[0])
    space = (
        table
        if first.distances
        else preprocessed(job, first, rows_of(table, order[:MOST_CASES]))[0]
    )
    some, known, rows = order[:SILHOUETTE_CASES], dict[Any, Floats | None](), []
    for job, recipe in alike:
        run = Stored(job.store)
        key = str(getattr(recipe.model, "metric", "")), recipe.traits.latent
        if key not in known:
            known = {key: None if space is None else _distances(recipe, space, some)}
        width = silhouette(known[key], run.evaluation(ORIGINAL)["reference"][some])
        rows.append((_bic(run, recipe, space), width, _ambiguous(run, order[:PAIRED_CASES])))
    return rows


def _distances(recipe: Recipe, space: Values, some: Ints) -> Floats | None:
    """In the method's own metric, if jostle knows it. Latent classes have none."""
    if recipe.distances:
        return np.asarray(space[np.ix_(some, some)])
    points, model = rows_of(space, np.arange(len(some))), recipe.model
    if recipe.traits.own_metric and is_dense(points):
        nominal = np.isin(np.arange(points.shape[1]), model.categorical or ())
        return Metric.of(model.metric, points, nominal).among(points)
    metric = getattr(model, "metric", None) or "euclidean"
    plain = metric in ("euclidean", "cosine", "manhattan") and not recipe.traits.latent
    return (
        pairwise_distances(points, metric=metric) if plain and np.isfinite(points.sum()) else None
    )


def silhouette(distances: Floats | None, labels: Labels) -> float:
    """The mean over the cases that are not noise. A case alone in its cluster has 0."""
    clusters = np.unique(labels[labels >= 0])
    if distances is None or len(clusters) < 2:
        return np.nan
    members = labels[:, None] == clusters
    means = ratio(distances @ members, members.sum(axis=0) - members)[labels >= 0]
    inside = members[labels >= 0]
    own, other = means[inside], np.where(inside, np.inf, means).min(axis=1)
    return float(np.nan_to_num(ratio(other - own, np.maximum(own, other))).mean())


def _bic(run: Stored, recipe: Recipe, space: Values | None) -> float:
    able, cases = recipe.traits, len(run.evaluation(ORIGINAL)["reference"])
    warped = able.straight_steps < len(recipe.steps) - 1
    if (
        not (able.models and able.models[0].family)
        or space is None
        or warped
        or recipe.fit_arguments
    ):
        return np.nan
    objective = run.reference["objective"][run.origin.best]
    if run.root.search and run.root.search.adopted:
        objective = run.search["objective"][0]
    elif run.criterion:
        return float(-objective) if run.criterion == "BIC" else np.nan
    return float(able.models[0].parameters(space) * np.log(cases) - 2 * cases * objective)


def _ambiguous(run: Stored, cases: Ints) -> float:
    usable = np.hstack([each["status"] != FAILED for each in run.cubes()]) & run.headline
    usable &= usable.cumsum().reshape(usable.shape) <= PAIRED_FITS
    labels = chosen_labels(run.store, [each.path for each in run.cubes(ORIGINAL)], usable, cases)
    return float(ratio(*matrix_rows(labels, range(len(cases)))[1][:2]))
