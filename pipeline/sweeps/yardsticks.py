"""The usual yardsticks for each setting of a sweep: BIC, the silhouette and ambiguous pairs."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import pairwise_distances

from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.job import Job
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.results.stored import Stored
from jostle.pipeline.stages.consensus import chosen_labels
from jostle.pipeline.stages.evidence import MOST_CASES, preprocessed
from jostle.pipeline.study.design import Design
from jostle.pipeline.study.run import Run
from jostle.storage.store import ORIGINAL
from jostle.tasks.arrays import Array, Floats, Ints, Labels, Values, is_dense, ratio, rows_of
from jostle.tasks.engines.pairwise.metrics import Metric, feature_kinds
from jostle.tasks.fitting.recipe import Recipe
from jostle.tasks.fitting.traits.steps import metric_of, stated_metric
from jostle.tasks.statistics.consensus import matrix_rows

YARDSTICKS = ("bic", "silhouette", "ambiguous")
SILHOUETTE_CASES = 2_000
PAIRED_CASES = 1_000
PAIRED_FITS = 200


def yardsticks(
    settings: Sequence[Run], designs: Sequence[Design], scheduler: Scheduler
) -> dict[str, Array]:
    """Each of `YARDSTICKS` for each setting, and NaN where it has none."""
    values = np.full((len(settings), len(YARDSTICKS)), np.nan)
    alike: dict[str, list[int]] = defaultdict(list)
    for place, (run, design) in enumerate(zip(settings, designs, strict=True)):
        if run.failure is None:
            alike[design.preparation].append(place)
    graph = Graph()
    for places in alike.values():
        shared = graph.share([(Job.of(settings[at]), designs[at].recipe) for at in places])
        graph.add(measure, shared, work=1, then=partial(values.__setitem__, places))
    scheduler.run(graph, "Sweep")
    return dict(zip(YARDSTICKS, values.T, strict=True))


def measure(alike: list[tuple[Job, Recipe]]) -> list[tuple[float, float, float]]:
    """Task: the yardsticks of settings that have their preprocessing in common."""
    job, first = alike[0]
    table = job.data().sets[0]
    order = np.random.default_rng(0).permutation(table.shape[0])
    space = table
    if not first.distances:
        space = preprocessed(job, first, rows_of(table, order[:MOST_CASES]))[0]
    some = order[:SILHOUETTE_CASES]
    known: dict[Any, Floats | None] = {}  # The distances in the latest metric.
    rows = []
    for job, recipe in alike:
        run = Stored(job.store)
        key = str(stated_metric(recipe.model)), recipe.traits.latent
        if key not in known:
            known = {key: None if space is None else _distances(recipe, space, some)}
        width = silhouette(known[key], run.evaluation(ORIGINAL)["reference"][some])
        rows.append((_bic(run, recipe, space), width, _ambiguous(run, order[:PAIRED_CASES])))
    return rows


def _distances(recipe: Recipe, space: Values, some: Ints) -> Floats | None:
    """In the method's own metric, if jostle knows it. Latent classes have none."""
    if recipe.distances:
        return np.asarray(space[np.ix_(some, some)])
    points = rows_of(space, np.arange(len(some)))
    model = recipe.model
    if recipe.traits.own_metric and is_dense(points):
        return Metric.of(model.metric, points, feature_kinds(model, points.shape[1])).among(points)
    metric = metric_of(model)
    plain = metric in ("euclidean", "cosine", "manhattan") and not recipe.traits.latent
    if not (plain and np.isfinite(points.sum())):
        return None
    return np.asarray(pairwise_distances(points, metric=metric))


def silhouette(distances: Floats | None, labels: Labels) -> float:
    """The mean over the cases that are not noise. A case alone in its cluster has 0."""
    clusters = np.unique(labels[labels >= 0])
    if distances is None or len(clusters) < 2:
        return np.nan
    members = labels[:, None] == clusters
    means = ratio(distances @ members, members.sum(axis=0) - members)[labels >= 0]
    inside = members[labels >= 0]
    own = means[inside]
    other = np.where(inside, np.inf, means).min(axis=1)
    return float(np.nan_to_num(ratio(other - own, np.maximum(own, other))).mean())


def _bic(run: Stored, recipe: Recipe, space: Values | None) -> float:
    """Only for a mixture whose likelihood is of the cases as they are, or rescaled."""
    traits = recipe.traits
    is_mixture = traits.models and traits.models[0].family
    warped = traits.straight_steps < len(recipe.steps) - 1
    if not is_mixture or space is None or warped or recipe.fit_arguments:
        return np.nan
    cases = len(run.evaluation(ORIGINAL)["reference"])
    objective = run.reference["objective"][run.origin.best]
    if run.root.search and run.root.search.adopted:
        objective = run.search["objective"][0]
    elif run.criterion:
        return float(-objective) if run.criterion == "BIC" else np.nan
    return float(traits.models[0].parameters(space) * np.log(cases) - 2 * cases * objective)


def _ambiguous(run: Stored, cases: Ints) -> float:
    fits = run.counted_fits
    fits = fits & (fits.cumsum().reshape(fits.shape) <= PAIRED_FITS)
    labels = chosen_labels(run.cube, fits, cases)
    return float(ratio(*matrix_rows(labels, range(len(cases)))[1][:2]))
