"""Weighted k-means."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClusterMixin, TransformerMixin
from sklearn.base import ClassNamePrefixFeaturesOutMixin as NamesOut

from jostle.errors import InputError
from jostle.tasks.arrays import Floats, Labels
from jostle.tasks.engines import checks
from jostle.tasks.engines.fits import Fits
from jostle.tasks.engines.plans import KMeansPlan
from jostle.tasks.engines.vectors.distances import assign_to_centres
from jostle.tasks.engines.vectors.tiles import frozen


class KMeans(NamesOut, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """K-means with case weights, by greedy k-means++ and Lloyd's algorithm.

    The parameters mean what they mean in scikit-learn, but a seed picks other centres than it
    does there. A fit does not depend on the order of the rows, and a whole-number weight gives
    exactly the fit that repeating the row would.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    init : {"k-means++", "random"} or array of shape (n_clusters, n_features), default="k-means++"
        Greedy k-means++, distinct cases drawn by weight, or the centres to start from.
    n_init : int or "auto", default="auto"
        The number of starts; the one of least inertia is kept. "auto" is 10 for "random" and
        otherwise 1. Given centres are tried once.
    max_iter : int, default=300
        The most iterations that a start may take.
    tol : float, default=1e-4
        A start has converged when no label changes, or when the squared shifts of the centres
        add up to at most `tol` times the mean weighted variance of the features.
    random_state : int, RandomState or None, default=None
        Seeds the starts.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centres.
    labels_ : ndarray of shape (n_cases,)
        The nearest centre to each row of the training data, whatever its weight.
    inertia_ : float
        The weighted sum of squared distances to the nearest centre.
    n_iter_ : int
        The iterations that the kept start took.
    converged_ : bool
        Whether it met `tol` within `max_iter`.
    degenerate_ : bool
        Whether a cluster has no case of positive weight, as when there are fewer distinct cases
        than clusters.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if the data had names that are all strings.

    Notes
    -----
    K-means stops as scikit-learn's does: when no label changes, or the squared shifts of the
    centres add up to at most `tol` times the mean variance of the features, here weighted. An empty
    cluster takes the case that is farthest from its centre.

    Unlike scikit-learn's, it takes only dense input, computes in float64, and has no `algorithm`,
    `copy_x` or callable `init`.

    Examples
    --------
    >>> from jostle.tasks.engines.kmeans import KMeans
    >>> model = KMeans(2, random_state=0).fit([[0], [4], [20]], sample_weight=[3, 1, 1])
    >>> sorted(model.cluster_centers_.ravel().tolist())
    [1.0, 20.0]
    >>> model.inertia_
    12.0
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str | ArrayLike = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    @checks.method("self -- The fitted estimator.")
    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the centres."""
        cases = checks.training_cases(self, X)
        plan = KMeansPlan.of(self, cases.shape[1])
        sample = plan.sample(cases, checks.case_weights(sample_weight, len(cases)))
        fits = plan.fit(sample, [checks.seed_of(self.random_state)])
        if np.isnan(fits.objective[0]):
            raise InputError(plan.failure)
        return self._adopt(fits, plan, cases)

    def _snapshot(self) -> list[Floats]:
        return [self.cluster_centers_]

    def _restore(self, state: Fits, X: ArrayLike, sample_weight: ArrayLike | None = None) -> None:
        cases, centres = checks.training_cases(self, X), state.parameters[0][None]
        self._adopt(
            replace(state, parameters=(centres,)), KMeansPlan.of(self, cases.shape[1]), cases
        )

    def _adopt(self, fits: Fits, plan: KMeansPlan, cases: Floats) -> Self:
        self.cluster_centers_: Floats = fits.parameters[0][0]
        self.labels_: Labels = plan.assign(fits, cases)[0]
        self.inertia_ = -float(fits.objective[0])
        self.n_iter_ = int(fits.n_iter[0])
        self.converged_ = bool(fits.converged[0])
        self.degenerate_ = bool(fits.degenerate[0])
        self._n_features_out = plan.n_clusters
        return self

    @checks.method("ndarray of shape (n_cases,) -- The labels.")
    def predict(self, X: ArrayLike) -> Labels:
        """Label each case by its nearest centre; a tie goes to the first."""
        return self._nearest(checks.new_cases(self, X))

    @checks.method("ndarray of shape (n_cases, n_clusters) -- Euclidean distances.")
    def transform(self, X: ArrayLike) -> Floats:
        """Measure the distance from each case to each centre."""
        return np.asarray(cdist(checks.new_cases(self, X), self.cluster_centers_), np.float64)

    @checks.method("float -- Minus the weighted sum of squared distances to the nearest centre.")
    def score(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Give the inertia of some cases, negated so that higher is better."""
        cases = checks.new_cases(self, X)
        weights = checks.case_weights(sample_weight, len(cases))
        cases, weights = frozen(cases[weights > 0]), weights[weights > 0]
        gaps = cases - self.cluster_centers_[self._nearest(cases)]
        return -float(np.sum(weights * np.einsum("ij,ij->i", gaps, gaps)))

    def _nearest(self, cases: Floats) -> Labels:
        """Label cases (n, d) that have been checked."""
        centres = checks.finite_array(
            "cluster_centers_", self.cluster_centers_, (len(self.cluster_centers_), cases.shape[1])
        )
        labels: Labels = assign_to_centres(cases, frozen(centres[None]))[0]
        return labels
