"""What a fitted model tells of its fit.

All of it is read from attributes, since warnings cannot be traced to a fit across threads.
"""

import numpy as np

from jostle.tasks.fitting.traits.structure import Estimator
from jostle.tasks.fitting.traits.whole import Traits

_BY_CLUSTER = ("weights_", "means_", "cluster_centers_", "medoid_indices_", "_medoids")
_COVARIANCES = ("covariances_", "precisions_", "precisions_cholesky_")


def keeps_labels(model: Estimator) -> bool:
    """Whether it holds the labels of the cases that it was fitted on, in `labels_`."""
    return hasattr(model, "labels_")


def selected_model(model: Estimator) -> Estimator:
    """The fitted model that a selection chose, or else the model itself."""
    return getattr(model, "best_estimator_", model)


def objective_of(model: Estimator) -> float | None:
    """The training objective, signed so that higher is better. None if the model has none."""
    if hasattr(model, "lower_bound_"):
        return float(model.lower_bound_)
    if hasattr(model, "modularity_"):
        return float(model.modularity_)
    if hasattr(model, "inertia_"):
        return float(-model.inertia_)
    return None


def iterations_of(model: Estimator) -> int:
    """The number of iterations that the fit took, or 0 if the model does not say."""
    return int(np.max(getattr(model, "n_iter_", 0) or 0))


def has_converged(model: Estimator, iterations: int) -> bool:
    """What the model says, or else whether it stopped before its limit of iterations."""
    limit = getattr(model, "max_iter", None)
    return bool(getattr(model, "converged_", not limit or iterations < limit))


def says_degenerate(model: Estimator) -> bool:
    """Whether the model itself marks its fit as degenerate, as jostle's own can."""
    return bool(getattr(model, "degenerate_", False))


def has_collapsed(model: Estimator, traits: Traits) -> bool:
    """Whether the fit is degenerate, by the model's own word or else by its covariances."""
    if not traits.bare_covariances:
        return says_degenerate(model)
    variances = model.covariances_
    if model.covariance_type in ("full", "tied"):
        variances = np.linalg.eigvalsh(variances)
    # In some direction, the data add next to nothing to the regularisation.
    return bool(variances.min() <= 1.001 * model.reg_covar)


def attributes_by_cluster(model: Estimator) -> list[str]:
    """The attributes of a mixture, k-means or k-medoids that have a row for each cluster."""
    # Under "tied" all clusters share one covariance.
    shares_covariance = getattr(model, "covariance_type", "tied") == "tied"
    names = _BY_CLUSTER if shares_covariance else _BY_CLUSTER + _COVARIANCES
    return [name for name in vars(model) if name in names]
