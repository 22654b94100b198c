"""Replication, the first table, aligned labels, AnnData and labels from elsewhere."""

import json
import warnings
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, blobs, close, of_headline_fits, said
from scipy import stats
from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jostle

WINE = load_wine(as_frame=True)


@pytest.fixture(scope="module")
def half():
    study = jostle.Study(make_pipeline(StandardScaler(), jostle.KMeans(3)), resamples=30, starts=4)
    return jostle.run(study, WINE.frame[::2].assign(lot=np.resize(["x", "y"], 89)), purity="target")


def test_the_other_half_of_wine_replicates(half, tmp_path):
    made = jostle.replicate(half, WINE.data[1::2])
    assert (made.clusters.verdict == "replicates").all()
    assert "All 3 clusters replicate in the 89 other cases." in said(made)
    carried, fresh = half.model.predict(WINE.data[1::2]), made.result["original"].reference.values
    for name, row in made.clusters.iterrows():
        ours, theirs = carried == name, fresh == row.match
        close(row.jaccard, (ours & theirs).sum() / (ours | theirs).sum())
    jostle.write_report(made, tmp_path / "page.html")
    assert "All 3 clusters replicate" in (tmp_path / "page.html").read_text(encoding="utf-8")
    with pytest.warns(jostle.JostleWarning, match="89 cases of the cohort are in the first run"):
        jostle.replicate(half, WINE.data)


@pytest.mark.parametrize("kind", ["blob", "shuffled"])
def test_cohorts_without_the_clusters_do_not(half, kind):
    rng, data = np.random.default_rng(0), WINE.data
    blob = pd.DataFrame(rng.normal(data.mean(), data.std(), data.shape), columns=data.columns)
    made = jostle.replicate(half, blob if kind == "blob" else data.apply(rng.permutation))
    assert (made.clusters.verdict == "does not replicate").all()
    assert "No cluster replicates" in said(made)
    assert made.prediction_strength < 0.6


def test_a_cohort_in_other_units_replicates_nothing(half):
    made = jostle.replicate(half, WINE.data[1::2].assign(proline=lambda f: 100 * f.proline))
    assert made.clusters.verdict.value_counts().to_dict() == {"absent": 2, "does not replicate": 1}
    assert "same units" in said(made)


def test_prediction_strength_is_fpcs():
    oracle = json.loads((ROOT / "tests/oracles/strength.json").read_text(encoding="utf-8"))
    for run in oracle["runs"]:
        study = jostle.Study(
            jostle.Hierarchical(run["k"], "ward"), assignment="centroid", resamples=2
        )
        halves = [np.array(oracle["cases"])[rows] for rows in run["halves"]]
        both = [jostle.replicate(jostle.run(study, a), b) for a, b in permutations(halves)]
        close(np.mean([each.prediction_strength for each in both]), run["strength"], atol=1e-8)


def test_aligned_labels_are_the_best_renumbering(half):
    aligned, reference = half.aligned_labels(), half["original"].reference.values
    assert aligned.index.tolist() == list(range(0, 178, 2))
    for fitted, (_, ours) in zip(of_headline_fits(half, "labels"), aligned.items(), strict=True):
        ways = [np.array(order)[fitted] for order in permutations(range(3))]
        assert ours.tolist() == max(ways, key=lambda way: (way == reference).sum()).tolist()
    odd = jostle.from_labels([[[7, 7, 3, 3, 5, -1, np.nan]]], list("bbaaaaa")).aligned_labels()
    assert odd.sample_0.fillna("-").tolist() == ["b", "b", "a", "a", "unmatched", "-", "-"]
    odd = jostle.from_labels([[[7, 7, 3, 3, 5, -1, np.nan]]], [4, 4, 2, 2, 2, 2, 2])
    assert odd.aligned_labels().sample_0.fillna(9).tolist() == [4, 4, 2, 2, 5, -1, 9]


def test_the_description_against_pandas(half):
    frame = WINE.frame[::2].assign(
        outcome=lambda f: f.alcohol.where(f.hue > 0.7) ** 2 + 9 * (f.index % 3)
    )
    labels, aligned = half["original"].reference.values, half.aligned_labels()
    table = half.describe(frame[["outcome"]].iloc[::-1]).set_index("cluster")
    own = frame.outcome.groupby(labels)
    close(table[["q1", "median", "q3"]], own.quantile([0.25, 0.5, 0.75]).unstack())
    assert table.missing.tolist() == (own.size() - own.count()).tolist()
    for name, row in table.iterrows():
        inside, rest = frame.outcome[labels == name], frame.outcome[labels != name]
        close(
            row.difference, (inside.mean() - rest.mean()) / np.sqrt((inside.var() + rest.var()) / 2)
        )
        medians = [frame.outcome[fit == name].median() for _, fit in aligned.items()]
        close([row.band_low, row.band_high], np.quantile(medians, [0.05, 0.95]))
    close(table.p_value[0], stats.kruskal(*(each.dropna() for _, each in own)).pvalue)

    every = half.describe()
    assert every.p_value[every.clustered_on].isna().all()
    lot, counts = every[every.variable == "lot"], pd.crosstab(np.resize(["x", "y"], 89), labels)
    assert lot["count"].tolist() == counts.to_numpy().ravel().tolist()
    close(lot.p_value.iloc[0], stats.chi2_contingency(counts).pvalue)
    assert set(every.variable[every["rank"] == 1]) == {"target"}
    with pytest.raises(jostle.InputError, match="no column 'weight'"):
        half.describe("weight")


def test_a_changed_column_is_described_as_it_is_now(tmp_path):
    frame, study = (
        pd.DataFrame(blobs(), columns=["a", "b"]),
        jostle.Study(jostle.KMeans(3), resamples=2),
    )
    for stage in ("early", "late"):
        result = jostle.run(study, frame.assign(stage=stage), store=tmp_path / "run")
        assert set(result.describe("stage").level) == {stage}


@pytest.mark.filterwarnings("ignore:The .mode.chained_assignment")  # anndata sets it.
def test_anndata_gets_its_cells_answers_by_id(cli):
    anndata = pytest.importorskip("anndata")
    names = pd.Index([f"cell{at}" for at in range(105)], dtype=object)
    with warnings.catch_warnings(action="ignore"), pd.option_context("future.infer_string", False):
        cells = anndata.AnnData(obs=pd.DataFrame(index=names), obsm={"X_pca": blobs()})
        cells[::-1].copy().write_h5ad("cells.h5ad")
    table = jostle.read_table(cells[5:].copy(), matrix="X_pca")
    result = jostle.run(jostle.Study(jostle.KMeans(3), resamples=5), table, store="run.zarr")
    assert cli("annotate run.zarr cells.h5ad -o new.h5ad --key types")[0] == 0
    assert "exists" in cli("annotate run.zarr cells.h5ad -o cells.h5ad --overwrite")[2]
    new, wanted = anndata.read_h5ad("new.h5ad")[names[5:]], result.table("cases")
    assert new.obs.types.astype(int).tolist() == wanted.cluster.tolist()
    close(new.obs.types_support, wanted.own_support)
    close(new.obsm["types"], wanted.filter(like="membership_"))
    assert set(new.obs.types_verdict) == set(result.summary().verdict)
    close(new.uns["types"]["clusters"].recurrence, result.summary().recurrence)
    result.annotate(cells)
    result.annotate(cells)
    assert cells.obs.jostle.isna().tolist() == [True] * 5 + [False] * 100
    cells.obs["mine"] = 1
    with pytest.raises(jostle.InputError, match="of your own"):
        result.annotate(cells, key="mine")
    assert result.assign(cells).cluster[5:].tolist() == wanted.cluster.tolist()


def test_labels_from_a_wide_and_a_long_table(cli):
    rng, reference = np.random.default_rng(0), np.repeat([1, 2, 3, 0], 10)
    labels = np.where(rng.random((6, 2, 40)) < 0.2, rng.integers(4, size=(6, 2, 40)), reference)
    draws, ids = rng.integers(3, size=(6, 40)), [f"p{at}" for at in range(40)]
    gappy = np.where(draws[:, None] > 0, labels, np.nan)
    wide = pd.DataFrame(gappy.reshape(12, 40).T).add_prefix("V").assign(who=ids, mine=reference)
    wide.to_csv("wide.csv", index=False, na_rep="NA")
    rows = [
        (ids[c], b, r, labels[b, r, c], reference[c])
        for b, r, c in np.ndindex(labels.shape)
        for _ in range(draws[b, c])
    ]
    pd.DataFrame(rows, columns=["who", "b", "r", "label", "mine"]).to_csv("long.csv", index=False)
    common = "--id who --reference mine --noise 0"
    assert cli(f"import wide.csv {common} --starts 2 --out wide.zarr", report=True)[0] == 0
    assert cli(f"import long.csv {common} --long label,b,r --out long.zarr")[0] == 0
    wanted = jostle.from_labels(gappy - 1, np.where(reference, reference, -1), draws)
    for name in ("wide.zarr", "long.zarr"):
        result = jostle.open_result(name)
        close(result.summary().recurrence, wanted.summary().recurrence)
        assert result.summary().index.tolist() == [1, 2, 3]
        close(
            result.table("cases").set_index("case").own_support[ids], wanted["original"].own_support
        )
    assert (result.fits.draws.sel(case=ids) == draws).all()
    assert "more than one label" in said(cli(f"import long.csv {common} --long label,b --out x")[2])
    assert "name it in --id" in said(cli("import wide.csv --reference mine --out x")[2])


def test_two_runs_on_one_table_are_compared_without_ids():
    two, three = (jostle.run(jostle.Study(jostle.KMeans(k), resamples=3), blobs()) for k in (2, 3))
    with pytest.warns(jostle.JostleWarning, match="different studies"):
        assert sorted(jostle.compare(two, three).clusters.fate) == ["kept", "split"]
    with pytest.raises(jostle.InputError, match="no ids"):
        jostle.compare(two, jostle.run(jostle.Study(jostle.KMeans(2), resamples=3), blobs(1)))
