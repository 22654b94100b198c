"""Preprocessing by name, from flags, study files and Python."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import said
from scipy import sparse
from sklearn.cluster import AgglomerativeClustering
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, RobustScaler, StandardScaler

import jostle
from jostle.pipeline.present.report.writing.methods import methods

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("default::jostle.JostleWarning")]

RNG = np.random.default_rng(0)
TRUTH = np.arange(90) % 3
LOGS = RNG.normal(size=(90, 6)) * [0.5, 0.5, 0.9, 0.2, 0.2, 0.2] + 3 * np.eye(3, 6)[TRUTH]
FRAME = pd.DataFrame(np.exp(LOGS), columns=list("abcdef")).round(6)
SMALL = "--resamples 3 --starts 2 --search off"
RUN = f"run t.csv --id case --out s.zarr {SMALL}"


@pytest.fixture(autouse=True)
def table(tmp_path):
    FRAME.to_csv(tmp_path / "t.csv", index_label="case")


def study(*steps, **more):
    return jostle.Study(make_pipeline(*steps), resamples=3, starts=2, search="off", **more)


@pytest.mark.parametrize(
    ("flags", "steps"),
    [
        ("--transform log", [FunctionTransformer(np.log), StandardScaler()]),
        ("--scale robust --pca 2", [RobustScaler(), PCA(2)]),
        ("--scale range --transform sqrt", [FunctionTransformer(np.sqrt), MinMaxScaler()]),
        ("--top-features 3 --transform log", [jostle.Transform(), jostle.TopFeatures(3)]),
        ("--top-features 3 --scale standard", [jostle.TopFeatures(3), StandardScaler()]),
    ],
)
def test_flags_give_the_fits_of_a_pipeline_by_hand(cli, flags, steps):
    assert cli(f"{RUN} --method ward -k 3 {flags}")[0] == 0
    by_hand = jostle.run(study(*steps, AgglomerativeClustering(3)), FRAME)
    assert (jostle.open_result("s.zarr")["original"].labels == by_hand["original"].labels).all()


def test_each_sample_picks_its_own_features():
    values = np.random.default_rng(1).normal(size=(40, 12))
    result = jostle.run(study(jostle.TopFeatures(2), AgglomerativeClustering(2)), values)
    picked = set()
    for draws, labels in zip(
        result.fits.draws.values, result["original"].labels[:, 0], strict=True
    ):
        rows = np.repeat(np.arange(40), draws)
        top = np.argsort(-values[rows].var(axis=0))[:2]
        picked.add(frozenset(top))
        own = AgglomerativeClustering(2).fit_predict(values[rows][:, top])
        assert adjusted_rand_score(own, labels[rows]) == 1
    assert len(picked) > 1


def test_from_a_study_file_to_new_cases_and_the_methods_with_no_code(cli):
    Path("s.toml").write_text("""
        data = { path = "t.csv", id = "case" }
        method = { name = "kmeans", k = 3, transform = ["log:c,A,b"], top_features = 4, pca = 2 }
        design = { resamples = 3, starts = 2 }
    """)
    assert cli("run s.toml")[0] == 0
    result = jostle.open_result("s.zarr")
    assert adjusted_rand_score(TRUTH, result["original"].reference) == 1
    FRAME[::-1][list("fedcba")].to_csv("new.csv", index_label="case")
    assert cli("assign s.zarr new.csv -o labels.csv")[0] == 0
    assert pd.read_csv("labels.csv").cluster[::-1].tolist() == list(result["original"].reference)
    assert (result.model.predict(FRAME) == result["original"].reference).all()
    assert (
        "after taking logarithms of a, b and c, then selection of the 4 features with the highest "
        "variance, then reduction to 2 principal components."
    ) in methods(result._read())
    medians = result.describe("a").set_index("cluster")["median"]
    assert (
        medians.tolist() == FRAME.a.groupby(result["original"].reference.values).median().tolist()
    )
    other = np.exp(LOGS + np.random.default_rng(5).normal(0, 0.1, LOGS.shape))
    again = jostle.replicate("s.zarr", pd.DataFrame(other, columns=FRAME.columns))
    assert set(again.clusters["verdict"]) == {"replicates"}


def test_a_long_list_of_columns_is_rebuilt_from_the_store(tmp_path):
    wide = np.exp(np.tile(LOGS, 12))
    jostle.run(
        study(jostle.Transform("log", range(70)), jostle.KMeans(3)), wide, store=tmp_path / "s"
    )
    result = jostle.open_result(tmp_path / "s")
    assert (result.assign(wide)["cluster"] == result["original"].reference).all()


@pytest.mark.parametrize("method", ["pam", "lca"])
def test_categories_pass_a_transform_untouched(cli, method):
    kinds = {"kind": np.array(list("xyz"))[TRUTH]}
    FRAME.assign(**kinds).to_csv("t.csv", index_label="case")
    np.log(FRAME).assign(**kinds).to_csv("logs.csv", index_label="case")
    flags = f"--id case --categorical kind --method {method} -k 3 --resamples 3 --starts 2"
    assert cli(f"run t.csv {flags} --transform log")[0] == cli(f"run logs.csv {flags}")[0] == 0
    own, by_hand = (jostle.open_result(name)["original"] for name in ("t.zarr", "logs.zarr"))
    assert (own.labels == by_hand.labels).all()
    assert "'kind' is a category" in cli(f"run t.csv {flags} --transform log:kind --out x")[2]


def test_a_transform_keeps_to_its_columns_when_features_are_drawn():
    scheme = jostle.Bootstrap(features=0.5)
    named = study(jostle.Transform("log", ["b", "e"]), jostle.KMeans(3), resampling=scheme)
    logged = FRAME.assign(b=np.log(FRAME.b), e=np.log(FRAME.e))
    by_hand = jostle.run(study(FunctionTransformer(), jostle.KMeans(3), resampling=scheme), logged)
    assert (jostle.run(named, FRAME)["original"].labels == by_hand["original"].labels).all()


@pytest.mark.parametrize("flags", ["--pca 3", "--top-features 4", "--top-features 5 --pca 3"])
def test_sparse_counts_give_what_dense_ones_do(cli, flags):
    counts = np.floor(FRAME.to_numpy())
    anndata = pytest.importorskip("anndata")
    with warnings.catch_warnings(action="ignore"), pd.option_context("future.infer_string", False):
        anndata.AnnData(sparse.csr_matrix(counts)).write_h5ad("sparse.h5ad")
    np.save("dense.npy", counts)
    rest = f"--method ward -k 3 --transform log1p {flags} {SMALL}"
    assert cli(f"run sparse.h5ad {rest}")[0] == cli(f"run dense.npy {rest}")[0] == 0
    own, dense = (jostle.open_result(f"{name}.zarr")["original"] for name in ("sparse", "dense"))
    assert "sparse_values" in own
    assert (own.labels == dense.labels).all()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (
            "--transform log",
            "takes values above 0, not 0, which 'c' has in line 6 (id 4); use log1p",
        ),
        ("--transform sqrt --sweep transform=sqrt,clr", "clr takes values above 0, not 0"),
        ("--transform cube", "must be one of log, log1p, sqrt, rank, share, clr, clip"),
        ("--transform log:", "lacks a name"),
        ("--transform log:case", "'case' is not among the features"),
        ("--transform log:a --null 1 --null-model gaussian", "cannot take"),
        ("--transform sqrt --resampling jitter", "this scheme makes such values"),
        ("--top-features 3 --pca 4", "have no 4 principal components; ask for at most 3"),
        ("--top-features 0", "--top-features"),
        ("--sweep scale=standard,odd", "scale must be one of standard, robust, range, none"),
    ],
)
def test_what_cannot_work_is_refused_before_any_fit(cli, flags, words):
    FRAME.assign(c=FRAME.c.mask(FRAME.index == 4, 0)).to_csv("t.csv", index_label="case")
    code, _, errors = cli(f"{RUN} --method kmeans -k 3 {flags}")
    assert (code, words in errors) == (2, True), errors
    assert not Path("s.zarr").exists()


def test_a_new_case_outside_the_domain_is_named():
    result = jostle.run(study(jostle.Transform(), jostle.KMeans(3)), FRAME)
    new = FRAME.head(3).assign(e=[1, -2, 1])
    with pytest.raises(jostle.InputError, match="not -2, which 'e' has in row"):
        result.assign(new)
    with pytest.raises(jostle.InputError, match=r"evaluation set 'new'.* which 'e' has"):
        jostle.run(study(jostle.Transform(), jostle.KMeans(3)), FRAME, evaluate={"new": new})


def test_a_case_is_outside_only_by_the_features_that_are_kept_and_is_never_called_sure(cli):
    assert (
        cli(f"{RUN} --method kmeans -k 3 --transform log --top-features 3 --resamples 20")[0] == 0
    )
    FRAME.head(2).assign(f=[1e9, 1], a=[FRAME.a[0], 1e9]).to_csv("new.csv", index_label="case")
    _, printed, _ = cli("assign s.zarr new.csv -o labels.csv")
    assert pd.read_csv("labels.csv").outside.tolist() == [False, True]
    (row,) = (line.split() for line in printed.splitlines() if line.startswith("  1  "))
    assert row[-2:] == ["-", "-"]


def test_skew_is_named_with_a_transform_that_ends_the_caution(cli):
    skewed = pd.DataFrame(np.random.default_rng(3).normal(size=(300, 3)), columns=["a", "b c", "d"])
    skewed.assign(**{"b c": np.exp(skewed["b c"])}).to_csv("t.csv", index_label="case")
    advice = "--transform 'log:b c'"
    assert f"Strong skew can pass for a cluster; try {advice}." in cli(f"{RUN} -k 2")[1]
    assert "skew" not in cli(f"{RUN} -k 2 {advice} --out t")[1]
    assert "skew" not in cli(f"{RUN} -k 2 --method hierarchical --out u")[1]


def test_each_setting_of_a_sweep_is_the_run_that_it_would_be_alone(cli):
    sweep = "--sweep transform=log,none --sweep pca=none,2 --sweep scale=robust"
    assert cli(f"{RUN} --method ward -k 3 {sweep}")[0] == 0
    result = jostle.open_result("s.zarr")
    assert len(result.table("sweep")) == 4
    assert result._store.root().design.steps[:-1] == ["Transform('log')", "RobustScaler()"]
    alone = jostle.run(study(RobustScaler(), PCA(2), AgglomerativeClustering(3)), FRAME)
    own = result.at(transform="none", pca=2)["original"]
    assert (own.labels == alone["original"].labels).all()
    assert cli("show s.zarr --at transform=log --at pca=none")[0] == 0
    # In another order, it is still the study that the store has.
    again = sweep.replace("log,none", "none,log")
    assert cli(f"{RUN} --method ward -k 3 {again}")[0] == 0


def test_python_sweeps_the_same_names_beside_methods_and_its_own_step_names():
    pipeline = Pipeline([("units", StandardScaler()), ("model", jostle.KMeans(3))])
    sweep = {"top_features": [2, None], "model__n_clusters": [2, 3], "method": ["kmeans", "ward"]}
    result = jostle.run(jostle.Study(pipeline, resamples=2, starts=2), FRAME, sweep=sweep)
    assert len(result.table("sweep")) == 8
    own = result.at(method="ward", top_features=2, model__n_clusters=2)
    assert "TopFeatures(2), then StandardScaler(), then AgglomerativeClustering()" in said(own)


def test_a_selected_model_is_held_in_every_setting(cli):
    assert cli(f"{RUN} -k 2-4 --transform log --sweep scale=standard,range")[0] == 0
    result = jostle.open_result("s.zarr")
    assert len(result.at(scale="range").summary()) == len(result.at(scale="standard").summary())
