"""scikit-learn's own checks of the estimator protocol."""

import pytest
from sklearn.utils import estimator_checks

from jostle.tasks.engines.kmeans import KMeans
from jostle.tasks.engines.mixture import GaussianMixture
from jostle.tasks.engines.selection import MixtureSearch

ESTIMATORS = [
    GaussianMixture(),
    GaussianMixture(2, covariance_type="VEV"),
    KMeans(3),
    MixtureSearch((1, 2)),
]


@estimator_checks.parametrize_with_checks(ESTIMATORS)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names_are_held_to(estimator):
    estimator_checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
