"""What the features say of the reference's clusters: gaps between them, and ties within them."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.decomposition import PCA

from jostle.errors import raise_if_accident
from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.isolation import call_isolated
from jostle.pipeline.execution.job import Job
from jostle.storage.store import ORIGINAL, Layout, Store, cut, set_group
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


def add_evidence(graph: Graph, job: Job, recipe: Recipe, layouts: list[Layout], fits: Mask) -> None:
    """`fits` marks the headline fits that have labels."""
    shared = map(graph.share, (job, recipe, layouts, fits))
    save = partial(job.store.save_variables, _GROUP)
    graph.add(examine, *shared, work=1, early=True, then=save)


def examine(job: Job, recipe: Recipe, layouts: list[Layout], fits: Mask) -> dict[str, Array]:
    """Task: the variables of `EVIDENCE`."""
    store, data = job.store, job.data()
    order = np.random.default_rng(0).permutation(data.sets[0].shape[0])
    cases, clusters = np.sort(order[:MOST_CASES]), store.read(_GROUP, "cluster")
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
    if (space := _continuous(recipe, values, rows_of(space, kept), piled)) is None:
        return variables
    groups = None if data.frame.groups is None else data.frame.groups[cases[kept]]
    samples = (
        gaps.Parted.of(labels, drawn, codes[kept], len(clusters), groups)
        for labels, drawn in _samples(store, layouts, fits, cases[kept])
    )
    p = gaps.gap_p(space.points, samples, len(clusters))
    return variables | {"gap_p": np.where(space.whole | (p <= GAP_LEVEL), p, np.nan)}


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
    """Cases whose gaps were filled with one value would pass for a mode, unless most have gaps."""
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


def _samples(
    store: Store, layouts: list[Layout], fits: Mask, cases: Ints
) -> Iterator[tuple[Labels, Mask]]:
    """Each sample's first headline fit and its drawn cases, read when they are wanted."""
    for part in cut(range(len(fits)), layouts[0].block_samples):
        rows = slice(part.start, part.stop)
        drawn = store.read("fits", "draws", rows)[:, cases] > 0
        labels = np.hstack([store.read(each.prefix + _GROUP, "labels", rows) for each in layouts])
        for row in np.flatnonzero(fits[rows].any(axis=1)):
            yield labels[row, fits[rows][row].argmax(), cases], drawn[row]
