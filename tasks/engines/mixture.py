"""The Gaussian mixture with case weights."""

import math
import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning

from jostle.errors import InputError
from jostle.tasks.arrays import Floats, Labels
from jostle.tasks.engines import checks
from jostle.tasks.engines.fits import Fits
from jostle.tasks.engines.kernels import families
from jostle.tasks.engines.kernels.posteriors import apply_mixtures
from jostle.tasks.engines.plans import MixturePlan
from jostle.tasks.engines.snapshots import lower_halves


class GaussianMixture(DensityMixin, BaseEstimator):  # type: ignore[misc]
    """Gaussian mixture with case weights and 14 covariance families, fitted by EM.

    The parameters mean what they mean in scikit-learn, but the defaults of `tol` and `max_iter`
    are stricter, and a seed gives another start than it does there. A seeded fit does not depend
    on the order of the rows, and a whole-number weight gives exactly the fit that repeating the
    row would.

    Parameters
    ----------
    n_components : int, default=1
        The number of components.
    covariance_type : str, default="full"
        "full", "tied", "diag", "spherical", or one of mclust's codes for volume, shape and
        orientation: EII, VII, EEI, VEI, EVI, VVI, EEE, VEE, EVE, VVE, EEV, VEV, EVV, VVV.
    tol : float, default=1e-6
        A start has converged when an EM step changes the mean log-likelihood by less than this.
    reg_covar : float, default=1e-6
        Added to the variances of each component before the family is imposed. If it is 0, a
        singular covariance makes the start fail.
    max_iter : int, default=1000
        The most passes over the data that a start may take.
    n_init : int, default=1
        The number of starts. The likeliest is kept, but a degenerate one only if all are.
    init_params : {"kmeans", "k-means++", "random_from_data", "random"}, default="kmeans"
        The partition to start from: k-means, the nearest of the k-means++ seeds, the nearest of
        some cases drawn by weight, or a random one.
    init : str or array-like of shape (n_cases,), optional
        A word as for `init_params`, or a label from 0 to ``n_components - 1`` for each row of
        the data. It takes the place of `init_params`.
    weights_init : array-like of shape (n_components,), optional
        Starting weights, in place of the partition's.
    means_init : array-like of shape (n_components, n_features), optional
        Starting means, in place of the partition's.
    precisions_init : array-like, optional
        Starting precisions, in place of the partition's, shaped like `covariances_`.
    random_state : int, RandomState or None, default=None
        Seeds the starts.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
        The mixing proportions.
    means_ : ndarray of shape (n_components, n_features)
        The means.
    covariances_ : ndarray
        Of shape (n_components,) for "spherical", (n_components, n_features) for "diag",
        (n_features, n_features) for "tied", and (n_components, n_features, n_features) for
        "full" and for every code.
    precisions_ : ndarray
        The inverses of the covariances, in the same shape.
    precisions_cholesky_ : ndarray
        Upper triangular factors U of the precisions, ``U @ U.T``, in the same shape.
    lower_bound_ : float
        The weighted mean log-likelihood per case, as of the last E-step.
    n_iter_ : int
        The passes over the data that the kept start took, not counting its initialisation.
    converged_ : bool
        Whether it met `tol` within `max_iter`. If not, `fit` also warns.
    degenerate_ : bool
        Whether a covariance would be singular but for `reg_covar`, or a component holds less
        than half the weight of the lightest case. The likelihood of such a fit means little.
    n_parameters_ : int
        The number of free parameters.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if the data had names that are all strings.

    Notes
    -----
    The first 20 passes are plain EM, step for step as in scikit-learn. After that, while a step
    gains between `10 * tol` and 0.001, the fit also takes short SQUAREM leaps along its path. A
    leap that lowers the likelihood is undone, and its pass still counts. Leaps save about a third
    of the passes of a slow fit. They are kept short because long ones make starts disagree more
    than they do under plain EM, which a study would report as the optimiser's wobble. Where optima
    lie close together, one or two starts in a hundred still end at another one. `tol=0` turns leaps
    off and takes exactly `max_iter` plain steps.

    A covariance has collapsed if, in the family's covariances without `reg_covar`, some feature's
    variance given the other features is at most 1e-12 of that feature's variance, in that component
    or averaged over the components. A standard deviation under 1e-15 of the feature's largest mean
    also counts, since float64 cannot resolve it.

    Each comparison is within one feature, so the rule does not depend on units. With full
    covariances it flags a constant column, a column that is a sum of others, and a component with
    no more distinct cases than features. Such a fit still has labels, but its likelihood is set by
    `reg_covar`. Where variances are so large that `reg_covar` is lost in rounding, the diagonal of
    a singular covariance is raised instead, by one part in 1e10 or as much more as it takes. With
    `reg_covar=0` the start fails, and `fit` raises `InputError` if every start does.

    `reg_covar` is in the features' squared units, so standardise features whose variances are near
    it. Unlike scikit-learn's, the estimator computes in float64, makes at least one pass, and has
    no `warm_start`, `verbose`, `sample` or `lower_bounds_`.

    Examples
    --------
    >>> from jostle.tasks.engines.mixture import GaussianMixture
    >>> X = [[0], [4], [100], [102]]
    >>> model = GaussianMixture(2, init=[0, 0, 1, 1]).fit(X, sample_weight=[3, 1, 2, 2])
    >>> model.means_.round(3).tolist(), model.covariances_.round(3).tolist()
    ([[1.0], [101.0]], [[[3.0]], [[1.0]]])
    >>> model.predict([[2], [99]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-6,
        reg_covar: float = 1e-6,
        max_iter: int = 1000,
        n_init: int = 1,
        init_params: str = "kmeans",
        init: str | ArrayLike | None = None,
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        precisions_init: ArrayLike | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.init = init
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state

    @checks.method("self -- The fitted estimator.")
    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Estimate the mixture."""
        cases = checks.training_cases(self, X)
        plan = MixturePlan.of(self, cases.shape[1])
        sample = plan.sample(cases, checks.case_weights(sample_weight, len(cases)))
        fits = plan.fit(sample, [checks.seed_of(self.random_state)])
        if np.isnan(fits.objective[0]):
            raise InputError(plan.failure)
        self._adopt(fits)
        if not self.converged_:
            message = f"EM did not converge in {self.n_iter_} passes. Raise max_iter or tol."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    @checks.method("ndarray of shape (n_cases,) -- The likeliest component of each case.")
    def fit_predict(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Labels:
        """Estimate the mixture, and label every row, whatever its weight."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    @checks.method("ndarray of shape (n_cases,) -- The labels.")
    def predict(self, X: ArrayLike) -> Labels:
        """Label each case by its likeliest component; a tie goes to the first."""
        labels: Labels = apply_mixtures(checks.new_cases(self, X), *self._model())[0]
        return labels

    @checks.method("ndarray of shape (n_cases, n_components) -- Rows that add up to 1.")
    def predict_proba(self, X: ArrayLike) -> Floats:
        """Give the posterior probability of each component for each case."""
        return self._posteriors(checks.new_cases(self, X))

    @checks.method("ndarray of shape (n_cases,) -- The log densities.")
    def score_samples(self, X: ArrayLike) -> Floats:
        """Give the log of the mixture's density at each case."""
        return self._log_densities(checks.new_cases(self, X))

    @checks.method("float -- Higher is better.")
    def score(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Give the weighted mean log-likelihood per case."""
        cases, weights = self._weighted(X, sample_weight)
        return self._log_likelihood(cases, weights) / float(weights.sum())

    @checks.method("float -- Lower is better.")
    def aic(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give Akaike's criterion, ``-2 log L + 2 n_parameters_``."""
        return -2 * self._log_likelihood(*self._weighted(X, sample_weight)) + 2 * self.n_parameters_

    @checks.method("float -- Lower is better, as in scikit-learn; mclust's has the opposite sign.")
    def bic(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give the Bayesian information criterion, ``-2 log L + n_parameters_ log n``.

        The weights add up to n.
        """
        return self._bic(*self._weighted(X, sample_weight))

    @checks.method("float -- Lower is better; mclust's has the opposite sign.")
    def icl(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give the integrated completed likelihood, a BIC that also penalises overlap.

        It is the BIC less twice the weighted sum of the log of each case's largest posterior.

        The weights add up to n.
        """
        return self._icl(*self._weighted(X, sample_weight))

    def _adopt(self, fits: Fits) -> None:
        """Take the fitted attributes from a batch of one start."""
        weights, means, covariances, factors = (part[0] for part in fits.parameters)
        family, diagonal = self.covariance_type, factors.shape[1] == 1
        self.weights_: Floats = weights
        self.means_: Floats = means
        self.covariances_ = families.to_public(family, covariances)
        self.precisions_ = families.to_public(
            family, factors**2 if diagonal else factors.mT @ factors
        )
        self.precisions_cholesky_ = families.to_public(family, factors if diagonal else factors.mT)
        self.lower_bound_ = float(fits.objective[0])
        self.n_iter_ = int(fits.n_iter[0])
        self.converged_ = bool(fits.converged[0])
        self.degenerate_ = bool(fits.degenerate[0])
        self.n_parameters_ = families.count_parameters(family, *means.shape)
        self.n_features_in_: int = means.shape[1]

    def _snapshot(self) -> list[Floats]:
        weights, means, factors = self._model()
        return [weights[0], means[0], lower_halves(factors[0])]

    def _restore(self, state: Fits, X: ArrayLike, sample_weight: ArrayLike | None = None) -> None:
        weights, means, halves = state.parameters
        factors = np.zeros(families.kernel_shape(self.covariance_type, *means.shape))
        diagonal = factors.shape[1] == 1
        factors[:, np.tri(*factors.shape[1:], dtype=bool) | diagonal] = halves
        covariances = factors**-2 if diagonal else (roots := np.linalg.inv(factors)) @ roots.mT
        parts = weights, means, covariances, factors
        self._adopt(replace(state, parameters=tuple(part[None] for part in parts)))

    def _model(self) -> tuple[Floats, Floats, Floats]:
        """Return the weights, means and factors as a batch of one."""
        # Kernels trust shapes, and these attributes are the user's to change.
        family, size = self.covariance_type, (len(self.weights_), self.n_features_in_)
        means = checks.finite_array("means_", self.means_, size)
        upper = checks.finite_array(
            "precisions_cholesky_", self.precisions_cholesky_, families.public_shape(family, *size)
        )
        factors = families.from_public(family, upper, *size)
        lower = factors if factors.shape[1] == 1 else factors.mT
        return np.asarray(self.weights_)[None], means[None], lower[None]

    def _weighted(self, X: ArrayLike, sample_weight: ArrayLike | None) -> tuple[Floats, Floats]:
        """Return the cases (n, d) that have weight, and their weights (n,)."""
        cases = checks.new_cases(self, X)
        weights = checks.case_weights(sample_weight, len(cases))
        return (cases, weights) if weights.all() else (cases[weights > 0], weights[weights > 0])

    def _posteriors(self, cases: Floats) -> Floats:
        """Return the posteriors (n, K) of checked cases."""
        posteriors = np.empty((len(cases), len(self.weights_)))
        apply_mixtures(cases, *self._model(), posteriors=posteriors[None])
        return posteriors

    def _log_densities(self, cases: Floats) -> Floats:
        """Return the log densities (n,) of checked cases."""
        log_densities = np.empty(len(cases))
        apply_mixtures(cases, *self._model(), log_densities=log_densities[None])
        return log_densities

    def _log_likelihood(self, cases: Floats, weights: Floats) -> float:
        """Return the weighted sum of the log densities of checked cases."""
        return float(np.sum(weights * self._log_densities(cases)))

    def _bic(self, cases: Floats, weights: Floats) -> float:
        """Return the BIC of checked cases."""
        penalty = self.n_parameters_ * math.log(weights.sum())
        return -2 * self._log_likelihood(cases, weights) + penalty

    def _icl(self, cases: Floats, weights: Floats) -> float:
        """Return the ICL of checked cases."""
        certainty = np.sum(weights * np.log(self._posteriors(cases).max(axis=1)))
        return self._bic(cases, weights) - 2 * float(certainty)
