"""Markers, and cohorts that lack a cluster or have another."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import close, said
from matplotlib.figure import Figure
from scipy import sparse

import jostle

RNG = np.random.default_rng(0)
TRUTH = np.repeat([0, 1, 2], [40, 30, 20])
COUNTS = RNG.poisson(0.3 + 6.0 * (np.arange(300) // 4 == TRUTH[:, None])).astype(float)
POINTS = RNG.normal(size=(90, 3)) * [1, 0.9, 0.8] + 9 * np.eye(3)[TRUTH]
STUDY = jostle.Study(jostle.KMeans(3), resamples=6, starts=2, search="off")


def by_hand(values, members):
    own, rest = values[members], values[~members]
    return (own.mean(0) - rest.mean(0)) / np.sqrt((own.var(0, ddof=1) + rest.var(0, ddof=1)) / 2)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_they_and_their_frequencies_are_those_of_a_plain_loop(form):
    result = jostle.run(STUDY, POINTS)
    table = result.markers(6, table=form(COUNTS))
    draws, aligned = result.fits.draws.values, result.aligned_labels().to_numpy(int).T
    for cluster, own in table.groupby("cluster"):
        apart = by_hand(COUNTS, cluster == TRUTH)
        top = np.argsort(-apart)[:6]
        assert own["feature"].tolist() == [f"x{at}" for at in top]
        assert set(top[:4] // 4) == {cluster}
        close(own["difference"], apart[top], 1e-9)
        rows = [np.repeat(np.arange(90), each) for each in draws]
        refits = [
            by_hand(COUNTS[r], labels[r] == cluster)
            for r, labels in zip(rows, aligned, strict=True)
        ]
        close(
            own["frequency"], np.mean([np.isin(top, np.argsort(-each)[:6]) for each in refits], 0)
        )
    assert table["frequency"].min() < 1


def test_cells_that_were_clustered_on_components_are_told_by_their_genes(cli):
    anndata = pytest.importorskip("anndata")
    with warnings.catch_warnings(action="ignore"), pd.option_context("future.infer_string", False):
        cells = anndata.AnnData(sparse.csr_matrix(COUNTS), obsm={"X_pca": POINTS})
        cells.var_names = [f"G{at}" for at in range(300)]
        cells.write_h5ad("c.h5ad")
    assert cli("run c.h5ad --matrix X_pca --method kmeans -k 3 --resamples 3 --starts 1")[0] == 0
    assert (
        "highest of 300 features"
        in cli("describe c.zarr --markers --top 4 -o m.csv --figure m.png")[1]
    )
    assert set(pd.read_csv("m.csv").query("cluster == 1")["feature"]) == {"G4", "G5", "G6", "G7"}
    assert Path("m.png").read_bytes().startswith(b"\x89PNG")
    result = jostle.open_result("c.zarr")
    described = result.describe("G4", table=jostle.read_table(cells, matrix="X"))
    assert described["p_value"].isna().all()
    ax = jostle.plot.markers(result, 4, table=cells, ax=Figure().subplots())
    assert ax.images[0].get_array()[4:8, 40:70].mean() > 1


def test_a_wide_table_is_described_by_its_markers_and_says_so(cli):
    pd.DataFrame(COUNTS).add_prefix("g").to_csv("t.csv", index=False)
    assert cli("run t.csv --method kmeans -k 3 --no-scale --resamples 3 --starts 1")[0] == 0
    assert "This has 15 of the 300 features" in said(cli("describe t.zarr -o one.csv")[1])
    assert {f"g{at}" for at in range(12)} < set(pd.read_csv("one.csv")["variable"])


def test_a_level_of_a_category_can_be_a_marker():
    frame = pd.DataFrame({"noise": RNG.normal(size=90), "kind": np.array(list("xyz"))[TRUTH]})
    study = jostle.Study(jostle.KMedoids(3), resamples=2, starts=1)
    table = jostle.run(study, jostle.read_table(frame, categorical="kind")).markers(1)
    assert table["feature"].tolist() == ["kind = x", "kind = y", "kind = z"]


def cohort(sizes, seed):
    centres = 9 * np.r_[np.eye(3), [[-1, -1, -1]]]
    return np.repeat(centres, sizes, axis=0) + np.random.default_rng(seed).normal(
        size=(sum(sizes), 3)
    )


@pytest.fixture(scope="module")
def first():
    return jostle.run(STUDY, cohort([70, 60, 50, 0], 0))


def test_a_cohort_may_lack_a_cluster(first, tmp_path):
    for _ in range(2):
        made = jostle.replicate(first, cohort([60, 50, 1, 0], 1), store=tmp_path / "s")
        assert made.clusters["verdict"].tolist() == ["replicates", "replicates", "absent"]
    assert "The cohort lacks cluster 2" in said(made)


@pytest.mark.parametrize("third", [40, 0])
def test_a_cohort_may_have_another(first, third):
    made = jostle.replicate(first, cohort([60, 50, third, 35], 2))
    assert made.clusters["verdict"].tolist() == ["replicates"] * 2 + [
        "replicates" if third else "absent"
    ]
    assert "It has a new cluster of 35 cases" in said(made)


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_and_gaussian_cohorts_fail(first, seed):
    rng = np.random.default_rng(seed)
    real = cohort([70, 60, 50, 0], 3)
    for fake in (
        rng.permuted(real, axis=0),
        rng.multivariate_normal(real.mean(0), np.cov(real.T), 180),
    ):
        made = jostle.replicate(first, fake)
        assert (made.clusters["verdict"] != "replicates").any()
        assert "new cluster" not in said(made)


def test_advice_on_a_second_cohort_can_be_followed(first):
    lacking = cohort([60, 50, 40, 0], 4)
    lacking[3, 1] = np.nan
    with pytest.raises(jostle.InputError, match=r"fill them in or remove those rows\.$"):
        jostle.replicate(first, lacking)
