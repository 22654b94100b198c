"""The cases and coordinates in which gaps are looked for: those that were clustered, made fit."""

from typing import NamedTuple

import numpy as np
from sklearn.metrics import pairwise_distances

from jostle.tasks.arrays import (
    Floats,
    Ints,
    Labels,
    Mask,
    Values,
    as_dense,
    is_dense,
    known_sd,
    ratio,
    rows_of,
)
from jostle.tasks.engines.pairwise.metrics import METRICS, Metric
from jostle.tasks.fitting.recipe import Recipe
from jostle.tasks.fitting.traits.steps import metric_of
from jostle.tasks.statistics.coordinates import (
    LANDMARKS,
    principal_components,
    principal_coordinates,
)
from jostle.tasks.statistics.independence import independent_rows, without_copies
from jostle.tasks.statistics.untying import tied_columns, untied

FEWEST_CASES = 20
MANY_FEATURES = 50
"""A step that mixes this many features gives continuous values, even from tied ones."""
MANY_FOR_DISTANCES = 20
MOST_UNTIED_CELLS = 2**21
MOST_EQUAL = 0.2
"""Distances in which a larger share of the cases have a twin come from a few tied features."""

# Under these, cases are near each other if they are so in the features themselves.
_OF_COORDINATES = (
    *("euclidean", "sqeuclidean", "l2", "manhattan", "cityblock", "l1", "minkowski"),
    *("chebyshev", "seuclidean", "gower"),
)
_TIED = "the features take a few values only, and have gaps by their nature"


class Untestable(Exception):
    """Why no gap can be looked for, as the end of a sentence."""


class Clustered(NamedTuple):
    """In a random order. Of a table of distances, they have those to the first `LANDMARKS`."""

    values: Values
    space: Values  # The same after preprocessing.
    labels: Labels  # The clusters' places, and -1 for noise.
    subjects: Ints | None
    nominal: Mask  # The features that are categories without an order.


class GapSpace(NamedTuple):
    points: Floats
    labels: Labels
    categories: Floats  # (case, feature): the codes that were clustered, and are left out here.


def gap_space(recipe: Recipe, cases: Clustered) -> GapSpace:
    rows = _usable_rows(cases)
    labels = cases.labels[rows]
    if recipe.distances:
        return _without_twins(principal_coordinates(cases.space)[rows], labels)
    space = rows_of(cases.space, rows)
    if not is_dense(space) and space.shape[1] <= MANY_FEATURES:
        space = space.toarray()
    metric = _metric(recipe)
    values = rows_of(cases.values, rows)
    if _hides_ties(recipe, values, space, metric):
        features = as_dense(values)
        mixing = _linear_map(features, space) if metric in _OF_COORDINATES else None
        if mixing is None:
            raise Untestable("a step or the metric mixes a few features that have tied values")
        return _of_features(recipe, features, labels, cases.nominal, mixing)
    if metric not in _OF_COORDINATES:
        return _without_twins(principal_coordinates(_to_landmarks(metric, space)), labels)
    is_vast = space.shape[1] > MANY_FEATURES and np.prod(space.shape) > MOST_UNTIED_CELLS
    if not is_dense(space) or (is_vast and not np.isnan(space).any()):
        return GapSpace(principal_components(space), labels, np.zeros((len(rows), 0)))
    return _of_features(recipe, space, labels, cases.nominal)


def _of_features(
    recipe: Recipe, space: Floats, labels: Labels, nominal: Mask, mixing: Floats | None = None
) -> GapSpace:
    """`mixing` is a linear step that is yet to be applied, once the ties are spread out."""
    left_out = _categories(space, nominal)
    if left_out.all():
        raise Untestable(_TIED)
    numbers = space[:, ~left_out]
    if recipe.traits.scales_itself and mixing is None:
        numbers = np.where(np.isnan(numbers), np.nan, ratio(numbers, known_sd(numbers), 0))
    rng = np.random.default_rng(0)
    rows = np.arange(len(space)) if tied_columns(numbers).any() else without_copies(numbers, rng)
    points = untied(numbers[rows], rng)
    points = points if mixing is None else points @ mixing[~left_out]
    return GapSpace(principal_components(points), labels[rows], space[rows][:, left_out])


def _linear_map(features: Floats, space: Floats) -> Floats | None:
    """The matrix that takes the features to the space, if scaling and PCA are all that was done."""
    if len(features) <= features.shape[1] + 1 or np.isnan(features).any() or np.isnan(space).any():
        return None
    spread = known_sd(features)
    scaled = ratio(features - features.mean(axis=0), spread, 0)
    centred = space - space.mean(axis=0)
    weights = np.linalg.lstsq(scaled, centred, rcond=None)[0]
    is_exact = np.abs(scaled @ weights - centred).max() <= 1e-5 * np.abs(centred).max()
    return ratio(weights, spread[:, None], 0) if is_exact else None


def _usable_rows(cases: Clustered) -> Ints:
    rows = _whole_cases(cases.values, cases.space)
    subjects = None if cases.subjects is None else cases.subjects[rows]
    rows = rows[independent_rows(subjects, cases.labels[rows])]
    if (cases.labels[rows] >= 0).sum() < FEWEST_CASES:
        unit = "cases" if subjects is None else "subjects"
        raise Untestable(f"the test takes at least {FEWEST_CASES} {unit} in clusters")
    return rows


def _whole_cases(values: Values, space: Values) -> Ints:
    """Those without missing values, if they are most. Imputed ones would pass for a mode."""
    whole = ~np.isnan(np.asarray(values.sum(axis=1)).ravel())
    whole &= ~np.isnan(np.asarray(space.sum(axis=1)).ravel())
    return np.flatnonzero(whole | (whole.mean() <= 0.5))


def _metric(recipe: Recipe) -> str:
    """The clusterer's. Behind an embedding, that is the metric of a space which is not tested."""
    is_embedded = recipe.traits.straight_steps < len(recipe.steps) - 1
    metric = metric_of(recipe.steps[recipe.traits.straight_steps] if is_embedded else recipe.model)
    return metric if metric in METRICS and metric != "precomputed" else "euclidean"


def _hides_ties(recipe: Recipe, values: Values, space: Values, metric: str) -> bool:
    """Whether a few features have ties that can no longer be spread out in the space."""
    plain = metric in _OF_COORDINATES
    if values.shape[1] >= (MANY_FEATURES if plain else MANY_FOR_DISTANCES):
        return False
    if plain and recipe.traits.keeps_width:
        return False
    features = as_dense(values)
    still_tied = tied_columns(space).sum() if plain and is_dense(space) else 0
    return bool(tied_columns(features).sum() > still_tied)


def _to_landmarks(metric: str, space: Values) -> Floats:
    if not is_dense(space) and metric == "cosine":
        return np.asarray(pairwise_distances(space, space[:LANDMARKS], metric=metric))
    cases = as_dense(space)
    try:
        own = Metric.of(metric, cases, np.zeros(cases.shape[1], dtype=bool))
        return own.between(cases, cases[:LANDMARKS])
    except ValueError as error:
        raise Untestable(str(error)) from None


def _without_twins(points: Floats, labels: Labels) -> GapSpace:
    if not points.any():
        raise Untestable(_TIED)
    rounded = (points / np.abs(points).max()).round(7)
    rows = np.sort(np.unique(rounded, axis=0, return_index=True)[1])
    if len(rows) < (1 - MOST_EQUAL) * len(points):
        raise Untestable(_TIED)
    return GapSpace(points[rows], labels[rows], np.zeros((len(rows), 0)))


def _categories(space: Floats, nominal: Mask) -> Mask:
    """The columns that have no order to spread along: nominal ones, and those with two values.

    Among very many columns, those with two values add up to something continuous.
    """
    highest = np.fmax.reduce(space)
    two_valued = ((space == highest) | (space == np.fmin.reduce(space)) | np.isnan(space)).all(
        axis=0
    )
    if two_valued.sum() >= MANY_FEATURES:
        two_valued[:] = False
    return np.asarray(two_valued | nominal if len(nominal) == space.shape[1] else two_valued)
