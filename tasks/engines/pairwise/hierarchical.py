"""Agglomerative clustering on any distance."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist, squareform
from sklearn.base import BaseEstimator, ClusterMixin

from jostle.errors import InputError, one_of, whole_number
from jostle.tasks.arrays import Floats, Labels
from jostle.tasks.engines import checks
from jostle.tasks.engines.pairwise.metrics import Metric, training_cases
from jostle.tasks.engines.sharing import Sharing

LINKAGES = ("average", "complete", "single", "ward", "weighted", "centroid", "median")


class Hierarchical(Sharing, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """A tree of merges, cut into a number of clusters.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters.
    linkage : str, default="average"
        "average", "complete", "single", "ward" (R's "ward.D2"), "weighted" (R's "mcquitty"),
        "centroid" or "median".
    metric : str, default="euclidean"
        As for `KMedoids`. "pearson" and "spearman" are 1 less the correlation of two cases.
    categorical, asymmetric : sequence of int or str, optional
        As for `KMedoids`.

    Attributes
    ----------
    labels_ : ndarray of shape (n_cases,)
        The cluster of each row.
    linkage_ : ndarray of shape (n_cases - 1, 4)
        The tree, as `scipy.cluster.hierarchy.dendrogram` takes it.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if the data had names that are all strings.

    Examples
    --------
    >>> import jostle
    >>> cases = [[1, 2, 4], [10, 20, 50], [3, 2, 0]]
    >>> jostle.Hierarchical(2, metric="pearson").fit_predict(cases).tolist()
    [0, 0, 1]
    """

    _before: ClassVar = {"asymmetric": None}

    def __init__(
        self,
        n_clusters: int = 2,
        linkage: str = "average",
        metric: str = "euclidean",
        *,
        categorical: Sequence[int | str] | None = None,
        asymmetric: Sequence[int | str] | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.linkage = linkage
        self.metric = metric
        self.categorical = categorical
        self.asymmetric = asymmetric

    @checks.method("self -- The fitted estimator.")
    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Build the tree, and cut it."""
        cases, kinds = training_cases(self, X)
        rule: Any = one_of("linkage", self.linkage, LINKAGES)
        if max(k := whole_number("n_clusters", self.n_clusters, 1), 2) > len(cases):
            raise InputError(f"A tree of {len(cases)} sample(s) cannot give {k} clusters.")

        def grow() -> Floats:
            if self.metric == "euclidean":  # Which saves the square's memory.
                return np.asarray(linkage(pdist(cases), rule))
            square = Metric.of(self.metric, cases, kinds).among(cases)
            return np.asarray(linkage(squareform(square, checks=False), rule))

        self.linkage_ = self._shared(("tree", self.metric, rule), grow)
        self.labels_ = cut_tree(self.linkage_, k)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.metric == "gower"
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags


def cut_tree(tree: Floats, clusters: int) -> Labels:
    """Undo the last merges, whatever their heights. Clusters are numbered by their first case."""
    cases = len(tree) + 1
    parent, merges = np.arange(2 * cases - 1), cases - clusters
    parent[tree[:merges, :2].astype(np.intp)] = cases + np.arange(merges)[:, None]
    while not np.array_equal(parent, higher := parent[parent]):
        parent = higher
    _, first, codes = np.unique(parent[:cases], return_index=True, return_inverse=True)
    return first.argsort().argsort()[codes].astype(np.int32)
