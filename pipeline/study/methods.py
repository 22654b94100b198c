"""The methods that have a name."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from jostle.errors import InputError, extra


class Idle(Exception):
    """A key, and what it has no meaning with."""


@dataclass(frozen=True)
class Wanted:
    """A method, and the options that it may take."""

    name: str
    sizes: tuple[int, ...] = ()
    covariance: str | list[str] | None = None
    criterion: str | None = None
    metric: str | None = None
    linkage: str | None = None
    resolution: float | None = None

    @property
    def size(self) -> int:
        if len(self.sizes) != 1:
            raise InputError(
                f"The method {self.name} needs one number of clusters, as in -k 3; to compare "
                "several, add --sweep k=2-8."
            )
        return self.sizes[0]

    @property
    def families(self) -> tuple[str, ...]:
        named = [self.covariance] if isinstance(self.covariance, str) else self.covariance
        return tuple(each.upper() if len(each) <= 3 else each.lower() for each in named or ["full"])

    @property
    def selects_family(self) -> bool:
        return len(self.families) > 1 or self.families == ("ALL",)

    def given(self, *keys: str) -> dict[str, Any]:
        return {key: getattr(self, key) for key in keys if getattr(self, key) is not None}

    def build(self) -> Any:
        return METHODS[self.name].build(self)


@dataclass(frozen=True)
class Method:
    prose: str
    takes: tuple[str, ...]  # The keys that are for some methods only.
    build: Callable[[Wanted], Any]
    scaled_embeddings: bool = False  # Where the defaults go by names; see `Chosen`.


def _mixture(keys: Wanted) -> Any:
    families = keys.families
    if len(keys.sizes) == 1 and not keys.selects_family:
        if keys.criterion:
            raise Idle("criterion", "one K and one covariance family")
        return _own().GaussianMixture(keys.sizes[0], covariance_type=families[0])
    given = {"n_components": keys.sizes, "criterion": keys.criterion}
    search = _own().MixtureSearch(covariance_types="all" if families == ("ALL",) else families)
    return search.set_params(**{name: value for name, value in given.items() if value})


def _own() -> Any:
    """The engines load on first use, so that `jostle --help` does not wait for them."""
    return import_module("jostle")


def _clusterers() -> Any:
    return import_module("sklearn.cluster")


def _latent(keys: Wanted) -> Any:
    if len(keys.sizes) == 1 and keys.criterion:
        raise Idle("criterion", "one K")
    sizes = keys.sizes[0] if len(keys.sizes) == 1 else keys.sizes or tuple(range(1, 10))
    return _own().LatentClass(sizes, **keys.given("criterion"))


def _leiden(keys: Wanted) -> Any:
    extra("igraph", "leiden", "--method leiden")
    return _own().Leiden(**keys.given("resolution", "metric"))


def _tree(keys: Wanted) -> Any:
    return _own().Hierarchical(keys.size, **keys.given("linkage", "metric"))


# fmt: off
METHODS = {
    "gmm": Method("a Gaussian mixture", ("k", "covariance", "criterion"), _mixture, True),
    "kmeans": Method("k-means", ("k",), lambda keys: _own().KMeans(keys.size), True),
    "hdbscan": Method("HDBSCAN", (), lambda _: _clusterers().HDBSCAN(copy=True), True),
    "ward": Method(
        "Ward", ("k",), lambda keys: _clusterers().AgglomerativeClustering(keys.size), True
    ),
    "pam": Method(
        "k-medoids", ("k", "metric"),
        lambda keys: _own().KMedoids(keys.size, **keys.given("metric"))
    ),
    "hierarchical": Method("a tree", ("k", "linkage", "metric"), _tree),
    "lca": Method("latent classes", ("k", "criterion"), _latent),
    "leiden": Method("Leiden", ("resolution", "metric"), _leiden),
}
# fmt: on
