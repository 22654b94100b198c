"""Leiden communities of a neighbour graph."""

import random
import threading
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClusterMixin

from jostle.errors import InputError, extra, one_of, whole_number
from jostle.tasks.arrays import Floats, Ints
from jostle.tasks.compiled import kernel
from jostle.tasks.engines import checks
from jostle.tasks.engines.pairwise.neighbours import search, search_within
from jostle.tasks.engines.sharing import Sharing

_METRICS = ("euclidean", "cosine", "manhattan", "correlation", "precomputed")
_seeding = threading.Lock()  # igraph has one generator for the whole process.


class Leiden(Sharing, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """What scanpy's ``pp.neighbors`` and ``tl.leiden`` do. It needs the leiden extra.

    Each case is joined to its exact nearest neighbours, with UMAP's weights.

    Parameters
    ----------
    resolution : float, default=1.0
        A higher one gives more clusters.
    n_neighbors : int, default=15
        The size of each case's neighbourhood, which includes the case.
    metric : {"euclidean", "cosine", "manhattan", "correlation", "precomputed"}
        By default "euclidean".
    n_iterations : int, default=2
        Rounds of the algorithm; -1 goes on until nothing changes.
    random_state : int, RandomState or None, default=None
        Seeds the algorithm.

    Attributes
    ----------
    labels_ : ndarray of shape (n_cases,)
        The cluster of each row.
    modularity_ : float
        The partition's modularity at this resolution, which ranks the starts.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if the data had names that are all strings.

    References
    ----------
    Traag, Waltman and van Eck (2019), Scientific Reports 9, 5233.

    Examples
    --------
    >>> import jostle
    >>> cases = [[0], [1], [2], [10], [11], [12]]
    >>> jostle.Leiden(n_neighbors=3, random_state=0).fit_predict(cases).tolist()
    [0, 0, 0, 1, 1, 1]
    """

    def __init__(
        self,
        resolution: float = 1.0,
        n_neighbors: int = 15,
        *,
        metric: str = "euclidean",
        n_iterations: int = 2,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.resolution = resolution
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.n_iterations = n_iterations
        self.random_state = random_state

    @checks.method("self -- The fitted estimator.")
    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Build the graph, and find its communities."""
        igraph, cases = extra("igraph", "leiden", "Leiden"), checks.training_cases(self, X)
        if len(cases) < 2:
            raise InputError("A graph cannot be built on 1 sample. Give more cases.")
        k = min(whole_number("n_neighbors", self.n_neighbors, 2), len(cases))
        one_of("metric", self.metric, _METRICS)

        def build() -> tuple[Any, list[float]]:
            links = sparse.triu(connectivities(*self._neighbours(cases, k)), 1, "coo")
            edges = zip(links.row.tolist(), links.col.tolist(), strict=True)  # Faster than arrays.
            return igraph.Graph(len(cases), edges), links.data.tolist()

        graph, weights = self._shared(("graph", self.metric, k), build)
        options = {
            "weights": weights,
            "resolution": checks.non_negative("resolution", self.resolution),
        }
        rounds = whole_number("n_iterations", self.n_iterations, -1)
        with _seeding:
            igraph.set_random_number_generator(random.Random(checks.seed_of(self.random_state)))
            try:
                parts = graph.community_leiden("modularity", n_iterations=rounds, **options)
            finally:
                igraph.set_random_number_generator(random)
        self.labels_ = np.array(parts.membership, dtype=np.int32)
        self.modularity_ = float(parts.quality)
        return self

    def _neighbours(self, cases: Floats, k: int) -> tuple[Floats, Ints]:
        if self.metric == "precomputed":
            places = np.argsort(cases, axis=1, kind="stable")[:, :k]
            return np.take_along_axis(cases, places, axis=1), places
        if (within := (self._memo or {}).get("rows")) is not None:
            table, rows = within
            return search_within(table, rows, rows, k, self.metric)
        return search(cases, cases, k, self.metric)


def connectivities(distances: Floats, places: Ints) -> Any:
    """(case, neighbour) twice, with the case itself among them -> the symmetric sparse graph."""
    cases, k = distances.shape
    own = places == np.arange(cases)[:, None]
    strengths = _strengths(np.where(own, 0, distances)) * ~own
    rows = np.arange(0, cases * k + 1, k)
    one_way = sparse.csr_matrix((strengths.ravel(), places.ravel(), rows), (cases, cases))
    both = one_way + one_way.T - one_way.multiply(one_way.T)
    both.eliminate_zeros()
    return both


@kernel()
def _strengths(distances: Floats) -> Floats:
    """1 for the nearest other case, and falling so that a case's add up to log2 of their number."""
    out, target = np.empty_like(distances), np.log2(distances.shape[1])
    for case in range(len(distances)):
        row, nearest = distances[case], np.inf
        for each in row:
            nearest = each if 0 < each < nearest else nearest
        low, high, width = 0.0, np.inf, max(row[-1] - nearest, 1e-300)
        for _ in range(64):
            total = 0.0
            for each in row[1:]:
                total += np.exp((nearest - each) / width) if each > nearest else 1.0
            if abs(total - target) < 1e-5:
                break
            low, high = (low, width) if total > target else (width, high)
            width = 2 * width if high == np.inf else (low + high) / 2
        width = max(width, 1e-3 * row.mean())
        for at, each in enumerate(row):
            out[case, at] = np.exp((nearest - each) / width) if each > nearest else 1.0
    return out
