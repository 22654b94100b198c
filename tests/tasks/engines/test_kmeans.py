"""K-means against scikit-learn."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare, ks_2samp
from sklearn import cluster

from jostle.errors import InputError
from jostle.tasks.engines.kernels.seeding import pick_centres
from jostle.tasks.engines.kmeans import KMeans
from jostle.tasks.engines.vectors.tiles import distinct_cases


@pytest.mark.parametrize(("tol", "max_iter"), [(0, 300), (1e-4, 300), (1e-2, 300), (0, 3)])
@pytest.mark.parametrize("d", [1, 3, 17])
def test_lloyd_equals_scikit_learns_on_repeated_rows(blobs, draws, d, tol, max_iter):
    X, weights = 7 * blobs(900, d, spread=0.5)[0], draws(900)
    settings = {"init": X[weights > 0][:5], "n_init": 1, "tol": tol, "max_iter": max_iter}
    ours = KMeans(5, **settings).fit(X, sample_weight=weights)
    theirs = cluster.KMeans(5, **settings).fit(np.repeat(X, weights, axis=0))
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-11)
    assert ours.n_iter_ == theirs.n_iter_
    assert ours.converged_ == (max_iter > 3)
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-12)
    assert_array_equal(ours.labels_, theirs.predict(X))
    assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-8)
    assert ours.score(X, sample_weight=weights) == pytest.approx(-theirs.inertia_, rel=1e-12)


def test_an_empty_cluster_takes_the_farthest_case_as_in_scikit_learn(wine):
    init = np.vstack([wine[:2], np.full(13, 100.0)])
    ours = KMeans(3, init=init).fit(wine)
    theirs = cluster.KMeans(3, init=init, n_init=1).fit(wine)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-12)
    assert not ours.degenerate_


def test_seeds_are_as_good_as_those_of_scikit_learns_greedy_kmeans_plusplus(blobs):
    X = blobs(400, 2, k=6, spread=5)[0]
    weights = np.random.default_rng(0).exponential(size=400)
    sample, streams = distinct_cases(X, weights), np.arange(600, dtype=np.uint64)

    def potentials(seedings):
        return [weights @ ((X[:, None] - c) ** 2).sum(axis=2).min(axis=1) for c in seedings]

    def theirs(**settings):
        return potentials(
            cluster.kmeans_plusplus(X, 6, sample_weight=weights, random_state=s, **settings)[0]
            for s in range(600)
        )

    ours = potentials(pick_centres(sample.tiles, sample.weights, streams, 6, True))
    assert ks_2samp(ours, theirs()).pvalue > 0.01
    assert ks_2samp(ours, theirs(n_local_trials=1)).pvalue < 1e-6


def test_random_seeds_are_drawn_by_weight_without_replacement():
    shares = np.array([0.1, 0.3, 0.6])
    sample = distinct_cases(np.array([[0.0], [1.0], [2.0], [50.0]]), np.r_[shares, 0])
    centres = pick_centres(sample.tiles, sample.weights, np.arange(6000, dtype=np.uint64), 2, False)
    counts = Counter(map(tuple, centres[:, :, 0].astype(int).tolist()))
    assert set(counts) == {(a, b) for a in range(3) for b in range(3) if a != b}
    expected = [6000 * shares[a] * shares[b] / (1 - shares[a]) for a, b in counts]
    assert chisquare(list(counts.values()), expected).pvalue > 0.01


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_weights_equal_repeated_rows_in_any_order(wine, draws, init):
    weights = draws(len(wine))
    X = np.where(weights[:, None] > 0, wine, 1e300)
    repeated = np.random.default_rng(0).permutation(np.repeat(wine, weights, axis=0))
    first = KMeans(5, init=init, random_state=1).fit(X, sample_weight=weights)
    second = KMeans(5, init=init, random_state=1).fit(repeated)
    assert_array_equal(first.cluster_centers_, second.cluster_centers_)
    assert first.inertia_ == second.inertia_


def test_starts_that_reach_one_partition_tie_exactly(blobs):
    X = blobs(1000, 4, spread=2)[0]
    inertias = np.array([KMeans(3, tol=0, random_state=s).fit(X).inertia_ for s in range(20)])
    best = inertias[np.isclose(inertias, inertias.min(), rtol=1e-12)]
    assert len(best) > 3
    assert len(set(best)) == 1


def test_more_starts_never_give_more_inertia(wine):
    inertias = [KMeans(8, n_init=n, random_state=0).fit(wine).inertia_ for n in range(1, 12)]
    assert inertias == sorted(inertias, reverse=True)
    assert inertias[-1] < inertias[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_clusters": 0}, "n_clusters must be"),
        ({"n_clusters": 179}, "more than the 178"),
        ({"init": "kmeans"}, "init must be one of"),
        ({"init": np.zeros((3, 13))}, r"shape \(8, 13\)"),
        ({"init": len}, "array of numbers"),
        ({"n_init": "many"}, "n_init must be"),
        ({"max_iter": 0}, "max_iter must be"),
        ({"tol": "small"}, "tol must be"),
    ],
)
def test_bad_parameters_are_named(wine, settings, message):
    with pytest.raises(InputError, match=message):
        KMeans(**settings).fit(wine)
