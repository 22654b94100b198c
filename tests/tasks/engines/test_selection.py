"""The choice of size and family."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import mixture
from sklearn.base import clone

from jostle.errors import InputError
from jostle.tasks.engines.mixture import GaussianMixture
from jostle.tasks.engines.selection import MixtureSearch


@pytest.mark.parametrize("criterion", ["bic", "icl"])
def test_the_table_holds_the_criteria_of_separate_fits(blobs, draws, criterion):
    X, weights = blobs(400, 3, spread=3)[0], draws(400)
    sizes, names = [4, 1, 3], ["diag", "VEV", "full"]
    search = MixtureSearch(sizes, covariance_types=names, criterion=criterion, random_state=3)
    search.fit(X, sample_weight=weights)
    repeated = np.repeat(X, weights, axis=0)
    models = [GaussianMixture(k, covariance_type=n, random_state=3) for k in sizes for n in names]
    values = [getattr(model.fit(repeated), criterion)(repeated) for model in models]
    assert search._candidates() == (sizes, names)
    assert_allclose(search.criteria_, np.reshape(values, (3, 3)), rtol=1e-12)
    best = models[np.argmin(values)]
    assert search.best_estimator_.get_params() == best.get_params()
    assert search.best_params_ == {"n_components": 3, "covariance_type": best.covariance_type}
    assert search.criterion_ == search.criteria_.min()
    assert search.n_iter_ == best.n_iter_
    assert_array_equal(search.predict_proba(X), best.predict_proba(X))
    assert_array_equal(clone(search).fit_predict(X, sample_weight=weights), best.predict(X))


def test_the_model_that_made_the_data_wins():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 3)) + 8 * np.eye(3)[np.arange(900) % 3]
    search = MixtureSearch(range(1, 6), covariance_types="all", random_state=0).fit(X)
    assert search.criteria_.shape == (5, 14)
    assert search.best_params_ == {"n_components": 3, "covariance_type": "EII"}
    theirs = mixture.GaussianMixture(3, covariance_type="spherical", tol=1e-6, random_state=0)
    assert search.criteria_[2, 1] == pytest.approx(theirs.fit(X).bic(X), abs=1e-3)


def test_a_collapsed_candidate_loses_despite_its_criterion():
    X = np.vstack([np.random.default_rng(0).normal(size=(100, 2)), np.full((20, 2), 9.0)])
    search = MixtureSearch((1, 2), random_state=0).fit(X)
    assert search.criteria_[1, 0] < search.criteria_[0, 0]
    assert search.degenerate_candidates_.tolist() == [[False], [True]]
    assert search.best_params_["n_components"] == 1
    assert not search.degenerate_
    assert MixtureSearch((2, 3), random_state=0).fit(X).degenerate_


def test_candidates_that_cannot_be_fitted_are_left_out():
    X = np.repeat([[0.0], [1.0], [5.0]], 10, axis=0)
    search = MixtureSearch((1, 3, 4), random_state=0).fit(X)
    assert np.isnan(search.criteria_[:, 0]).tolist() == [False, False, True]
    search = MixtureSearch((1, 3, 4), reg_covar=0, random_state=0).fit(X)
    assert np.isnan(search.criteria_[:, 0]).tolist() == [False, True, True]
    with pytest.raises(InputError, match="No candidate"):
        MixtureSearch((3,), reg_covar=0).fit(X)


def test_families_that_coincide_tie_and_the_first_wins(wine):
    names = ["EEE", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV"]
    for order in (names, names[::-1], names[3:]):
        search = MixtureSearch([1], covariance_types=order).fit(wine)
        assert search.best_params_["covariance_type"] == order[0]


def test_an_unconverged_winner_is_reported_without_a_warning(wine):
    assert not MixtureSearch((3,), max_iter=1, random_state=0).fit(wine).converged_


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_components": ()}, "n_components is empty"),
        ({"n_components": (0, 1)}, "n_components must be"),
        ({"n_components": (200,)}, "178 distinct"),
        ({"covariance_types": ("round",)}, "no covariance family"),
        ({"criterion": "aic"}, "criterion must be"),
        ({"tol": -1}, "tol must be"),
    ],
)
def test_bad_parameters_are_named(wine, settings, message):
    with pytest.raises(InputError, match=message):
        MixtureSearch(**settings).fit(wine)
