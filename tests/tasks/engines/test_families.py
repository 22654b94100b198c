"""The 14 covariance families against mclust, and against their definitions."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import expm
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from jostle.tasks.engines.kernels.families import CODES, WORDS
from jostle.tasks.engines.mixture import GaussianMixture

ORACLE = json.loads((Path(__file__).parents[2] / "oracles" / "mclust.json").read_text())
ITERATIVE = {"VEI", "VEE", "EVE", "VVE", "VEV"}


def log_likelihood(X, weights, model, covariances):
    parts = zip(model.weights_, model.means_, covariances, strict=True)
    joint = [np.log(p) + multivariate_normal(m, c).logpdf(X) for p, m, c in parts]
    return np.dot(weights, logsumexp(joint, axis=0))


def assert_in_family(covariances, code):
    volume, shape, orientation = code
    values = np.linalg.eigvalsh(covariances)
    if orientation != "V":
        axes = np.eye(values.shape[1]) if orientation == "I" else np.linalg.eigh(covariances[0])[1]
        turned = axes.T @ covariances @ axes
        values = np.diagonal(turned, axis1=1, axis2=2)
        assert_allclose(turned, [np.diag(row) for row in values], atol=1e-9 * values.max())
    volumes = np.exp(np.log(values).mean(axis=1))
    shapes = values / volumes[:, None]
    assert np.allclose(volumes, volumes[0], rtol=1e-9, atol=0) == (volume == "E")
    assert np.allclose(shapes, shapes[0], rtol=1e-9, atol=0) == (shape != "V")
    assert np.allclose(shapes, 1) == (shape == "I")


@pytest.mark.parametrize("answer", ORACLE["fits"], ids=lambda answer: answer["family"])
def test_fits_match_mclust(answer):
    X, weights, code = np.array(ORACLE["X"]), ORACLE["multiplicity"], answer["family"]
    model = GaussianMixture(
        3, covariance_type=code, init=ORACLE["initial_labels"], reg_covar=0, tol=1e-12
    ).fit(X, sample_weight=weights)
    found = log_likelihood(X, weights, model, model.covariances_)
    assert model.lower_bound_ * sum(weights) == pytest.approx(found, abs=1e-8)
    assert model.n_parameters_ == answer["n_parameters"]
    assert not model.degenerate_
    assert_in_family(model.covariances_, code)
    if code in ITERATIVE:
        assert found > answer["log_likelihood"] - 1e-3
    if code != "VVE":  # There mclust stops about 1 below our log-likelihood.
        assert found == pytest.approx(answer["log_likelihood"], abs=1e-5)
        assert_allclose(model.weights_, answer["weights"], atol=1e-5)
        assert_allclose(model.means_, answer["means"], atol=1e-5)
        assert_allclose(model.predict_proba(X), answer["posteriors"], atol=1e-4)


@pytest.mark.parametrize("code", CODES)
def test_the_ridge_keeps_covariances_in_their_family(wine, code):
    model = GaussianMixture(3, covariance_type=code, reg_covar=0.05, random_state=0).fit(wine)
    assert_in_family(model.covariances_, code)
    assert np.linalg.eigvalsh(model.covariances_).min() > 0.03
    assert_allclose(model.precisions_ @ model.covariances_, [np.eye(13)] * 3, atol=1e-10)
    upper = model.precisions_cholesky_
    assert_array_equal(upper, np.triu(upper))
    assert_allclose(upper @ upper.mT, model.precisions_, atol=1e-10)


@pytest.mark.parametrize("code", ["EEE", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV"])
def test_no_small_turn_of_the_axes_raises_the_likelihood(blobs, code):
    X, ones = blobs(400, 5)[0], np.ones(400)
    model = GaussianMixture(3, covariance_type=code, reg_covar=0, tol=1e-13, random_state=0).fit(X)
    best = log_likelihood(X, ones, model, model.covariances_)
    for step in np.random.default_rng(0).normal(scale=1e-4, size=(5, 5, 5)):
        for turn in (expm(step - step.T), expm(step.T - step)):
            assert log_likelihood(X, ones, model, turn @ model.covariances_ @ turn.T) < best


@pytest.mark.parametrize("code", CODES)
def test_with_one_feature_only_the_volume_matters(blobs, code):
    X = blobs(300, 1, spread=6)[0]
    word = "tied" if code[0] == "E" else "full"
    model = GaussianMixture(2, covariance_type=code, random_state=0).fit(X)
    plain = GaussianMixture(2, covariance_type=word, random_state=0).fit(X)
    assert model.bic(X) == pytest.approx(plain.bic(X), rel=1e-9)


@pytest.mark.parametrize(("word", "code"), WORDS.items())
def test_a_word_and_its_code_give_one_fit(wine, word, code):
    first = GaussianMixture(3, covariance_type=word, random_state=0).fit(wine)
    second = GaussianMixture(3, covariance_type=code, random_state=0).fit(wine)
    assert_array_equal(first.predict_proba(wine), second.predict_proba(wine))
    assert second.covariances_.shape == (3, 13, 13)


@pytest.mark.parametrize("code", CODES)
def test_a_fit_restarts_from_its_own_parameters(wine, code):
    first = GaussianMixture(3, covariance_type=code, tol=1e-10, random_state=0).fit(wine)
    second = GaussianMixture(
        3,
        covariance_type=code,
        weights_init=first.weights_,
        means_init=first.means_,
        precisions_init=first.precisions_,
    ).fit(wine)
    assert second.lower_bound_ == pytest.approx(first.lower_bound_, abs=1e-6)
