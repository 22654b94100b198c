"""Whole studies of mixed tables, distances, subsets of features and cells."""

import json
import shlex

import anndata
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT
from scipy.spatial.distance import cdist, squareform
from sklearn.cluster import HDBSCAN, AgglomerativeClustering
from sklearn.manifold import Isomap
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline

import jostle
from jostle.pipeline.cli import main
from jostle.tasks.sampling import resampling

RNG = np.random.default_rng(0)
GROUP = np.arange(120) % 3
X = RNG.normal(size=(120, 4)) + 4 * np.eye(4)[GROUP]
IDS = [f"p{at}" for at in range(120)]
SQUARE = pd.DataFrame(cdist(X, X), IDS, IDS)
MIXED = pd.DataFrame(
    {
        "a": np.where(np.arange(120) % 11 == 0, np.nan, X[:, 0]),
        "b": X[:, 1] * 100,
        "site": np.where(RNG.random(120) < 0.8, np.array(list("nsw"))[GROUP], "e"),
        "stage": np.array(["low", "mid", "high"])[np.where(RNG.random(120) < 0.8, GROUP, 1)],
        "ill": np.where(RNG.random(120) < 0.9, GROUP == 2, True),
    },
    index=IDS,
)
KINDS = {"categorical": ["site", "ill"], "ordinal": {"stage": ["low", "mid", "high"]}}
FLAGS = "--categorical site,ill --ordinal stage=low,mid,high"


def run(model, data, study=None, **more):
    asked = {"resamples": 5, "starts": 2, "reference_starts": 3} | (study or {})
    return jostle.run(jostle.Study(model, **asked), data, scheduler="sync", **more)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def typed(line, code=0):
        with pytest.raises(SystemExit, match=f"^{code}$"):
            main(shlex.split(line))
        return " ".join("".join(capsys.readouterr()).split())

    return typed


def test_gowers_ranges_are_those_of_each_sample():
    result = run(jostle.Hierarchical(3, metric="gower"), jostle.read_table(MIXED, **KINDS))
    typed = MIXED.assign(stage=pd.Categorical(MIXED.stage, ["low", "mid", "high"], ordered=True))
    for draws, labels in zip(
        result.fits.draws.values, result["original"].labels.values, strict=True
    ):
        rows = np.repeat(np.arange(120), draws)
        own = jostle.Hierarchical(3, metric="gower").fit_predict(typed.iloc[rows])
        assert labels[0, rows].tolist() == own.tolist()


@pytest.mark.slow
@pytest.mark.parametrize("method", ["pam -k 3", "lca -k 1-4", "hierarchical -k 3 --linkage ward"])
def test_a_mixed_table_from_file_to_report(command, method, tmp_path):
    MIXED.to_csv("t.csv")
    MIXED[:30].assign(site="new").to_csv("new.csv")
    line = f"run t.csv {FLAGS} --method {method} --evaluate new=new.csv --starts 2 --out r.zarr"
    said = command(f"{line} --resamples 4 --null 1")
    assert "site and ill nominal, stage ordinal" in said
    assert "covariances" not in said
    command(f"{line} --resamples 6 --null 1")
    command(f"{line} --resamples 6 --out fresh.zarr --no-report")
    result, fresh = jostle.open_result("r.zarr"), jostle.open_result("fresh.zarr")
    assert result["new"].labels.equals(fresh["new"].labels)
    clusters = result.table("cases").cluster.values
    assert adjusted_rand_score(clusters, GROUP) > 0.6
    shares = result.table("features").query("feature == 'stage'")
    assert shares["level"].tolist()[:3] == ["low", "mid", "high"]
    truth = pd.crosstab(clusters, MIXED.stage.values, normalize="index")[["low", "mid", "high"]]
    np.testing.assert_allclose(shares["reference"], truth.to_numpy().ravel())
    assert "stage = low" in (tmp_path / "r.html").read_text()
    command("verify r.zarr")


def test_a_table_is_told_how_to_use_its_categories(command):
    MIXED.assign(grade=GROUP[::-1] ** 2).to_csv("t.csv")
    said = command("run t.csv -k 3 --missing drop --dry-run")
    assert "grade, site, stage and ill may be categories" in said
    assert "--method pam or lca" in command(f"run t.csv -k 3 {FLAGS} --dry-run", 2)
    assert "--ordinal stage=high,low,mid" in command("run t.csv --ordinal stage --dry-run", 2)
    assert "has 'mid'" in command("run t.csv --ordinal stage=low,high --dry-run", 2)
    command(f"init t.csv {FLAGS} -k 3")
    assert "KMedoids" in command("run study.toml --dry-run")


@pytest.mark.slow
def test_the_search_finds_the_classes_that_one_start_misses():
    rng = np.random.default_rng(3)
    member = np.arange(600) % 6
    answers = (
        rng.random((600, 18)) < np.where(np.arange(18) // 3 == member[:, None], 0.9, 0.1)
    ) * 1
    study = {"reference_starts": 1, "resamples": 2, "starts": 1}
    best = jostle.LatentClass(6, init=member).fit(answers).lower_bound_
    plain = []
    for seed in range(6):
        solutions = run(jostle.LatentClass(6), answers, study | {"seed": seed}).table("solutions")
        assert solutions["objective"][0] > best - 1e-4
        plain += solutions.query("plain")["objective"].tolist()
    assert min(plain) < best - 0.05


PAIRS = {
    "pam": (jostle.KMedoids(3, "euclidean"), jostle.KMedoids(3), {}),
    "tree": (jostle.Hierarchical(3), jostle.Hierarchical(3), {}),
    "vote": (jostle.Hierarchical(3), jostle.Hierarchical(3), {"assignment": "knn"}),
    "hdbscan": (HDBSCAN(copy=True), HDBSCAN(metric="precomputed", copy=False), {}),
    "foreign": (
        AgglomerativeClustering(3, linkage="complete"),
        AgglomerativeClustering(3, linkage="complete", metric="precomputed"),
        {},
    ),
    "leiden": (jostle.Leiden(), jostle.Leiden(), {}),
    "embedded": (
        make_pipeline(Isomap(n_neighbors=50), jostle.Hierarchical(3)),
        make_pipeline(Isomap(n_neighbors=50, metric="precomputed"), jostle.Hierarchical(3)),
        {},
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_distances_give_the_cube_of_their_features(name):
    on_features, on_distances, study = PAIRS[name]
    new = X[:20] + 0.3
    rest = pd.DataFrame(cdist(new, X), columns=IDS)[IDS[::-1]]
    table = jostle.read_table(SQUARE, distances=True)
    ours = run(on_distances, table, study, evaluate={"new": rest})
    theirs = run(on_features, X, study, evaluate={"new": new})
    for each in ("original", "new"):
        np.testing.assert_array_equal(ours[each].labels, theirs[each].labels)
    assert ours.summary().grade.tolist() == theirs.summary().grade.tolist()


def test_undrawn_cases_go_to_the_nearest_medoid():
    result = run(jostle.Hierarchical(3, metric="precomputed"), SQUARE, {"assignment": "centroid"})
    draws, labels = result.fits.draws.values[0], result["original"].labels.values[0, 0]
    members = [np.flatnonzero((labels == k) & (draws > 0)) for k in range(3)]
    medoids = [m[(SQUARE.values[np.ix_(m, m)] @ draws[m]).argmin()] for m in members]
    assert (labels == SQUARE.values[:, medoids].argmin(axis=1))[draws == 0].all()


CLUSTERBOOT = json.loads((ROOT / "tests/oracles/distances.json").read_text())


@pytest.mark.parametrize("theirs", CLUSTERBOOT["runs"], ids=lambda each: each["method"])
def test_recurrence_on_distances_is_clusterboots(theirs, monkeypatch):
    def as_r_drew(_, rng, *strata):
        return np.bincount(theirs["drawn"][rng.bit_generator.seed_seq.spawn_key[1]], minlength=50)

    monkeypatch.setattr(resampling.Bootstrap, "_choose", as_r_drew)
    model = jostle.KMedoids(3) if theirs["method"] == "pam" else jostle.Hierarchical(4)
    table = jostle.read_table(squareform(CLUSTERBOOT["distances"]), distances=True)
    result = run(model, table, {"resamples": 25, "starts": 8, "reference_starts": 8})
    clusters = result.table("cases").cluster.values
    assert adjusted_rand_score(clusters, theirs["reference"]) == 1
    order = [clusters[theirs["reference"].index(k)] for k in range(len(theirs["mean"]))]
    headline, draws = result.fits.headline.values, result.fits.draws.values
    assert [np.flatnonzero(each).tolist() for each in draws] == list(map(sorted, theirs["drawn"]))
    best = result["original"].best_jaccard.values[headline][:, order]
    same = np.ones(25, dtype=bool)
    if theirs["method"] == "pam":  # R's stops at the first optimum that it finds.
        means = -result.fits.objective.values[headline] / draws.sum(axis=1)
        assert (means <= np.add(theirs["objective"], 1e-12)).all()
        same = np.isclose(means, theirs["objective"], rtol=1e-12)
    assert same.sum() > 12
    # R scores 0 where a sample has no member of a cluster.
    np.testing.assert_allclose(np.nan_to_num(best)[same], np.array(theirs["jaccard"])[same])


@pytest.mark.parametrize(
    "save",
    [
        lambda f: f.to_csv("d.csv"),
        lambda f: f[IDS[::-1]].to_csv("d.csv"),
        lambda f: f.to_csv("d.csv", index=False),
        lambda f: f.where(np.tri(120, k=-1, dtype=bool)).to_csv("d.csv"),
        lambda f: f.assign(site="n").to_csv("d.csv", index_label="who", sep=" "),
        lambda f: f.set_axis(range(1, 121)).set_axis(range(1, 121), axis=1).to_csv("d.csv"),
    ],
)
def test_a_matrix_as_people_save_it(save, command):
    save(SQUARE)
    table = jostle.read_table("d.csv", distances=True)
    assert table.values.tolist() == SQUARE.values.tolist()
    assert table.ids.tolist() in (IDS, list(map(str, range(1, 121))))


def changed(row, column, value):
    (frame := SQUARE.copy()).iloc[row, column] = value
    return frame


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (changed(3, 5, 99), "not symmetric: from p3 to p5 is 99"),
        (changed(3, 5, -1), "negative: from p3 to p5"),
        (changed(3, 5, np.nan), "incomplete: from p3 to p5"),
        (np.exp(-SQUARE), "not 0 on the diagonal.*similarities"),
        (SQUARE.rename(columns={"p7": "X7"}), "such as 'p7' .*'X7'"),
        (SQUARE.values[:, 1:], "120 rows and 119 columns"),
    ],
)
def test_what_is_no_matrix_of_distances(matrix, message):
    with pytest.raises(jostle.InputError, match=message):
        jostle.read_table(matrix, distances=True)


@pytest.mark.slow
def test_distances_from_file_to_report(command, tmp_path):
    SQUARE.to_csv("d.csv")
    for at, method in enumerate(["pam -k 3", "ward -k 3", "hdbscan"]):
        said = command(f"run d.csv --distances --method {method} --resamples 5 --out {at}.zarr")
        assert "120 cases, as distances" in said
        assert "<svg" in (tmp_path / f"{at}.html").read_text()
    command("export 0.zarr tables")
    assert "needs features" in command("run d.csv --distances -k 3 --dry-run", 2)
    assert "omit --null" in command("run d.csv --distances --method pam -k 3 --null 9 --dry-run", 2)


@pytest.mark.parametrize("fraction", [0.8, 1])
def test_each_sample_draws_its_features(fraction):
    """K-means of one cluster gives away which features it saw."""
    table, scheme = X * [1, 10, 100, 1000], jostle.Subsample(fraction, features=0.5)
    result = run(jostle.KMeans(1), table, {"resampling": scheme, "resamples": 12})
    seen = set()
    for draws, objective in zip(
        result.fits.draws.values, result.fits.objective.values, strict=True
    ):
        squares = table[draws > 0].var(axis=0) * draws.sum()
        (pair,) = np.argwhere(np.triu(np.isclose(squares[:, None] + squares, -objective[0]), 1))
        seen.add(tuple(pair))
    assert len(seen) > 3
    assert "random 50% of the features" in " ".join(str(result).split())


@pytest.mark.parametrize("model", [jostle.KMedoids(3), jostle.LatentClass(3)])
def test_categories_follow_the_drawn_features(model):
    frame, study = MIXED[["b", "site", "stage"]], {"resampling": jostle.Bootstrap(features=0.67)}
    relabelled = frame.assign(site=frame.site.map(dict(zip("ensw", "cadb", strict=True))))
    tables = (
        jostle.read_table(each, categorical=["site", "stage"]) for each in (frame, relabelled)
    )
    one, other = (run(model.set_params(n_init=20), each, study).fits.objective for each in tables)
    np.testing.assert_allclose(one.max("start"), other.max("start"), rtol=1e-3)


@pytest.mark.slow
def test_cells_from_file_to_report(command):
    obs = pd.DataFrame({"kind": GROUP, "donor": np.arange(120) // 10}, pd.Index(IDS, dtype=object))
    genes = pd.DataFrame(index=pd.Index(list("abcd"), dtype=object))
    anndata.AnnData(X, obs, genes, obsm={"X_pca": X}).write_h5ad("c.h5ad")
    line = "run c.h5ad --matrix X_pca --resamples 6 --starts 2"
    said = command(
        f"{line} --method leiden --resolution 0.3 --reference kind --groups donor --out a"
    )
    assert "Scaler" not in said
    assert jostle.open_result("a").summary()["recurrence"].min() > 0.9
    said = command(f"{line} --method kmeans -k 3 --out b --no-report")
    assert "Scaler" not in said
    said = command(f"{line} --method kmeans -k 3 --scale standard --out c --no-report")
    assert said.startswith("Read this first The features look like principal components")
