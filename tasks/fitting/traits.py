"""What a pipeline can do, told without fitting it. Nothing else goes by an estimator's class."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import cluster, mixture
from sklearn.cluster import OPTICS, AffinityPropagation, AgglomerativeClustering, SpectralClustering
from sklearn.compose import ColumnTransformer
from sklearn.impute import KNNImputer, SimpleImputer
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
from jostle.tasks.fitting.estimators import Estimator, parts_of, seed_parameters, size_parameter
from jostle.tasks.status import LATENT

# Each parameter that counts cases, with the least value that its estimators take.
_CASE_COUNTS = {"min_cluster_size": 2, "max_cluster_size": 2, "min_samples": 1, "n_neighbors": 2}
_KEEP_UNITS = ("sklearn.impute", "sklearn.decomposition", "umap")
_WARPING = (
    *("umap", "openTSNE", "pacmap", "phate", "trimap", "sklearn.manifold"),
    *("sklearn.kernel_approximation", "sklearn.decomposition._kernel_pca"),
)
_ANY_TYPE = (
    *("sklearn.compose", "sklearn.pipeline", "sklearn.preprocessing._encoders"),
    *("sklearn.preprocessing._function_transformer", "sklearn.feature_extraction"),
)
_MIXTURES = GaussianMixture | mixture.GaussianMixture | mixture.BayesianGaussianMixture


@dataclass(frozen=True)
class Traits:
    # Of the last step, which clusters
    compiled: bool  # All starts can go to jostle's engine at once. A subclass may fit its own way.
    keeps_parameters: bool  # A fit can be stored, and brought back without fitting.
    takes_weights: bool
    takes_missing: bool
    takes_sparse: bool
    random: bool  # Another random state can change its result.
    sizes: list[int]  # The numbers of clusters that it may be asked for; none if it finds its own.
    keeps_size: bool  # A sound fit has as many clusters as were asked for.
    criterion: str | None  # What selects among its models, if it selects.
    family: str | None  # The covariance family of jostle's own mixture.
    covariance_matrices: bool
    bare_covariances: bool  # It does not say itself when one has collapsed.
    predicts_likeliest: bool
    own_start: bool  # The user says where it begins.
    models: list[Model]  # What jostle can search in its place; none unless it can be warm-started.
    pairwise_bytes: int  # Held for each ordered pair of cases.
    most_pairwise: int | None  # The cases beyond which it works on a random choice of them.
    takes_codes: bool  # Its parameter `categorical` says which features are categories.
    latent: bool
    own_metric: bool  # jostle measures its distances, also to label other cases.
    scales_itself: bool  # The features' units make no difference.
    shares_work: bool  # Its fits to one sample can have work in common.
    on_graph: bool
    # Of the steps before it
    random_preprocessing: bool
    keeps_width: bool
    keeps_units: bool
    only_standardises: bool
    numbers_only: bool  # The first step, or else the model, is known to take nothing else.
    strict_encoder: bool  # It fails on a category that it was not fitted on.
    straight_steps: int  # How many come before the first that can make gaps of its own.
    # Of all steps
    precomputed: bool  # The first takes a matrix of distances.
    rescales: bool
    standardises: bool
    picks_by_name: bool
    misled_by_repeats: bool  # Repeated rows pass for dense spots, or for each other's exemplars.
    uses_umap: bool
    finds_curves: bool  # Its clusters may wind round each other.


def traits(steps: Sequence[Estimator]) -> Traits:
    *before, model = steps
    parts, latent = list(parts_of(steps)), isinstance(model, LatentClass)
    selects = isinstance(model, MixtureSearch) or (latent and np.iterable(model.n_components))
    own_metric = isinstance(model, KMedoids | Hierarchical)
    mixed = latent or (own_metric and model.metric == "gower")
    size = getattr(model, size_parameter(model) or "", None)
    sizes = [int(size)] if isinstance(size, Integral) else []
    families = [model.covariance_type] if isinstance(model, _MIXTURES) else []
    if selects or latent:
        sizes, families = model._candidates()
    tags = get_tags(model).input_tags if hasattr(model, "__sklearn_tags__") else None
    warps = [any(type(p).__module__.startswith(_WARPING) for p in parts_of([s])) for s in before]
    return Traits(
        compiled=type(model) in (GaussianMixture, KMeans),
        keeps_parameters=type(model)
        in (GaussianMixture, MixtureSearch, KMeans, KMedoids, LatentClass),
        takes_weights=has_fit_parameter(model, "sample_weight"),
        takes_missing=bool(tags and tags.allow_nan),
        takes_sparse=bool(tags and tags.sparse),
        random=bool(seed_parameters(model)) and not _has_given_start(model, all),
        sizes=sizes,
        keeps_size=not isinstance(model, mixture.BayesianGaussianMixture),
        criterion=model.criterion if selects else None,
        family=families[0] if type(model) is GaussianMixture else None,
        # The last letter of an mclust code is I where the covariances are diagonal.
        covariance_matrices=any(
            each not in ("diag", "spherical", "E", "V", LATENT) and not str(each).endswith("I")
            for each in families
        ),
        bare_covariances=isinstance(model, mixture.GaussianMixture),
        predicts_likeliest=type(model)
        in (GaussianMixture, mixture.GaussianMixture, MixtureSearch, LatentClass),
        own_start=_has_given_start(model, any),
        models=_searchable(model, sizes, families),
        pairwise_bytes=_pairwise_bytes(model),
        most_pairwise=model.max_cases if isinstance(model, KMedoids) else None,
        takes_codes=mixed or (own_metric and model.metric == "hamming"),
        latent=latent,
        own_metric=own_metric,
        scales_itself=mixed or getattr(model, "metric", "") in ("seuclidean", "mahalanobis"),
        shares_work=isinstance(model, Sharing),
        on_graph=isinstance(model, Leiden),
        precomputed=getattr(steps[0], "metric", "") == "precomputed",
        random_preprocessing=any(map(seed_parameters, before)),
        keeps_width=all(type(step).__name__.endswith(("Scaler", "Imputer")) for step in before),
        keeps_units=all(type(step).__module__.startswith(_KEEP_UNITS) for step in before),
        only_standardises=[type(step) for step in before] == [StandardScaler]
        and bool(before[0].with_mean and before[0].with_std),
        numbers_only=_takes_only_numbers(steps),
        strict_encoder=any(getattr(part, "handle_unknown", "") == "error" for part in parts),
        straight_steps=[*warps, True].index(True),
        rescales=any(type(part).__name__.endswith("Scaler") for part in parts),
        standardises=any(type(step) is StandardScaler for step in steps),
        picks_by_name=any(isinstance(part, ColumnTransformer) for part in parts),
        misled_by_repeats=any(
            case_counts(part) or isinstance(part, AffinityPropagation) for part in parts
        ),
        uses_umap=any(type(part).__module__.startswith("umap.") for part in parts),
        finds_curves=any(warps) or _follows_neighbours(model),
    )


def _takes_only_numbers(steps: Sequence[Estimator]) -> bool:
    first, module = steps[0], type(steps[0]).__module__
    if isinstance(first, SimpleImputer):
        return first.strategy in ("mean", "median") or _takes_only_numbers(steps[1:])
    return module.startswith(("sklearn.", "jostle.", "umap.")) and not module.startswith(_ANY_TYPE)


def _follows_neighbours(model: Estimator) -> bool:
    if isinstance(model, AgglomerativeClustering | Hierarchical):
        return model.linkage == "single" or getattr(model, "connectivity", None) is not None
    return isinstance(model, SpectralClustering | cluster.HDBSCAN) or bool(case_counts(model))


def case_counts(step: Estimator) -> dict[str, int]:
    """The step's parameters that count cases, each with the least value that it takes."""
    # Spectral methods ignore n_neighbors under any other affinity.
    idle = getattr(step, "affinity", "nearest_neighbors") != "nearest_neighbors"
    own = {} if idle or isinstance(step, KNNImputer) else step.get_params(deep=False)
    return {
        name: 2 if isinstance(step, OPTICS) else least
        for name, least in _CASE_COUNTS.items()
        if isinstance(own.get(name), Integral)
    }


def _has_given_start(model: Estimator, wholly: Callable[[Any], bool]) -> bool:
    given = [getattr(model, f"{part}_init", None) for part in ("weights", "means", "precisions")]
    from_array = np.ndim(getattr(model, "init", "")) > 0 and hasattr(model, "predict")
    return from_array or wholly(value is not None for value in given)


def _searchable(model: Estimator, sizes: list[int], families: list[str]) -> list[Model]:
    if type(model) is LatentClass:
        coded: Any = tuple(() if model.categorical is None else model.categorical)
        return [LatentModel(k, LATENT, model.reg_covar, coded, model._polishes) for k in sizes]
    if type(model) in (KMeans, cluster.KMeans):
        return [Model(k, None) for k in sizes]
    if type(model) in (GaussianMixture, MixtureSearch, mixture.GaussianMixture):
        return [Model(k, family, model.reg_covar) for k in sizes for family in families]
    return []


def _pairwise_bytes(model: Estimator) -> int:
    if isinstance(model, Hierarchical):
        return 9 if model.metric == "euclidean" else 17
    if isinstance(model, KMedoids):
        return 12
    if isinstance(model, AgglomerativeClustering):
        return 8 if model.connectivity is None and model.linkage != "single" else 0
    if isinstance(model, SpectralClustering):
        return 0 if model.affinity == "nearest_neighbors" else 24
    return 32 if isinstance(model, AffinityPropagation) else 0
