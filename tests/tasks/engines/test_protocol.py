"""scikit-learn's own checks of the estimator protocol."""

import pytest
from sklearn.utils import estimator_checks

from jostle import Hierarchical, KMedoids, LatentClass, Leiden
from jostle.tasks.engines.kmeans import KMeans
from jostle.tasks.engines.mixture import GaussianMixture
from jostle.tasks.engines.selection import MixtureSearch

ESTIMATORS = [
    GaussianMixture(),
    GaussianMixture(2, covariance_type="VEV"),
    KMeans(3),
    MixtureSearch((1, 2)),
    Hierarchical(3),
    Leiden(0.2),
    KMedoids(3),
    KMedoids(3, "euclidean"),
    LatentClass(),
]


def excused(estimator):
    """For these two, weights are held to repeated rows from the same start, in their own tests."""
    why = "A seed draws its start by row, so repeating rows gives another start."
    by_row = isinstance(estimator, KMedoids | LatentClass)
    return {"check_sample_weight_equivalence_on_dense_data": why} if by_row else {}


@estimator_checks.parametrize_with_checks(ESTIMATORS, expected_failed_checks=excused)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names_are_held_to(estimator):
    estimator_checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
