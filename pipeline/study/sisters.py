"""For each named method, the nearest other one that an analyst might have taken."""

from collections.abc import Callable
from typing import Any

from sklearn import cluster
from sklearn.base import clone

from jostle.tasks.engines.kmeans import KMeans
from jostle.tasks.engines.mixture import GaussianMixture
from jostle.tasks.engines.pairwise.hierarchical import Hierarchical
from jostle.tasks.engines.pairwise.medoids import KMedoids
from jostle.tasks.fitting.estimators import Estimator
from jostle.tasks.fitting.traits import traits
from jostle.tasks.fitting.traits.steps import kind_of_method

MOST_PAIRWISE = 2_000
"""With more cases, a few trees cost more than a whole study of k-means."""

Sister = tuple[str, Estimator]
"""The choice's name, and the clusterer."""


def _with(model: Estimator, parameter: str, value: Any) -> Sister:
    return f"{parameter}={value}", clone(model).set_params(**{parameter: value})


def _of_mixture(model: Estimator, cases: int) -> Sister:
    """One covariance for all clusters, or else one for each."""
    family = model.covariance_type
    own = {"tied": "full", "EEE": "full", "E": "V", "V": "E"}
    if traits([model]).covariance_matrices or family in own:
        return _with(model, "covariance_type", own.get(family, "tied"))
    return _with(model, "covariance_type", "spherical" if family in ("diag", "VVI") else "diag")


def _of_kmeans(model: Estimator, cases: int) -> Sister:
    if cases <= MOST_PAIRWISE:
        return "method=ward", cluster.AgglomerativeClustering(model.n_clusters)
    return "method=gmm (spherical)", GaussianMixture(model.n_clusters, covariance_type="spherical")


def _of_tree(model: Estimator, cases: int) -> Sister | None:
    if model.n_clusters is None:  # It is cut at a height.
        return None
    if model.linkage == "ward" and model.metric == "euclidean":
        return "method=kmeans", KMeans(model.n_clusters)
    return "method=pam", KMedoids(model.n_clusters, metric=model.metric)


def _of_medoids(model: Estimator, cases: int) -> Sister | None:
    tree = Hierarchical(model.n_clusters, "ward", metric=model.metric)
    return ("method=ward", tree) if cases <= model.max_cases else None


_SISTERS: dict[str | None, Callable[[Any, int], Sister | None]] = {
    "mixture": _of_mixture,
    "kmeans": _of_kmeans,
    "tree": _of_tree,
    "medoids": _of_medoids,
    # These have no close relative, so they look at twice as many cases around each.
    "hdbscan": lambda model, _: _with(model, "min_cluster_size", 2 * model.min_cluster_size),
    "leiden": lambda model, _: _with(model, "n_neighbors", 2 * model.n_neighbors),
}


def sister_of(model: Estimator, cases: int) -> Sister | None:
    make = _SISTERS.get(kind_of_method(model))
    return None if make is None else make(model, cases)
