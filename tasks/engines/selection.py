"""Choice of the number of components and the covariance family."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from jostle.errors import InputError, one_of, whole_number
from jostle.tasks.arrays import Floats, Labels
from jostle.tasks.engines import checks
from jostle.tasks.engines.kernels import families
from jostle.tasks.engines.mixture import GaussianMixture
from jostle.tasks.engines.plans import MixturePlan
from jostle.tasks.engines.vectors.tiles import TiledCases, distinct_cases

_TIE = 1e-9  # Per case. Families that coincide, as many do at K = 1, differ by rounding alone.


class MixtureSearch(DensityMixin, BaseEstimator):  # type: ignore[misc]
    """The best Gaussian mixture among several sizes and covariance families.

    Every pair is fitted, and the lowest criterion wins. A degenerate candidate wins only if no
    other could be fitted. A tie goes to the fewest parameters, then to the first listed.

    Parameters
    ----------
    n_components : sequence of int, default=(1, 2, 3, 4, 5, 6, 7, 8, 9)
        The numbers of components to try. Those above the number of distinct cases are left out.
    covariance_types : sequence of str or "all", default=("full",)
        The families to try, named as for `GaussianMixture`. "all" is mclust's 14.
    criterion : {"bic", "icl"}, default="bic"
        What ranks the candidates. The weights add up to its n.
    tol : float, default=1e-6
        As for `GaussianMixture`.
    reg_covar : float, default=1e-6
        As for `GaussianMixture`.
    max_iter : int, default=1000
        As for `GaussianMixture`.
    n_init : int, default=1
        The number of starts for each candidate.
    random_state : int, RandomState or None, default=None
        Seeds the starts. Every candidate gets the same seed.

    Attributes
    ----------
    best_estimator_ : GaussianMixture
        The winner, fitted.
    best_params_ : dict
        Its "n_components" and "covariance_type".
    criterion_ : float
        Its criterion; lower is better.
    criteria_ : ndarray of shape (len(n_components), n_families)
        Every candidate's criterion, NaN where it could not be fitted.
    degenerate_candidates_ : ndarray of bool, of the same shape
        Which fitted candidates are degenerate.
    converged_ : bool
        Whether the winner converged. The search does not warn.
    n_iter_ : int
        The winner's passes over the data.
    degenerate_ : bool
        Whether the winner is degenerate.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if the data had names that are all strings.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from jostle.tasks.engines.selection import MixtureSearch
    >>> search = MixtureSearch(range(1, 5), covariance_types="all", random_state=0)
    >>> search.fit(load_iris().data).best_params_
    {'n_components': 2, 'covariance_type': 'VEV'}
    >>> round(search.criterion_, 1)
    561.7
    """

    def __init__(
        self,
        n_components: Sequence[int] = (1, 2, 3, 4, 5, 6, 7, 8, 9),
        *,
        covariance_types: Sequence[str] | str = ("full",),
        criterion: str = "bic",
        tol: float = 1e-6,
        reg_covar: float = 1e-6,
        max_iter: int = 1000,
        n_init: int = 1,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_types = covariance_types
        self.criterion = criterion
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.random_state = random_state

    @checks.method("self -- The fitted search.")
    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit every candidate and keep the best."""
        cases = checks.training_cases(self, X)
        weights = checks.case_weights(sample_weight, len(cases))
        cases, weights = cases[weights > 0], weights[weights > 0]
        criterion = one_of("criterion", self.criterion, ("bic", "icl"))
        measure = GaussianMixture._bic if criterion == "bic" else GaussianMixture._icl
        sizes, names = self._candidates()
        models = self._fit_candidates(sizes, names, distinct_cases(cases, weights))
        self.criteria_ = np.full((len(sizes), len(names)), np.nan)
        self.degenerate_candidates_ = np.zeros(self.criteria_.shape, dtype=bool)
        for place, model in models.items():
            self.criteria_[place] = measure(model, cases, weights)
            self.degenerate_candidates_[place] = model.degenerate_
        place = _winner(models, self.criteria_, _TIE * float(weights.sum()))
        best = self.best_estimator_ = models[place]
        if hasattr(self, "feature_names_in_"):
            best.feature_names_in_ = self.feature_names_in_
        self.best_params_ = {"n_components": sizes[place[0]], "covariance_type": names[place[1]]}
        self.criterion_ = float(self.criteria_[place])
        self.converged_, self.n_iter_ = best.converged_, best.n_iter_
        self.degenerate_ = best.degenerate_
        return self

    @checks.method("ndarray of shape (n_cases,) -- The likeliest component of each case.")
    def fit_predict(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Labels:
        """Search, and label every row by the winner."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    @checks.method("ndarray of shape (n_cases,) -- The labels.")
    def predict(self, X: ArrayLike) -> Labels:
        """Label each case by the winner's likeliest component."""
        return self._best().predict(X)

    @checks.method(
        'ndarray of shape (n_cases, best_params_["n_components"]) -- Rows that add up to 1.'
    )
    def predict_proba(self, X: ArrayLike) -> Floats:
        """Give the posterior probability of each of the winner's components for each case."""
        return self._best().predict_proba(X)

    @checks.method("float -- Higher is better.")
    def score(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Give the winner's weighted mean log-likelihood per case."""
        return self._best().score(X, sample_weight=sample_weight)

    def _best(self) -> GaussianMixture:
        """Return the winner, or raise scikit-learn's NotFittedError."""
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_

    def _candidates(self) -> tuple[list[int], list[str]]:
        """Return the numbers of components and the family names that index `criteria_`."""
        sizes = _listed("n_components", self.n_components)
        everything = isinstance(self.covariance_types, str) and self.covariance_types == "all"
        names = _listed("covariance_types", families.CODES if everything else self.covariance_types)
        for name in names:
            families.family_code(name)
        return [whole_number("n_components", k, 1) for k in sizes], [str(n) for n in names]

    def _fit_candidates(
        self, sizes: list[int], names: list[str], sample: TiledCases
    ) -> dict[tuple[int, int], GaussianMixture]:
        """Return the candidates that could be fitted, by their places in `criteria_`."""
        if min(sizes) > sample.size:
            raise InputError(
                f"Every n_components is more than the {sample.size} distinct case(s). "
                "Try fewer components."
            )
        shared = {key: getattr(self, key) for key in ("tol", "reg_covar", "max_iter", "n_init")}
        seed, models = checks.seed_of(self.random_state), {}
        for (i, size), (j, name) in product(enumerate(sizes), enumerate(names)):
            if size > sample.size:
                continue
            model = GaussianMixture(size, covariance_type=name, random_state=seed, **shared)
            fits = MixturePlan.of(model, sample.tiles.shape[1]).fit(sample, [seed])
            if not np.isnan(fits.objective[0]):
                model._adopt(fits)
                models[i, j] = model
        if not models:
            raise InputError(f"No candidate could be fitted. {MixturePlan.failure}")
        return models


def _listed(name: str, value: Any) -> list[Any]:
    """Return the items of a parameter; a lone value stands for a list of one."""
    items = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not items:
        raise InputError(f"{name} is empty. Give at least one value to try.")
    return items


def _winner(
    models: dict[tuple[int, int], GaussianMixture], criteria: Floats, margin: float
) -> tuple[int, int]:
    """Return the place of the simplest model within `margin` of the best sound criterion."""
    places = [place for place, model in models.items() if not model.degenerate_] or list(models)
    lowest = min(criteria[place] for place in places)
    tied = [place for place in places if criteria[place] <= lowest + margin]
    return min(tied, key=lambda place: models[place].n_parameters_)
