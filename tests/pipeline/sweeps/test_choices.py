"""The analyst's choices: against runs by hand, known truths, and a store's troubles."""

import json
import shutil
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import close, files_in, in_full, said
from matplotlib.figure import Figure
from scipy import sparse
from scipy.spatial.distance import pdist, squareform
from sklearn import cluster
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, RobustScaler, StandardScaler

import jostle
from jostle.pipeline.present.report.sharing.run import SharedRun
from jostle.pipeline.present.report.writing.methods import methods
from jostle.pipeline.results.sensitivity import sensitivity
from jostle.pipeline.stages import refitting
from jostle.pipeline.sweeps import alternatives

pytestmark = pytest.mark.slow

RNG = np.random.default_rng(0)
TRUTH = np.repeat([0, 1, 2], [50, 40, 30])
# Cluster 2 lies apart in b, c and d. Only a tells 0 from 1.
CENTRES = np.array([[0, 0, 0, 0], [12, 0, 0, 0], [6, 9, 9, 9]])
FRAME = pd.DataFrame(CENTRES[TRUTH] + RNG.normal(size=(120, 4)), columns=list("abcd"))
BLUR = pd.DataFrame(RNG.normal(size=(60, 3)) * [1, 3, 9], columns=list("abc"))


def study(*steps, resamples=6, **more):
    steps = steps or (StandardScaler(), jostle.KMeans(3))
    return jostle.Study(make_pipeline(*steps), resamples=resamples, starts=2, **more)


def lost(table):
    return set(map(tuple, table[~table["survives"]][["choice", "cluster"]].to_numpy()))


@pytest.fixture(scope="module")
def tried(tmp_path_factory):
    store = tmp_path_factory.mktemp("choices") / "s.zarr"
    jostle.run(study(), FRAME, store=store).sensitivity()
    return store


@pytest.fixture
def store(tried, tmp_path):
    return shutil.copytree(tried, tmp_path / "s.zarr")


def test_it_finds_the_feature_that_a_split_hangs_on_and_blames_nothing_else(tried):
    result = jostle.open_result(tried)
    table = result.sensitivity()
    others = ["scale=robust", "scale=none", "method=ward"]
    assert list(table["choice"].unique()) == [*others, *(f"without {name}" for name in "abcd")]
    assert lost(table) == {("without a", 0), ("without a", 1)}
    needs = result.table("dependence").query("depends")
    assert needs[["feature", "cluster"]].to_numpy().tolist() == [["a", 0], ["a", 1]]
    words = "Of 7 other analyses, 1 breaks cluster 0 or 1 (without a). Cluster 2 survives them all."
    assert words in said(result)
    assert "Clusters 0 and 1 depend on a." in in_full(result)
    assert "method=ward; leaving out each of 4 features), on all cases" in methods(result._read())


def test_nothing_is_said_before_it_has_run():
    result = jostle.run(study(resamples=2), FRAME)
    assert "analyses" not in in_full(result) + methods(result._read())
    with pytest.raises(jostle.InputError, match=r"needs Result.sensitivity\(\)"):
        result.table("sensitivity")


@pytest.mark.parametrize("scheme", [jostle.Bootstrap(), jostle.Subsample(0.7)])
def test_its_figures_are_those_of_runs_by_hand_counted_pair_by_pair(scheme):
    def by_hand(scaler, frame):
        own = study(scaler, cluster.AgglomerativeClustering(3), resampling=scheme)
        return jostle.run(own, frame)

    result = by_hand(StandardScaler(), BLUR)
    table = result.sensitivity(resamples=4).set_index("choice")
    own = result["original"]
    others = {
        "scale=robust": by_hand(RobustScaler(), BLUR),
        "without b": by_hand(StandardScaler(), BLUR.drop(columns="b")),
    }
    for choice, other in others.items():
        theirs = other["original"]
        parts = [[set(np.flatnonzero(s.reference == k)) for k in range(3)] for s in (own, theirs)]
        best = [max(len(a & b) / len(a | b) for b in parts[1]) for a in parts[0]]
        close(table["jaccard"][choice], best)
        floor = np.minimum(0.75, result.summary()["band_low"])
        assert table["survives"][choice].tolist() == (best >= floor).tolist()
        disputed = [
            (a[i] == a[j]) != (b[i] == b[j])
            for a, b in zip(own.labels.values[:4, 0], theirs.labels.values[:4, 0], strict=True)
            for i, j in combinations(range(60), 2)
        ]
        assert np.mean(disputed) > 0
        close(table["disagreement"][choice].iloc[0], np.mean(disputed))


def test_a_split_that_hangs_on_the_scaling():
    wide = FRAME[["b", "c", "d"]].assign(noise=100 * np.random.default_rng(1).normal(size=120))
    table = jostle.run(study(StandardScaler(), jostle.KMeans(2)), wide).sensitivity()
    assert lost(table) == {("scale=none", 0), ("scale=none", 1)}


def test_the_optimiser_is_not_booked_to_a_choice():
    """With one start, k-means misses some of many groups, whatever is chosen."""
    rng = np.random.default_rng(4)
    table = np.repeat(6 * rng.normal(size=(9, 5)), 12, axis=0) + 0.3 * rng.normal(size=(108, 5))
    model = cluster.KMeans(9, init="random", n_init=1)
    result = jostle.run(study(model, reference_starts=1, resamples=20, search="off"), table)
    assert set(result.summary()["size"]) != {12}
    outcome = result.sensitivity()
    assert not lost(outcome.dropna(subset="survives"))
    assert outcome["disagreement"].max() < 0.02


def test_a_cluster_that_the_best_fit_lacks_is_not_judged():
    """k-means stays at this division of a long rectangle, though the other is far better."""
    corners = np.repeat([[0, 0], [0, 6], [30, 0], [30, 6]], 20, axis=0)
    table = np.tile(corners, 2) + 0.3 * np.random.default_rng(0).normal(size=(80, 4))
    start = np.array([[15, 0, 15, 0], [15, 6, 15, 6]], dtype=float)
    result = jostle.run(study(cluster.KMeans(2, init=start, n_init=1), search="off"), table)
    with pytest.warns(jostle.JostleWarning, match=r"without x\d is left out, since its fit failed"):
        outcome = result.sensitivity()
    assert outcome["survives"].isna().all()
    assert "No choice is judged for clusters 0 and 1, which the best fit already" in said(result)


def test_a_wide_table_leaves_out_blocks_and_stays_sparse():
    rng = np.random.default_rng(2)
    counts = rng.poisson(0.5, (60, 120))
    counts[:30, :10] += rng.poisson(20, (30, 10))
    steps = jostle.Transform("log1p"), jostle.TopFeatures(40, dense=True), jostle.KMeans(2)
    result = jostle.run(study(*steps), sparse.csr_matrix(counts))
    choices = list(result.sensitivity()["choice"].unique())
    assert {"transform=none", "top_features=20", "top_features=80"} < set(choices)
    assert sum(each.startswith("without") for each in choices) == 10
    needs = result.table("dependence")
    assert len(needs) == 2 * 120
    assert {f"x{at}" for at in range(10)} <= set(needs.query("depends")["feature"])
    assert needs.query("depends")["choice"].nunique() == 1


@pytest.mark.parametrize(
    ("steps", "sister"),
    [
        ([jostle.KMedoids(3)], "method=ward"),
        ([jostle.LatentClass(3)], None),
        (
            [
                make_column_transformer((OneHotEncoder(), ["kind"]), ("passthrough", list("abcd"))),
                jostle.KMeans(3),
            ],
            "method=ward",
        ),
    ],
)
def test_categories_keep_their_meaning_when_a_feature_goes(steps, sister):
    mixed = FRAME.assign(kind=np.array(list("xyz"))[TRUTH])
    table = jostle.read_table(mixed, categorical=["kind"])
    outcome = jostle.run(study(*steps), table).sensitivity().set_index("choice")
    assert set(outcome.index) == {f"without {name}" for name in mixed} | {sister} - {None}
    assert outcome["jaccard"][["without b", "without kind"]].min() > 0.9


def test_distances_have_a_sister_and_no_features():
    table = jostle.read_table(squareform(pdist(FRAME)), distances=True)
    result = jostle.run(study(jostle.KMedoids(3)), table)
    assert set(result.sensitivity()["choice"]) == {"method=ward"}
    assert "Every cluster survives 1 other analysis." in said(result)


def test_merged_clusters_are_judged_as_merged(store):
    merged = jostle.open_result(store).merged([[0, 1]])
    assert not lost(merged.sensitivity())
    table = merged.sensitivity("without b,c,d")
    assert (
        table["choice"].nunique()
        == jostle.open_result(store).sensitivity()["choice"].nunique()
        == 8
    )


def test_a_setting_of_a_sweep_has_choices_of_its_own():
    result = jostle.run(study(resamples=3), FRAME, sweep={"k": [2, 3]})
    assert not lost(result.at(k=2).sensitivity())
    assert "other analyses" in said(result.at(k=2))
    assert "other analyses" not in said(result.at(k=3))


def test_the_command_takes_the_users_own_choices_and_keeps_them(cli, store):
    code, printed, _ = cli("sensitivity s.zarr --try 'without b,c,d' --try k=2 -o t.csv")
    assert code == 0
    assert "k=2 0.55 merges with 1 0.44 merges with 0 1.00" in said(printed)
    assert "between two starts" in said(printed)
    assert {"without b,c,d", "k=2"} < set(pd.read_csv("t.csv")["choice"])
    page = Path("s.html").read_text()
    assert "Two choices on one sample" in page
    assert "survives 7 of 9, but not " in page
    assert "a choice that it survives" in page
    assert "k=2\t0.55\t0.44\t1.00\t1 merges with 0; 0 merges with 1" in page
    printed = cli("sensitivity s.zarr --try scale=range --no-report")[1]
    assert "Of 10 other analyses" in printed
    assert len(json.loads(cli("show s.zarr --json")[1])["sensitivity"]) == 30
    assert cli("verify s.zarr")[0] == 0


@pytest.mark.parametrize(
    ("choice", "words"),
    [
        ("robust", "A choice reads"),
        ("without z", "no column 'z'"),
        ("without a,b,c,d", "not all"),
        ("transform=log", "takes values above 0"),
        ("colour=red", "no parameter 'colour'"),
        ("method=odd", "none of that name"),
        ("k=500", "more than the 120 distinct cases"),
    ],
)
def test_a_bad_choice_is_refused_and_changes_nothing(tried, choice, words):
    before = files_in(tried)
    with pytest.raises(jostle.InputError, match=f"With the choice '{choice}': .*{words}"):
        jostle.open_result(tried).sensitivity(choice)
    assert files_in(tried) == before


def test_estimators_can_be_choices(store):
    own = {"birch": cluster.Birch(n_clusters=3), "raw": make_pipeline(jostle.KMeans(2))}
    table = jostle.open_result(store).sensitivity(own)
    assert {choice for choice, _ in lost(table)} == {"without a", "raw"}


def test_a_second_call_fits_nothing_and_a_grown_study_keeps_its_choices(store, monkeypatch):
    table = jostle.open_result(store).sensitivity()
    jostle.run(study(resamples=8), FRAME, store=store)
    monkeypatch.setattr(alternatives, "advance", None)
    close(jostle.open_result(store).sensitivity()["jaccard"], table["jaccard"], 0)


def test_it_resumes_after_a_stop_and_a_repair(cli, tried, tmp_path, monkeypatch):
    result = jostle.run(study(), FRAME, store="s.zarr")
    saved, save = [], refitting.blocks.save_block

    def stopping(*arguments):
        if len(saved) == 3:
            raise KeyboardInterrupt
        saved.append(save(*arguments))

    with monkeypatch.context() as patch:
        patch.setattr(refitting.blocks, "save_block", stopping)
        with pytest.raises(KeyboardInterrupt):
            result.sensitivity(scheduler="sync")
    assert result.complete
    expected = jostle.open_result(tried).sensitivity()
    pd.testing.assert_frame_equal(result.sensitivity(), expected)

    next(Path("s.zarr/settings").glob("*/sets/original/labels/c/0/0/0")).write_bytes(b"rot")
    assert "run jostle sensitivity again" in said(cli("verify s.zarr --repair")[1])
    result = jostle.run(study(), FRAME, store="s.zarr")
    pd.testing.assert_frame_equal(result.sensitivity(), expected)
    assert cli("verify s.zarr")[0] == 0


def test_processes_give_the_same_for_a_result_in_memory(tried):
    table = jostle.run(study(), FRAME).sensitivity(scheduler="processes", workers=2)
    pd.testing.assert_frame_equal(table, jostle.open_result(tried).sensitivity())


def test_the_figure_has_the_three_disagreements_and_a_dot_for_each_choice(tried):
    result = jostle.open_result(tried)
    ax = jostle.plot.disagreement(result, ax=Figure().subplots())
    shares = result.sensitivity().groupby("choice", sort=False)["disagreement"].first()
    assert ax.get_yticklabels()[-1].get_text() == "Two choices on one sample"
    close(ax.patches[-1].get_width(), shares.mean())
    close(ax.lines[0].get_xdata(), shares)


def test_what_has_no_analysis_to_vary_is_refused():
    with pytest.raises(jostle.InputError, match="made from labels"):
        jostle.from_labels([[[0, 0, 1, 1]]], [0, 0, 1, 1]).sensitivity()
    with pytest.raises(jostle.InputError, match="does not give your labels"):
        jostle.run(study(resamples=2), FRAME, reference=np.arange(120) % 3).sensitivity()


def test_a_page_to_share_has_no_figure_for_a_cluster_of_a_few():
    few = pd.concat([FRAME, FRAME.head(3) + 60], ignore_index=True)
    result = jostle.run(study(cluster.AgglomerativeClustering(4), resamples=3), few)
    assert set(result.sensitivity()["cluster"]) == {0, 1, 2, 3}
    assert set(sensitivity(SharedRun(result._read()))["cluster"]) == {0, 1, 2}
