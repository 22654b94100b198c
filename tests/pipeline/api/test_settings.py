"""Grids of settings, the recommendation, the cluster tree and the consensus for every K."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, Halves, assert_same_run, blobs, close, said
from matplotlib.figure import Figure
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import silhouette_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PowerTransformer, StandardScaler

import jostle
from jostle.pipeline.identity import REPLAYED
from jostle.tasks.engines.pairwise import hierarchical

pytestmark = pytest.mark.slow

DATA = blobs(size=70, apart=9)
SMALL = {"resamples": 8, "starts": 2, "reference_starts": 4}
MODELS = {"gmm": jostle.GaussianMixture, "kmeans": jostle.KMeans, "ward": AgglomerativeClustering}


def study(model, **more):
    return jostle.Study(make_pipeline(StandardScaler(), model), **SMALL | more)


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    store = tmp_path_factory.mktemp("grid") / "run.zarr"
    sweep = {"method": list(MODELS), "k": [2, 3, 4]}
    return jostle.run(study(jostle.KMeans(2)), DATA, sweep=sweep, consensus=True, store=store)


@pytest.mark.parametrize(("method", "k"), [("gmm", 3), ("kmeans", 4), ("ward", 2)])
def test_a_setting_is_the_run_that_it_would_be_alone(grid, method, k):
    alone = jostle.run(study(MODELS[method](k)), DATA, consensus=True)
    assert_same_run(grid.at(method=method, k=k), alone)
    assert said(grid.at(method=method, k=k)) == said(alone)
    row = grid.table("sweep").set_index(["method", "k"]).loc[method, k]
    scaled, labels = StandardScaler().fit_transform(DATA), alone["original"].reference.values
    close(row.silhouette, silhouette_score(scaled, labels), atol=1e-7)
    close(row.ambiguous_pairs, alone.consensus.ambiguous)
    assert row.cause == alone.table("overall").cause.item()
    assert row.separated == alone.summary().separated.sum()


def test_bic_is_the_references(grid):
    table, scaled = grid.table("sweep"), StandardScaler().fit_transform(DATA)
    fitted = jostle.GaussianMixture(3, random_state=0, n_init=5).fit(scaled)
    close(table.bic[table.setting == "gmm, k = 3"].item(), fitted.bic(scaled), atol=0.05)
    assert table.bic[table.method != "gmm"].isna().all()
    answers = np.random.default_rng(0).random((200, 6)) < np.repeat([0.1, 0.9], 100)[:, None]
    latent = jostle.run(
        jostle.Study(jostle.LatentClass(2), **SMALL), answers * 1.0, sweep={"k": [1, 2]}
    )
    alone = [jostle.LatentClass(k, random_state=0).fit(answers * 1.0) for k in (1, 2)]
    close(latent.table("sweep").bic, [each.bic(answers * 1.0) for each in alone], atol=0.05)


def test_the_recommendation_leads_and_the_users_own_setting_stays_the_subject(grid):
    table = grid.table("sweep")
    assert table.k[table.recommended].tolist() == [3]
    assert table.groups[table.k == 4].tolist() == [3, 3, 3]
    close(table.agreement[table.k > 2], np.ones(6))
    text = said(grid)
    assert text.startswith("Choosing method and k Recommended: gmm, k = 3, with 3 distinct groups.")
    assert "The rest is about kmeans, k = 2. For the one named above, add --at method=gmm" in text


def test_two_pairs_hold_at_both_levels_and_one_stretched_group_at_none():
    rng, asked = np.random.default_rng(0), jostle.Study(jostle.KMeans(2), **SMALL)
    pairs = rng.normal(size=(280, 2)) + np.repeat([[0, 0], [0, 8], [30, 0], [30, 8]], 70, axis=0)
    text = said(jostle.run(asked, pairs, sweep={"k": range(2, 6)}))
    assert "Recommended: k = 4, with 4 distinct groups." in text
    assert re.search(r"Coarser, and coming back too: .*2 distinct groups at k = 2\.", text)
    assert "wider range" not in text
    assert "No finer setting was tried" in said(jostle.run(asked, pairs, sweep={"k": [2, 4]}))
    one = jostle.run(asked, rng.normal(size=(400, 2)) * [6, 1], sweep={"k": [2, 3]})
    assert (one.summary().verdict == "stable").all()
    assert one.recommended is None
    assert not one.table("sweep").holds.any()
    assert said(one).startswith(
        "Choosing k No setting shows a gap between its clusters. The most repeatable division is "
    )


def test_the_tree_against_sets_of_cases(grid):
    names = grid.table("sweep")[["setting", "method", "k"]].itertuples(index=False)
    labels = {n: grid.at(method=m, k=k)["original"].reference.values for n, m, k in names}
    groups = {n: [set(np.flatnonzero(v == c)) for c in np.unique(v)] for n, v in labels.items()}
    table = grid.table("tree")
    assert len(table) == 3 * (2 + 3 + 4)
    for row in table.itertuples():
        own = groups[row.setting][row.cluster]
        has = [
            n for n, each in groups.items() if any(len(own & g) > 0.75 * len(own | g) for g in each)
        ]
        assert (row.persists, row.found_at) == (len(has), "; ".join(has))
        above = groups.get(f"{row.setting[:-1]}{int(row.setting[-1]) - 1}")
        shares = [len(own & each) / len(own) for each in above or ()]
        assert (
            row.from_parent == max(shares) == shares[row.parent] if above else pd.isna(row.parent)
        )


def test_the_figures_draw_the_tables(grid):
    def drawn(function, result=grid, **options):
        return function(result, ax=Figure().subplots(), **options)

    nodes = [each for each in drawn(jostle.plot.tree).collections if hasattr(each, "get_sizes")]
    assert [len(each.get_offsets()) for each in nodes] == [2, 3, 4]
    table = grid.table("sweep").query("method == 'gmm'")
    close(drawn(jostle.plot.delta_area).lines[0].get_ydata(), table.delta_area)
    close([each.get_ydata().mean() for each in drawn(jostle.plot.consensus_cdf).lines], table.area)
    one = grid.at(method="ward", k=4)
    order, image = one.consensus.order.values, drawn(jostle.plot.consensus, one).images[0]
    close(image.get_array(), np.nan_to_num(one.consensus.coassociation.values[order][:, order]))
    with pytest.raises(jostle.InputError, match="no settings"):
        drawn(jostle.plot.tree, one)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"k": 3}, "Several settings fit; choose gmm, k = 3; kmeans, k = 3; ward, k = 3"),
        ({"method": "gmm", "k": 9}, "No setting fits"),
        ({"linkage": "ward"}, "linkage was not swept; choose by method, k"),
    ],
)
def test_a_setting_that_is_not_one_is_refused(grid, values, message):
    with pytest.raises(jostle.InputError, match=message):
        grid.at(**values)


class Counting(TransformerMixin, BaseEstimator):
    fitted = 0

    def fit(self, X, y=None):
        Counting.fitted += 1
        return self

    def transform(self, X):
        return X


def test_settings_share_each_samples_preprocessing_and_tree(monkeypatch):
    grown, grow = [], hierarchical.linkage
    monkeypatch.setattr(hierarchical, "linkage", lambda *a: grown.append(1) or grow(*a))

    def work(resamples):
        before, grown[:] = Counting.fitted, []
        asked = jostle.Study(make_pipeline(Counting(), jostle.Hierarchical(2)), resamples=resamples)
        jostle.run(asked, DATA, sweep={"k": [2, 3, 4]}, null=1, workers=1)
        return np.array([Counting.fitted - before, len(grown)])

    assert (work(9) - work(4)).tolist() == [2 * 5, 2 * 5]  # The table and one null data set.


def test_another_value_repeats_no_fit_and_damage_to_a_setting_is_mended(cli):
    def fits(*values):
        before, asked = Halves.fitted, jostle.Study(Halves(3e-9), **SMALL)
        jostle.run(asked, DATA, sweep={"failing": values}, null=1, store="run.zarr")
        return Halves.fitted - before

    one = fits(1e-9) / 2
    # A few fits of each stored setting that goes on show that the code is unchanged.
    assert (fits(1e-9, 2e-9), fits(2e-9, 1e-9)) == (one + 2 * REPLAYED, REPLAYED)
    before = jostle.open_result("run.zarr").table("sweep")
    first, second = (
        jostle.open_result("run.zarr").at(failing=v)._store.location for v in (1e-9, 2e-9)
    )
    (first / "sets/original/labels/c/0/0/0").unlink()
    shutil.rmtree(second)
    assert "is damaged (the setting in settings/" in said(cli("show run.zarr")[2])
    assert "Damaged: 2 faults" in cli("verify run.zarr --repair")[1]
    assert 0 < fits(1e-9, 2e-9) < one
    pd.testing.assert_frame_equal(jostle.open_result("run.zarr").table("sweep"), before)
    assert cli("verify run.zarr")[0] == 0


def test_methods_that_lack_a_parameter_and_a_parameter_that_is_called_method():
    sweep = {"method": {"centres": jostle.KMeans(2), "density": "hdbscan"}, "k": [2, 3]}
    result = jostle.run(
        study(jostle.KMeans(2), resampling=jostle.Subsample(0.8)), DATA, sweep=sweep
    )
    assert result.table("sweep").setting.tolist() == ["centres, k = 2", "centres, k = 3", "density"]
    assert len(result.at(method="density").summary()) == 3
    own = jostle.Study(make_pipeline(PowerTransformer(), jostle.KMeans(3)), **SMALL)
    table = jostle.run(own, DATA + 9, sweep={"method": ["box-cox"]}).table("sweep")
    assert table.setting.tolist() == ["box-cox"]


def test_a_grid_on_the_command_line(cli, tmp_path):
    np.save("cases.npy", DATA)
    line = "run cases.npy --resamples 6 --starts 2 --sweep method=kmeans,pam --out run.zarr"
    assert "B for 4 settings" in said(cli(f"{line} --sweep k=3-4 --dry-run")[1])
    assert cli(f"{line} --sweep k=3-4")[0] == 0
    assert "The rest is about kmeans, k = 3" in said(cli(f"{line} --sweep k=2-4")[1])
    cli("run cases.npy --resamples 6 --starts 2 --method pam -k 4 --out alone.zarr")
    setting = "run.zarr --at method=pam --at k=4"
    assert cli(f"show {setting}")[1].split("More")[0] == cli("show alone.zarr")[1].split("More")[0]
    cli(f"export {setting} one")
    assert len(pd.read_csv("one/clusters.csv")) == 4
    assert cli(f"report {setting}")[1].strip() == "run-method-pam-k-4.html"
    assert "4 clusters" in (tmp_path / "run-method-pam-k-4.html").read_text(encoding="utf-8")


def test_the_consensus_for_every_k_is_consensusclusterpluss():
    oracle = json.loads((ROOT / "tests/oracles/consensus.json").read_text(encoding="utf-8"))
    asked = jostle.Study(jostle.Hierarchical(2), resampling=jostle.Subsample(0.8), resamples=40)
    result = jostle.run(asked, np.array(oracle["cases"]), sweep={"k": [2, 3, 4]}, consensus=True)
    assert [np.flatnonzero(each).tolist() for each in result.fits.draws.values] == oracle["drawn"]
    close(
        result.table("sweep").delta_area, [each["delta_area"] for each in oracle["by_k"]], atol=1e-8
    )
    for theirs, pac in zip(oracle["by_k"], result.table("sweep").pac, strict=True):
        ours, matrix = result.at(k=theirs["k"]), np.array(theirs["matrix"])
        close(ours.consensus.coassociation, matrix, atol=1e-6)
        close(ours.consensus.cdf, theirs["cdf"], atol=1e-8)
        pairs = matrix[np.triu_indices(50, 1)]
        close(pac, np.mean((pairs > 0.1) & (pairs <= 0.9)))
        twins = dict(zip(ours.consensus.partition.values, theirs["class"], strict=True))
        assert [twins[each] for each in ours.consensus.partition.values] == theirs["class"]
        order = [twins[each] for each in range(theirs["k"])]
        items = ours.table("consensus").filter(like="item_consensus")
        close(items, np.array(theirs["item_consensus"], dtype=float)[:, order], atol=1e-6)
        means = np.array(theirs["cluster_consensus"], dtype=float)[order]
        close(ours.table("consensus_classes").cluster_consensus, means, atol=1e-6)


def test_bic_is_not_compared_between_methods_and_a_tiny_cluster_is_named():
    data, sweep = np.r_[DATA / 1000, [[0.5, 0.5]]], {"k": [2, 3]}
    methods = {"gmm": study(jostle.GaussianMixture(2)).estimator}
    methods["small"] = make_pipeline(jostle.GaussianMixture(2, reg_covar=1e-12))
    result = jostle.run(study(jostle.KMeans(3)), data[:-1], sweep=sweep | {"method": methods})
    table = result.table("sweep").set_index("setting")
    assert table.bic["small, k = 2"] < table.bic["gmm, k = 3"] < table.bic["gmm, k = 2"]
    assert "BIC prefers" not in said(result)
    text = said(jostle.run(study(jostle.Hierarchical(2)), data, sweep=sweep))
    assert len(re.findall(r"\d too small to judge ", text)) == 2


def test_verify_finds_damage_that_stopped_a_sweep_from_growing(cli):
    def run(resamples):
        asked = jostle.Study(jostle.Hierarchical(2), resamples=resamples)
        return jostle.run(asked, DATA, sweep={"k": [2, 3]}, store="run.zarr")

    (run(4).at(k=3)._store.location / "sets/original/labels/c/0/0/0").unlink()
    with pytest.raises(jostle.InputError, match="verify --repair"):
        run(9)
    assert "Damaged: 1 fault" in cli("verify run.zarr --repair")[1]
    assert_same_run(
        run(9).at(k=3), jostle.run(jostle.Study(jostle.Hierarchical(3), resamples=9), DATA)
    )
