"""The options of the methods that have a name."""

from importlib import import_module
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

from pydantic import PositiveInt

import jostle
from jostle.errors import extra
from jostle.pipeline.settings.declaring import About, Keys, by_name, values
from jostle.pipeline.study.methods import METHODS, Idle, Wanted
from jostle.pipeline.study.spelling import cells, literal


class TableKind(NamedTuple):
    """What a method's defaults depend on."""

    distances: bool = False
    mixed: bool = False
    embedding: bool = False
    by_names: bool = False  # As in `Chosen`.
    sparse: bool = False
    components: int = 0  # To how many a sparse table is reduced first.


BEFORE_THE_METHOD = ("transform", "top_features", "scale", "pca", "umap")

Name: TypeAlias = Literal[tuple(METHODS)]  # type: ignore[valid-type]


def _sizes(text: str) -> list[int]:
    sizes = values(text)
    if not sizes or any(type(size) is not int or size < 1 for size in sizes):
        raise ValueError(": a whole number from 1, or a range such as 2-8")
    return sizes


# fmt: off
class MethodKeys(Keys, title="The method"):
    name: Annotated[Name, About(
        f"What clusters: {', '.join(each.prose for each in METHODS.values())}. With no option of "
        "a method, the command sweeps those that suit the table.", flag="--method",
    )] = "gmm"
    k: Annotated[PositiveInt | list[PositiveInt] | None, About(
        "The number of clusters. gmm and lca select among several, by default 1 to 9. Without it, "
        "the command sweeps the others over 2 to 8.",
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
        "categories, else euclidean.", "NAME",
    )] = None
    linkage: Annotated[str | None, About(
        "average (default), complete, single, ward, weighted, centroid or median.", "NAME",
    )] = None
    resolution: Annotated[float | None, About(
        "Leiden's; a higher one gives more clusters. Default: 1.", "X",
    )] = None
    transform: Annotated[str | list[str] | None, About(
        "First take log, log1p, sqrt, rank, share, clr or clip, of all features or as in log:A,B.",
        "KIND[:A,B]", repeats=True, example='["log:a,b"]',
    )] = None
    top_features: Annotated[PositiveInt | None, About(
        "Then keep this many features, those that vary most in each sample.", "N", parse=literal,
    )] = None
    scale: Annotated[Literal["standard", "robust", "range", "none"] | bool | None, About(
        "Then divide by the sd, the interquartile range or the range. Default: standard, unless "
        "the features are an embedding or the top ones, or the metric needs them raw.",
        off="The same as --scale none.", example='"standard"',
    )] = None
    pca: Annotated[PositiveInt | None, About(
        "Then take this many principal components.", "N", parse=literal,
    )] = None
    umap: Annotated[int | None, About(
        "Then embed in this many dimensions with UMAP. Needs the umap extra.", "N",
    )] = None
    set: Annotated[dict[str, Any], About(
        "Any other parameter, such as min_cluster_size or umap__min_dist.",
        "NAME=VALUE", parse=by_name(literal), repeats=True,
    )] = {}
    # fmt: on

    @property
    def wanted(self) -> Wanted:
        sizes = (self.k,) if isinstance(self.k, int) else tuple(sorted({*(self.k or ())}))
        options = self.model_dump(exclude={"k", "set", *BEFORE_THE_METHOD})
        return Wanted(sizes=sizes, **options)

    @property
    def parameters(self) -> list[str]:
        """Those of the pipeline to which these keys give a value, as a sweep would name them."""
        titles = {
            "covariance": "covariance_type",
            "top_features": "topfeatures__n_features",
            "transform": "transform__kind",
            "pca": "pca__n_components",
            "umap": "umap__n_components",
        }
        keys = self.model_fields_set - {"name", "scale", "set"}
        by_name = ["linkage"] if self.name == "ward" else []
        return [*(titles.get(key, key) for key in keys), *by_name, *self.set]

    def for_method(self, name: str) -> "MethodKeys":
        """These keys for one method of a sweep, less those that are for others."""
        idle = {key for each in METHODS.values() for key in each.takes} - {*METHODS[name].takes}
        return MethodKeys(name=name, **self.model_dump(exclude={"name", *idle}, exclude_unset=True))

    def steps(self, table: TableKind) -> list[Any]:
        """With a scaler wherever one is possible, so that its parameters can be set."""
        from jostle.pipeline.study.preprocessing import with_option  # It loads scikit-learn.

        method = METHODS[self.name]
        for key in (key for each in METHODS.values() for key in each.takes):
            if key in self.model_fields_set and key not in method.takes:
                raise Idle(key, f"--method {self.name}")
        model = self.wanted.build()
        before = []
        if self.umap is not None:
            before.append(extra("umap", "umap", "--umap").UMAP(n_components=self.umap, n_jobs=1))
        if self.names_scaler and (table.distances or self.name == "lca"):
            raise Idle("scale", "--distances" if table.distances else "--method lca")
        values = self.model_dump(include={"transform", "top_features", "pca"}, exclude_none=True)
        if table.distances and values:
            raise Idle(next(iter(values)), "--distances")
        if table.distances:
            return self._on_distances([*before, model])
        if table.mixed and self.name == "hierarchical" and self.metric is None:
            model.set_params(metric="gower")
        # Components are axes in one unit, and so are standardised only on request.
        unscaled = not self.names_scaler if table.components else self.scale in (False, "none")
        if self.name != "lca" and not unscaled:
            values["scale"] = self.scale if self.names_scaler else "standard"
        steps = [*before, model]
        if table.components:
            steps = with_option(steps, "scale", values.pop("scale", None))
            steps.insert(0, import_module("sklearn.decomposition").TruncatedSVD(table.components))
        for option, value in values.items():
            steps = with_option(steps, option, value)
        return steps

    @property
    def names_scaler(self) -> bool:
        return self.scale not in (None, True, False, "none")

    def wants_scaler(self, steps: list[Any], table: TableKind, after_top: bool) -> bool:
        """Before these steps, which have all their parameters, and perhaps after `TopFeatures`."""
        from jostle.pipeline.study.defaults.scaling import depends_on_units  # It loads SciPy.

        if self.names_scaler:
            return True
        if table.by_names:
            spared = table.embedding and not METHODS[self.name].scaled_embeddings
            return all(map(depends_on_units, steps)) and not spared
        # To pick features by their variance is to take them for being in one unit.
        in_one_unit = table.embedding or after_top
        return depends_on_units(steps[0]) and (self.scale is True or not in_one_unit)

    def _on_distances(self, steps: list[Any]) -> list[Any]:
        from jostle.tasks.fitting.traits.steps import takes_metric  # It loads scikit-learn.

        if self.metric is not None:
            raise Idle("metric", "--distances")
        if self.name == "ward" and len(steps) == 1:
            steps = [jostle.Hierarchical(self.wanted.size, "ward")]
        if takes_metric(steps[0]):
            steps[0].set_params(metric="precomputed")
        return steps
