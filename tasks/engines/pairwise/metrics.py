"""Distances between cases: Gower's, correlations, SciPy's, or the user's own."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import distance
from scipy.stats import rankdata

from jostle.errors import InputError, one_of
from jostle.tasks.arrays import Array, Floats, Ints, Mask
from jostle.tasks.compiled import kernel
from jostle.tasks.engines.mixed.columns import categorical_mask, coded_cases, named_features

CORRELATIONS = ("pearson", "correlation", "spearman")
METRICS = (
    *("gower", "precomputed", "euclidean", "manhattan", *CORRELATIONS, "cosine", "braycurtis"),
    *("canberra", "chebyshev", "cityblock", "dice", "hamming", "jaccard", "jensenshannon"),
    *("mahalanobis", "minkowski", "rogerstanimoto", "russellrao", "seuclidean", "sokalsneath"),
    *("sqeuclidean", "yule"),
)
NOMINAL = 1
ASYMMETRIC = 2
"""The kinds of feature in Gower's distance, beside 0 for a number."""
LOGICAL = ["False", "True"]
_BLOCK_CELLS = 2**22


class Domain(NamedTuple):
    """The values for which a metric is defined."""

    values: str
    refuses: Callable[[Floats], Mask]
    remedy: str


_AMOUNTS = Domain(
    "no value below 0", lambda X: X < 0, "give it counts or shares, or use the metric euclidean"
)
_PRESENCE = Domain(
    "only 0 and 1",
    lambda X: (X != 0) & (X != 1) & ~np.isnan(X),
    "recode the values, or use the metric jaccard, which takes any count above 0 for a presence",
)
DOMAINS = dict.fromkeys(
    (
        *("braycurtis", "jensenshannon", "jaccard"),
        *("rogerstanimoto", "russellrao", "sokalsneath", "yule"),
    ),
    _AMOUNTS,
) | {"dice": _PRESENCE}  # SciPy takes a count for a presence under the other Boolean metrics.


@dataclass(frozen=True)
class Metric:
    """With what it takes from the training cases: ranges, variances or a covariance."""

    name: str
    fitted: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, X: Floats, kinds: Array, weights: Array | None = None) -> "Metric":
        if name == "gower":
            span = np.fmax.reduce(X) - np.fmin.reduce(X)
            scale = 1 / np.where(span > 0, span, 1)
            return cls(name, {"scale": scale, "kinds": kinds.astype(np.int8)})
        if name not in ("seuclidean", "mahalanobis"):
            return cls("cityblock" if name == "manhattan" else name)
        times = np.ones(len(X)) if weights is None else weights
        spread = np.atleast_2d(np.cov(X.T, aweights=times, ddof=0)) / (1 - 1 / max(2, times.sum()))
        if name == "seuclidean":
            return cls(name, {"V": np.where(spread.diagonal() > 0, spread.diagonal(), 1)})
        return cls(name, {"VI": np.linalg.pinv(spread, hermitian=True)})

    def among(self, X: Floats) -> Floats:
        """(case, case)."""
        if self.name == "precomputed":
            return X
        if self.name not in ("gower", *CORRELATIONS):
            return _finite(distance.squareform(distance.pdist(X, self._scipy, **self.fitted)))
        np.fill_diagonal(square := self.between(X, X), 0)
        return square

    def between(self, X: Floats, Y: Floats) -> Floats:
        """(case of X, case of Y)."""
        if self.name == "gower":
            parts = X, Y.T, *self.fitted.values()
            return _gower(*(np.require(each, requirements=["C", "W"]) for each in parts))
        if self.name in CORRELATIONS:
            first = self._unit_rows(X)
            products = first @ (first if Y is X else self._unit_rows(Y)).T
            return np.asarray(np.clip(np.subtract(1, products, products), 0, 2, out=products))
        return _finite(distance.cdist(X, Y, self._scipy, **self.fitted))

    def nearest(self, X: Floats, Y: Floats, most: int) -> Ints:
        """(case of X, most): positions in Y, nearest first. Given distances are X itself."""
        step = max(1, _BLOCK_CELLS // len(Y))
        parts = [np.empty((0, most), dtype=np.intp)]
        for block in (X[at : at + step] for at in range(0, len(X), step)):
            apart = block if self.name == "precomputed" else self.between(block, Y)
            order = apart.argmin(axis=1)[:, None] if most == 1 else apart.argsort(1, kind="stable")
            parts.append(order[:, :most].copy())
        return np.concatenate(parts)

    @property
    def _scipy(self) -> Any:
        return self.name

    def _unit_rows(self, X: Floats) -> Floats:
        """A case whose features are all equal is taken to correlate with nothing."""
        rows = rankdata(X, axis=1) if self.name == "spearman" else X
        rows = rows - rows.mean(axis=1, keepdims=True)
        return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300))


def _finite(distances: Any) -> Floats:
    if not np.isfinite(distances.sum()):
        raise ValueError("some distances are not defined, as for a case whose features are all 0")
    return np.asarray(distances)


@kernel()
def _gower(X: Floats, across: Floats, scale: Floats, kinds: Array) -> Floats:
    """The mean over the features that both cases have, and 1 if they have none in common.

    An asymmetric feature does not count where both lack it. With only such, the two are equal.
    """
    out = np.zeros((len(X), across.shape[1]))
    known = np.empty(across.shape[1])
    for case in range(len(X)):
        row = out[case]
        known[:] = 0
        lacks_any = False
        for feature in range(len(scale)):
            own = X[case, feature]
            others = across[feature]
            if np.isnan(own):
                continue
            unit = scale[feature]
            coded = kinds[feature] != 0
            lacks = kinds[feature] == ASYMMETRIC and own == 0
            lacks_any |= lacks
            for other in range(len(row)):
                gap = abs(own - others[other])
                step = (1.0 if gap > 0 else 0.0) if coded else gap * unit
                row[other] += step if gap == gap else 0.0
                known[other] += step if lacks else 1.0 if gap == gap else 0.0
        for other in range(len(row)):
            if known[other]:
                row[other] /= known[other]
            else:
                row[other] = 0.0 if lacks_any and (X[case] == across[:, other]).any() else 1.0
    return out


def feature_kinds(model: Any, features: int) -> Array:
    """Of a model whose parameters give them by position."""
    kinds = np.zeros(features, np.int8)
    kinds[np.isin(np.arange(features), model.categorical or ())] = NOMINAL
    kinds[np.isin(np.arange(features), model.asymmetric or ())] = ASYMMETRIC
    return kinds


def training_cases(estimator: Any, X: Any) -> tuple[Floats, Array]:
    """The cases of an estimator with a `metric`, and the kind of each feature."""
    metric = one_of("metric", estimator.metric, METRICS)
    cases = coded_cases(estimator, X, reset=True, gaps=metric == "gower")
    if metric == "precomputed" and (cases.shape[0] != cases.shape[1] or cases.min() < 0):
        raise InputError("Precomputed distances must be a square matrix with none below 0.")
    if metric in DOMAINS and DOMAINS[metric].refuses(cases).any():
        raise InputError(
            f"The metric {metric} takes {DOMAINS[metric].values}; give it such values, unscaled."
        )
    nominal = categorical_mask(estimator, ordered_too=False)
    if nominal.any() and metric not in ("gower", "hamming"):
        raise InputError(f'The metric {metric} takes only numbers; use metric="gower".')
    asymmetric = named_features(estimator, "asymmetric")
    if estimator.asymmetric is None:
        levels = {at: list(map(str, kind.categories)) for at, kind in estimator._kinds.items()}
        asymmetric[[at for at, own in levels.items() if own == LOGICAL]] = True
    return cases, np.where(asymmetric, ASYMMETRIC, nominal)
