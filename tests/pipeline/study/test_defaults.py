"""What jostle settles from the table: scaling, the scheme, subjects and weights."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, blobs, iris_frame, said
from scipy import stats
from sklearn.cluster import AgglomerativeClustering
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize, scale

import jostle
from jostle.pipeline.api.preparing import prepare
from jostle.pipeline.settings.setup import Setup
from jostle.pipeline.study.defaults.scaling import is_embedding
from jostle.storage.tables.reading import as_cohort
from jostle.tasks.statistics.significance import association_among_subjects

CASES = ROOT / "tests" / "cases"
SMALL = "--resamples 4 --starts 1 --reference-starts 5 --scheduler threads --workers 1 --out s.zarr"


def kmeans(k, **more):
    return jostle.Study(jostle.KMeans(k), **{"resamples": 4, "starts": 1, "search": "off"} | more)


def planned(table, **flags):
    flags = {name.replace("__", "."): value for name, value in flags.items()}
    return Setup({"data.path": ""} | flags).run_on(as_cohort(table))


def steps(design):
    return [type(step).__name__ for step in design.recipe.steps]


def as_before_format_3(store):
    for path in (Path(store, "zarr.json"), *Path(store).glob("*/zarr.json")):
        node = json.loads(path.read_text())
        if "design" in node.get("attributes", {}):
            del node["attributes"]["design"]["chosen"], node["attributes"]["stages"]
            node["attributes"]["jostle_format"] = 2
            path.write_text(json.dumps(node))


def components(seed=0):
    rng, groups = np.random.default_rng(seed), np.repeat(range(4), 50)
    measured = rng.normal(size=(200, 100)) + 0.8 * rng.normal(size=(4, 100))[groups]
    return PCA(30, random_state=0).fit_transform(measured), groups


# Scaling


@pytest.mark.parametrize(
    "values",
    [
        components()[0],
        components()[0].round(2),
        components()[0][::3],
        components()[0][:, ::-1],
        PCA(2).fit_transform(load_iris().data).round(3),
        PCA(5).fit_transform(scale(load_wine().data)),
        normalize(np.random.default_rng(0).normal(size=(50, 64)) * np.linspace(1, 2, 64)),
    ],
    ids=["all", "rounded", "a subset", "reversed", "iris", "wine", "unit vectors"],
)
def test_an_embedding_is_told_by_its_values(values):
    assert is_embedding(as_cohort(values))


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer, load_digits])
def test_measurements_are_no_embedding_even_if_centred_or_named_so(load):
    values = load().data
    assert not is_embedding(as_cohort(values))
    assert not is_embedding(as_cohort(values - values.mean(axis=0)))
    assert not is_embedding(as_cohort(pd.DataFrame(values).add_prefix("dim")))


@pytest.mark.parametrize(
    ("names", "spread", "is_one"),
    [("UMAP_1 UMAP_2", 2, True), ("x_01 x_02", 2, False), ("dim1 dim2", 10_000, False)],
)
def test_names_count_only_where_the_values_agree(names, spread, is_one):
    values = (blobs() - 1) * [1, spread]
    assert is_embedding(as_cohort(pd.DataFrame(values, columns=names.split()))) == is_one


def test_independent_measurements_are_no_embedding():
    rng = np.random.default_rng(0)
    tables = [rng.normal(size=(200, p)) * rng.lognormal(size=p) for p in [2, 3, 5, 12] * 25]
    assert not any(is_embedding(as_cohort(each)) for each in tables)


def test_ward_on_components_gives_scikit_learns_clusters(cli):
    values, groups = components()
    pd.DataFrame(values).add_prefix("a").assign(own=groups).to_csv("t.csv", index=False)
    code, out, _ = cli(f"run t.csv --method ward -k 4 --purity own {SMALL}")
    assert code == 0
    assert "no scaling, since the features are the axes of an embedding" in said(out)
    found = jostle.open_result("s.zarr").table("cases")["cluster"]
    assert adjusted_rand_score(AgglomerativeClustering(4).fit_predict(values), found) == 1
    assert adjusted_rand_score(groups, found) > 0.95


@pytest.mark.parametrize(
    ("flags", "scaled"),
    [
        ({}, True),
        ({"method__scale": False}, False),
        ({"method__scale": "none"}, False),
        ({"method__set": {"metric": "haversine"}}, False),
        ({"method__set": {"metric": "manhattan"}}, True),
    ],
)
def test_a_metric_that_is_set_decides_the_scaling(flags, scaled):
    request = planned(np.abs(blobs()) / 10, method__name="hdbscan", **flags)
    assert ("StandardScaler" in steps(request.design)) == scaled


def test_an_embedding_is_standardised_on_request():
    request = planned(components()[0], method__name="ward", method__k=4, method__scale="standard")
    assert steps(request.design)[0] == "StandardScaler"
    assert request.new_root().design.scaled_embedding


def test_each_swept_metric_has_its_own_scaling(cli):
    line = f"run {CASES}/swept_metric.csv --method hierarchical -k 3"
    assert cli(f"{line} --sweep metric=euclidean,jaccard {SMALL}")[0] == 0
    result = jostle.open_result("s.zarr")
    assert result.at(metric="jaccard").summary()["size"].tolist() == [20, 20, 20]
    assert result.at(metric="jaccard").summary()["recurrence"].tolist() == [1, 1, 1]
    assert "StandardScaler" in str(result.at(metric="euclidean"))
    sweep = {"metric": ["gower", "euclidean"]}
    request = planned(np.abs(blobs()), method__name="pam", method__k=3, questions__sweep=sweep)
    assert {len(each.design.recipe.steps) for each in request.grid(None).settings} == {1, 2}


def test_an_older_store_goes_on_standardising_its_components(cli):
    pd.DataFrame(components()[0]).add_prefix("PC").to_csv("t.csv", index=False)
    assert cli(f"run t.csv --method ward -k 4 --scale standard {SMALL}")[0] == 0
    assert cli(f"run t.csv --method ward -k 4 {SMALL} --resamples 5")[0] == 2
    as_before_format_3("s.zarr")
    for resamples in (5, 6):
        code, out, _ = cli(f"run t.csv --method ward -k 4 {SMALL} --resamples {resamples}")
        assert code == 0
        assert "and were standardised" in said(out)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("dice_counts.csv --metric dice", "takes only 0 and 1, but 'sp3' has 18 in line 2"),
        ("clr_values.csv --metric braycurtis", "no value below 0, but 'otu1' has -1.34 in line 2"),
        ("clr_values.csv --sweep metric=euclidean,jaccard", "jaccard takes no value below 0"),
        ("dice_counts.csv --metric braycurtis --scale standard", "no value below 0"),
        ("one_empty_plot.csv --id plot --metric braycurtis", "0 in line 32 (id p30)"),
        ("one_empty_plot.csv --id plot --metric jensenshannon --no-repeats", "(id p30)"),
    ],
)
def test_a_metric_takes_only_the_values_that_it_is_defined_for(cli, line, words):
    code, _, err = cli(f"run {CASES}/{line} --method hierarchical -k 3 {SMALL}")
    assert code == 2
    assert words in said(err)
    assert not Path("s.zarr").exists()


def test_one_empty_row_has_all_its_distances_without_repeats(cli):
    line = "one_empty_plot.csv --id plot --metric braycurtis --no-repeats"
    assert cli(f"run {CASES}/{line} --method hierarchical -k 3 {SMALL}")[0] == 0
    assert (jostle.open_result("s.zarr").fits["status"] == "ok").all()


# Void clusters


def test_one_absent_species_does_not_void_a_group(cli):
    assert (
        cli(f"run {CASES}/absent_species.csv --method pam --metric braycurtis -k 2 {SMALL}")[0] == 0
    )
    assert jostle.open_result("s.zarr").summary()["verdict"].tolist() == ["highly stable"] * 2


def test_a_void_cluster_is_void_in_every_output(cli):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 2)), columns=["a", "b"]).assign(sex=[0, 9] * 100)
    table.to_csv("t.csv", index=False)
    assert cli(f"run t.csv --method kmeans -k 2 --no-scale {SMALL}")[1].count(" void ") >= 2
    assert cli("export s.zarr out")[0] == 0
    assert set(jostle.open_result("s.zarr").summary()["verdict"]) == {"void"}
    assert set(pd.read_csv("out/clusters.csv")["verdict"]) == {"void"}
    assert "highly stable" not in cli("show s.zarr --json")[1]


@pytest.mark.parametrize(("k", "identified"), [(2, True), (4, False)])
def test_a_latent_class_model_that_is_not_identified_is_void(cli, k, identified):
    out = said(cli(f"run {CASES}/unidentified.csv --method lca -k {k} --search off {SMALL}")[1])
    assert ("not identified: these features allow at most 2 classes" not in out) == identified
    assert (set(jostle.open_result("s.zarr").summary()["verdict"]) != {"void"}) == identified
    assert "--method lca" not in out


# The scheme


def test_the_order_of_swept_methods_does_not_change_their_samples():
    for methods in (["kmeans", "hdbscan"], ["hdbscan", "kmeans"]):
        request = planned(blobs(), method__k=3, questions__sweep={"method": methods})
        assert {each.design.scheme for each in request.grid(None).settings} == {
            jostle.Subsample(0.8)
        }
    assert prepare(
        kmeans(3), blobs(), sweep={"method": ["kmeans", "hdbscan"]}
    ).design.scheme == jostle.Subsample(0.8)
    assert (
        prepare(kmeans(3), blobs(), sweep={"method": ["kmeans", "ward"]}).design.scheme
        == jostle.Bootstrap()
    )


def test_selection_in_every_sample_is_not_given_repeats():
    assert planned(blobs(), design__reselect=True).design.scheme == jostle.Subsample(0.8)
    request = planned(blobs(), design__reselect=True, resampling__repeats=False)
    assert request.design.scheme == jostle.Bootstrap(repeats=False)


def test_a_store_keeps_the_subsamples_that_its_sweep_needed(cli):
    pd.DataFrame(blobs(), columns=["a", "b"]).to_csv("t.csv", index=False)
    assert cli(f"run t.csv -k 3 --sweep method=ward,hdbscan {SMALL}")[0] == 0
    assert "already holds" in cli(f"run t.csv -k 3 --method ward {SMALL}")[2]


# Subjects


def visits(name="subject", ids="S{}".format, spread=0.15):
    rng, of = np.random.default_rng(0), np.repeat(range(12), 10)
    values = rng.normal(size=(12, 3))[of] + spread * rng.normal(size=(120, 3))
    return pd.DataFrame(values, columns=list("abc")).assign(**{name: list(map(ids, of))})


def test_a_subjects_rows_are_drawn_together(cli):
    line = f"run {CASES}/visits.csv --method kmeans -k 3 --search off {SMALL}"
    assert "--groups patient_id, since each subject's rows are alike" in said(cli(line)[1])
    draws = jostle.open_result("s.zarr").fits["draws"].to_pandas().T
    assert (
        (draws.groupby(pd.read_csv(CASES / "visits.csv")["patient_id"]).nunique() == 1).all().all()
    )
    assert "already holds" in cli(f"{line} --groups patient_id")[2]
    assert cli(f"{line} --no-groups")[0] == 2
    shutil.rmtree("s.zarr")
    assert "bootstrap of cases" in said(cli(f"{line} --no-groups")[1])


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (visits(), {}),
        (visits("Mouse", lambda at: 3 * at), {}),
        (visits("donor_id"), {"exclude": ["donor_id"]}),
        (visits("ID").assign(week=[*range(10)] * 12), {"id": ["ID", "week"]}),
    ],
    ids=["text", "numbers", "excluded", "part of the id"],
)
def test_subjects_are_found_in_any_form(table, options):
    request = prepare(kmeans(3), jostle.read_table(table, **options))
    assert request.design.scheme.groups == table.columns[3]
    assert request.inputs.table.features == ("a", "b", "c")
    if "exclude" in options:
        assert request.others.fingerprint is None


@pytest.mark.parametrize(
    "table",
    [
        iris_frame(),
        visits(spread=10),
        visits("cell_type"),
        visits("Date Egg", "2007-11-{}".format),
        visits().iloc[::10],
    ],
    ids=["pairs of a kind", "rows that are not alike", "known labels", "dates", "one row each"],
)
def test_other_columns_are_not_taken_for_subjects(table):
    request = prepare(kmeans(3), table)
    assert request.design.scheme == jostle.Bootstrap()
    assert request.design.warnings(request.inputs) == []


def test_codes_under_another_name_stop_the_run_with_both_readings():
    with pytest.raises(jostle.InputError, match="give --groups who; if not, give --no-groups"):
        prepare(kmeans(3), visits("who"))
    free = kmeans(3, resampling=jostle.Bootstrap(groups=False))
    assert prepare(free, visits("who")).design.scheme == jostle.Bootstrap()


def test_a_blank_subject_does_not_hide_the_others():
    table = visits()
    table.loc[0, "subject"] = None
    with pytest.raises(jostle.InputError, match="give --groups subject"):
        prepare(kmeans(3), table)


def test_an_answer_with_a_name_like_an_id_stays_a_feature():
    party = np.arange(140) % 7 + 1
    items = party[:, None] + np.random.default_rng(0).normal(size=(140, 3))
    request = prepare(
        kmeans(2),
        pd.DataFrame(items)
        .add_prefix("q")
        .assign(PID=np.random.default_rng(0).permutation(7)[party - 1]),
    )
    assert request.design.scheme == jostle.Bootstrap()


def test_a_store_that_drew_rows_goes_on_with_a_warning(tmp_path):
    free = kmeans(3, resampling=jostle.Bootstrap(groups=False))
    jostle.run(free, visits(), store=tmp_path / "s.zarr")
    with pytest.warns(jostle.JostleWarning, match="--groups subject"):
        grown = jostle.run(kmeans(3, resamples=5), visits(), store=tmp_path / "s.zarr")
    assert "bootstrap of cases" in said(grown)


def test_describe_counts_subjects_and_not_rows(cli):
    rng, of = np.random.default_rng(1), np.repeat(range(30), 10)
    table = pd.DataFrame(rng.normal(size=(30, 2))[of] + 0.2 * rng.normal(size=(300, 2)))
    noise = {f"noise{at}": rng.normal(size=30)[of] for at in range(40)}
    table = table.add_prefix("x").assign(
        subject=of, **noise, real=np.exp(table[0] + rng.normal(0, 0.2, 300))
    )
    table.to_csv("t.csv", index=False)
    assert cli(f"run t.csv --features x0,x1 --groups subject --method kmeans -k 3 {SMALL}")[0] == 0
    p = (
        jostle.open_result("s.zarr")
        .describe([*noise, "real"])
        .groupby("variable")["p_value"]
        .first()
    )
    assert (p[list(noise)] < 0.05).sum() <= 5
    assert p["real"] < 0.05
    assert "count 30 subjects" in said(cli("describe s.zarr --columns real")[1])


@pytest.mark.parametrize("counted", [False, True])
def test_the_test_among_subjects_keeps_its_level(counted):
    rng, p = np.random.default_rng(0), []
    for _ in range(300):
        of = np.repeat(range(40), rng.integers(2, 12, 40))
        values = rng.normal(size=40)[of] + 0.3 * rng.normal(size=len(of))
        values = np.digitize(values, [-0.5, 0.5]).astype(float) if counted else values
        p.append(association_among_subjects(values, rng.integers(0, 3, 40)[of], of, counted))
    assert 0.01 <= np.mean(np.array(p) < 0.05) <= 0.085


def test_with_a_row_for_each_subject_it_is_near_kruskal_and_walliss():
    rng = np.random.default_rng(0)
    places = rng.integers(0, 3, 2000)
    values = rng.normal(size=2000) + 0.05 * places
    expected = stats.kruskal(*(values[places == k] for k in range(3))).pvalue
    found = association_among_subjects(values, places, np.arange(2000), False)
    assert found == pytest.approx(expected, rel=0.25)


# Weights


@pytest.mark.parametrize("flag", ["--fit sample_weight=wt", "--weights wt"])
def test_survey_weights_do_not_make_bic_choose_more_classes(cli, flag):
    assert cli(f"run {CASES}/survey_weights.csv -k 1-5 {flag} {SMALL}")[0] == 0
    result = jostle.open_result("s.zarr")
    assert result.summary()["size"].tolist() == [100, 100]
    again = result.assign(CASES / "survey_weights.csv")["cluster"]
    assert again.tolist() == result.table("cases")["cluster"].tolist()


def test_survey_weights_add_up_to_the_effective_size():
    weights = np.array([1.0, 3.0] * 52 + [2.0])
    given = prepare(kmeans(3), blobs(), weights=1000 * weights).design.recipe.fit_arguments
    assert given["sample_weight"].sum() == pytest.approx(210**2 / 524)
    assert np.allclose(given["sample_weight"] / weights, given["sample_weight"][0])


@pytest.mark.parametrize("flag", ["--fit sample_weight=freq", "--counts freq"])
def test_counts_give_what_a_row_for_each_person_gives(cli, flag):
    patterns = pd.read_csv(CASES / "pattern_counts.csv")
    patterns.loc[patterns.index.repeat(patterns.pop("freq"))].to_csv("people.csv", index=False)
    line = f"--method lca -k 2 --search off {SMALL}"
    assert cli(f"run people.csv {line} --out people.zarr")[0] == 0
    assert cli(f"run {CASES}/pattern_counts.csv {flag} {line}")[0] == 0
    result = jostle.open_result("s.zarr")
    pd.testing.assert_frame_equal(result.summary(), jostle.open_result("people.zarr").summary())
    assert result.summary()["size"].tolist() == [1348, 652]
    assert result.table("cases")["case"][:2].tolist() == ["0/1", "0/2"]


def test_counts_reach_other_columns_and_a_second_cohort():
    table = iris_frame().assign(n=[0, 1, 2] * 50)
    first = jostle.run(kmeans(2), table[::2], counts="n")
    assert first.summary()["size"].sum() == table["n"][::2].sum()
    described = first.describe("species").groupby("level")["count"].sum()
    assert described.to_dict() == table[::2].groupby("species")["n"].sum().to_dict()
    second = jostle.replicate(first, table[1::2])
    assert second.clusters["size"].sum() == table["n"][1::2].sum()
    assert set(second.clusters["verdict"]) == {"replicates"}
    with pytest.raises(jostle.InputError, match=r"from 'n', which .* lacks"):
        jostle.replicate(first, table[1::2].drop(columns="n"))


def test_patterns_tell_that_weights_are_counts_and_otherwise_it_asks():
    study = kmeans(2, fit_arguments={"sample_weight": "w"})
    patterns = pd.read_csv(CASES / "pattern_counts.csv").rename(columns={"freq": "w"})
    assert len(prepare(study, patterns).inputs.table) == 2000
    with pytest.raises(jostle.InputError, match=r"give --counts w .* give --weights w"):
        prepare(study, iris_frame().assign(w=[1, 2, 3] * 50))


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"counts": [1.5] * 105}, "must be whole numbers from 0 up"),
        ({"weights": [-1] + [1] * 104}, "those of case 0 are not"),
        ({"weights": [0] * 105}, "all are 0"),
        ({"counts": [10**9] * 105}, "at most"),
        ({"weights": [1] * 105, "counts": [1] * 105}, "only one of"),
    ],
)
def test_bad_weights_are_refused(given, words):
    with pytest.raises(jostle.InputError, match=words):
        prepare(kmeans(3), blobs(), **given)
