"""Data far from the origin, in odd units, tied or singular."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets
from sklearn.preprocessing import scale

from jostle.errors import InputError
from jostle.tasks.engines.kernels.families import CODES
from jostle.tasks.engines.kmeans import KMeans
from jostle.tasks.engines.mixture import GaussianMixture


@pytest.mark.parametrize("code", CODES)
def test_a_shift_of_a_billion_changes_nothing(blobs, code):
    far = blobs(400, 3, spread=3)[0] + 1e9
    near = far - 1e9  # Exact, so both tables hold the same cases.
    first = GaussianMixture(3, covariance_type=code, tol=1e-10, random_state=0).fit(near)
    second = GaussianMixture(3, covariance_type=code, tol=1e-10, random_state=0).fit(far)
    assert second.lower_bound_ == pytest.approx(first.lower_bound_, abs=1e-8)
    assert_allclose(second.covariances_, first.covariances_, atol=1e-4)
    assert_array_equal(second.predict(far), first.predict(near))
    assert not second.degenerate_


def test_clusters_a_billion_widths_apart_keep_their_digits(blobs):
    X, labels = blobs(600, 3)
    X += 1e9 * labels[:, None]
    groups = [X[labels == k] - 1e9 * k for k in range(3)]
    model = GaussianMixture(3, reg_covar=0, random_state=0).fit(X)
    found = model.covariances_[np.argsort(model.means_[:, 0])]
    assert_allclose(found, [np.cov(group.T, ddof=0) for group in groups], atol=1e-12)
    assert not model.degenerate_
    inertia = sum(len(group) * group.var(axis=0).sum() for group in groups)
    assert KMeans(3, random_state=0).fit(X).inertia_ == pytest.approx(inertia, rel=1e-12)


@pytest.mark.parametrize("code", ["EEI", "VEI", "EVI", "VVI", "EEE", "VEE", "EVV", "VVV"])
def test_units_do_not_matter_to_the_families_that_have_none(blobs, code):
    (X, labels), units = blobs(400, 4), np.array([1e-4, 1, 1e4, 1])
    model = GaussianMixture(3, covariance_type=code, init=labels, reg_covar=0, tol=1e-11)
    bound, posteriors = model.fit(X).lower_bound_, model.predict_proba(X)
    assert model.fit(X * units).lower_bound_ == pytest.approx(bound, abs=1e-8)
    assert_allclose(model.predict_proba(X * units), posteriors, atol=1e-3)
    assert not model.degenerate_


@pytest.mark.parametrize("prepare", [np.asarray, scale, lambda X: X * 1e-3, lambda X: X * 1e8])
@pytest.mark.parametrize(("name", "k"), [("iris", 3), ("wine", 2), ("breast_cancer", 2)])
def test_ordinary_fits_are_not_flagged(name, k, prepare):
    X = prepare(getattr(datasets, f"load_{name}")().data)
    for code in ("VII", "VVI", "EEE", "VVV"):
        assert not GaussianMixture(k, covariance_type=code, random_state=0).fit(X).degenerate_


def singular_tables():
    X = np.random.default_rng(0).normal(size=(120, 3))
    return {
        "constant column": np.c_[X, np.full(120, 0.1)],
        "column of zeros": np.c_[X, np.zeros(120)],
        "identical columns": np.c_[X, X[:, 0]],
        "a sum of columns": np.c_[X @ [0.3, 0.1, 0.7], X],
        "more features than cases": X.reshape(12, 30),
        "one distinct case": np.full((20, 3), 0.3),
    }


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("unit", [1e-6, 1, 1e9])
@pytest.mark.parametrize("table", singular_tables())
def test_singular_tables_are_fitted_and_flagged_in_any_unit(table, unit):
    X = singular_tables()[table] * unit
    for code in CODES:
        model = GaussianMixture(2, covariance_type=code, max_iter=40, random_state=0).fit(X)
        assert np.isfinite(model.lower_bound_)
        assert_allclose(model.predict_proba(X).sum(axis=1), 1)
        # A sphere needs one feature to vary, and a diagonal covariance needs each to.
        flat = np.ptp(X, axis=0) == 0
        singular = flat.all() if code[1] == "I" else flat.any() or code[2] != "I"
        assert model.degenerate_ == singular, code


@pytest.mark.parametrize("table", singular_tables())
def test_a_singular_table_without_a_ridge_gives_the_remedy(table):
    with pytest.raises(InputError, match="Raise reg_covar"):
        GaussianMixture(2, reg_covar=0, random_state=0).fit(singular_tables()[table])


@pytest.mark.parametrize(("size", "collapsed"), [(1, True), (5, True), (10, True), (11, False)])
def test_a_cluster_needs_more_cases_than_features(size, collapsed):
    for seed in range(20):
        X = np.random.default_rng(seed).normal(size=(200 + size, 10))
        X[:size] += 50
        labels = np.arange(len(X)) < size
        assert GaussianMixture(2, init=labels).fit(X).degenerate_ == collapsed
    assert not GaussianMixture(2, init=labels, covariance_type="tied").fit(X).degenerate_


def test_a_component_that_starts_empty_stays_empty_and_is_flagged(wine):
    model = GaussianMixture(3, covariance_type="tied", init=np.arange(178) // 89).fit(wine)
    assert model.degenerate_
    assert model.weights_[2] == 0
    assert set(model.predict(wine)) == {0, 1}


@pytest.mark.parametrize("k", [3, 8, 12])
def test_binary_data_ends_and_is_flagged(k):
    X = np.random.default_rng(0).integers(2, size=(5000, 3))
    model = GaussianMixture(k, random_state=0).fit(X)
    assert model.converged_
    assert model.degenerate_
    means = KMeans(k, tol=0, random_state=0).fit(X)
    assert means.converged_
    assert means.degenerate_ == (k > 8)
    assert len(set(means.labels_)) == min(k, 8)
    assert (means.inertia_ == 0) == (k >= 8)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_sudden_collapse_in_huge_units_is_survived():
    for seed in range(300):
        X = 1e12 * (np.random.default_rng(seed).normal(size=(130, 6)) > 1)
        model = GaussianMixture(5, init="k-means++", max_iter=30, random_state=seed)
        assert model.fit(X).degenerate_


def test_rows_that_differ_only_in_a_tiny_column_are_told_apart():
    rng = np.random.default_rng(0)
    X = np.c_[np.full(300, 1e20), rng.integers(5, size=300)]
    first = KMeans(5, random_state=0).fit(X)
    second = KMeans(5, random_state=0).fit(rng.permutation(X))
    assert sorted(first.cluster_centers_[:, 1]) == [0, 1, 2, 3, 4]
    assert_array_equal(first.cluster_centers_, second.cluster_centers_)


@pytest.mark.parametrize("estimator", [GaussianMixture, KMeans])
def test_overflow_gives_the_remedy(wine, estimator):
    with pytest.raises(InputError, match=r"[Ss]cale the features"):
        estimator(3, random_state=0).fit(wine * 1e200)
