"""The methods that have a name, and their options."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import PositiveInt

import jostle
from jostle.errors import InputError, extra
from jostle.pipeline.settings.declaring import About, Idle, Keys, by_name, cells, literal, values


@dataclass(frozen=True)
class Method:
    prose: str
    takes: tuple[str, ...]  # The keys that are for some methods only.
    build: Callable[["MethodKeys"], Any]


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


METHODS = {
    "gmm": Method("a Gaussian mixture", ("k", "covariance", "criterion"), _mixture),
    "kmeans": Method("k-means", ("k",), lambda keys: jostle.KMeans(keys.size)),
    "hdbscan": Method("HDBSCAN", (), lambda _: _clusterers().HDBSCAN(copy=True)),
    "ward": Method("Ward", ("k",), lambda keys: _clusterers().AgglomerativeClustering(keys.size)),
}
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

    def steps(self) -> list[Any]:
        method = METHODS[self.name]
        for key in (key for each in METHODS.values() for key in each.takes):
            if key in self.model_fields_set and key not in method.takes:
                raise Idle(key, f"--method {self.name}")
        steps = [import_module("sklearn.preprocessing").StandardScaler()] if self.scale else []
        if self.umap is not None:
            steps.append(extra("umap", "umap", "--umap").UMAP(n_components=self.umap, n_jobs=1))
        return [*steps, method.build(self)]
