"""What a whole pipeline can do, told without fitting it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import cluster, mixture
from sklearn.cluster import AffinityPropagation, AgglomerativeClustering, SpectralClustering
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.neighbors import BallTree
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from jostle.tasks.engines.kmeans import KMeans
from jostle.tasks.engines.mixed.landscape import LatentModel
from jostle.tasks.engines.mixed.latent import LatentClass
from jostle.tasks.engines.mixture import GaussianMixture
from jostle.tasks.engines.optima import Model
from jostle.tasks.engines.pairwise.hierarchical import Hierarchical
from jostle.tasks.engines.pairwise.leiden import Leiden
from jostle.tasks.engines.pairwise.medoids import KMedoids
from jostle.tasks.engines.selection import MixtureSearch
from jostle.tasks.engines.sharing import Sharing
from jostle.tasks.engines.top_features import TopFeatures
from jostle.tasks.engines.transforms import Transform
from jostle.tasks.fitting.traits.steps import (
    can_predict,
    case_counts,
    is_scaler,
    keeps_columns,
    seed_parameters,
    size_parameter,
    stated_metric,
)
from jostle.tasks.fitting.traits.structure import Estimator, parts_of
from jostle.tasks.status import LATENT

# Steps are known by the beginning of their module's name, so that no library need be imported.
_KEEP_UNITS = ("sklearn.impute", "sklearn.decomposition", "umap")
_WARPING = (
    "umap",
    "openTSNE",
    "pacmap",
    "phate",
    "trimap",
    "sklearn.manifold",
    "sklearn.kernel_approximation",
    "sklearn.decomposition._kernel_pca",
)
_ANY_TYPE = (
    "sklearn.compose",
    "sklearn.pipeline",
    "sklearn.preprocessing._encoders",
    "sklearn.preprocessing._function_transformer",
    "sklearn.feature_extraction",
)
_MIXTURES = GaussianMixture | mixture.GaussianMixture | mixture.BayesianGaussianMixture
# These go by the very class, since a subclass may fit or predict in its own way.
_COMPILED = (GaussianMixture, KMeans)
_KEEP_PARAMETERS = (GaussianMixture, MixtureSearch, KMeans, KMedoids, LatentClass)
_PREDICT_LIKELIEST = (GaussianMixture, mixture.GaussianMixture, MixtureSearch, LatentClass)


@dataclass(frozen=True)
class Traits:
    """What jostle needs to know of a pipeline. Its last step, which clusters, is the model."""

    # Of the model
    compiled: bool  # It is jostle's mixture or k-means, whose fits are all kernel.
    batched: bool  # All starts can go to jostle's engine at once.
    keeps_parameters: bool  # A fit can be stored, and brought back without fitting.
    assumes_bells: bool  # It fits means, so a long tail passes for a cluster.
    takes_weights: bool  # Its `fit` has the argument `sample_weight`.
    takes_missing: bool  # Its tags say that it takes missing values.
    takes_sparse: bool  # Its tags say that it takes a sparse matrix.
    random: bool  # Another random state can change its result.
    sizes: list[int]  # The numbers of clusters that it may be asked for; none if it finds its own.
    keeps_size: bool  # A sound fit has as many clusters as were asked for.
    criterion: str | None  # What selects among its models, if it selects.
    family: str | None  # The covariance family of jostle's own mixture.
    covariance_matrices: bool  # It estimates whole covariance matrices, not only variances.
    bare_covariances: bool  # It does not say itself when a covariance has collapsed.
    predicts_likeliest: bool  # Its `predict` gives the cluster with the highest posterior.
    own_start: bool  # The user says where it begins.
    models: list[Model]  # What jostle can search in its place; none unless it can be warm-started.
    pairwise_bytes: int  # The memory that a fit holds for each ordered pair of cases.
    most_pairwise: int | None  # The cases beyond which it works on a random choice of them.
    takes_codes: bool  # Its parameter `categorical` says which features are categories.
    latent: bool  # It is jostle's latent class model.
    own_metric: bool  # jostle measures its distances, also to label other cases.
    scales_itself: bool  # The features' units make no difference.
    shares_work: bool  # Its fits to one sample can have work in common.
    on_graph: bool  # It is jostle's Leiden, which clusters a graph of neighbours.
    # Of the steps before the model
    random_preprocessing: bool  # One of them has a random state.
    keeps_width: bool  # They only transform, scale or impute, so each feature stays one column.
    most_features: int | None  # How many `TopFeatures` keeps, if nothing else changes the width.
    picks_features: bool  # One is a `TopFeatures`.
    keeps_codes: bool  # They are all a `Transform`, which leaves categories as they are.
    keeps_units: bool  # None of them evens out the features' units.
    only_standardises: bool  # There is one, a `StandardScaler` that centres and scales.
    numbers_only: bool  # The first step, or else the model, is known to take nothing else.
    strict_encoder: bool  # One fails on a category that it was not fitted on.
    straight_steps: int  # How many come before the first that warps the space, as UMAP does.
    # Of all steps
    precomputed: bool  # The first takes a matrix of distances.
    rescales: bool  # There is a scaler of any kind, perhaps nested in a step.
    standardises: bool  # One of the steps is a `StandardScaler`.
    picks_by_name: bool  # There is a `ColumnTransformer`, which may need the columns' names.
    misled_by_repeats: bool  # Repeated rows pass for dense spots, or for each other's exemplars.
    uses_umap: bool  # One of them, or a part of one, is from umap-learn.


def traits(steps: Sequence[Estimator]) -> Traits:
    """The traits of a pipeline's steps, as `steps_of` lists them."""
    *before, model = steps
    parts = list(parts_of(steps))
    latent = isinstance(model, LatentClass)
    selects = isinstance(model, MixtureSearch) or (latent and np.iterable(model.n_components))
    is_own_latent = type(model) is LatentClass
    own_metric = isinstance(model, KMedoids | Hierarchical)
    mixed = latent or (own_metric and model.metric == "gower")
    sizes, families = _sizes_and_families(model)
    tags = get_tags(model).input_tags if hasattr(model, "__sklearn_tags__") else None
    warps = [_warps(step) for step in before]
    reshaping = [step for step in before if not keeps_columns(step)]
    only_narrows = [type(step) for step in reshaping] == [TopFeatures]
    return Traits(
        compiled=type(model) in _COMPILED,
        batched=type(model) in _COMPILED or (is_own_latent and not selects and model.init is None),
        keeps_parameters=type(model) in _KEEP_PARAMETERS,
        assumes_bells=bool(families) or _minimises_squares(model),
        takes_weights=has_fit_parameter(model, "sample_weight"),
        takes_missing=bool(tags and tags.allow_nan),
        takes_sparse=bool(tags and tags.sparse),
        random=bool(seed_parameters(model)) and not _has_given_start(model, all),
        sizes=sizes,
        keeps_size=not isinstance(model, mixture.BayesianGaussianMixture),
        criterion=model.criterion if selects else None,
        family=families[0] if type(model) is GaussianMixture else None,
        covariance_matrices=any(map(_has_matrices, families)),
        bare_covariances=isinstance(model, mixture.GaussianMixture),
        predicts_likeliest=type(model) in _PREDICT_LIKELIEST,
        own_start=_has_given_start(model, any),
        models=_searchable(model, sizes, families),
        pairwise_bytes=_pairwise_bytes(model),
        most_pairwise=model.max_cases if isinstance(model, KMedoids) else None,
        takes_codes=mixed or (own_metric and model.metric == "hamming"),
        latent=latent,
        own_metric=own_metric,
        scales_itself=mixed or stated_metric(model) in ("seuclidean", "mahalanobis"),
        shares_work=isinstance(model, Sharing),
        on_graph=isinstance(model, Leiden),
        random_preprocessing=any(map(seed_parameters, before)),
        keeps_width=not reshaping,
        most_features=reshaping[0].n_features if only_narrows else None,
        picks_features=any(isinstance(step, TopFeatures) for step in before),
        keeps_codes=all(isinstance(step, Transform) for step in before),
        keeps_units=all(type(step).__module__.startswith(_KEEP_UNITS) for step in before),
        only_standardises=_only_standardises(before),
        numbers_only=_takes_only_numbers(steps),
        strict_encoder=any(getattr(part, "handle_unknown", "") == "error" for part in parts),
        straight_steps=warps.index(True) if any(warps) else len(before),
        precomputed=stated_metric(steps[0]) == "precomputed",
        rescales=any(map(is_scaler, parts)),
        standardises=any(type(step) is StandardScaler for step in steps),
        picks_by_name=any(isinstance(part, ColumnTransformer) for part in parts),
        misled_by_repeats=any(
            case_counts(part) or isinstance(part, AffinityPropagation) for part in parts
        ),
        uses_umap=any(type(part).__module__.startswith("umap.") for part in parts),
    )


def _sizes_and_families(model: Estimator) -> tuple[list[int], list[str]]:
    """The numbers of clusters and the covariance families that the model is asked to fit."""
    if isinstance(model, MixtureSearch | LatentClass):
        return model._candidates()
    name = size_parameter(model)
    size = getattr(model, name) if name else None
    sizes = [int(size)] if isinstance(size, Integral) else []
    families = [model.covariance_type] if isinstance(model, _MIXTURES) else []
    return sizes, families


def _minimises_squares(model: Estimator) -> bool:
    is_ward = getattr(model, "linkage", "") == "ward"
    return is_ward or isinstance(model, KMeans | cluster.KMeans | cluster.MiniBatchKMeans)


def _has_matrices(family: str) -> bool:
    """Whether a family's covariances are whole matrices."""
    # The last letter of an mclust code is I where the covariances are diagonal.
    return family not in ("diag", "spherical", "E", "V", LATENT) and not str(family).endswith("I")


def _warps(step: Estimator) -> bool:
    """Whether the step, or a part of it, is an embedding that can open gaps between cases."""
    return any(type(part).__module__.startswith(_WARPING) for part in parts_of([step]))


def _only_standardises(before: Sequence[Estimator]) -> bool:
    if [type(step) for step in before] != [StandardScaler]:
        return False
    return bool(before[0].with_mean and before[0].with_std)


def _takes_only_numbers(steps: Sequence[Estimator]) -> bool:
    """False for a step from an unknown library, which may take text or categories."""
    first = steps[0]
    if isinstance(first, SimpleImputer):
        # Its other strategies pass any type on to the next step.
        return first.strategy in ("mean", "median") or _takes_only_numbers(steps[1:])
    module = type(first).__module__
    return module.startswith(("sklearn.", "jostle.", "umap.")) and not module.startswith(_ANY_TYPE)


def _has_given_start(model: Estimator, any_or_all: Callable[[Any], bool]) -> bool:
    """Whether the user gave an array as `init`, or any or all of a mixture's first parameters."""
    given = [getattr(model, f"{part}_init", None) for part in ("weights", "means", "precisions")]
    from_array = np.ndim(getattr(model, "init", "")) > 0 and can_predict(model)
    return from_array or any_or_all(value is not None for value in given)


def _searchable(model: Estimator, sizes: list[int], families: list[str]) -> list[Model]:
    """The models of jostle's engines that have the same optima as the estimator."""
    if type(model) is LatentClass:
        coded: Any = tuple(() if model.categorical is None else model.categorical)
        return [LatentModel(k, LATENT, model.reg_covar, coded, model._polishes) for k in sizes]
    if type(model) in (KMeans, cluster.KMeans):
        return [Model(k, None) for k in sizes]
    if type(model) in (GaussianMixture, MixtureSearch, mixture.GaussianMixture):
        return [Model(k, family, model.reg_covar) for k in sizes for family in families]
    return []


def _pairwise_bytes(model: Estimator) -> int:
    """The bytes that a fit holds for each ordered pair of cases, or 0 if it holds no pairs."""
    if isinstance(model, Hierarchical):
        return 9 if model.metric == "euclidean" else 17
    if isinstance(model, KMedoids):
        return 12
    if isinstance(model, AgglomerativeClustering):
        return 8 if model.connectivity is None and model.linkage != "single" else 0
    if isinstance(model, cluster.HDBSCAN):
        has_tree = model.metric in BallTree.valid_metrics and model.algorithm != "brute"
        return 0 if has_tree else 20
    if isinstance(model, SpectralClustering):
        return 0 if model.affinity == "nearest_neighbors" else 24
    return 32 if isinstance(model, AffinityPropagation) else 0
