"""Weighted k-medoids."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin

from jostle.errors import InputError, whole_number
from jostle.tasks.arrays import Floats, Ints, Labels
from jostle.tasks.compiled import kernel
from jostle.tasks.engines import checks
from jostle.tasks.engines.fits import Fits
from jostle.tasks.engines.mixed.columns import coded_cases
from jostle.tasks.engines.pairwise.metrics import Metric, training_cases
from jostle.tasks.engines.sharing import Sharing


class KMedoids(Sharing, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Partitioning around medoids (PAM) with case weights, from random starts.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    metric : str, default="gower"
        "gower", which takes categories and missing values; "pearson", "spearman" or one of
        SciPy's, such as "euclidean" or "braycurtis"; or "precomputed".
    categorical : sequence of int or str, optional
        Features whose numbers are codes without an order. A frame's text and unordered
        categories are so anyway, and its ordered categories count by their rank.
    asymmetric : sequence of int or str, optional
        Features of 0 and 1 in which a shared 0 is no likeness under Gower's distance. By default,
        the booleans, as in R's daisy.
    n_init : int, default=1
        The number of starts; the one of least inertia is kept.
    max_iter : int, default=100
        The most passes over the cases that a start may take.
    max_cases : int, default=5000
        With more, each start finds its medoids among a random choice of this many, as CLARA
        does, and is scored on all. Precomputed distances are always used whole.
    random_state : int, RandomState or None, default=None
        Seeds the starts.

    Attributes
    ----------
    medoid_indices_ : ndarray of shape (n_clusters,)
        The rows of the training data that are the medoids, in rising order.
    labels_ : ndarray of shape (n_cases,)
        The nearest medoid to each row.
    inertia_ : float
        The weighted sum of the distances to the nearest medoid.
    n_iter_ : int
        The passes that the kept start took.
    converged_ : bool
        Whether no single swap would lower the inertia of the cases that it worked on.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if the data had names that are all strings.

    References
    ----------
    Schubert and Rousseeuw (2021), Information Systems 101, 101804: FasterPAM.
    Gower (1971), Biometrics 27, 857-871.

    Examples
    --------
    >>> import jostle, pandas as pd
    >>> frame = pd.DataFrame({"age": [30, 34, 35, 70, None], "smokes": list("nnnyy")})
    >>> jostle.KMedoids(2, random_state=0).fit_predict(frame).tolist()
    [0, 0, 0, 1, 1]
    """

    _before: ClassVar = {"asymmetric": None}

    def __init__(
        self,
        n_clusters: int = 8,
        metric: str = "gower",
        *,
        categorical: Sequence[int | str] | None = None,
        asymmetric: Sequence[int | str] | None = None,
        n_init: int = 1,
        max_iter: int = 100,
        max_cases: int = 5_000,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.categorical = categorical
        self.asymmetric = asymmetric
        self.n_init = n_init
        self.max_iter = max_iter
        self.max_cases = max_cases
        self.random_state = random_state

    @checks.method("self -- The fitted estimator.")
    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the medoids."""
        cases, kinds = training_cases(self, X)
        weights = checks.case_weights(sample_weight, len(cases))
        k, rows = whole_number("n_clusters", self.n_clusters, 1), np.flatnonzero(weights)
        if k > len(rows):
            raise InputError(f"n_clusters={k} is more than the {len(rows)} sample(s). Lower it.")
        self._metric = Metric.of(self.metric, cases[rows], kinds, weights[rows])
        rng = np.random.default_rng(checks.seed_of(self.random_state))
        tries = range(whole_number("n_init", self.n_init, 1))
        best = min((self._start(cases, weights, rows, rng) for _ in tries), key=lambda s: s[0])
        self.inertia_, self.medoid_indices_, self.labels_, self.n_iter_, self.converged_ = best
        self._medoids = cases[self.medoid_indices_]
        return self

    @checks.method("ndarray of shape (n_cases,) -- The labels.")
    def predict(self, X: ArrayLike) -> Labels:
        """Label each case by its nearest medoid; a tie goes to the first."""
        cases = coded_cases(self, X, reset=False, gaps=self.metric == "gower")
        apart = self._distances(cases, self.medoid_indices_, self._medoids)
        return np.asarray(apart.argmin(axis=1), np.int32)

    def _snapshot(self) -> list[Ints]:
        return [self.medoid_indices_]

    def _restore(self, state: Fits, X: ArrayLike, sample_weight: ArrayLike | None = None) -> None:
        cases, kinds = training_cases(self, X)
        weights = checks.case_weights(sample_weight, len(cases))
        self._metric = Metric.of(self.metric, cases[weights > 0], kinds, weights[weights > 0])
        self.medoid_indices_, self.inertia_ = state.parameters[0].astype(int), -state.objective[0]
        self.n_iter_, self.converged_ = int(state.n_iter[0]), bool(state.converged[0])
        self._medoids = cases[self.medoid_indices_]
        self.labels_ = self.predict(X)

    def _distances(self, cases: Floats, places: Ints, medoids: Floats) -> Floats:
        if self.metric == "precomputed":
            return cases[:, places]
        return self._metric.between(medoids, cases).T

    def _start(
        self, cases: Floats, weights: Floats, rows: Ints, rng: np.random.Generator
    ) -> tuple[float, Ints, Labels, int, bool]:
        most = max(whole_number("max_cases", self.max_cases, 1), self.n_clusters)
        if self.metric == "precomputed":
            square = cases if len(rows) == len(cases) else cases[np.ix_(rows, rows)]
        elif len(rows) > most:
            rows = np.sort(rng.choice(rows, most, replace=False))
            square = self._metric.among(cases[rows])
        else:
            square = self._shared(("square", self.metric), lambda: self._metric.among(cases[rows]))
        own, passes = weights[rows], whole_number("max_iter", self.max_iter, 1)
        chosen = rng.choice(len(rows), self.n_clusters, replace=False, p=own / own.sum())
        square = np.require(square, requirements=["C", "W"])
        n_iter, converged = _swap(square, own, chosen, rng.permutation(len(rows)), passes)
        places = np.sort(rows[chosen])
        apart = self._distances(cases, places, cases[places])
        labels = apart.argmin(axis=1).astype(np.int32)
        return float(weights @ apart.min(axis=1)), places, labels, n_iter, converged

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.metric == "gower"
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags


@kernel()
def _swap(D: Floats, w: Floats, medoids: Ints, order: Ints, passes: int) -> tuple[int, bool]:
    """Try each case in place of its best medoid, and keep every swap that gains, at once."""
    n, k = len(w), len(medoids)
    nearest, first, second = np.empty(n, np.int64), np.empty(n), np.empty(n)
    removal, change = np.empty(k), np.empty(k)
    far = 2 * D[medoids[0]].max() + D.max() if k == 1 else np.inf  # In place of a second medoid.
    stale, since, loss = True, 0, 0.0
    for step in range(n * passes):
        if stale:
            first[:], second[:], removal[:], loss = far, far, 0, 0.0
            for m in range(k):
                row = D[medoids[m]]
                for case in range(n):
                    second[case] = min(second[case], max(first[case], row[case]))
                    nearest[case] = m if m == 0 or row[case] < first[case] else nearest[case]
                    first[case] = min(first[case], row[case])
            for case in range(n):
                removal[nearest[case]] += w[case] * (second[case] - first[case])
                loss += w[case] * first[case]
            stale, since = False, 0
        row, gain = D[order[step % n]], 0.0
        change[:] = removal
        for case in range(n):
            if row[case] < second[case]:
                gain += w[case] * min(row[case] - first[case], 0.0)
                change[nearest[case]] += w[case] * (max(row[case], first[case]) - second[case])
        best = change.argmin()
        if change[best] + gain < -1e-10 * (loss + removal[best]):
            medoids[best], stale = order[step % n], True
        since += 1
        if since == n and not stale:
            return step // n + 1, True
    return passes, False
