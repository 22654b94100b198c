"""The study runner's route to the engines: all the starts of one sample in a few kernel calls."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from jostle.errors import InputError
from jostle.tasks.arrays import Floats, Ints, Labels, Mask
from jostle.tasks.engines.kernels.posteriors import apply_mixtures
from jostle.tasks.engines.kmeans import KMeans
from jostle.tasks.engines.mixed.latent import LatentClass
from jostle.tasks.engines.mixture import GaussianMixture
from jostle.tasks.engines.plans import KMeansPlan, MixturePlan
from jostle.tasks.engines.snapshots import lower_halves


@dataclass(frozen=True)
class Starts:
    """What R starts gave. A failed start has a message, and NaN for its objective."""

    objective: Floats  # (R,), higher is better: lower_bound_, or -inertia_
    n_iter: Ints  # (R,)
    converged: Mask  # (R,)
    degenerate: Mask  # (R,)
    messages: list[str]  # "" unless the start failed
    labels: list[Labels]  # (R, n_set) for each set; meaningless for a failed start
    posteriors: list[NDArray[np.float32]] | None  # (R, n_set, K) for each set
    snapshots: tuple[Floats, ...]  # What each start's `_snapshot` would give, with R first


def check_parameters(estimator: GaussianMixture | KMeans, n_features: int) -> None:
    """Raise `InputError` if the estimator's parameters would fail every fit."""
    _plan(estimator, n_features)


def fit_starts(
    estimator: GaussianMixture | KMeans | LatentClass,
    X: Floats,
    weights: Floats,
    seeds: Sequence[int],
    sets: Sequence[Floats],
    posteriors: bool,
) -> Starts:
    """Fit to X (n, d) under weights (n,) once for each seed, and label every set by every fit.

    Start r equals, bit for bit, a plain fit with ``random_state=seeds[r]``. The estimator is
    left as it is, and nothing warns. k-means has no posteriors, and latent classes must have
    one number of classes.
    """
    d = X.shape[1]
    if weights.shape != (len(X),) or any(cases.shape[1:] != (d,) for cases in sets):
        raise InputError(f"Give a weight for each of {len(X)} cases, and sets of {d} features.")
    if isinstance(estimator, LatentClass):
        return _latent_starts(copy(estimator), X, weights, seeds, sets, posteriors)
    plan = _plan(estimator, d)
    shares = None
    if isinstance(plan, KMeansPlan):
        fits = plan.fit(plan.sample(X, weights), seeds)
        labels, kept = [plan.assign(fits, cases) for cases in sets], fits.parameters[:1]
    else:
        fits = plan.fit(plan.sample(X, weights), seeds)
        if posteriors:
            shares = [np.empty((len(seeds), len(s), plan.n_components), np.float32) for s in sets]
        proportions, means, _, factors = fits.parameters
        kept = proportions, means, lower_halves(factors)
        labels = [
            apply_mixtures(s, proportions, means, factors, posteriors=shares[i] if shares else None)
            for i, s in enumerate(sets)
        ]
    messages = [plan.failure if failed else "" for failed in np.isnan(fits.objective).tolist()]
    return Starts(
        fits.objective, fits.n_iter, fits.converged, fits.degenerate, messages, labels, shares, kept
    )


def _latent_starts(
    model: LatentClass,
    X: Floats,
    weights: Floats,
    seeds: Sequence[int],
    sets: Sequence[Floats],
    posteriors: bool,
) -> Starts:
    (k,) = model._candidates()[0]
    packed, merged, kept = model._training(X, weights)
    ends = [model._best_start(k, packed, merged, kept, seed) for seed in seeds]
    labels = [np.empty((len(seeds), len(cases)), np.int32) for cases in sets]
    shares = [np.empty((len(seeds), len(cases), k), np.float32) for cases in sets if posteriors]
    for at, cases in enumerate(sets):
        own = packed.coding.pack(cases, np.ones(len(cases)))
        for start, end in enumerate(ends):
            found = own.posteriors(end.classes)
            labels[at][start] = found.argmax(axis=1)
            if posteriors:
                shares[at][start] = found
    objective = np.array([end.objective for end in ends])
    parameters = map(np.array, zip(*(end.classes.arrays for end in ends), strict=True))
    coding = (each[None].repeat(len(seeds), axis=0) for each in packed.coding.arrays)
    return Starts(
        objective,
        np.array([end.n_iter for end in ends]),
        np.array([end.converged for end in ends]),
        np.array([end.degenerate for end in ends]),
        ["" if np.isfinite(each) else "The likelihood is not finite." for each in objective],
        labels,
        shares or None,
        (*parameters, *coding),
    )


def _plan(estimator: GaussianMixture | KMeans, n_features: int) -> KMeansPlan | MixturePlan:
    """Check the parameters of either estimator."""
    if isinstance(estimator, KMeans):
        return KMeansPlan.of(estimator, n_features)
    return MixturePlan.of(estimator, n_features)
