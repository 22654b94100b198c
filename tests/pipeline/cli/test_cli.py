"""The commands, called as a shell would call them."""

import csv
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_run, close, files_in, iris_frame, said
from sklearn.cluster import HDBSCAN, AgglomerativeClustering
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jostle

FRAME = iris_frame()
RUN = "run iris.csv --id flower --out run.zarr --resamples 4 --starts 2"

# The command prints its warnings; here they would be raised.
pytestmark = pytest.mark.filterwarnings("default::jostle.JostleWarning")


@pytest.fixture(autouse=True)
def iris(tmp_path):
    FRAME.to_csv(tmp_path / "iris.csv")


def test_demo(cli):
    code, out, _ = cli("demo")
    assert code == 0
    assert "100 samples x 8 starts" in out
    assert "% data and " in said(out)


def test_run_show_and_export_agree(cli):
    FRAME[::5].iloc[:, ::-1].to_parquet("more.parquet")
    asked = "--purity species --batch site --pair f000,f149 --consensus --sweep k=2-3 --null 2"
    score = "--score sklearn.metrics:normalized_mutual_info_score"
    code, out, err = cli(f"{RUN} -k 2-3 --evaluate more=more.parquet {asked} {score}")
    assert (code, err.splitlines()[-1][:7]) == (0, "Done in")
    assert cli("show run.zarr") == (0, out, "")
    assert out.startswith("Choosing k\n")
    full = cli("show run.zarr --full")[1]
    for title in (
        "Model selection",
        "Named pairs",
        "By site",
        "Consensus",
        "Null reference",
        "Labels given to the set more",
    ):
        assert f"\n{title}\n" in out
    for title in (
        "Fates",
        "Pairs of clusters",
        "Feature means",
        "The best of m starts",
        "The least certain cases",
    ):
        assert f"\n{title}\n" in full
        assert title not in out

    result = jostle.open_result("run.zarr")
    code, listed, _ = cli("export run.zarr tables")
    assert (code, len(listed.split())) == (0, 23)
    assert "bootstrap of cases" in pd.read_csv("tables/design.csv", index_col=0).account["Design"]
    clusters = pd.read_csv("tables/clusters.csv").query("set == 'original'")
    shown = json.loads(cli("show run.zarr --json")[1])
    for table in (clusters, pd.DataFrame(shown["clusters"]).query("set == 'original'")):
        close(table.recurrence, result["original"].recurrence)
        close(table.band_low, result["original"].recurrence_band[:, 0])
    assert sum(shown["fits"].values()) == 8
    cases = pd.read_csv("tables/cases.csv").query("set == 'more'")
    assert cases.case.tolist() == FRAME.index[::5].tolist()
    close(cases.support_1, result["more"].support.sel(cluster=1))
    fits = pd.read_csv("tables/fits.csv").query("set == 'original'").set_index(["sample", "start"])
    close(fits.ari.unstack(), result["original"].scores.sel(score="ari"))


def scaled(model):
    return make_pipeline(StandardScaler(), model)


@pytest.mark.parametrize(
    ("flags", "estimator", "settings"),
    [
        ("--method gmm", scaled(jostle.MixtureSearch()), {}),
        (
            "-k 3 --covariance vei --seed 4 --strata site --groups subject",
            scaled(jostle.GaussianMixture(3, covariance_type="VEI")),
            {"seed": 4, "resampling": jostle.Bootstrap(strata="site", groups="subject")},
        ),
        (
            "-k 2,3 --criterion icl --reselect --resampling subsample --fraction 0.5",
            scaled(jostle.MixtureSearch([2, 3], criterion="icl")),
            {"reselect": True, "resampling": jostle.Subsample(0.5)},
        ),
        (
            "--method kmeans -k 3 --no-scale --no-repeats --common 0.1",
            jostle.KMeans(3),
            {"resampling": jostle.Bootstrap(repeats=False, common=0.1)},
        ),
        (
            "--method hdbscan --set min_cluster_size=12 --assignment knn --neighbours 3",
            scaled(HDBSCAN(12, copy=True)),
            {"assignment": "knn", "neighbours": 3},
        ),
        (
            "--method ward -k 3 --resampling noise",
            scaled(AgglomerativeClustering(3)),
            {"resampling": jostle.Noise()},
        ),
        (
            "-k 2 --resampling jitter --quantile 0.9",
            scaled(jostle.GaussianMixture(2)),
            {"resampling": jostle.Jitter(0.9)},
        ),
        (
            "-k 2 --errors sl=pw --errors sw=0.3",
            scaled(jostle.GaussianMixture(2)),
            {"resampling": jostle.MeasurementError({"sl": "pw", "sw": 0.3})},
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.slow
def test_flags_mean_the_same_as_python(cli, flags, estimator, settings):
    assert cli(f"{RUN} {flags}")[0] == 0
    expected = jostle.run(jostle.Study(estimator, resamples=4, starts=2, **settings), FRAME)
    assert_same_run(jostle.open_result("run.zarr"), expected)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run nothing.csv -k 2 --out run.zarr", "no file nothing.csv"),
        (f"{RUN} --features sl,petal", "no column 'petal'"),
        (f"{RUN} --features sl,species", "'species' of iris.csv has 'setosa'"),
        (
            "run gaps.csv --id flower -k 2 --out run.zarr",
            "'sw' has 2), in lines 3 (id f001), 6 (id f004)",
        ),
        ("run huge.csv --id flower -k 2 --out run.zarr", "Infinite values"),
        ("run iris.csv --id site -k 2 --out run.zarr", "repeats"),
        (f"{RUN} -k 150", "149 distinct cases"),
        (f"{RUN} --evaluate new=narrow.csv", "lacks 1 feature of the training data, 'pl'"),
        (f"{RUN} --evaluate narrow.csv", "takes NAME=FILE"),
        (f"{RUN} -k 0", "-k takes"),
        (f"{RUN} -k 8-2", "-k takes"),
        (f"{RUN} -k 2 --covariance round", "round"),
        (f"{RUN} -k 2 --set tol=-1", "tol"),
        (f"{RUN} --set tol=-1", "tol"),
        (f"{RUN} --method hdbscan --set min_cluster_size=ten", "min_cluster_size"),
        (f"{RUN} --method kmeans -k 2-4", "needs one number of clusters"),
        (f"{RUN} --method hdbscan -k 3", "-k has no meaning"),
        (f"{RUN} -k 3 --resampling jitter --fraction 0.5", "takes --quantile in its place"),
        (f"{RUN} -k 3 --resampling noise --fraction 0.5", "takes --share in its place"),
        (f"{RUN} --sweep k=2 --sweep k=3", "each name once"),
        (f"{RUN} -k 3 --sweep ''", "--sweep takes NAME="),
        (f"{RUN} -k 2-3 --criterion ''", "--criterion cannot be ''"),
        (f"{RUN} -k 3 --fraction 0.5", "--fraction has no meaning with --resampling bootstrap"),
        (f"{RUN} --reference species -k 2-3", "no reference fit to select"),
        (f"{RUN} --features sl,sw --purity sl", "no fit saw"),
        (f"{RUN} --score nowhere:f", "Cannot load the score"),
        ("run iris.csv -k 2 --out iris.csv", "not a jostle store"),
        ("run iris.csv -k 2 --out iris.csv/run", "choose another place"),
        ("run iris.csv -k 2 --out .", "not a jostle store"),
        ("show run.zarr", "no store at"),
        ("export . tables", "not a jostle store"),
    ],
)
def test_bad_input_gets_code_2_and_one_line(cli, tmp_path, line, words):
    holes = np.isin(np.arange(150), [1, 4])
    FRAME.assign(sw=FRAME.sw.mask(holes)).to_csv("gaps.csv")
    FRAME.assign(sw=FRAME.sw.mask(holes, np.inf)).to_csv("huge.csv")
    FRAME.drop(columns="pl").to_csv("narrow.csv")
    before = files_in(tmp_path)
    code, out, err = cli(line)
    assert (code, out, len(err.splitlines())) == (2, "", 1)
    assert words in err
    assert files_in(tmp_path) == before


def test_a_failed_run_gets_code_1(cli):
    code, _, err = cli(f"{RUN} --method ward -k 140 --resampling subsample")
    assert code == 1
    assert "Every refit failed" in err


def test_warnings_go_to_standard_error(cli):
    code, _, err = cli(f"{RUN} --method hdbscan --resampling bootstrap")
    assert code == 0
    assert err.startswith("Warning: A bootstrap repeats rows")


def test_dry_run_plans_and_writes_nothing(cli, tmp_path):
    code, out, _ = cli("run iris.csv -k 3 --out run.zarr --dry-run --workers 2 --null 2")
    assert code == 0
    for words in (
        "Fits 800,",
        "1,600 more",
        "Tasks 25 ",
        "per worker",
        "300 challengers",
        "posteriors take 2.0 MB",
    ):
        assert words in said(out)
    assert [path.name for path in tmp_path.iterdir()] == ["iris.csv"]


def test_exports_keep_text_as_text_and_never_replace_other_files(cli, tmp_path):
    ids = ["=1+1", "@x", "+cmd", " -a", "007", "-5", 'é\r,"', *FRAME.index[7:]]
    FRAME.set_axis(pd.Index(ids, name="flower")).assign(
        species="=" + FRAME.species.to_numpy()
    ).to_parquet("odd.parquet")
    assert cli("run odd.parquet --reference species -k 3 --resamples 2 --out run.zarr")[0] == 0
    stored = jostle.open_result("run.zarr")["original"].case.values.tolist()
    assert cli("export run.zarr out")[0] == cli("export run.zarr out --format parquet")[0] == 0
    assert pd.read_parquet("out/cases.parquet").case.tolist() == stored
    with (tmp_path / "out/cases.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["case"] for row in rows] == ["'" + each for each in stored[:4]] + stored[4:]
    assert rows[0]["cluster"] == "'=setosa"

    assert cli("export run.zarr out")[0] == 0
    (tmp_path / "out/fits.csv").write_text("mine")
    code, _, err = cli("export run.zarr out")
    assert (code, (tmp_path / "out/fits.csv").read_text()) == (2, "mine")
    assert "--overwrite" in err
    assert cli("export run.zarr out --overwrite")[0] == 0
    assert len(pd.read_csv("out/fits.csv")) == 16


@pytest.mark.parametrize(
    ("line", "absent"),
    [
        ("--help", {"numpy", "pandas", "zarr"}),
        ("show run.zarr", {"sklearn", "numba", "distributed", "xarray"}),
    ],
)
def test_commands_load_only_what_they_use(cli, line, absent):
    jostle.from_labels([[[0, 1]]], [0, 1], store="run.zarr")
    command = [sys.executable, "-X", "importtime", "-m", "jostle", *line.split()]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {row.split("|")[-1].strip() for row in report.splitlines()}
    assert "typer" in loaded
    assert not loaded & absent
