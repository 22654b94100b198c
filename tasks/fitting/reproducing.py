"""How well a method gives the user's own labels when it is fitted to all cases."""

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
LOST = 0.6
"""Under this index in every fit, a cluster is not the method's."""

Guard = Callable[[Fitter], AbstractContextManager[Fitter]]


class Reproduction(NamedTuple):
    jaccard: float
    reproduced: bool
    lost: list[int]
    unaided: bool = False  # One of its own starts gives the labels exactly.
    failure: Fit | None = None  # The first start, if no start gave labels.


def reproduce(
    guard: Guard, recipe: Recipe, values: Values, labels: Labels, starts: int
) -> Reproduction:
    """Labels may be any optimum of the method, so the closest fit counts, and not the best."""
    whole = Sample.whole(values)
    sizes = np.unique(labels[labels >= 0], return_counts=True)[1]
    codes = np.searchsorted(np.unique(labels[labels >= 0]), labels).astype(np.int32)
    codes[labels < 0] = NOISE
    with guard(fit_sample) as fit:
        fits = fit(recipe, whole, [values], REFERENCE, [0])
        if starts > 1 and not (fits[0].labels and _mean(codes, fits[0].labels[0]) == 1):
            fits += fit(recipe, whole, [values], REFERENCE, range(1, starts))
    found = [each.labels[0] for each in fits if each.labels]
    if not found or not len(sizes):
        return Reproduction(0.0, not len(sizes), [], failure=None if found else fits[0])
    models = [each for each in recipe.traits.models if each.k == len(sizes)]
    unaided = any(_mean(codes, each) == 1 for each in found)
    mark = REPRODUCED
    if recipe.traits.sizes and len(sizes) not in recipe.traits.sizes:
        mark = SAME_OPTIMUM  # With another K, its refits would split or join some cluster.
    elif len(models) == 1 and not recipe.traits.own_start:
        found += _held_labels(guard, recipe, values, Challenger(models[0], codes, len(sizes)))
    elif len(found) > 1:
        among_starts = min(_mean(found[0], each) for each in found[1:])
        mark = float(np.clip(among_starts, ANOTHER_SEED, REPRODUCED))
    matches = np.array([_best_matches(codes, each) for each in found])
    closest = float((matches @ sizes).max() / sizes.sum())
    lost = np.flatnonzero(matches.max(axis=0) < LOST).tolist()
    return Reproduction(closest, closest >= mark, lost, unaided)


def _held_labels(guard: Guard, recipe: Recipe, values: Values, start: Challenger) -> list[Labels]:
    """The fit that begins at the labels, if they are an optimum and that means something.

    A model with many parameters for its cases stays at any labels. So a second fit begins with some
    cases in wrong clusters, and must take nearly all of them out again.
    """
    rng, k = np.random.default_rng(0), start.model.k
    labelled = np.flatnonzero(start.labels >= 0)
    moved = rng.permutation(labelled)[: 1 + len(labelled) // 20]
    spoilt = start.labels.copy()
    spoilt[moved] = (spoilt[moved] + rng.integers(1, max(2, k), len(moved))) % k
    with guard(partial(challenge, [start, replace(start, labels=spoilt)])) as fit:
        held, control = fit(recipe, Sample.whole(values), [values], REFERENCE, [0, 1])
    if not (held.labels and control.labels) or _mean(start.labels, held.labels[0]) < SAME_OPTIMUM:
        return []
    stuck = (control.labels[0][moved] == spoilt[moved]).mean()
    return held.labels if stuck <= MOST_STUCK else []


def _mean(labels: Labels, fitted: Labels) -> float:
    sizes = np.unique(labels[labels >= 0], return_counts=True)[1]
    return float(_best_matches(labels, fitted) @ sizes / max(1, sizes.sum()))


def _best_matches(labels: Labels, fitted: Labels) -> Floats:
    """Each cluster's best Jaccard index with one of the fit's. Noise counts, as in recurrence."""
    own, rows = np.unique(labels, return_inverse=True)
    theirs, columns = np.unique(fitted, return_inverse=True)
    best = np.zeros(len(own))
    if len(own):
        both = sparse.csr_matrix((np.ones(len(rows)), (rows, columns))).tocoo()
        either = np.bincount(rows)[both.row] + np.bincount(columns)[both.col] - both.data
        np.maximum.at(best, both.row, np.where(theirs[both.col] >= 0, both.data / either, 0))
    return best[own >= 0]
