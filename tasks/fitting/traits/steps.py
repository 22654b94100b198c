"""What one step is and can do, told without fitting it."""

from collections.abc import Callable, Mapping
from inspect import Parameter, signature
from numbers import Integral
from typing import Any

from sklearn import cluster, mixture
from sklearn.cluster import OPTICS, AgglomerativeClustering
from sklearn.decomposition import PCA
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from jostle.tasks.engines.kmeans import KMeans
from jostle.tasks.engines.mixture import GaussianMixture
from jostle.tasks.engines.pairwise.hierarchical import Hierarchical
from jostle.tasks.engines.pairwise.leiden import Leiden
from jostle.tasks.engines.pairwise.medoids import KMedoids
from jostle.tasks.engines.top_features import TopFeatures
from jostle.tasks.engines.transforms import Transform
from jostle.tasks.fitting.traits.structure import Estimator, can_fit

# Each parameter that counts cases, with the least value that its estimators take.
_CASE_COUNTS = {"min_cluster_size": 2, "max_cluster_size": 2, "min_samples": 1, "n_neighbors": 2}

SCALES: dict[type, str] = {
    StandardScaler: "standard",
    RobustScaler: "robust",
    MinMaxScaler: "range",
    MaxAbsScaler: "range",
}
OPTION_CLASSES: dict[str, tuple[type, ...]] = {
    "transform": (Transform,),
    "top_features": (TopFeatures,),
    "scale": tuple(SCALES),
    "pca": (PCA,),
}
_METHOD_KINDS: dict[type, str] = {
    GaussianMixture: "mixture",
    mixture.GaussianMixture: "mixture",
    KMeans: "kmeans",
    cluster.KMeans: "kmeans",
    Hierarchical: "tree",
    AgglomerativeClustering: "tree",
    KMedoids: "medoids",
    cluster.HDBSCAN: "hdbscan",
    Leiden: "leiden",
}

# What it is


def is_simple_imputer(step: Estimator) -> bool:
    """Whether it only fills in missing values, each feature's with one value."""
    return isinstance(step, SimpleImputer)


def is_scaler(step: Estimator) -> bool:
    """Whether it evens out the features' units, to go by its name."""
    return type(step).__name__.endswith("Scaler")


def is_transform(step: Estimator) -> bool:
    """Whether it is jostle's `Transform`."""
    return isinstance(step, Transform)


def option_of(step: Estimator) -> str | None:
    """The option of the preprocessing that gives such a step, if any does."""
    return next((name for name, kinds in OPTION_CLASSES.items() if type(step) in kinds), None)


def scale_of(step: Estimator) -> str | None:
    """The value of the option "scale" that gives such a step, if any does."""
    return SCALES.get(type(step))


def kind_of_method(model: Estimator) -> str | None:
    """Under one name for jostle's class and for scikit-learn's. None for any other."""
    return _METHOD_KINDS.get(type(model))


def keeps_columns(step: Estimator) -> bool:
    """Whether each feature stays one column, in its place."""
    return is_transform(step) or type(step).__name__.endswith(("Scaler", "Imputer"))


def is_same_method(model: Estimator, other: Estimator) -> bool:
    """Whether both have the very same class and, if it is scikit-learn's tree, the same linkage."""
    if type(model) is not type(other):
        return False
    # That class goes by the name "ward" only with Ward's linkage.
    return type(model) is not AgglomerativeClustering or model.linkage == other.linkage


# Its methods


def can_predict(model: Estimator) -> bool:
    """Whether it can label cases that it was not fitted on."""
    return hasattr(model, "predict")


def has_posteriors(model: Estimator) -> bool:
    """Whether it gives each case's probability of each cluster."""
    return hasattr(model, "predict_proba")


def can_fit_predict(model: Estimator) -> bool:
    """Whether it fits and labels the same cases in one call."""
    return hasattr(model, "fit_predict")


def can_transform(step: Estimator) -> bool:
    """Whether it can transform cases that it was not fitted on."""
    return hasattr(step, "transform")


def can_fit_transform(step: Estimator) -> bool:
    """Whether it fits and transforms the same cases in one call."""
    return hasattr(step, "fit_transform")


def gives_labels(model: Estimator) -> bool:
    """Whether it can be the last step. One that has only `fit` is trusted to set `labels_`."""
    if can_fit_predict(model) or can_predict(model):
        return True
    return can_fit(model) and not can_transform(model)


def fit_methods(model: Estimator) -> list[Callable[..., Any]]:
    """Those of `fit` and `fit_predict` that the model has, in that order."""
    return [getattr(model, name) for name in ("fit", "fit_predict") if hasattr(model, name)]


def fit_refusal(model: Estimator, arguments: Mapping[str, Any]) -> str | None:
    """Python's words for why the model cannot be fitted with these arguments, or None if it can."""
    for method in fit_methods(model):
        try:
            signature(method).bind_partial(None, **arguments)  # None stands for the table.
        except TypeError as error:
            return str(error)
    return None


def taken_by(method: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the arguments that an estimator's method names in its signature."""
    if not arguments:  # The usual case, and reading a signature is slow.
        return {}
    names = signature(method).parameters
    return {name: value for name, value in arguments.items() if name in names}


# Its parameters


def parameter_defaults(kind: Callable[..., Any]) -> dict[str, Any]:
    """Each parameter of a class, with its default or else `inspect.Parameter.empty`."""
    return {name: each.default for name, each in signature(kind).parameters.items()}


def own_defaults(step: Estimator) -> dict[str, Any]:
    """The `parameter_defaults` of the step's class."""
    return parameter_defaults(type(step))


def parameter_default(step: Estimator, name: str) -> Any:
    """The default of a parameter, also of a nested one, or else `inspect.Parameter.empty`."""
    path, _, own_name = name.rpartition("__")
    owner = step.get_params()[path] if path else step
    return own_defaults(owner).get(own_name, Parameter.empty)


def seed_parameters(step: Estimator) -> list[str]:
    """The names of the step's random states, nested ones too."""
    return sorted(name for name in step.get_params() if name.split("__")[-1] == "random_state")


def size_parameter(model: Estimator) -> str | None:
    """The name of the parameter that sets the number of clusters, if there is one."""
    # Where there are both, as in spectral clustering, n_components counts something else.
    for name in ("n_clusters", "n_components"):
        if hasattr(model, name):
            return name
    return None


def case_counts(step: Estimator) -> dict[str, int]:
    """The step's parameters that count cases, each with the least value that it takes."""
    # Spectral methods ignore n_neighbors under any other affinity.
    if getattr(step, "affinity", "nearest_neighbors") != "nearest_neighbors":
        return {}
    # An imputer's neighbours only fill in values, and do not decide what counts as dense.
    if isinstance(step, KNNImputer):
        return {}
    parameters = step.get_params(deep=False)
    return {
        name: 2 if isinstance(step, OPTICS) else least  # OPTICS refuses min_samples=1.
        for name, least in _CASE_COUNTS.items()
        if isinstance(parameters.get(name), Integral)
    }


# How it measures distances


def takes_metric(step: Estimator) -> bool:
    """Whether it has the parameter `metric`, which may then be set to "precomputed"."""
    return hasattr(step, "metric")


def stated_metric(step: Estimator) -> Any:
    """The value of its parameter `metric`, a name or a function. None if it has none."""
    return getattr(step, "metric", None)


def metric_of(step: Estimator) -> Any:
    """The metric that it states, or else "euclidean"."""
    return stated_metric(step) or "euclidean"


def has_default_metric(step: Estimator) -> bool:
    """Whether a step that takes a metric was left with that of its class."""
    return bool(step.metric == own_defaults(step)["metric"])


def distance_parameters(model: Estimator) -> dict[str, Any]:
    """Every parameter that bears on its distances, with None for one that it does not have."""
    names = ("metric", "metric_params", "p", "categorical", "asymmetric")
    return {name: getattr(model, name, None) for name in names}


def takes_affinities(step: Estimator) -> bool:
    """Whether it is set to take a precomputed matrix of affinities in place of features."""
    return "precomputed" in str(getattr(step, "affinity", ""))
