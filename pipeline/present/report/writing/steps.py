"""A pipeline's steps in prose, from their description in the store."""

from collections.abc import Collection
from string import Formatter
from typing import Any

from jostle.storage.wording import listed

_MIXTURE = "a Gaussian mixture of {n_components} components with {covariance_type} covariances"
_TREE = "hierarchical clustering with {linkage} on {metric}, cut into {n_clusters} clusters"
_PROSE = {
    "StandardScaler": "standardisation",
    "MinMaxScaler": "scaling to a common range",
    "RobustScaler": "scaling by the median and the quartiles",
    "MaxAbsScaler": "scaling by the largest value",
    "Transform": "{kind} of {columns}",
    "TopFeatures": "selection of the {n_features} features with the highest variance",
    "SimpleImputer": "filling of gaps by the {strategy}",
    "OneHotEncoder": "one-hot coding",
    "PCA": "principal component analysis",
    "TruncatedSVD": "a truncated singular value decomposition",
    "UMAP": "a UMAP embedding in {n_components} dimensions (McInnes et al. 2018)",
    "GaussianMixture": f"{_MIXTURE} (Fraley and Raftery 2002)",
    "MixtureSearch": "Gaussian mixtures (Fraley and Raftery 2002)",
    "KMeans": "k-means with {n_clusters} clusters (Lloyd 1982)",
    "KMedoids": "k-medoids with {n_clusters} clusters (Schubert and Rousseeuw 2021) on {metric}",
    "Hierarchical": _TREE,
    "AgglomerativeClustering": _TREE,
    "HDBSCAN": "HDBSCAN with at least {min_cluster_size} cases in a cluster (Campello et al. 2013)",
    "LatentClass": "a latent class model with {n_components} classes (Goodman 1974)",
    "Leiden": "the Leiden algorithm (Traag et al. 2019) at a resolution of {resolution}, on a "
    "graph of {n_neighbors} neighbours by {metric}",
}
_VALUES = {
    "metric": {
        "euclidean": "Euclidean distances",
        "gower": "Gower's distances (Gower 1971)",
        "pearson": "1 less Pearson's correlation",
        "spearman": "1 less Spearman's correlation",
        "precomputed": "the given distances",
    },
    "kind": {
        "log": "taking logarithms",
        "log1p": "taking log(1 + x)",
        "sqrt": "taking square roots",
        "rank": "taking ranks",
        "share": "taking shares, within each case,",
        "clr": "taking centred log-ratios",
        "clip": "clipping, at the 1st and 99th percentiles,",
    },
    "linkage": {"ward": "Ward's linkage (Ward 1963)"},
}
_UNITS = {"metric": "{} distances", "linkage": "{} linkage"}
_TOLD_ELSEWHERE = (
    "categorical",
    "copy",
    "dense",
    "keep_empty_features",
    "covariance_types",
    "criterion",
)
_OWN = ("jostle", "sklearn", "umap")


def in_prose(step: Any, path: str, non_default: Collection[str]) -> str:
    """`path` is where the store's list of parameters that are not at their defaults has it."""
    if not isinstance(step, dict):
        return {"drop": "omission", "passthrough": "no change"}.get(step, str(step))
    package, _, name = str(step.get("class", "")).partition(".")
    if package == "sklearn" and name in ("Pipeline", "ColumnTransformer"):
        return _composite(step, path, non_default)
    form = _PROSE.get(name) if package in _OWN else None
    if name == "Transform" and package == "jostle":
        step = step | {"columns": _spelt(step["columns"] or "all features")}
    if name == "PCA" and isinstance(step.get("n_components"), int) and step["n_components"] > 1:
        form = "reduction to {n_components} principal components"
    told = {field for _, field, *_ in Formatter().parse(form or "") if field}
    if form is None or any(step.get(field) is None for field in told):
        form = ""
        told = set()
    words = form.format_map({field: _value(field, step[field]) for field in told})
    spared = {*told, *_TOLD_ELSEWHERE, *(["n_components"] if name == "MixtureSearch" else [])}
    others = [
        f"{key} set to {_spelt(value)}"
        for key, value in step.items()
        if f"{path}.{key}" in non_default and key not in spared
    ]
    words = words or f"{name} from {package.replace('sklearn', 'scikit-learn')}"
    return words + (f", with {listed(others, 20)}" if others else "")


def _composite(step: dict[str, Any], path: str, non_default: Collection[str]) -> str:
    key = "steps" if "steps" in step else "transformers"
    parts = []
    for at, (_, inner, *columns) in enumerate(step[key] if isinstance(step[key], list) else ()):
        of = f" of {_spelt(columns[0])}" if columns else ""
        parts.append(in_prose(inner, f"{path}.{key}.{at}.1", non_default) + of)
    if step.get("remainder", "drop") != "drop":
        parts.append(f"{in_prose(step['remainder'], f'{path}.remainder', non_default)} of the rest")
    return (" and " if key == "steps" else "; ").join(parts)


def _value(field: str, value: Any) -> str:
    known = _VALUES.get(field, {}).get(value) if isinstance(value, str) else None
    return known or _UNITS.get(field, "{}").format(_spelt(value, " or "))


def _spelt(value: Any, last: str = " and ") -> str:
    if isinstance(value, list):
        return last.join(listed(map(_spelt, value), 20).rsplit(" and ", 1))
    if isinstance(value, dict):
        return str(value.get("class", "given values"))
    return f"{value:g}" if isinstance(value, float) else str(value)
