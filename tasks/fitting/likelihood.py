"""A mixture's figures of fit, and the parametric bootstrap of its likelihood ratio.

McLachlan (1987), Applied Statistics 36, 318-324.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import entr

from jostle.tasks.arrays import Floats, Ints, Labels, known_sd, ratio
from jostle.tasks.engines.kernels import families
from jostle.tasks.engines.mixed.latent import LatentClass
from jostle.tasks.engines.mixture import GaussianMixture
from jostle.tasks.engines.optima import Model
from jostle.tasks.status import LATENT

FINE_TOL = 1e-9
"""For a log-likelihood that is printed, since the usual tolerance is on the mean over the cases."""
STARTS_OF_FEWER = 4
CLEAR_GAIN = 2 / 3
"""Of BIC's penalty for a class. Chance seldom gives so much."""


@dataclass(frozen=True)
class Likelihood:
    """One model on some cases."""

    model: Model
    X: Floats
    weights: Floats | None = None

    @property
    def cases(self) -> float:
        return float(len(self.X) if self.weights is None else self.weights.sum())

    def with_one_more(self) -> "Likelihood":
        return replace(self, model=replace(self.model, k=self.model.k + 1))

    def from_labels(self, labels: Labels) -> Any:
        fine = {} if self.model.family == LATENT else {"tol": FINE_TOL, "max_iter": 5_000}
        return self._fitted(init=labels.astype(np.int32), random_state=0, **fine)

    def from_starts(self, starts: int, seed: int) -> Any:
        return self._fitted(n_init=starts if self.model.k > 1 else 1, random_state=seed)

    def _fitted(self, **start: Any) -> Any:
        model: Any = self.model
        estimator: Any = GaussianMixture(model.k, covariance_type=str(model.family))
        if model.family == LATENT:
            estimator = LatentClass(model.k, categorical=model.categorical, polish=model.polish)
        estimator.set_params(reg_covar=model.reg_covar, **start)
        return estimator.fit(self.X, sample_weight=self.weights)

    def of(self, fitted: Any) -> float:
        """The log-likelihood."""
        return float(self.cases * fitted.score(self.X, sample_weight=self.weights))

    def wants_more(self, labels: Labels, starts: int) -> bool:
        """Whether one class more fits clearly better than the fit that the labels lead to."""
        added = self.with_one_more().model.parameters(self.X) - self.model.parameters(self.X)
        return bool(
            likelihood_ratio(self, labels, starts, 0) > CLEAR_GAIN * added * np.log(self.cases)
        )

    def figures(self, fitted: Any) -> dict[str, Any]:
        """Entropy is 1 where every case's class is certain (Ramaswamy et al. 1993)."""
        k = self.model.k
        posteriors = fitted.predict_proba(self.X)
        doubt = np.average(entr(posteriors).sum(axis=1), weights=self.weights)
        sizes = np.bincount(posteriors.argmax(axis=1), self.weights, minlength=k)
        return {
            "k": k,
            "log_likelihood": self.of(fitted),
            "entropy": 1 - doubt / np.log(k) if k > 1 else np.nan,
            "smallest": sizes.min() / sizes.sum(),
            "degenerate": bool(fitted.degenerate_),
        }


def scaling_gain(scaled: Floats, unscaled: Floats, weights: Floats | None) -> float:
    """What turns a log-likelihood of the scaled features into one of the features as they were."""
    known = (np.ones(len(scaled)) if weights is None else weights) @ ~np.isnan(scaled)
    # Column by column, since the tables may be large.
    spreads = [np.array([known_sd(column) for column in each.T]) for each in (scaled, unscaled)]
    factors = ratio(spreads[0], spreads[1], otherwise=1)
    return float(known @ np.log(np.where(factors > 0, factors, 1)))  # A constant is not scaled.


def simulated(
    fitted: Any, model: Model, like: Floats, rng: np.random.Generator
) -> tuple[Floats, Labels]:
    """A table from a fitted model, with the same cells missing, and each case's class."""
    cases, features = like.shape
    classes: Ints = rng.choice(np.arange(model.k), cases, p=fitted.weights_ / fitted.weights_.sum())
    table = np.empty(like.shape)
    if model.family == LATENT:
        coded = np.flatnonzero(fitted.categorical_)
        for at, levels, chances in zip(coded, fitted.levels_, fitted.probabilities_, strict=True):
            passed = rng.random((cases, 1)) > chances.cumsum(axis=1)[classes, :-1]
            table[:, at] = levels[passed.sum(axis=1)]
        spreads = np.sqrt(fitted.variances_[classes])
        table[:, ~fitted.categorical_] = rng.normal(fitted.means_[classes], spreads)
    else:
        matrices = families.from_public(str(model.family), fitted.covariances_, model.k, features)
        for k, (mean, matrix) in enumerate(zip(fitted.means_, matrices, strict=True)):
            noise = rng.standard_normal(((classes == k).sum(), features))
            is_diagonal = len(matrix) == 1
            spread = (
                noise * np.sqrt(matrix) if is_diagonal else noise @ np.linalg.cholesky(matrix).T
            )
            table[classes == k] = mean + spread
    return np.where(np.isnan(like), np.nan, table), classes.astype(np.int32)


def likelihood_ratio(fewer: Likelihood, labels: Labels, starts: int, seed: int) -> float:
    """Twice the gain from one class more. `labels` are near the best fit of the smaller model.

    The real table and each simulated one pass through here alike. If the real one had the better
    search for its extra class, the p-value would be too small. NaN if that fit is degenerate.
    """
    more = fewer.with_one_more()
    larger = more.from_starts(starts, seed)
    smaller = [fewer.from_starts(STARTS_OF_FEWER, seed)]
    if fewer.model.k > 1 and len(np.unique(labels)) == fewer.model.k:
        smaller.append(fewer.from_labels(labels))
    best = max(smaller, key=lambda each: (not each.degenerate_, fewer.of(each)))
    return np.nan if larger.degenerate_ else max(0.0, 2 * (more.of(larger) - fewer.of(best)))
