"""How well a method gives the user's own labels when it is fitted to all cases.

To reproduce them takes a mean Jaccard index of 0.9, weighted by size, in the closest of its starts.
A mixture or k-means also passes if it stays at the labels when it is started there, and corrects
wrong ones that are mixed in. For other methods the mark falls as far as 0.8 if their own starts
agree less, and with another K it is 0.98. A single cluster that no such fit matches at 0.6 is void
by itself.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from jostle.tasks.arrays import NOISE, Floats, Labels, Values
from jostle.tasks.fitting.challenge import Challenger, challenge
from jostle.tasks.fitting.recipe import REFERENCE, Recipe
from jostle.tasks.fitting.refit import Fit, Fitter, fit_sample
from jostle.tasks.sampling.resampling import Sample

REPRODUCED = 0.9
"""The mean Jaccard index over the labels' clusters, weighted by size, that a fit must reach."""
ANOTHER_SEED = 0.8
"""The lowest that this mark falls to, for a method whose own starts agree less than that."""
SAME_OPTIMUM = 0.98
"""A fit that is started from the labels counts only if it stays this close to them."""
MOST_STUCK = 0.2
"""Of the cases that a control fit starts in wrong clusters, the share that may stay there."""
LOST = 0.6
"""A cluster whose Jaccard index is below this in every fit is not one that the method finds."""

Guard = Callable[[Fitter], AbstractContextManager[Fitter]]


class Reproduction(NamedTuple):
    """How close the method comes to the user's labels."""

    jaccard: float  # Of the closest fit: the mean over the labels' clusters, weighted by size.
    reproduced: bool  # Whether that is close enough.
    lost: list[int]  # The clusters that no fit finds.
    unaided: bool = False  # One of its own starts gives the labels exactly.
    failure: Fit | None = None  # The first start, if no start gave labels.


def reproduce(
    guard: Guard, recipe: Recipe, values: Values, labels: Labels, starts: int
) -> Reproduction:
    """Fit the method to all cases from several starts, and compare each fit with the labels.

    The labels may be any optimum of the method, so the closest fit counts, and not the best.
    """
    whole = Sample.whole(values)
    clusters, sizes = np.unique(labels[labels >= 0], return_counts=True)
    codes = np.searchsorted(clusters, labels).astype(np.int32)
    codes[labels < 0] = NOISE
    with guard(fit_sample) as fit:
        fits = fit(recipe, whole, [values], REFERENCE, [0])
        if starts > 1 and not (fits[0].labels and _mean_jaccard(codes, fits[0].labels[0]) == 1):
            fits += fit(recipe, whole, [values], REFERENCE, range(1, starts))
    found = [each.labels[0] for each in fits if each.labels]
    if not found or not len(sizes):
        return Reproduction(0.0, not len(sizes), [], failure=None if found else fits[0])
    models = [each for each in recipe.traits.models if each.k == len(sizes)]
    unaided = any(_mean_jaccard(codes, each) == 1 for each in found)
    mark = REPRODUCED
    if recipe.traits.sizes and len(sizes) not in recipe.traits.sizes:
        mark = SAME_OPTIMUM  # With another K, its refits would split or join some cluster.
    elif len(models) == 1 and not recipe.traits.own_start:
        # The labels may be an optimum that none of the starts reached.
        start = Challenger(models[0], codes, weak=len(sizes))
        found += _held_labels(guard, recipe, values, start)
    elif len(found) > 1:
        # The labels need be no closer to a start than the starts are to each other.
        among_starts = min(_mean_jaccard(found[0], each) for each in found[1:])
        mark = float(np.clip(among_starts, ANOTHER_SEED, REPRODUCED))
    matches = np.array([_best_matches(codes, each) for each in found])
    closest = float((matches @ sizes).max() / sizes.sum())
    lost = np.flatnonzero(matches.max(axis=0) < LOST).tolist()
    return Reproduction(closest, closest >= mark, lost, unaided)


def _held_labels(guard: Guard, recipe: Recipe, values: Values, start: Challenger) -> list[Labels]:
    """The labels of a fit that begins at the user's, in a list that is empty unless it stays there.

    A model with many parameters for its cases stays at any labels, which shows nothing. So a
    control fit begins with some cases in wrong clusters, and must move nearly all of them out.
    """
    rng = np.random.default_rng(0)
    k = start.model.k
    labelled = np.flatnonzero(start.labels >= 0)
    moved = rng.permutation(labelled)[: 1 + len(labelled) // 20]
    spoilt = start.labels.copy()
    spoilt[moved] = (spoilt[moved] + rng.integers(1, max(2, k), len(moved))) % k
    with guard(partial(challenge, [start, replace(start, labels=spoilt)])) as fit:
        held, control = fit(recipe, Sample.whole(values), [values], REFERENCE, [0, 1])
    if (
        not (held.labels and control.labels)
        or _mean_jaccard(start.labels, held.labels[0]) < SAME_OPTIMUM
    ):
        return []
    stuck = (control.labels[0][moved] == spoilt[moved]).mean()
    return held.labels if stuck <= MOST_STUCK else []


def _mean_jaccard(labels: Labels, fitted: Labels) -> float:
    """The mean of `_best_matches`, weighted by the clusters' sizes."""
    sizes = np.unique(labels[labels >= 0], return_counts=True)[1]
    return float(_best_matches(labels, fitted) @ sizes / max(1, sizes.sum()))


def _best_matches(labels: Labels, fitted: Labels) -> Floats:
    """Each cluster's best Jaccard index with one of the fit's. Noise counts, as in recurrence."""
    clusters, rows = np.unique(labels, return_inverse=True)
    fitted_clusters, columns = np.unique(fitted, return_inverse=True)
    best = np.zeros(len(clusters))
    if len(clusters):
        # The number of cases that each pair of clusters shares, for the pairs that share any.
        both = sparse.csr_matrix((np.ones(len(rows)), (rows, columns))).tocoo()
        either = np.bincount(rows)[both.row] + np.bincount(columns)[both.col] - both.data
        jaccard = np.where(fitted_clusters[both.col] >= 0, both.data / either, 0)
        np.maximum.at(best, both.row, jaccard)
    return best[clusters >= 0]
