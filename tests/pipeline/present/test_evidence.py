"""What the verdict claims, on tables whose truth is known."""

import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, blobs, in_full, said
from pages import Page
from released import COMMANDS
from sklearn.cluster import DBSCAN, AgglomerativeClustering
from sklearn.datasets import make_circles
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jostle

CASES = ROOT / "tests" / "cases"
GROUPS = blobs(size=60, apart=8)


def run(values, *steps, resamples=9, resampling=None, **more):
    design = {"resamples": resamples, "starts": 2, "reference_starts": 4, "search": "off"}
    study = jostle.Study(make_pipeline(*steps), resampling=resampling, **design)
    return jostle.run(study, values, workers=1, **more)


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def test_a_sound_run_opens_with_both_answers_and_fits_one_screen():
    study = jostle.Study(make_pipeline(StandardScaler(), jostle.KMeans(3)), resamples=50)
    lines = str(result := jostle.run(study, GROUPS)).splitlines()
    assert lines[1] == "  All 3 clusters come back, and each is a distinct group of its own."
    assert lines[3].split()[4:7] == ["highly", "stable", "distinct"]
    assert len(lines) <= 28
    assert "Cautions" not in lines
    assert result.summary().separated.all()
    gaps = result.table("cluster_pairs").set_index(["cluster", "other"]).gap.unstack()
    assert (gaps.fillna("") == np.where(np.eye(3), "", "distinct")).all(axis=None)


def test_slices_of_heavy_tails_come_back_but_are_not_called_groups():
    values = np.random.default_rng(0).standard_t(5, (400, 2)) * [5, 1]
    result = run(values, jostle.KMeans(2))
    clusters, text = result.summary(), said(result)
    assert (clusters.verdict == "stable").all()
    assert (clusters.separated.tolist(), clusters.no_gap_to.tolist()) == ([False] * 2, [1, 0])
    assert "come back, but no gap is shown between them" in text
    assert "stable none shown" in text
    assert "distinct group" not in text


def test_heavy_tails_beat_a_gaussian_null_and_not_the_default(tmp_path):
    rng = np.random.default_rng(3)
    values = np.exp(rng.normal(size=(300, 3)))
    asked = {"null": 19, "resamples": 4, "store": tmp_path / "run"}
    gaussian = run(values, jostle.GaussianMixture(2), null_model="gaussian", **asked)
    assert gaussian.table("sweep").p_value.item() == 0.05
    assert "Skew or heavy tails alone can do that" in said(gaussian)
    with pytest.warns(jostle.JostleWarning, match="dropped"):
        unimodal = run(values, jostle.GaussianMixture(2), null_model="unimodal", **asked)
    assert unimodal.table("sweep").p_value.item() > 0.1
    assert "no evidence of structure" in said(unimodal)


@pytest.mark.filterwarnings("default::jostle.JostleWarning")
def test_an_old_store_keeps_its_gaussian_null_until_another_is_named(cli, tmp_path):
    shutil.unpack_archive(ROOT / "tests/stores/runs-1.zip", tmp_path)
    line = f"{COMMANDS['kmeans']} --out kmeans.zarr --null 1"
    assert "from one Gaussian" in said(cli(line)[1])
    for more in ("--null-model unimodal", ""):
        assert "skew and tails but one mode" in said(cli(f"{line} {more}")[1])


def test_rounding_makes_no_gap():
    values = (normal(6000, 1) * 3).round()
    assert not run(values, jostle.KMeans(2), resamples=3).summary().separated.any(skipna=False)


def test_a_gap_between_rings_is_found():
    rings = make_circles(300, noise=0.03, factor=0.4, random_state=0)[0]
    text = said(
        run(rings, AgglomerativeClustering(2, linkage="single"), resampling=jostle.Subsample())
    )
    assert "each is a distinct group of its own" in text


def test_the_gaps_do_not_depend_on_the_scheme():
    jittered = run(GROUPS, jostle.KMeans(3), resamples=3, resampling=jostle.Jitter())
    assert jittered.summary().out_of_bag.isna().all()
    np.testing.assert_array_equal(
        jittered["original"].gap, run(GROUPS, jostle.KMeans(3), resamples=3)["original"].gap
    )


@pytest.fixture
def clinic():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(240, 2)), columns=["age", "albumin"])
    return table.assign(ascites=rng.random(240) < 0.15, spiders=rng.random(240) < 0.4) * 1.0


def test_a_degenerate_reference_leads_and_names_the_columns(clinic, tmp_path):
    result = run(clinic, StandardScaler(), jostle.GaussianMixture(3))
    jostle.write_report(result, tmp_path / "page.html")
    assert said(result).startswith("Read this first The reference fit is degenerate")
    for text in (said(result), said(Page(tmp_path / "page.html").text)):
        assert text.index("is degenerate") < text.index("None of the 3 clusters can be judged")
        assert "just one value of ascites and spiders. Leave out those" in text
        assert "method for mixed data" in text
        assert "clusters come back" not in text


def test_clusters_that_are_cells_of_discrete_columns_are_void_under_any_method(clinic):
    result = run(clinic * [1, 1, 9, 9], jostle.KMeans(3))
    text = said(result)
    assert "cluster 0 is the cases with ascites = 0 and spiders = 0" in text
    assert "cluster 2 is the cases with ascites = 9" in text
    assert "stable" not in text
    assert result.summary().separated.isna().all()


def test_a_discrete_column_that_only_goes_with_a_real_gap_voids_nothing():
    result = run(np.column_stack([GROUPS, np.arange(165) < 60]), jostle.KMeans(3))
    assert said(result).startswith("Clusters All 3 clusters come back, and each is a distinct")


def test_nor_do_many_columns_that_agree():
    text = said(run(np.repeat(np.arange(60)[:, None] % 2, 5, axis=1) * 1.0, jostle.KMeans(2)))
    assert text.startswith("Clusters Both clusters come back; whether a gap")
    assert "take a few values only" in text


def test_added_cases_are_only_labelled():
    result = run(GROUPS, jostle.KMeans(3), evaluate={"blob": normal(200, 2) * 4 + 3})
    part = said(result).partition("Labels given to the set blob")[2].partition("Cautions")[0]
    assert "it is no replication" in part
    assert "stable" not in part
    assert set(result.summary("blob").verdict) == {"only labelled"}


def test_one_case_clusters_are_too_small_to_judge():
    result = run(normal(20, 2), AgglomerativeClustering(None, distance_threshold=1e-9))
    assert set(result.summary().verdict) == {"too small to judge"}
    assert said(result).startswith("Read this first Clusters 0, 1, 2")
    assert "None of the 20 clusters can be judged" in said(result)


def test_noise_has_no_pattern(cli):
    shutil.copy(CASES / "noise.csv", "noise.csv")
    text = said(cli("run noise.csv --method ward -k 15 --resamples 20 --out run")[1])
    clusters = jostle.open_result("run").summary()
    assert ((clusters.verdict == "too small to judge") == (clusters["size"] < 5)).all()
    assert not clusters.separated.any()
    assert not [words for words in ("pattern", "reproducible", "Report") if words in text]


def test_no_interval_is_without_width(cli):
    shutil.copy(CASES / "zero_width_interval.csv", "table.csv")
    flags = "-k 1-4 --covariance all --resamples 10 --starts 2 --reference-starts 4"
    assert cli(f"run table.csv {flags} --search off --out run")[0] == 0
    stored = jostle.open_result("run")["original"]
    for name in (each for each in stored if each.endswith(("variance_interval", "total_interval"))):
        low, high = np.moveaxis(stored[name].values, -1, 0)
        assert not ((high <= 1.001 * low) | (low < 0)).any()


def test_two_levels_that_hold_are_both_named_and_the_finer_is_recommended():
    values = normal(90, 2) + np.array([[0, 0], [10, 0], [40, 0]])[np.arange(90) % 3]
    text = said(run(values, jostle.KMeans(3), sweep={"k": range(2, 6)}))
    assert "Recommended: k = 3, with 3 distinct groups." in text
    assert "Coarser, and coming back too: 2 distinct groups at k = 2." in text


def test_clusters_among_noise_are_judged_out_of_bag():
    result = run(normal(300, 2), DBSCAN(0.35, min_samples=18))
    clusters = result.summary().query("size >= 5")
    flattered = (clusters.recurrence >= 0.85) & (clusters.out_of_bag < 0.85)
    assert flattered.any()
    assert not clusters.verdict[flattered].isin(["stable", "highly stable"]).any()


@pytest.mark.parametrize("solver", ["full", "auto", "randomized"])
def test_only_a_seed_that_changes_something_is_blamed(solver):
    step = PCA(1, svd_solver=solver, n_oversamples=1, iterated_power=0)
    result = run(normal(60, 6), step, jostle.KMeans(2), resamples=3)
    assert ("preprocessing has a seed" in in_full(result)) == (solver == "randomized")
