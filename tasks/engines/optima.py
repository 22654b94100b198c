"""The optima of one mixture or k-means on some cases, and the moves that lead between them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jostle.tasks.arrays import Array, Floats, Ints, Labels
from jostle.tasks.engines.fits import Fits
from jostle.tasks.engines.kernels import families
from jostle.tasks.engines.kernels.posteriors import apply_mixtures
from jostle.tasks.engines.kmeans import KMeans
from jostle.tasks.engines.mixture import GaussianMixture
from jostle.tasks.engines.plans import KMeansPlan, MixturePlan
from jostle.tasks.engines.vectors.tiles import drawn_cases

MARGIN = 1e-4
"""A smaller gain in a case's mean log-likelihood, or in the share of inertia, is a tie."""
CHANCE = (1.5, 3.0, 7.0)
"""Log-likelihood that a search gains on data without such structure, over the root of a
component's parameters: with only a mean of its own, with its own spread, and with its own axes."""
FEWEST_CASES = 5
FLAT = 1e-6
_ROUGH_TOL = 3e-4
_RADIAL_SHARE = 0.3
_DIRECTIONS = 8


@dataclass(frozen=True)
class Model:
    """What decides the optima. `family` is None for k-means."""

    k: int
    family: str | None
    reg_covar: float = 0.0

    def margin(self, objective: float) -> float:
        return MARGIN if self.family else MARGIN * abs(objective)

    def landscape(self, X: Floats, weights: Array | None = None) -> "Landscape":
        return Landscape(self, X, weights)

    def parameters(self, X: Floats) -> int:
        return families.count_parameters(str(self.family), self.k, X.shape[1])

    def own_parameters(self, X: Floats) -> int:
        """How many a component has to itself, besides its weight."""
        d = X.shape[1]
        two, one = (families.count_parameters(self.family or "EII", k, d) for k in (2, 1))
        return two - one - 1

    def chance(self, X: Floats) -> float:
        """What a case's log-likelihood can gain by chance from placing one component elsewhere."""
        own = [rule == families.VARIABLE for rule in families.family_rules(self.family or "EII")]
        return float(CHANCE[2 if own[2] else any(own)] * np.sqrt(self.own_parameters(X)) / len(X))

    def weak_components(self, X: Floats, labels: Labels) -> int:
        """How many groups of distinct cases are tiny, or nearly flat where the family lets them."""
        volume, shape, axes = families.family_rules(self.family or "EII")
        d, sizes = X.shape[1], np.bincount(labels, minlength=self.k)
        weak = sizes < max(FEWEST_CASES, 2 * (d + 1) if axes == families.VARIABLE else 0)
        if families.VARIABLE not in (volume, shape) or weak.all():
            return int(weak.sum())
        # One group at a time, since the table may be large.
        groups = (_centred(X[labels == k]) for k in np.flatnonzero(~weak))
        if shape == families.VARIABLE and axes != families.IDENTITY:
            scatters = np.array([each.T @ each for each in groups])
            basis = _whitener_of(scatters.sum(axis=0), sizes[~weak].sum())
            spreads = list(np.linalg.eigvalsh(basis.T @ scatters @ basis) / sizes[~weak, None])
        else:
            own = np.array([np.einsum("ij,ij->j", each, each) / len(each) for each in groups])
            own = own if shape == families.VARIABLE else own.sum(axis=1, keepdims=True)
            spreads = list(own[:, own.any(axis=0)] / own.mean(axis=0)[own.any(axis=0)])
        return int(weak.sum()) + sum(bool(each.min(initial=1) < FLAT) for each in spreads)


@dataclass(frozen=True)
class Optimum:
    fits: Fits  # Of one start.
    labels: Labels

    @property
    def objective(self) -> float:
        """Minus infinity if the fit failed."""
        return float(np.nan_to_num(self.fits.objective[0], nan=-np.inf, neginf=-np.inf))

    @property
    def sound(self) -> bool:
        return bool(self.fits.rank()[0] == 2)


class Landscape:
    """One model on some cases, all of which have weight."""

    def __init__(self, model: Model, X: Floats, weights: Array | None = None) -> None:
        self.model, self.X = model, X
        weights = np.ones(len(X)) if weights is None else weights
        self._tiled = drawn_cases(X, weights, np.zeros(len(X), np.int32))
        self._plan: KMeansPlan | MixturePlan
        if model.family is None:
            self._plan = KMeansPlan.of(KMeans(model.k, tol=0), X.shape[1])
        else:
            mixture = GaussianMixture(model.k, covariance_type=model.family)
            self._plan = MixturePlan.of(mixture.set_params(reg_covar=model.reg_covar), X.shape[1])

    def climb(self, labels: Labels, **stop: Any) -> Optimum:
        """The optimum that a partition leads to. `stop` may give another tol or max_iter."""
        if isinstance(plan := replace(self._plan, **stop), KMeansPlan):
            fits = replace(plan, init=centres(self.X, labels, plan.n_clusters)).fit(
                self._tiled, [0]
            )
        else:
            tiled = replace(self._tiled, labels=labels.astype(np.int32))
            fits = plan.fit(tiled, [0])
        return Optimum(fits, self.label(fits))

    def label(self, fits: Fits, **filled: Any) -> Labels:
        """The labels of these cases under a fit, which may have been made on others."""
        if isinstance(self._plan, KMeansPlan):
            return np.asarray(self._plan.assign(fits, self.X)[0])
        weights, means, _, factors = fits.parameters
        return np.asarray(apply_mixtures(self.X, weights, means, factors, **filled)[0])

    def log_densities(self, fits: Fits) -> Floats:
        self.label(fits, log_densities=(densities := np.empty((1, len(self.X)))))
        return np.asarray(densities[0])

    def closeness(self, fits: Fits) -> Floats:
        """(case, component): posteriors, or for k-means minus the squared distances."""
        if isinstance(self._plan, KMeansPlan):
            middle = self.X.mean(axis=0)
            means = fits.parameters[0][0] - middle
            return np.asarray(2 * (self.X - middle) @ means.T - (means**2).sum(axis=1))
        self.label(fits, posteriors=(shares := np.empty((1, len(self.X), self.model.k))))
        return np.asarray(shares[0])

    def fresh_partition(self, whitened: bool, rng: np.random.Generator) -> Labels:
        """K-means where no direction outweighs another, or the nearest of some random cases."""
        X = self.X - self.X.mean(axis=0)
        if whitened and (basis := _whitener(X)).size:
            X = X @ basis
        plan = KMeansPlan(self.model.k, "random", 1, 100 if whitened else 0, 1e-4)
        tiled = drawn_cases(X, np.ones(len(X)), np.zeros(len(X), np.int32))
        return np.asarray(plan.attempt(tiled, rng.integers(2**32, size=1, dtype=np.uint64))[1][0])

    def wander(
        self, labels: Labels, moves: int, most_weak: int, rng: np.random.Generator
    ) -> tuple[Optimum, Optimum | None]:
        """Climb, and keep each move that gains. Also give the highest suspect passed by."""

        def admissible(optimum: Optimum) -> bool:
            return optimum.sound and self.model.weak_components(self.X, optimum.labels) <= most_weak

        stop = {"tol": _ROUGH_TOL if self.model.family else 1e-4}
        held, suspect = self.climb(labels, **stop), None
        if not np.isfinite(held.objective):
            return held, None
        fair, closeness = admissible(held), self.closeness(held.fits)
        for _ in range(moves):
            tried = self.climb(self._moved(closeness, rng), **stop)
            gains = tried.objective > held.objective + self.model.margin(held.objective)
            if (gains or not fair) and admissible(tried):
                held, fair, closeness = tried, True, self.closeness(tried.fits)
            elif gains and tried.sound and (suspect is None or tried.objective > suspect.objective):
                suspect = tried
        return held, suspect if suspect and suspect.objective > held.objective else None

    def _moved(self, closeness: Floats, rng: np.random.Generator) -> Labels:
        """Give one component's cases to their next best, and cut another component in two."""
        dropped, others = int(rng.integers(self.model.k)), closeness.copy()
        others[:, dropped] = -np.inf
        labels = others.argmax(axis=1).astype(np.int32)
        sizes = np.bincount(labels)
        rows = np.flatnonzero(labels == rng.choice(np.flatnonzero(sizes >= min(4, sizes.max()))))
        labels[rows[self._cut(rows, rng)]] = dropped
        return np.asarray(labels)

    def _cut(self, rows: Ints, rng: np.random.Generator) -> Ints:
        return _half(self.X[rows], self.model.family is not None, rng)


def _half(X: Floats, whiten: bool, rng: np.random.Generator) -> Ints:
    """The outer half of some cases, or one side of the most two-humped of a few directions."""
    Z = X - X.mean(axis=0)
    Z = Z @ _whitener(Z) if whiten else Z
    if whiten and rng.random() < _RADIAL_SHARE:
        place = np.einsum("ij,ij->i", Z, Z)
    else:
        along = rng.standard_normal((_DIRECTIONS if whiten else 1, Z.shape[1])) @ Z.T
        spread = along.std(axis=1, keepdims=True)
        along = along / np.where(spread > 0, spread, 1)
        squares = along**2
        # Kurtosis less squared skewness is 1 for two points, and more for anything else.
        place = along[((squares**2).mean(axis=1) - (squares * along).mean(axis=1) ** 2).argmin()]
    return np.argpartition(place, len(place) // 2)[len(place) // 2 :]


def _centred(copy: Floats) -> Floats:
    copy -= copy.mean(axis=0)
    return copy


def _whitener(centred: Floats) -> Floats:
    """(d, rank): to coordinates with unit covariance, whatever the features' units."""
    unit = np.sqrt(np.einsum("ij,ij->j", centred, centred)) + 1e-300
    if (scaled := centred / unit).shape[1] > len(scaled):  # Features x features might not fit.
        _, lengths, rows = np.linalg.svd(scaled, full_matrices=False)
        return _basis(lengths**2, rows.T, unit, len(centred))
    return _basis(*np.linalg.eigh(scaled.T @ scaled), unit, len(centred))


def _whitener_of(scatter: Floats, cases: int) -> Floats:
    """The same from the cases' sums of squares and products."""
    unit = np.sqrt(scatter.diagonal()) + 1e-300
    return _basis(*np.linalg.eigh(scatter / unit / unit[:, None]), unit, cases)


def _basis(variances: Floats, axes: Floats, unit: Floats, cases: int) -> Floats:
    kept = variances > 1e-10
    return np.asarray(axes[:, kept] * np.sqrt(cases / variances[kept]) / unit[:, None])


def centres(X: Floats, labels: Labels, k: int, weights: Array | None = None) -> Floats:
    """(k, d): each group's mean. An empty group starts at a case."""
    shares = np.zeros((k, len(X)))
    shares[labels, np.arange(len(X))] = 1 if weights is None else weights
    totals = shares.sum(axis=1, keepdims=True)
    return np.where(totals > 0, shares @ X / np.where(totals > 0, totals, 1), X[0])


def as_start(model: Model, fits: Fits) -> dict[str, Any]:
    """The parameters that start jostle's estimator, or scikit-learn's, at a fit."""
    if model.family is None:
        return {"init": fits.parameters[0][0], "n_init": 1}
    fitted = GaussianMixture(model.k, covariance_type=model.family)
    fitted._adopt(fits)
    weights = fitted.weights_ / fitted.weights_.sum()
    start = {"weights_init": weights, "means_init": fitted.means_, "n_init": 1}
    return start | {"precisions_init": fitted.precisions_}
