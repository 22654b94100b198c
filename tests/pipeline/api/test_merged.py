"""A merged result, against joining the parent's cube by hand."""

import json
import pickle
import shutil
from dataclasses import replace

import anndata
import naive
import numpy as np
import pandas as pd
import pytest
from helpers import (
    ROOT,
    close,
    files_in,
    in_full,
    made_up,
    release,
    said,
)
from sklearn.cluster import AgglomerativeClustering

import jostle
import jostle.plot
from jostle import InputError
from jostle.pipeline.api.merging import merged_run
from jostle.pipeline.cli.subject import Which
from jostle.pipeline.present.report.sharing.run import SharedRun
from jostle.pipeline.present.report.writing.methods import methods
from jostle.pipeline.present.verdict import verdict
from jostle.pipeline.present.verdict.page import as_text
from jostle.pipeline.results.groups import merged_gaps
from jostle.pipeline.results.merges import read_merges
from jostle.storage.store import Store
from jostle.tasks.statistics.gaps import graded

TRUTH = np.repeat([0, 1, 2], [70, 60, 50])
TABLE = release("first").assign(kind=np.array(list("xyz"))[TRUTH], site=["n", "s"] * 90)
NEW = release("enlarged").filter(regex="^d", axis=0)


def save_gaps(result, scores):
    np.fill_diagonal(scores, np.inf)
    result._store.save_variables("sets/original", {"gap": scores, "apart": graded(scores)})


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("merged") / "run.zarr"


@pytest.fixture(scope="module")
def parent(store):
    """Three clear groups in five clusters, with challengers and all that can be asked."""
    model = jostle.GaussianMixture(n_components=5, covariance_type="EII")
    result = jostle.run(
        jostle.Study(model, resamples=8, starts=2, search="adopt"),
        TABLE,
        store=store,
        evaluate={"new": NEW},
        purity="kind",
        batch="site",
        pairs=[("c0", "c1")],
        scores={"mine": lambda reference, labels: 1.0},
        consensus=True,
        scheduler="sync",
    )
    # The true gaps, so that these tests do not rest on the power of the test for them.
    first_cases = np.unique(result.table("cases")["cluster"], return_index=True)[1]
    group = TRUTH[first_cases]
    save_gaps(result, np.where(group[:, None] == group, 0.0, 9))
    return result


@pytest.fixture(scope="module")
def merges(parent):
    labels = parent.table("cases")["cluster"]
    return [np.unique(labels[group == TRUTH]).tolist() for group in range(3)]


@pytest.fixture(scope="module")
def merged(parent, merges):
    return parent.merged(merges)


def assert_same_but_for_spare_numbers(actual, expected, clusters):
    """A cluster that joins none may have any number after the merged clusters'."""
    assert np.minimum(actual, clusters).tolist() == np.minimum(expected, clusters).tolist()
    assert pd.factorize(actual)[0].tolist() == pd.factorize(expected)[0].tolist()


@pytest.mark.parametrize(("seed", "merges"), [(0, [[2, 0]]), (1, [[1, 2]]), (2, [[0, 1]])])
def test_labels_and_recurrence_are_those_of_joining_by_hand(seed, merges):
    cube = naive.random_cube(seed)
    cube.labels[3, 0, cube.reference == -1] = 20  # A cluster of the reference's noise.
    cube.failed[3, 0] = False
    result = jostle.from_labels(*cube.arguments).merged(merges)
    reference = naive.merged_reference(cube.reference, merges)
    labels = np.full_like(cube.labels, -2)
    for fit in map(tuple, np.argwhere(~cube.failed)):
        labels[fit] = naive.joined(cube.labels[fit], reference, cube.drawn(fit[0]))
    assert labels[3, 0].max() > 1
    stored = result._read().evaluation("original")
    assert stored["reference"].tolist() == reference.tolist()
    for actual, expected in zip(
        stored["labels"].reshape(-1, 16), labels.reshape(-1, 16), strict=True
    ):
        assert_same_but_for_spare_numbers(actual, expected, 2)
    best = naive.best_jaccard(replace(cube, labels=labels, reference=reference))
    expected = [naive.mean(best[fit][at] for fit in cube.headline) for at in range(2)]
    close(result.summary()["recurrence"], expected)


def test_undrawn_cases_without_labels_stay_so():
    cube = naive.random_cube(3, failures=False)
    labels = np.where(cube.draws[:, None] > 0, cube.labels, -2)
    result = jostle.from_labels(labels, cube.reference, cube.draws).merged([[1, 2]])
    stored = result["original"]
    assert ((stored.labels.values == -2) == (labels == -2)).all()
    again = jostle.from_labels(stored.labels.values, stored.reference.values, cube.draws)
    pd.testing.assert_frame_equal(result.table("overall"), again.table("overall"))


def test_added_sets_and_challengers_take_the_mapping_of_the_table(parent, merged):
    draws = parent._store.read("fits", "draws")
    for prefix in ("", "challengers/"):
        table = parent._store.read(f"{prefix}sets/original", "labels")
        for name in parent.sets:
            given = parent._store.read(f"{prefix}sets/{name}", "labels")
            actual = merged._store.read(f"{prefix}sets/{name}", "labels")
            for fit in np.ndindex(table.shape[:2]):
                drawn = set(np.flatnonzero(draws[fit[0]]))
                expected = naive.joined(table[fit], TRUTH, drawn, given[fit])
                assert_same_but_for_spare_numbers(actual[fit], expected, 3)
    assert merged.table("cases", "new")["cluster"].tolist() == TRUTH.tolist()
    assert (merged._read().headline == parent._read().headline).all()


def test_the_groups_are_merged_once_and_the_store_is_only_read(parent, merged, merges, store):
    before = files_in(store)
    reopened = jostle.open_result(store).merged()
    assert files_in(store) == before
    pd.testing.assert_frame_equal(reopened.summary(), merged.summary())
    assert parent.merged() is merged
    assert merged.merged() is merged
    assert parent.merged([]) is parent
    summary = merged.summary()
    assert summary["clusters"].tolist() == ["+".join(map(str, each)) for each in merges]
    assert summary["size"].tolist() == [70, 60, 50]
    assert summary["separated"].all()


def test_questions_are_asked_again_or_said_to_be_left_out(merged):
    assert merged.summary()["purity_label"].tolist() == ["x", "y", "z"]
    assert merged.table("batches")["size_0"].tolist() == [35, 35]
    assert merged.table("pairs")["together"].tolist() == [1]
    assert "too little to give your own scores again" in said(merged)
    from_labels = made_up(TRUTH, batch=TABLE["site"].to_numpy()).merged([[0, 1]])
    with pytest.raises(InputError, match="without merging"):
        from_labels.table("batches")


def test_a_pair_has_the_weakest_evidence_of_its_members():
    result = made_up([0, 1, 2, 3, 4] * 3)
    scores = np.full((5, 5), 9.0)
    scores[0, 2] = 2
    scores[0, 3] = np.nan
    scores[1, 4] = 0.5
    save_gaps(result, np.minimum(scores, scores.T))
    weakest = merged_gaps(result._read(), [[0, 1], [2], [3], [4]])
    close(weakest["gap"][0], [np.inf, 2, np.nan, 0.5])
    assert weakest["apart"][0].tolist() == [2, 1, -1, 0]
    save_gaps(result, np.zeros((5, 5)))
    with pytest.raises(InputError, match="No gap is shown between any clusters"):
        result.merged()


def test_new_cases_get_merged_clusters(merged):
    assigned = merged.assign(NEW)
    assert assigned["cluster"].tolist() == TRUTH.tolist()
    evaluated = merged.table("cases", "new")
    close(assigned.filter(like="membership_"), evaluated.filter(like="membership_"))
    assert merged.model.predict(NEW).tolist() == TRUTH.tolist()
    close(merged.model.predict_proba(NEW), np.eye(3)[TRUTH], atol=1e-6)
    copy = pickle.loads(pickle.dumps(merged))
    assert str(copy) == str(merged)
    assert copy.model.predict(NEW).tolist() == TRUTH.tolist()


def test_it_is_described_aligned_and_annotated(merged):
    means = merged.describe("a").set_index("cluster")["median"]
    close(means, TABLE["a"].groupby(TRUTH).median())
    assert (merged.aligned_labels().to_numpy() == TRUTH[:, None]).all()
    cells = anndata.AnnData(obs=pd.DataFrame(index=TABLE.index.astype(object)))
    merged.annotate(cells)
    assert cells.obs["jostle"].astype(int).tolist() == TRUTH.tolist()
    assert cells.uns["jostle"]["clusters"]["clusters"].tolist() == list(
        merged.summary()["clusters"]
    )


def test_what_is_about_the_unmerged_model_is_refused(parent, merged):
    assert parent.consensus is not None
    assert merged.consensus is None
    for ask in (
        merged.mixture,
        lambda: merged.at(k=2),
        lambda: merged.table("solutions"),
        lambda: merged.table("consensus"),
        lambda: jostle.plot.consensus(merged),
        lambda: jostle.plot.selection(merged),
    ):
        with pytest.raises(InputError, match="without merging"):
            ask()
    assert "searches reached it" in in_full(parent)
    assert "searches reached it" not in in_full(merged)


def test_the_words_say_what_was_merged(merged):
    sentence = f"{merged.summary()['clusters'][2]} (now 2) were merged"
    assert sentence in said(merged)
    assert sentence in merged._repr_html_()
    assert sentence in methods(merged._read())
    assert "joined by the merged cluster of the reference" in methods(merged._read())


def test_a_comparison_says_that_only_one_is_merged(parent, merged):
    with pytest.warns(jostle.JostleWarning, match="only the new one is merged"):
        comparison = jostle.compare(parent, merged)
    assert comparison.new_clusters["size"].tolist() == [70, 60, 50]


def test_a_second_cohort_is_merged_alike():
    study = jostle.Study(AgglomerativeClustering(5), resamples=4)
    first = jostle.run(study, TABLE[["a", "b"]])
    labels = first.table("cases")["cluster"]
    merged = first.merged([np.unique(labels[group == TRUTH]) for group in range(3)])
    assert merged.model[-1].labels_.tolist() == TRUTH.tolist()
    replication = jostle.replicate(merged, NEW)
    assert replication.clusters["jaccard"].tolist() == [1, 1, 1]
    assert replication.result.table("cases")["cluster"].tolist() == TRUTH.tolist()
    assert "each fresh cluster was joined" in said(replication)


def test_text_labels_are_joined_and_can_be_merged_again():
    result = made_up(np.repeat(["B", "CD4+", "CD8+ T", "NK"], [12, 10, 8, 6]))
    merges = read_merges(result._read(), "CD4++CD8+ T")
    assert merges == [["CD4+", "CD8+ T"]]
    merged = result.merged(merges)
    assert merged.summary()["size"].to_dict() == {"CD4++CD8+ T": 18, "B": 12, "NK": 6}
    at_once = result.merged([["NK", "CD4+", "CD8+ T"]])
    in_steps = merged.merged([["NK", "CD4++CD8+ T"]])
    pd.testing.assert_frame_equal(in_steps.summary(), at_once.summary())


@pytest.mark.parametrize("labels", [["big", "other", "smith"], [0, 1, 987654]])
def test_a_shared_page_withholds_a_rare_label_within_a_merge(labels):
    merged = made_up(np.repeat(labels, [20, 20, 2])).merged([labels[1:]])
    shared = SharedRun(merged._read())
    words = as_text(verdict(shared, full=False)) + methods(shared)
    assert str(labels[2]) in str(merged)
    assert str(labels[2]) not in words
    assert f"{labels[1]}+(" in words


@pytest.mark.parametrize(
    ("merges", "words"),
    [
        (None, "No gap could be tested.*name the merges"),
        (["a", "b"], "a list of labels for each merge"),
        ("a+b", "a list of labels for each merge"),
        ([["a", "z"]], "no cluster 'z' to merge; choose among a, a.b, b"),
        ([["a", "b"], ["b", "a+b"]], "name 'b' once"),
        ([["a", "b", "a+b"]], "leave at least two"),
        ([["a", "b"]], "Two clusters would be named"),
    ],
)
def test_bad_merges_are_refused(merges, words):
    with pytest.raises(InputError, match=words):
        made_up(["a", "a+b", "b"] * 3).merged(merges)


def test_a_reference_that_has_changed_is_noticed():
    result = made_up(TRUTH)
    merged = result.merged([[0, 1]])
    result._store.save_variables("sets/original", {"reference": TRUTH[::-1]})
    with pytest.raises(InputError, match="have changed; merge them again"):
        merged.model  # noqa: B018


def test_a_store_of_the_first_format_is_merged(tmp_path):
    shutil.unpack_archive(ROOT / "tests" / "stores" / "format-1.zip", tmp_path)
    old = jostle.open_result(tmp_path / "run.zarr")
    # It has two clusters, and only `replicate` may ask for one.
    merged = jostle.Result(merged_run(old._read(), [[0, 1]]).store)
    assert merged.summary()["size"].tolist() == [old.summary()["size"].sum()]
    assert merged.summary()["recurrence"].tolist() == [1]
    assert "Clusters 0+1 (now 0) were merged" in in_full(merged)


@pytest.mark.slow
def test_a_store_at_a_url_is_merged(parent, merged, tmp_path):
    remote = Store(f"memory://{tmp_path.name}/run.zarr")
    parent._store.copy_to(remote)
    result = jostle.open_result(str(remote)).merged()
    pd.testing.assert_frame_equal(result.summary(), merged.summary())


def test_the_flags_follow_a_setting(cli):
    TABLE[["a", "b"]].to_csv("table.csv")
    design = "--resamples 3 --starts 1 --search off --scheduler sync"
    cli(f"run table.csv --method kmeans --sweep k=2,4 {design} --out run.zarr")
    flags = "--at k=4 --merge 2+3"
    expected = jostle.open_result("run.zarr").at(k=4).merged([[2, 3]]).summary()
    assert f"run.zarr {flags} --full; jostle export run.zarr DIR {flags}" in said(
        cli(f"show run.zarr {flags}")[1]
    )
    assert json.loads(cli(f"show run.zarr --json {flags}")[1])["merged"] == ["2+3", "0", "1"]
    assert cli(f"export run.zarr tables {flags}")[0] == 0
    close(pd.read_csv("tables/clusters.csv")["recurrence"], expected["recurrence"])
    for wrong, words in [
        ("--merge 0+1 --merged", "only one of"),
        ("--merge 0,1", "two or more clusters by +"),
        ("--merge 0+7", "no cluster '7'"),
    ]:
        code, _, message = cli(f"show run.zarr {wrong}")
        assert code == 2
        assert words in said(message)


def test_other_merges_give_another_file_name():
    assert Which(["k=4"], merged=True).suffix == "-k-4-merged"
    assert Which(merge=["1+5,2+6"]).suffix == "-merge-1+5-2+6"
    assert len(Which(merge=["long/name+" * 40]).suffix) < 20


@pytest.mark.slow
@pytest.mark.usefixtures("parent")
@pytest.mark.parametrize(("flag", "ending"), [("", "merged"), ("--share", "merged-shared")])
def test_the_report_lies_beside_the_store(cli, store, flag, ending):
    assert cli(f"report {store} --merged {flag}")[0] == 0
    page = (store.parent / f"run-{ending}.html").read_text(encoding="utf-8")
    assert "were merged" in page
    assert "Every solution" not in page
