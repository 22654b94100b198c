"""The words: each is said when it holds, and not otherwise."""

import json

import naive
import numpy as np
import pytest
from helpers import in_full, said

import jostle
from jostle.pipeline.present.export import as_json, export
from jostle.pipeline.present.verdict import verdict
from jostle.pipeline.present.verdict.page import Grid, Section, as_text

REFERENCE = np.repeat([0, 1, 2], [40, 30, 6])


def copies(samples=60, starts=2):
    return np.tile(REFERENCE, (samples, starts, 1))


def test_a_perfect_run_has_no_cautions():
    text = in_full(jostle.from_labels(copies(), REFERENCE))
    assert "No refit puts a case in another cluster. What to do" in text
    assert "All 3 clusters recur; whether a gap separates any is not known." in text
    assert "Every fit gave the same partition." in text
    assert "Stable does not mean real: the clusters may still be" in text
    assert "Cautions" not in said(jostle.from_labels(copies(), REFERENCE))
    assert "REML" not in text


def test_a_weak_cluster_gets_its_reasons():
    labels = copies()
    labels[::2, :, REFERENCE == 2] = 1
    text = in_full(jostle.from_labels(labels, REFERENCE))
    assert (
        "Cluster 2 50% of the refits lost it. It trades cases with cluster 1 (support 0.42). With "
        "6 cases, single cases move its score." in text
    )
    assert "Do not report cluster 2 as a finding." in text
    assert "always agreed. They may agree on a poor optimum, so that does not show the data" in text
    assert "These scores took at most 5 values" in in_full(jostle.from_labels(labels, REFERENCE))


def test_bad_starts_are_blamed_on_the_optimiser_and_do_not_lower_recurrence():
    rng = np.random.default_rng(0)
    labels, bad = copies(starts=8), rng.random((60, 8)) < 0.3
    labels[bad] = np.minimum(REFERENCE, 1) * (np.arange(76) % 2)
    result = jostle.from_labels(labels, REFERENCE, objective=-1.0 * bad)
    assert (result.summary().recurrence == 1).all()
    assert "no clear evidence of a sampling component" in in_full(result)
    assert "It pays to keep the best of 3 starts" in said(result)


def test_recurrence_is_not_rounded_up_to_a_mark_that_it_misses():
    reference = np.zeros(1000, dtype=int)
    text = said(jostle.from_labels([[np.where(np.arange(1000) < 799, 0, -1)]], reference))
    assert " 0.799 doubtful" in text


def test_outlying_samples_extreme_starts_and_unequal_spreads():
    labels = copies(starts=3)
    labels[7] = 0
    labels[11, 2] = 0
    result = jostle.from_labels(labels, REFERENCE)
    assert np.flatnonzero(result["original"].outlying_sample).tolist() == [7, 11]
    assert np.argwhere(result["original"].extreme_start.values).tolist() == [[11, 2]]
    for words in ("the others': 7, 11", "A tenth of the samples hold 100%"):
        assert (words in said(result), words in in_full(result)) == (False, True)
    assert "several optima" not in in_full(result)


def test_patterns_by_batch():
    rng = np.random.default_rng(0)
    batch = np.where((np.arange(76) < 12) | (REFERENCE == 1), "new", "old")
    labels = copies()
    labels[..., :12] = rng.integers(0, 9, (60, 2, 12))
    text = said(jostle.from_labels(labels, REFERENCE, batch=batch))
    assert "well below its overall value for cluster 0 in new." in text
    assert "may reflect it: cluster 1 in new." in text


def test_an_unbalanced_design_shows_reml_and_few_samples_are_flagged():
    text = in_full(jostle.from_labels(*naive.random_cube(0).arguments))
    assert "by REML" in text
    assert "With 6 resamples, the figures are rough" in text


@pytest.mark.parametrize(
    ("labels", "reference", "words"),
    [
        (copies(1, 1), REFERENCE, "With one usable fit"),
        (copies(1, 3), REFERENCE, "With one sample"),
        (copies(3, 1), REFERENCE, "cannot be separated"),
        (copies(2), np.full(76, -1), "every case is noise"),
        (copies(2), np.zeros(76, int), "one cluster of all cases"),
        (np.full((2, 2, 76), -1), REFERENCE, "100% of its support goes to noise"),
        (np.tile(np.arange(1500), (2, 2, 1)), np.arange(1500) // 10, "90 more rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.slow
def test_odd_designs_are_worded_and_exported(labels, reference, words, tmp_path):
    asked = {
        "consensus": True,
        "batch": np.arange(len(reference)) % 2,
        "purity": reference,
        "pairs": [(0, 1)],
    }
    run = jostle.from_labels(
        labels, reference, objective=np.zeros(labels.shape[:2]), **asked
    )._read()
    text = as_text(verdict(run, full=True))
    assert words in said(text)
    assert "nan" not in text
    assert json.loads(json.dumps(as_json(run), allow_nan=False))["complete"]
    assert tmp_path / "clusters.csv" in export(run, tmp_path, "csv", False)


def test_users_text_cannot_steer_the_terminal():
    names = ["[bold]a[/]", "\x1b[2Jb", "c\nd"]
    text = str(jostle.from_labels(copies(2), np.array(names)[REFERENCE]))
    assert "\x1b" not in text
    assert all(name in text for name in ("[bold]a[/]", "\\x1b[2Jb", "c\\nd"))


def test_a_wide_table_goes_on_below_and_wide_characters_line_up():
    grid = Grid({"name": ["星", "ab"], "first": ["1", "22"], "second": ["3", "4"]}, words=("name",))
    assert as_text([Section("T", [grid])], 16).splitlines() == [
        "T",
        "  name  first",
        "  星        1",
        "  ab       22",
        "  name  second",
        "  星         3",
        "  ab         4",
    ]


def test_cautions_are_ranked_and_the_lesser_ones_wait_for_the_full_verdict():
    values = np.random.default_rng(0).normal(size=(12, 14)) * np.geomspace(1, 1e4, 14)
    values[:, 1], values[:, 2] = 3, values[:, 3]
    result = jostle.run(jostle.Study(jostle.KMeans(2), resamples=3, starts=1, search="off"), values)
    brief = str(result).partition("Cautions")[2].partition("What ran")[0]
    assert brief.count("\n  - ") == 4
    assert "more features (14) than cases" in said(brief)
    assert ("With 3 resamples" in said(brief), "With 3 resamples" in in_full(result)) == (
        False,
        True,
    )


@pytest.mark.parametrize("apart", [2.5, 4, 9])
def test_four_clusters_take_at_most_two_hundred_words(apart):
    values = np.random.default_rng(0).normal(size=(400, 8))
    values[:, :4] += apart / 2**0.5 * np.eye(4)[np.arange(400) % 4]
    result = jostle.run(jostle.Study(jostle.KMeans(4), resamples=50, starts=2), values)
    titles = [line for line in str(result).splitlines() if line[:1].isalpha()]
    assert titles == ["Clusters", "Cause", "What to do", "What ran"]
    assert len(str(result).split()) <= 200
    assert "headline" not in in_full(result)
    moved = 1 - result.table("scores").set_index("score")["mean"]["matched_agreement"]
    assert (f"A refit puts {100 * moved:.2g}% of" if moved else "No refit puts") in said(result)
    for line, means in zip(
        str(result).splitlines()[3:7],
        result.table("features").groupby("cluster").reference,
        strict=True,
    ):
        assert f"high x{means[1].argmax()}" in line


def test_clusters_that_would_read_alike_are_told_apart():
    values = (
        np.random.default_rng(0).normal(size=(150, 1))
        + np.repeat([0, 40, 50], [80, 40, 30])[:, None]
    )
    text = said(jostle.run(jostle.Study(jostle.KMeans(3), resamples=5, starts=1), values))
    assert "distinct low x0 1 40" in text
    assert "distinct higher x0 than 1" in text
