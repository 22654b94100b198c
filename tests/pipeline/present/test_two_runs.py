"""What is said of a comparison and of a replication, on labels that are made up."""

import numpy as np
import pandas as pd
import pytest
from helpers import said
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import jostle
from jostle.pipeline.present import new_data
from jostle.pipeline.present.report import of_replication
from jostle.pipeline.present.report.figures import changes as change_figures
from jostle.pipeline.present.report.figures import replication as figures
from jostle.pipeline.present.report.layout import COLOURS
from jostle.pipeline.present.report.sharing.replication import SharedReplication
from jostle.pipeline.present.verdict.changes import AlarmRule, changes, run_names
from jostle.pipeline.present.verdict.page import as_text
from jostle.pipeline.results.replication import Carried, named_apart


def canvas(*size):
    return Figure().subplots()


def steady(reference):
    """A result whose fits all give the reference."""
    codes = np.unique(reference, return_inverse=True)[1]
    fit = np.where(np.asarray(reference) == -1, -1, codes)
    return jostle.from_labels(np.tile(fit, (3, 1, 1)), reference)


def pairs(cells):
    """Two labellings, from the number of cases that each pair of labels has."""
    return np.repeat(list(cells), list(cells.values()), axis=0).T


def given(labels, places=None, **more):
    """A run of these labels, on cases that lie where the `places` are."""
    places = labels if places is None else places
    table = pd.DataFrame({"x": 20.0 * places + np.sin(np.arange(len(labels)))})
    study = jostle.Study(jostle.Hierarchical(len(set(labels))), resamples=3)
    return jostle.run(study, table.rename(index="c{}".format), reference=labels, **more)


def compared(cells):
    return jostle.compare(*map(given, pairs(cells)))


@pytest.fixture(scope="module")
def changed():
    """0 splits, 1 and 2 merge, 3 is kept under another number, and 4 dissolves."""
    cells = {(0, 0): 30, (0, 1): 25, (1, 2): 40, (2, 2): 30, (3, 4): 50}
    return compared(cells | {(4, 0): 4, (4, 1): 3, (4, 4): 2, (4, -1): 1})


def test_each_fate_is_a_sentence_that_names_old_and_new(changed):
    text = said(changed)
    for words in (
        "keeps 1 of 5 old clusters. The old clusters 1 and 2 merged. The old cluster 0 split.",
        "Cluster 1 of the new run is a part of the old cluster 0",
        "Cluster 2 of the new run joins the old clusters 1 and 2",
        "The old cluster 4 dissolved: of its 10 shared cases, the new run has 4 in cluster 0, 3 in "
        "cluster 1, 2 in cluster 4 and 1 elsewhere.",
        "old cluster in new 0 in new 1 in new 2 in new 4 now noise",
    ):
        assert words in text
    assert "cluster 3 dissolved" not in text
    assert "The new run adds" not in text


def test_added_and_removed_cases_are_told_with_their_ids():
    labels = np.arange(30) % 2
    whole, less, least = (given(labels[:cases]) for cases in (30, 28, 20))
    assert "The new run lacks 2 cases (c28 and c29)." in said(jostle.compare(whole, less))
    assert "The new run adds 10 cases (such as c20)." in said(jostle.compare(least, whole))


def test_a_row_has_only_the_figures_of_what_carries_the_cluster_on(changed):
    columns = changes(changed)[1].items[0].columns
    titles = "old cluster", "new cluster", "Jaccard", "new size"
    assert list(zip(*map(columns.get, titles), strict=True)) == [
        ("0", "0", "0.51", "34"),
        ("0", "1", "-", "28"),
        ("1", "2", "0.57", "70"),
        ("2", "2", "-", "70"),
        ("3", "4", "0.96", "52"),
        ("4", "none", "-", "-"),
    ]
    dots = jostle.plot.recurrence_change(changed, ax=canvas()).collections[-1]
    assert dots.get_offsets()[:, 1].tolist() == [0, 0, 1, 2, 3]


def test_a_colour_of_a_flow_is_one_cluster(changed):
    ax = change_figures.flow(canvas, changed)
    old, new = ([to_hex(bar.get_facecolor()) for bar in bars] for bars in ax.containers)
    names = [each.get_text().split()[0] for each in ax.texts][len(old) :]
    assert old == list(COLOURS[:5])
    assert {name: ink for name, ink in zip(names, new, strict=True) if ink in old} == {"4": old[3]}
    assert len(set(new)) == len(new)


def test_runs_are_named_by_their_stores_if_their_tables_have_one_name(tmp_path):
    labels = np.repeat([0, 1], 10)
    runs = [given(labels, store=tmp_path / name / "run.zarr") for name in ("r1", "r2")]
    assert run_names(jostle.compare(*runs)) == ("r1", "r2")
    assert run_names(jostle.compare(runs[0], given(labels))) == ("", "")


@pytest.mark.parametrize("moved", [0, 2])
def test_no_alarm_is_squared_with_a_change_beyond_the_refits(moved):
    found = compared({(0, 0): 40, (0, 1): moved, (1, 1): 40})
    text = said(as_text(changes(found, AlarmRule(None))))
    assert "No cluster has changed beyond its own wobble" in text
    assert ("That is more than" in text) == ("Taken together, though" in text) == bool(moved)
    assert ("none moved" in text) == ("No case moved." in text) == (not moved)
    assert "The verdict on" not in text


def test_a_changed_verdict_has_the_words_of_the_two_reports():
    labels = np.repeat([0, 1, 2], 20)
    old, new = given(labels), given(labels, labels.clip(0, 1))
    assert [set(each.summary().verdict) for each in (old, new)] == [{"highly stable"}, {"void"}]
    words = 'The verdict on the old clusters 0, 1 and 2 goes from "highly stable" to "void".'
    assert words in said(jostle.compare(old, new))


def carried(cells, names=None):
    labels, fresh = pairs(cells)
    clusters = np.arange(labels.max() + 1) if names is None else names
    first = steady(np.repeat(clusters, 10))._read()
    return Carried(first, named_apart(first, steady(fresh)._read()), labels)


def told(found):
    return said(as_text(new_data.replication(found)))


@pytest.mark.parametrize(
    ("cells", "reasons"),
    [
        ({(0, 0): 30, (1, 1): 30}, []),
        (
            {(0, 0): 90, (1, 0): 16, (1, 1): 4, (2, 2): 30},
            ["Most of cluster 1 joins cases of cluster 0 in the fresh cluster S0."],
        ),
        (
            {(0, 0): 90, (1, 0): 12, (1, 1): 8, (2, 2): 30},
            [
                "Cluster 1 comes apart, and its largest part (60%) joins cases of cluster 0 in the "
                "fresh cluster S0."
            ],
        ),
        (
            {(0, 0): 30, (1, 1): 11, (1, 2): 9},
            ["Cluster 1 comes apart, and its largest part (55%) is in the fresh cluster S1."],
        ),
        (
            {(0, 0): 30, (1, 1): 5, (1, -1): 15},
            ["Clustered afresh, 75% of cluster 1 is noise."],
        ),
        (
            {(0, 0): 90, (0, 1): 1, (1, 1): 20, (-1, 1): 30},
            ["Most of cluster 1 joins the first model's noise in the fresh cluster S1."],
        ),
    ],
)
def test_a_cluster_that_does_not_replicate_has_its_reason(cells, reasons):
    found = carried(cells)
    assert list(new_data.failures(found)) == reasons
    assert all(each in told(found) for each in reasons)


def test_a_full_strength_beside_a_failure_is_explained():
    apart, whole = carried({(0, 0): 30, (1, 1): 11, (1, 2): 9}), carried({(0, 0): 30, (1, 1): 9})
    assert "strength is 1.00" in told(apart)
    assert "It asks only whether" in told(apart)
    assert "It asks only whether" not in told(whole)


def test_the_second_cohorts_clusters_have_other_names_and_the_verdict_comes_first():
    found = carried({(0, 1): 30, (1, 0): 20, (1, -1): 1})
    columns = new_data.replication(found)[0].items[1].columns
    assert list(columns)[:2] == ["cluster", "verdict"]
    assert columns["match"] == ["S1", "S0"]
    ax = figures.overlap(canvas, found)
    assert [each.get_text() for each in ax.get_xticklabels()] == ["S0", "S1", "noise"]
    assert ax.collections[0].get_array().tolist() == [[0, 30, 0], [20, 0, 1]]
    assert "into SS0 and SS1" in told(carried({(0, 1): 30, (1, 0): 20}, ["S0", "T"]))


def test_no_failure_and_no_figure_is_dropped_among_many_clusters(monkeypatch):
    monkeypatch.setattr(of_replication, "picture", lambda title, *_: [title])
    found = carried({(at, at // 2): 6 for at in range(70)})
    assert "Clusters 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 and 54 more fall short" in told(found)
    page = str(of_replication.page(found))
    assert all(f"Most of cluster {at} joins cases of cluster {at ^ 1} " in page for at in range(70))
    assert figures.agreement(canvas, found).get_ylabel() == "Cluster (the 60 largest of 70)"


def test_a_shared_reason_is_true_and_gives_no_small_count(monkeypatch):
    monkeypatch.setattr(of_replication, "picture", lambda *_: [])
    found = carried({(0, 0): 30, (1, 1): 11, (1, 2): 9, (1, 0): 2})
    shared = SharedReplication.of(found)
    assert "its largest part (50%) is in the fresh cluster S1" in told(found)
    assert "its largest part is in the fresh cluster S1" in told(shared)
    pages = [str(of_replication.page(each)) for each in (found, shared)]
    assert ["who is where is left out" in each for each in pages] == [False, True]
