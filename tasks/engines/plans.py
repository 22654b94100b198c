"""Estimators' parameters, checked, with the steps that a plain `fit` and a batch of starts share.

Both routes go through these same calls, which is why they agree to the last bit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from jostle.errors import InputError, one_of, whole_number
from jostle.tasks.arrays import Array, Floats, Labels
from jostle.tasks.engines import checks
from jostle.tasks.engines.fits import Fits, best_attempts
from jostle.tasks.engines.kernels import families
from jostle.tasks.engines.kernels.em import run_em
from jostle.tasks.engines.kernels.lloyd import run_lloyd
from jostle.tasks.engines.kernels.seeding import deal_labels, pick_centres
from jostle.tasks.engines.span import Span, is_wide, nearest_by_products
from jostle.tasks.engines.vectors.distances import assign_to_centres
from jostle.tasks.engines.vectors.tiles import (
    TiledCases,
    distinct_cases,
    distinct_rows,
    drawn_cases,
    frozen,
)
from jostle.tasks.gil import out_of_turn

_INITIALISATIONS = ("kmeans", "k-means++", "random_from_data", "random")


class SpannedCases(NamedTuple):
    """Cases with many features, in the coordinates of their span."""

    tiled: TiledCases
    span: Span


@dataclass(frozen=True)
class KMeansPlan:
    """The checked parameters of a `KMeans`, and the steps that `fit` and a batch share."""

    n_clusters: int
    init: str | Floats
    n_init: int
    max_iter: int
    tol: float

    failure = "The squared distances overflowed. Scale the features."

    @classmethod
    def of(cls, model: Any, n_features: int) -> Self:
        """Check the estimator's parameters."""
        n_clusters = whole_number("n_clusters", model.n_clusters, 1)
        automatic = isinstance(model.n_init, str) and model.n_init == "auto"
        n_init = 1 if automatic else whole_number("n_init", model.n_init, 1)
        init: str | Floats
        if isinstance(model.init, str):
            init = one_of("init", model.init, ("k-means++", "random"))
            n_init = 10 if automatic and init == "random" else n_init
        else:
            init, n_init = checks.finite_array("init", model.init, (n_clusters, n_features)), 1
        max_iter = whole_number("max_iter", model.max_iter, 1)
        return cls(n_clusters, init, n_init, max_iter, checks.non_negative("tol", model.tol))

    def sample(self, X: Floats, weights: Floats) -> "TiledCases | SpannedCases":
        """Do the set-up that all starts share."""
        checks.enough_cases("n_clusters", self.n_clusters, weights)
        if not _goes_by_products(X, int(np.count_nonzero(weights))):
            return distinct_cases(X, weights)
        rows, merged = distinct_rows(X, weights)
        points = X[rows] if isinstance(self.init, str) else np.vstack([X[rows], self.init])
        span = Span.of(points, len(rows)) if len(rows) > self.n_clusters else None
        if span is None:
            return distinct_cases(X, weights)
        cases = span.coordinates[: len(rows)]
        return SpannedCases(drawn_cases(cases, merged, np.zeros(len(rows), np.int32)), span)

    def fit(self, sample: "TiledCases | SpannedCases", seeds: Sequence[int]) -> Fits:
        """Fit once for each seed."""
        if isinstance(sample, TiledCases):
            return best_attempts(lambda each: self.attempt(sample, each)[0], seeds, self.n_init)
        tiled, span = sample
        init = self.init if isinstance(self.init, str) else span.coordinates[tiled.size :]
        # The tolerance is a share of the mean variance, which fewer coordinates make larger.
        tol = self.tol * span.coordinates.shape[1] / len(span.centre)
        fits = replace(self, init=init, tol=tol).fit(tiled, seeds)
        return replace(fits, parameters=(np.array(list(map(span.lifted, fits.parameters[0]))),))

    def attempt(self, sample: TiledCases, streams: Array) -> tuple[Fits, Labels]:
        """Run one start for each stream; also return its labels (R, sample.size)."""
        if isinstance(self.init, str):
            greedy = self.init == "k-means++"
            centres = pick_centres(sample.tiles, sample.weights, streams, self.n_clusters, greedy)
        else:
            centres = np.repeat(self.init[None], len(streams), axis=0)
        labels, inertia, n_iter, converged, emptied = run_lloyd(
            sample.tiles, sample.weights, sample.size, centres, self.tol, self.max_iter
        )
        objective = np.where(np.isfinite(inertia), -inertia, np.nan)
        return Fits(objective, n_iter, converged, emptied, (centres,)), labels

    def assign(self, fits: Fits, X: Floats) -> Labels:
        """Label X (n, d) by every fit, giving (R, n)."""
        centres = fits.parameters[0]
        if _goes_by_products(X, len(X)) and not (fits.degenerate | np.isnan(fits.objective)).any():
            return nearest_by_products(X, centres)
        return assign_to_centres(frozen(X), frozen(centres))


def _goes_by_products(X: Floats, cases: int) -> bool:
    """Not for small counts, such as genotypes, whose exact ties rounding would break."""
    if not is_wide(cases, X.shape[1]):
        return False
    return bool((X[0] % 1).any() or np.ptp(X[0]) > 10)


@dataclass(frozen=True)
class MixturePlan:
    """The checked parameters of a `GaussianMixture`."""

    n_components: int
    family: str
    ridge: float
    tol: float
    max_iter: int
    n_init: int
    init: str | Labels
    given: tuple[Floats, Floats, Floats]  # Weights, means and covariances: flat, or empty.

    failure = (
        "A covariance became singular or the likelihood was not finite. "
        "Raise reg_covar, use fewer components, or scale the features."
    )

    @classmethod
    def of(cls, model: Any, n_features: int) -> Self:
        """Check the estimator's parameters."""
        n_components = whole_number("n_components", model.n_components, 1)
        families.family_code(model.covariance_type)
        return cls(
            n_components,
            model.covariance_type,
            checks.non_negative("reg_covar", model.reg_covar),
            checks.non_negative("tol", model.tol),
            whole_number("max_iter", model.max_iter, 1),
            whole_number("n_init", model.n_init, 1),
            _initialisation(model, n_components),
            (
                _given_weights(model.weights_init, n_components),
                _given_means(model.means_init, n_components, n_features),
                _given_covariances(model, n_components, n_features),
            ),
        )

    def sample(self, X: Floats, weights: Floats) -> TiledCases:
        """Do the set-up that all starts share."""
        checks.enough_cases("n_components", self.n_components, weights)
        if isinstance(self.init, str):
            return distinct_cases(X, weights)
        if len(self.init) != len(X):
            raise InputError(
                f"init holds {len(self.init)} labels for {len(X)} cases. Give one for each row."
            )
        return drawn_cases(X, weights, self.init)

    def fit(self, sample: TiledCases, seeds: Sequence[int]) -> Fits:
        """Fit once for each seed. The parameters are weights, means, covariances and factors."""
        n_init = self.n_init if self._is_random() else 1
        return best_attempts(lambda streams: self._attempt(sample, streams), seeds, n_init)

    def _is_random(self) -> bool:
        """Say whether the seed has any part in the start."""
        return isinstance(self.init, str) and not all(part.size for part in self.given)

    def _attempt(self, sample: TiledCases, streams: Array) -> Fits:
        """Run one start for each stream."""
        d = sample.tiles.shape[1]
        shape = (len(streams), *families.kernel_shape(self.family, self.n_components, d))
        parameters = (
            np.zeros(shape[:2]),
            np.zeros((*shape[:2], d)),
            np.zeros(shape),
            np.zeros(shape),
        )
        labels, rules = self._partitions(sample, streams), families.family_rules(self.family)
        limits = self.ridge, self.tol, self.max_iter
        with out_of_turn():
            outcome = run_em(
                sample.tiles, sample.weights, labels, self.given, rules, *limits, parameters
            )
        return Fits(*outcome, parameters)

    def _partitions(self, sample: TiledCases, streams: Array) -> Labels:
        """Return the labels (R, sample.size) that the starts begin from."""
        if sample.labels is not None:
            return np.repeat(sample.labels[None], len(streams), axis=0)
        if not self._is_random():
            return np.zeros((len(streams), sample.size), np.int32)
        if self.init == "random":
            return deal_labels(sample.size, streams, self.n_components)
        seeding = "random" if self.init == "random_from_data" else "k-means++"
        # The limit and the tolerance are those of the KMeans that scikit-learn starts from.
        max_iter = 300 if self.init == "kmeans" else 0
        return KMeansPlan(self.n_components, seeding, 1, max_iter, 1e-4).attempt(sample, streams)[1]


def _initialisation(model: Any, n_components: int) -> str | Labels:
    """Return the word or the labels (n,) that a mixture starts from."""
    word = one_of("init_params", model.init_params, _INITIALISATIONS)
    if model.init is None:
        return word
    if isinstance(model.init, str):
        return one_of("init", model.init, _INITIALISATIONS)
    labels = np.asarray(model.init)
    numeric = labels.ndim == 1 and labels.dtype.kind in "biuf"
    if not numeric or not np.isin(labels, np.arange(n_components)).all():
        raise InputError(
            f"init must be a word, or a label from 0 to {n_components - 1} for each case."
        )
    return labels.astype(np.int32)


def _given_weights(value: Any, n_components: int) -> Floats:
    """Return weights_init, or an empty array."""
    if value is None:
        return np.empty(0)
    weights = checks.finite_array("weights_init", value, (n_components,))
    if (weights < 0).any() or abs(weights.sum() - 1) > 1e-6:
        raise InputError("weights_init must be zero or more, and add up to 1.")
    return weights


def _given_means(value: Any, n_components: int, d: int) -> Floats:
    """Return means_init, flat, or an empty array."""
    if value is None:
        return np.empty(0)
    return checks.finite_array("means_init", value, (n_components, d)).ravel()


def _given_covariances(model: Any, n_components: int, d: int) -> Floats:
    """Return the inverses of precisions_init, flat, or an empty array."""
    if model.precisions_init is None:
        return np.empty(0)
    family = model.covariance_type
    shape = families.public_shape(family, n_components, d)
    given = checks.finite_array("precisions_init", model.precisions_init, shape)
    precisions = families.from_public(family, given, n_components, d)
    if precisions.shape[1] == 1:
        if (precisions > 0).all() and np.array_equal(families.to_public(family, precisions), given):
            return (1 / precisions).ravel()
        raise InputError(f"precisions_init must be positive and diagonal for {family!r}.")
    diagonals = np.diagonal(precisions, axis1=1, axis2=2)
    if (diagonals > 0).all():
        scales = np.sqrt(diagonals[:, None] * diagonals[:, :, None])  # So that units do not matter.
        scaled = precisions / scales
        if np.allclose(scaled, scaled.mT) and np.linalg.eigvalsh(scaled).min() > 1e-15:
            return np.asarray(np.linalg.inv(scaled) / scales, np.float64).ravel()
    raise InputError("precisions_init must be symmetric and positive definite.")
