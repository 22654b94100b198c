"""The mixture against scikit-learn, SciPy and its own promises."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn import mixture
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from jostle.errors import InputError
from jostle.tasks.engines.mixture import GaussianMixture

WORDS = ["full", "tied", "diag", "spherical"]
STARTS = ["kmeans", "k-means++", "random_from_data", "random"]
FITTED = ["weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_"]

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def start_of(model):
    return {
        "weights_init": model.weights_,
        "means_init": model.means_,
        "precisions_init": model.precisions_,
    }


def rough_start(X, k, family="full", seed=0):
    model = mixture.GaussianMixture(k, covariance_type=family, max_iter=1, random_state=seed)
    return start_of(model.fit(X)) | {"covariance_type": family}


# Every remainder of the register blocks, and enough features for several blocks.
@pytest.mark.parametrize("d", [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 23])
@pytest.mark.parametrize("family", WORDS)
def test_steps_equal_scikit_learns_on_repeated_rows(blobs, draws, family, d):
    X, weights = blobs(500, d, spread=2 / np.sqrt(d))[0], draws(500)
    settings = rough_start(X, 3, family) | {"tol": 0, "max_iter": 30}
    ours = GaussianMixture(3, **settings).fit(X, sample_weight=weights)
    repeated = np.repeat(X, weights, axis=0)
    theirs = mixture.GaussianMixture(3, **settings).fit(repeated)
    for name in [*FITTED, "lower_bound_", "n_iter_"]:
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-8, atol=1e-10)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)
    assert_allclose(ours.score_samples(X), theirs.score_samples(X), rtol=1e-9)
    for name in ["score", "aic", "bic"]:
        expected = getattr(theirs, name)(repeated)
        assert getattr(ours, name)(X, sample_weight=weights) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("family", WORDS)
def test_a_quick_fit_stops_where_scikit_learn_does(blobs, family):
    X = blobs(600, 4, spread=1.9)[0]
    settings = rough_start(X, 3, family) | {"tol": 1e-6}
    ours, theirs = GaussianMixture(3, **settings), mixture.GaussianMixture(3, **settings)
    assert 2 < ours.fit(X).n_iter_ == theirs.fit(X).n_iter_ <= 20
    assert ours.converged_
    assert ours.lower_bound_ == pytest.approx(theirs.lower_bound_, abs=1e-12)


@pytest.mark.parametrize("family", WORDS)
def test_leaps_save_passes_and_reach_the_optimum_of_plain_em(blobs, family):
    passes = []
    for seed in range(4):
        X = blobs(1500, 3, spread=1.0, seed=seed)[0]
        settings = rough_start(X, 3, family) | {"tol": 1e-8, "max_iter": 5000}
        ours = GaussianMixture(3, **settings).fit(X)
        plain = mixture.GaussianMixture(3, **settings).fit(X)
        assert ours.converged_
        assert ours.lower_bound_ == pytest.approx(plain.lower_bound_, abs=1e-5)
        assert np.mean(ours.predict(X) == plain.predict(X)) > 0.98
        further = mixture.GaussianMixture(3, **settings | start_of(ours) | {"max_iter": 1}).fit(X)
        assert abs(further.score(X) - ours.score(X)) < 1e-8
        passes.append((ours.n_iter_, plain.n_iter_))
    leaping, stepping = np.sum(passes, axis=0)
    assert leaping < 0.7 * stepping


@pytest.mark.parametrize("family", ["VVV", "VEI", "EVE", "VVE", "VEV"])
def test_more_passes_never_lose_likelihood_or_pass_the_limit(blobs, family):
    X = blobs(400, 3, spread=0.7)[0]
    settings = {"covariance_type": family, "tol": 1e-14, "reg_covar": 0, "random_state": 0}
    fits = [GaussianMixture(4, max_iter=n, **settings).fit(X) for n in range(1, 60)]
    assert [fit.n_iter_ for fit in fits] == list(range(1, 60))
    assert np.diff([fit.lower_bound_ for fit in fits]).min() > -1e-12
    assert all(fit.score(X) > fit.lower_bound_ - 1e-12 for fit in fits)


def test_densities_and_icl_agree_with_scipy_far_into_the_tails(blobs, draws):
    X, weights = blobs(300, 3)[0], draws(300)
    model = GaussianMixture(3, random_state=0).fit(X)
    parts = zip(model.weights_, model.means_, model.covariances_, strict=True)
    joint = np.array([np.log(p) + multivariate_normal(m, c).logpdf(5 * X) for p, m, c in parts]).T
    total = logsumexp(joint, axis=1)
    assert_allclose(model.score_samples(5 * X), total, rtol=1e-13)
    expected = np.exp(joint - total[:, None])
    assert expected.min() < 1e-100
    assert_allclose(model.predict_proba(5 * X), expected, rtol=1e-10, atol=1e-300)
    icl = -2 * weights @ joint.max(axis=1) + 29 * np.log(300)
    assert model.icl(5 * X, sample_weight=weights) == pytest.approx(icl, rel=1e-12)


@pytest.mark.parametrize("init", STARTS)
def test_weights_equal_repeated_rows_in_any_order(wine, draws, init):
    weights = draws(len(wine))
    X = np.where(weights[:, None] > 0, wine, 1e300)
    repeated = np.random.default_rng(0).permutation(np.repeat(wine, weights, axis=0))
    first = GaussianMixture(3, init=init, random_state=4).fit(X, sample_weight=weights)
    second = GaussianMixture(3, init_params=init, random_state=4).fit(repeated)
    for name in [*FITTED, "lower_bound_", "n_iter_"]:
        assert_array_equal(getattr(first, name), getattr(second, name))
    assert first.bic(X, sample_weight=weights) == pytest.approx(second.bic(repeated))


def test_the_scale_of_the_weights_does_not_matter(wine):
    weights = np.random.default_rng(0).uniform(size=len(wine))
    model = GaussianMixture(3, random_state=0)
    means = model.fit(wine, sample_weight=weights).means_
    assert_allclose(model.fit(wine, sample_weight=weights * 1e-20).means_, means, atol=1e-10)
    assert not model.degenerate_


@pytest.mark.parametrize("init", STARTS)
def test_every_kind_of_start_varies_with_the_seed_and_finds_clear_clusters(blobs, init):
    X, labels = blobs(300, 2, spread=8)
    steps = [GaussianMixture(5, init=init, max_iter=1, random_state=s).fit(X) for s in range(5)]
    assert len({fit.lower_bound_ for fit in steps}) > 1
    found = GaussianMixture(3, init=init, n_init=10, random_state=0).fit_predict(X)
    assert adjusted_rand_score(labels, found) > 0.98


def test_labels_start_from_the_moments_of_their_groups(blobs, draws):
    (X, labels), weights = blobs(300, 3), draws(300)
    groups = [np.repeat(X, weights * (labels == k), axis=0) for k in range(3)]
    theirs = mixture.GaussianMixture(
        3,
        max_iter=1,
        weights_init=[len(group) / 300 for group in groups],
        means_init=[group.mean(axis=0) for group in groups],
        precisions_init=[np.linalg.inv(np.cov(g.T, ddof=0) + 1e-6 * np.eye(3)) for g in groups],
    ).fit(np.vstack(groups))
    ours = GaussianMixture(3, init=labels, max_iter=1).fit(X, sample_weight=weights)
    assert_allclose(ours.covariances_, theirs.covariances_, rtol=1e-10)


def test_given_means_alone_fix_the_order_of_the_components(blobs):
    X, labels = blobs(300, 2, spread=8)
    means = [X[labels == k].mean(axis=0) for k in (2, 0, 1)]
    model = GaussianMixture(3, means_init=means, random_state=0).fit(X)
    assert_allclose(model.means_, means, atol=0.1)


def test_more_starts_never_give_a_worse_sound_fit(wine):
    fits = [GaussianMixture(6, n_init=n, random_state=2).fit(wine[:, :8]) for n in range(1, 16)]
    ranks = [(not fit.degenerate_, fit.lower_bound_) for fit in fits]
    assert ranks == sorted(ranks)
    assert len(set(ranks)) > 1
    assert not fits[-1].degenerate_


def test_an_unconverged_fit_warns(wine):
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        model = GaussianMixture(3, max_iter=1, random_state=0).fit(wine)
    assert not model.converged_


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_components": 0}, "n_components must be a whole number"),
        ({"n_components": 2.5}, "n_components must be a whole number"),
        ({"n_components": 500}, "more than the 178"),
        ({"covariance_type": "VVX"}, "no covariance family 'VVX'"),
        ({"tol": -1}, "tol must be"),
        ({"reg_covar": np.nan}, "reg_covar must be"),
        ({"max_iter": 0}, "max_iter must be"),
        ({"n_init": "auto"}, "n_init must be"),
        ({"init_params": "best"}, "init_params must be one of"),
        ({"init": "best"}, "init must be one of"),
        ({"init": [0, 1]}, "2 labels for 178 cases"),
        ({"init": np.arange(178)}, "a label from 0 to 1"),
        ({"init": np.full(178, -1)}, "a label from 0 to 1"),
        ({"weights_init": [0.5, 0.6]}, "add up to 1"),
        ({"means_init": np.zeros((2, 3))}, r"shape \(2, 13\)"),
        ({"precisions_init": np.ones((2, 13, 13))}, "positive definite"),
        ({"covariance_type": "spherical", "precisions_init": [1, 0]}, "positive"),
        ({"covariance_type": "VVI", "precisions_init": np.ones((2, 13, 13))}, "diagonal"),
        ({"random_state": -1}, "random_state must be"),
    ],
)
def test_bad_parameters_are_named(wine, settings, message):
    with pytest.raises(InputError, match=message):
        GaussianMixture(**{"n_components": 2} | settings).fit(wine)


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, -1, 1], "negative"), ([0, 0, 0], "is zero"), ([1, np.nan, 1], "NaN"), ([1, 1], "shape")],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(InputError, match=message):
        GaussianMixture().fit([[0], [1], [2]], sample_weight=weights)
