"""Gower's distance, medoids, trees and graphs, against R, SciPy and brute force."""

import json
from itertools import product

import igraph
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist
from scipy.stats import spearmanr
from sklearn.metrics import adjusted_rand_score

from jostle import Hierarchical, InputError, KMedoids, Leiden
from jostle.tasks.engines.pairwise import neighbours
from jostle.tasks.engines.pairwise.hierarchical import LINKAGES
from jostle.tasks.engines.pairwise.leiden import connectivities
from jostle.tasks.engines.pairwise.metrics import METRICS, Metric, training_cases

DAISY = json.loads((ROOT / "tests/oracles/gower.json").read_text())
MIXED = pd.DataFrame(DAISY["table"])
MIXED["stage"] = pd.Categorical(MIXED["stage"], ["low", "mid", "high"], ordered=True)
RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 5)) + 3 * np.eye(5)[np.arange(60) % 3]


def test_gower_is_daisys():
    cases, nominal = training_cases(KMedoids(), MIXED)
    ours = Metric.of("gower", cases, nominal).among(cases)
    np.testing.assert_allclose(ours, DAISY["distances"], rtol=0, atol=1e-12)


@pytest.mark.parametrize("pam", DAISY["pam"], ids=lambda pam: str(pam["k"]))
def test_medoids_are_as_good_as_rs(pam):
    model = KMedoids(pam["k"], n_init=10, random_state=0).fit(MIXED)
    assert model.inertia_ / len(MIXED) <= pam["mean_distance"] + 1e-12
    assert model.predict(MIXED).tolist() == model.labels_.tolist()


@pytest.mark.parametrize(("k", "seed"), list(product([1, 2, 5], range(4))))
def test_no_single_swap_gains(k, seed):
    weights, square = np.random.default_rng(seed).integers(4, size=60), cdist(X, X, "cityblock")
    model = KMedoids(k, "manhattan", random_state=seed).fit(X, sample_weight=weights)
    medoids, repeated = model.medoid_indices_, square[np.repeat(np.arange(60), weights)]
    assert model.inertia_ == pytest.approx(repeated[:, medoids].min(axis=1).sum())
    for out, new in product(range(k), np.flatnonzero(weights)):
        swapped = [*np.delete(medoids, out), new]
        assert repeated[:, swapped].min(axis=1).sum() >= model.inertia_ - 1e-9


def test_past_its_size_a_start_samples_and_is_scored_on_all():
    whole, part = (KMedoids(3, "euclidean", max_cases=n, random_state=0).fit(X) for n in (60, 25))
    assert part.inertia_ == pytest.approx(cdist(X, X[part.medoid_indices_]).min(axis=1).sum())
    assert whole.inertia_ < part.inertia_ < 1.3 * whole.inertia_


@pytest.mark.parametrize("name", [each for each in METRICS if each not in ("gower", "precomputed")])
def test_metrics_are_scipys(name):
    binary = name in ("dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
    cases = (X.min(axis=1, keepdims=True) + 1 < X) * 1.0 if binary else np.abs(X)
    spelt = {"pearson": "correlation", "manhattan": "cityblock"}.get(name, name)
    truth = 1 - spearmanr(cases.T)[0] if name == "spearman" else None
    truth = pdist(cases, spelt) if truth is None else truth[np.triu_indices(60, 1)]
    metric = Metric.of(name, cases, np.zeros(5, bool))
    for square in (metric.among(cases), metric.between(cases, cases.copy())):
        np.testing.assert_allclose(square[np.triu_indices(60, 1)], truth, atol=1e-12)


@pytest.mark.parametrize("linkage", LINKAGES)
def test_a_cut_undoes_the_last_merges(linkage):
    groups, tree = {at: [at] for at in range(60)}, hierarchy.linkage(X, linkage)
    for at, (one, other) in enumerate(tree[:56, :2].astype(int), start=60):
        groups[at] = groups.pop(one) + groups.pop(other)
    for model, data in (
        (Hierarchical(4, linkage), X),
        (Hierarchical(4, linkage, "precomputed"), cdist(X, X)),
    ):
        labels = model.fit_predict(data)
        assert sorted(map(sorted, groups.values())) == [
            np.flatnonzero(labels == k).tolist() for k in range(4)
        ]


def test_what_a_metric_cannot_take():
    with pytest.raises(InputError, match="takes only numbers"):
        KMedoids(2, "euclidean").fit(MIXED.dropna())
    with pytest.raises(InputError, match="metric must be"):
        Hierarchical(2, metric="taxi").fit(X)
    with pytest.raises(InputError, match="categorical has 'z'"):
        KMedoids(2, categorical=["z"]).fit(MIXED)


@pytest.mark.parametrize("share", [0.8, 0.1])
def test_one_search_of_the_table_serves_every_sample(share):
    table = RNG.normal(size=(400, 4))
    rows, everyone = np.flatnonzero(RNG.random(400) < share), np.arange(400)
    distances, places = neighbours.search_within(table, rows, everyone, 12, "euclidean")
    apart = cdist(table, table[rows])
    assert places.tolist() == apart.argsort(axis=1)[:, :12].tolist()
    np.testing.assert_allclose(distances, np.sort(apart)[:, :12], atol=1e-7)
    key = id(table)
    del table
    assert key not in [each[0] for each in neighbours._searched]


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation", "manhattan"])
def test_equal_rows_are_no_distance_apart(metric):
    distinct = np.random.default_rng(0).normal(size=(160, 30))
    table = np.vstack([distinct, distinct[:40], distinct[:10]])
    distances, places = neighbours.search(table, table, 15, metric)
    equal = (table[:, None] == table[places]).all(axis=2)
    assert equal.sum() == 120 + 30 * 2**2 + 10 * 3**2
    assert ((distances == 0) == equal).all()
    exact = np.take_along_axis(
        cdist(table, table, metric.replace("manhattan", "cityblock")), places, 1
    )
    exact[equal] = 0
    assert abs(connectivities(distances, places) - connectivities(exact, places)).max() < 1e-4


def test_rows_that_are_all_but_equal_keep_their_distance_and_order():
    distinct = np.random.default_rng(0).normal(size=(50, 30))
    table = np.vstack([distinct + 3e-9, distinct + 1e-9, distinct])
    distances, places = neighbours.search(table, table, 5, "euclidean")
    apart = cdist(table, table)
    assert places[:, :3].tolist() == apart.argsort(axis=1)[:, :3].tolist()
    np.testing.assert_allclose(distances, np.sort(apart)[:, :5], rtol=1e-5)


def test_the_objective_is_the_modularity_and_a_seed_repeats():
    cloud = RNG.normal(size=(300, 3))
    one, again, other = (Leiden(0.7, random_state=seed).fit(cloud) for seed in (1, 1, 2))
    links = connectivities(*neighbours.search(cloud, cloud, 15, "euclidean")).toarray()
    expected = np.outer(degree := links.sum(axis=0), degree) / links.sum()
    together = one.labels_[:, None] == one.labels_
    assert one.modularity_ == pytest.approx((links - 0.7 * expected)[together].sum() / links.sum())
    assert one.labels_.tolist() == again.labels_.tolist() != other.labels_.tolist()
    given = Leiden(0.7, metric="precomputed", random_state=1).fit(cdist(cloud, cloud))
    assert adjusted_rand_score(given.labels_, one.labels_) == 1
    assert igraph.Graph.Erdos_Renyi(9, m=9).ecount() == 9  # Its generator is back.


@pytest.mark.umap
@pytest.mark.filterwarnings("ignore")
def test_the_graph_is_umaps():
    from umap.umap_ import fuzzy_simplicial_set

    distances, places = neighbours.search(X, X, 15, "euclidean")
    distances[:, 0] = 0
    theirs = fuzzy_simplicial_set(X, 15, None, None, knn_indices=places, knn_dists=distances)[0]
    np.testing.assert_allclose(
        connectivities(distances, places).toarray(), theirs.toarray(), atol=1e-4
    )
