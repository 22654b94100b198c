"""What the features say of the reference's clusters: gaps between them, and ties within them."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.decomposition import PCA

from jostle.errors import raise_if_accident
from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.isolation import call_isolated
from jostle.pipeline.execution.job import Job
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.stages.stage import Stage, Variables
from jostle.pipeline.study.run import Run
from jostle.storage.store import ORIGINAL, Cube, set_group
from jostle.tasks.arrays import (
    Array,
    Floats,
    Ints,
    Labels,
    Mask,
    Values,
    is_dense,
    known_sd,
    ratio,
    rows_of,
)
from jostle.tasks.fitting.preprocessing import straight_space
from jostle.tasks.fitting.recipe import Recipe
from jostle.tasks.statistics import gaps
from jostle.tasks.statistics.cells import is_borne_out, tied_features
from jostle.tasks.statistics.marks import GAP_LEVEL, MOST_TESTED
from jostle.tasks.statistics.overlap import reference_codes
from jostle.tasks.statistics.summaries.feature_means import MAX_FEATURES
from jostle.tasks.ties import discrete_features, unrounded

MOST_CASES = 50_000
MOST_COORDINATES = 50
"""A wider space is reduced to its principal components, as is a sparse one."""
MANY_FEATURES = 50
"""A step that mixes this many features gives continuous values, even from discrete ones."""
_GROUP = set_group(ORIGINAL)


def _add_tasks(graph: Graph, runs: Sequence[Run], scheduler: Scheduler) -> None:
    for run in runs:
        recipe = run.refit_design(run.root.choice).refit_recipe
        shared = map(graph.share, (Job.of(run), recipe, run.cube, run.roles.counted))
        graph.add(examine, *shared, work=1, early=True, then=partial(EVIDENCE.save, run))


def examine(job: Job, recipe: Recipe, cube: Cube, fits: Mask) -> Variables:
    """Task. `fits` marks the headline fits that have labels."""
    return {_GROUP: _evidence(job, recipe, cube, fits)}


def _evidence(job: Job, recipe: Recipe, cube: Cube, fits: Mask) -> dict[str, Array]:
    store = cube.store
    data = job.data()
    order = np.random.default_rng(0).permutation(data.sets[0].shape[0])
    cases = np.sort(order[:MOST_CASES])
    clusters = store.read(_GROUP, "cluster")
    values = rows_of(data.sets[0], cases)
    codes = reference_codes(store.read(_GROUP, "reference")[cases], clusters)
    variables = {"gap_p": np.full((len(clusters),) * 2, np.nan)}
    if recipe.distances:
        return variables
    piled = list(recipe.coded)  # The features that have gaps by their nature.
    if is_dense(values) and values.shape[1] <= MAX_FEATURES:
        tied, defining = tied_features(values, codes, len(clusters))
        piled += np.flatnonzero(defining.any(axis=0)).tolist()
        for at in np.flatnonzero(defining.any(axis=1)).tolist():
            defining[at] &= not is_borne_out(values, codes, at + 1, ~np.isnan(tied[at]))
        variables |= {"tied_value": tied, "defining": defining}
    space, seeded = preprocessed(job, recipe, values)
    variables["seed_matters"] = np.asarray(seeded)
    if space is None or not job.scheme._leaves_out or not 1 < len(clusters) <= MOST_TESTED:
        return variables
    kept = _whole_cases(values, space)
    coordinates = _continuous(recipe, values, rows_of(space, kept), piled)
    if coordinates is None:
        return variables
    groups = None if data.frame.groups is None else data.frame.groups[cases[kept]]
    samples = (
        gaps.Parted.of(labels, drawn, codes[kept], len(clusters), groups)
        for labels, drawn in _samples(cube, fits, cases[kept])
    )
    p = gaps.gap_p(coordinates.points, samples, len(clusters))
    return variables | {"gap_p": np.where(coordinates.whole | (p <= GAP_LEVEL), p, np.nan)}


def preprocessed(job: Job, recipe: Recipe, values: Values) -> tuple[Values | None, bool]:
    """The space to test in, unless a step fails, and whether a seed changes the preprocessing."""
    try:
        if job.time_limit is None:
            return straight_space(recipe, values)
        return call_isolated(straight_space, recipe, values, limit=2 * job.time_limit, fresh=False)  # type: ignore[no-any-return]
    except Exception as error:
        raise_if_accident(error)
    return None, recipe.traits.random_preprocessing


def _whole_cases(values: Values, space: Values) -> Ints:
    """Those without missing values, if they are most. Imputed ones would pass for a mode."""
    usable = ~np.isnan(np.asarray(space.sum(axis=1)).ravel())
    whole = ~np.isnan(np.asarray(values.sum(axis=1)).ravel())
    return np.flatnonzero(usable & whole if whole.mean() > 0.5 else usable)


class _Coordinates(NamedTuple):
    points: Floats
    whole: bool  # With discrete ones left out, a gap may have gone with them.


def _continuous(
    recipe: Recipe, values: Values, space: Values, piled: list[int]
) -> _Coordinates | None:
    if not is_dense(space) and space.shape[1] <= MOST_COORDINATES:
        space = space.toarray()
    discrete = discrete_features(space) if is_dense(space) else np.zeros(1, dtype=bool)
    if recipe.traits.keeps_width and piled:
        discrete[piled] = True
    if recipe.traits.scales_itself and is_dense(space):
        space = ratio(space, known_sd(space), otherwise=0)
    if not recipe.traits.keeps_width and values.shape[1] < MANY_FEATURES:
        own = discrete_features(values if is_dense(values) else values.toarray())
        if own.sum() > discrete.sum():  # A step has mixed them into the others.
            return None
    if discrete.all() or space.shape[0] < gaps.FEWEST_UNDRAWN:
        return None
    if is_dense(space):
        rng = np.random.default_rng(0)
        space = np.column_stack([unrounded(column, rng) for column in space.T[~discrete]])
    if space.shape[1] > MOST_COORDINATES:
        size = min(MOST_COORDINATES, space.shape[0] - 1)
        with np.errstate(invalid="ignore"):
            space = PCA(size, random_state=0).fit_transform(space)
    return _Coordinates(space, not discrete.any())


def _samples(cube: Cube, fits: Mask, cases: Ints) -> Iterator[tuple[Labels, Mask]]:
    """Each sample's first headline fit and its drawn cases, read when they are wanted."""
    for rows in cube.blocks():
        drawn = cube.drawn(rows)[:, cases]
        labels = cube.labels(rows)
        for row in np.flatnonzero(fits[rows].any(axis=1)):
            yield labels[row, fits[rows][row].argmax(), cases], drawn[row]


EVIDENCE = Stage("evidence", title="Summaries", needs=("refits",), version=1, add_tasks=_add_tasks)
