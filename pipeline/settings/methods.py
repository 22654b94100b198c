"""The methods that have a name, and their options."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

from pydantic import PositiveInt

import jostle
from jostle.errors import InputError, extra
from jostle.pipeline.settings.declaring import About, Idle, Keys, by_name, cells, literal, values


@dataclass(frozen=True)
class Method:
    prose: str
    takes: tuple[str, ...]  # The keys that are for some methods only.
    build: Callable[["MethodKeys"], Any]
    scales_embeddings: bool = False  # As the methods of the first release do.


class TableKind(NamedTuple):
    """What a method's defaults depend on."""

    distances: bool = False
    mixed: bool = False
    embedding: bool = False


_IN_UNITS = (
    *("euclidean", "sqeuclidean", "manhattan", "cityblock", "chebyshev", "minkowski", "cosine"),
    *("pearson", "spearman", "correlation"),
)
"""The metrics before which features are standardised."""


def _mixture(keys: "MethodKeys") -> Any:
    named = [keys.covariance] if isinstance(keys.covariance, str) else keys.covariance or ["full"]
    families = tuple(each.upper() if len(each) <= 3 else each.lower() for each in named)
    if len(keys.sizes) == len(families) == 1 and families != ("ALL",):
        if keys.criterion:
            raise Idle("criterion", "one K and one covariance family")
        return jostle.GaussianMixture(keys.sizes[0], covariance_type=families[0])
    given = {"n_components": keys.sizes, "criterion": keys.criterion}
    search = jostle.MixtureSearch(covariance_types="all" if families == ("ALL",) else families)
    return search.set_params(**{name: value for name, value in given.items() if value})


def _clusterers() -> Any:
    return import_module("sklearn.cluster")


def _latent(keys: "MethodKeys") -> Any:
    if len(keys.sizes) == 1 and keys.criterion:
        raise Idle("criterion", "one K")
    sizes = keys.sizes[0] if len(keys.sizes) == 1 else keys.sizes or tuple(range(1, 10))
    return jostle.LatentClass(sizes, **keys.given("criterion"))


def _leiden(keys: "MethodKeys") -> Any:
    extra("igraph", "leiden", "--method leiden")
    return jostle.Leiden(**keys.given("resolution", "metric"))


def _tree(keys: "MethodKeys") -> Any:
    return jostle.Hierarchical(keys.size, **keys.given("linkage", "metric"))


# fmt: off
METHODS = {
    "gmm": Method("a Gaussian mixture", ("k", "covariance", "criterion"), _mixture, True),
    "kmeans": Method("k-means", ("k",), lambda keys: jostle.KMeans(keys.size), True),
    "hdbscan": Method("HDBSCAN", (), lambda _: _clusterers().HDBSCAN(copy=True), True),
    "ward": Method(
        "Ward", ("k",), lambda keys: _clusterers().AgglomerativeClustering(keys.size), True
    ),
    "pam": Method(
        "k-medoids", ("k", "metric"),
        lambda keys: jostle.KMedoids(keys.size, **keys.given("metric"))
    ),
    "hierarchical": Method("a tree", ("k", "linkage", "metric"), _tree),
    "lca": Method("latent classes", ("k", "criterion"), _latent),
    "leiden": Method("Leiden", ("resolution", "metric"), _leiden),
}
# fmt: on
Name: TypeAlias = Literal[tuple(METHODS)]  # type: ignore[valid-type]


def _sizes(text: str) -> list[int]:
    if not (sizes := values(text)) or any(type(size) is not int or size < 1 for size in sizes):
        raise ValueError(": a whole number from 1, or a range such as 2-8")
    return sizes


# fmt: off
class MethodKeys(Keys, title="The method"):
    name: Annotated[Name, About(
        f"What clusters: {', '.join(each.prose for each in METHODS.values())}.", flag="--method",
    )] = "gmm"
    k: Annotated[PositiveInt | list[PositiveInt] | None, About(
        "The number of clusters. A mixture selects among several, by default 1 to 9.",
        "K", flag="-k", parse=_sizes,
    )] = None
    covariance: Annotated[str | list[str] | None, About(
        "full (default), tied, diag, spherical or an mclust code. Several, or all, to select.",
        "FAMILY", parse=cells,
    )] = None
    criterion: Annotated[Literal["bic", "icl"] | None, About(
        "What selects the model. Default: bic.", parse=str.lower,
    )] = None
    metric: Annotated[str | None, About(
        "gower, euclidean, pearson, spearman or one of SciPy's. Default: gower for pam or "
        "categories, else euclidean.", "NAME", first_release=False,
    )] = None
    linkage: Annotated[str | None, About(
        "average (default), complete, single, ward, weighted, centroid or median.", "NAME",
        first_release=False,
    )] = None
    resolution: Annotated[float | None, About(
        "Leiden's; a higher one gives more clusters. Default: 1.", "X", first_release=False,
    )] = None
    scale: Annotated[bool, About("Standardise the features.")] = True
    umap: Annotated[int | None, About(
        "Embed in this many dimensions with UMAP first. Needs the umap extra.", "N",
    )] = None
    set: Annotated[dict[str, Any], About(
        "Any other parameter, such as min_cluster_size or umap__min_dist.",
        "NAME=VALUE", parse=by_name(literal), repeats=True,
    )] = {}
    # fmt: on

    @property
    def sizes(self) -> tuple[int, ...]:
        return (self.k,) if isinstance(self.k, int) else tuple(sorted({*(self.k or ())}))

    @property
    def size(self) -> int:
        if len(self.sizes) != 1:
            raise InputError(
                f"The method {self.name} needs one number of clusters, as in -k 3; to compare "
                "several, add --sweep k=2-8."
            )
        return self.sizes[0]

    def given(self, *keys: str) -> dict[str, Any]:
        return {key: getattr(self, key) for key in keys if getattr(self, key) is not None}

    def steps(self, table: TableKind) -> list[Any]:
        method = METHODS[self.name]
        for key in (key for each in METHODS.values() for key in each.takes):
            if key in self.model_fields_set and key not in method.takes:
                raise Idle(key, f"--method {self.name}")
        model, before = method.build(self), []
        if self.umap is not None:
            before.append(extra("umap", "umap", "--umap").UMAP(n_components=self.umap, n_jobs=1))
        if table.distances:
            return self._on_distances([*before, model])
        if table.mixed and self.name == "hierarchical" and self.metric is None:
            model.set_params(metric="gower")
        in_units = self.name != "lca" and getattr(model, "metric", "euclidean") in _IN_UNITS
        if self.scale and in_units and (method.scales_embeddings or not table.embedding):
            before.insert(0, import_module("sklearn.preprocessing").StandardScaler())
        return [*before, model]

    def _on_distances(self, steps: list[Any]) -> list[Any]:
        if self.metric is not None:
            raise Idle("metric", "--distances")
        if self.name == "ward" and len(steps) == 1:
            steps = [jostle.Hierarchical(self.size, "ward")]
        if hasattr(steps[0], "metric"):
            steps[0].set_params(metric="precomputed")
        return steps
