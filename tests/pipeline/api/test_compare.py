import json
import re

import naive
import numpy as np
import pandas as pd
import pytest
from helpers import close, release, said
from sklearn.cluster import AgglomerativeClustering

import jostle
from jostle.pipeline.present.verdict.changes import AlarmRule, changes_as_json

STUDY = jostle.Study(jostle.MixtureSearch(range(1, 6)), resamples=12, starts=2, reference_starts=5)
OLD = release("first")


@pytest.fixture(scope="module")
def old():
    return jostle.run(STUDY, OLD)


@pytest.mark.parametrize("kind", ["shuffled", "enlarged"])
def test_a_shuffled_copy_and_an_honest_enlargement_raise_no_alarm(old, kind):
    found = jostle.compare(old, jostle.run(STUDY, release(kind)))
    assert found.alarms(0.05) == []
    assert (found.new_clusters.origin == "kept").all()
    assert (len(found.added), len(found.removed), len(found.changed)) == (
        360 * (kind == "enlarged"),
        0,
        0,
    )
    assert found.moved.empty
    assert "no more than the old run's own refits" in said(found)


@pytest.mark.parametrize(
    ("kind", "fates", "origins", "words"),
    [
        (
            "merged",
            ["kept", "merged", "merged"],
            ["merged", "kept"],
            "joins the old clusters 1 and 2",
        ),
        (
            "split",
            ["split", "kept", "kept"],
            ["kept", "kept", "split", "split"],
            "is a part of the old cluster 0",
        ),
        (
            "new group",
            ["kept"] * 3,
            ["kept"] * 3 + ["new"],
            "3 of the new run is like no old one (40 cases, 40 of",
        ),
    ],
)
def test_planted_changes_are_named(old, kind, fates, origins, words):
    found = jostle.compare(old, jostle.run(STUDY, release(kind)))
    assert found.clusters.fate.tolist() == fates
    assert found.new_clusters.origin.tolist() == origins
    assert len(found.alarms(0.1)) == 3 - fates.count("kept")
    assert found.beyond_refits == (kind != "new group")
    assert words in said(found)


@pytest.mark.slow
def test_every_figure_against_brute_force():
    rng = np.random.default_rng(0)
    ids = 6917528997577384320 + np.arange(40)
    first = pd.DataFrame(rng.normal(size=(40, 2)), ids, ["a", "b"])
    second = first.iloc[rng.permutation(34), ::-1].copy()
    second.loc[ids[[3, 8]], "a"] += 1
    second.loc[7] = 0.0
    labels = pd.Series(np.append(np.arange(37) % 3, [-1] * 3)[::-1], ids)
    later = labels.reindex(second.index, fill_value=3).replace({0: 5})
    later.iloc[:9] = rng.choice([-1, 1, 2, 5], 9)
    study = jostle.Study(jostle.KMeans(3), resamples=9, starts=3)
    old, new = (
        jostle.run(study, first, reference=labels),
        jostle.run(study, second, reference=later),
    )
    found = jostle.compare(old, new)

    assert (found.added.tolist(), found.removed.tolist()) == ([7], ids[34:].tolist())
    assert found.changed.tolist() == ids[[3, 8]].tolist()
    before, after = labels[ids[:34]].to_numpy(), later[ids[:34]].to_numpy()
    close(
        found.overlap,
        [[((before == g) & (after == h)).sum() for h in (1, 2, 3, 5, -1)] for g in (0, 1, 2, -1)],
    )
    clusters = list(naive.groups(before).values())
    assert found.clusters.fate.tolist() == [naive.fate(g, clusters, after) for g in clusters]
    assert found.clusters.match.tolist() == [5, 1, 2]
    moved = ids[:34][after != np.array([5, 1, 2, -1])[before]]
    assert found.moved.index.tolist() == moved.tolist()
    close(found.moved.support, old["original"].own_support.sel(case=moved))
    close(found.moved.new_support, new["original"].own_support.sel(case=moved))
    was, now = old.summary(), new.summary().loc[[5, 1, 2]]
    close(found.clusters.change, now.recurrence.to_numpy() - was.recurrence)
    close(
        found.clusters.change_error, np.hypot(now.recurrence_error.to_numpy(), was.recurrence_error)
    )
    close(found.disagreement, naive.distance(before, after))
    headline = old["original"].labels.values[old.fits.headline.values]
    close(found.refit_disagreement, [naive.distance(before, fit[:34]) for fit in headline])

    def components(result):
        cube = result["original"].labels.values
        pairs = (cube[..., None] == cube[..., None, :])[
            ..., *np.triu_indices(cube.shape[2], 1)
        ] * 1.0
        whole, *without = (
            naive.anova_each(part).mean(axis=0)
            for part in [pairs] + [np.delete(pairs, b, 0) for b in range(9)]
        )
        errors = np.sqrt(8 * np.var(without, axis=0))
        return whole, errors

    (a, a_error), (b, b_error) = components(old), components(new)
    close(found.components, np.column_stack([a, b, b - a, np.hypot(a_error, b_error)]))
    assert json.loads(json.dumps(changes_as_json(found, AlarmRule(0.1)), allow_nan=False))[
        "changed"
    ][0] == str(ids[3])


def test_a_fall_in_recurrence_is_an_alarm_even_if_the_cluster_is_kept():
    study, labels = (
        jostle.Study(jostle.KMeans(3), resamples=9),
        np.repeat(["a", "b", "c"], [70, 60, 50]),
    )
    old, new = (jostle.run(study, release(kind), reference=labels) for kind in ("first", "merged"))
    found = jostle.compare(old, new)
    assert (found.clusters.fate == "kept").all()
    assert any(
        alarm.startswith("The recurrence of cluster c fell from 1.00")
        for alarm in found.alarms(0.1)
    )
    assert found.alarms(0.9) == []


def test_other_studies_are_compared_with_a_warning(old):
    new = jostle.run(jostle.Study(jostle.KMeans(3), resamples=5), OLD)
    with pytest.warns(
        jostle.JostleWarning, match="is now jostle.KMeans.*resamples was 12 and is now 5"
    ):
        assert (jostle.compare(old, new).clusters.fate == "kept").all()


@pytest.mark.parametrize(
    ("data", "words"), [(OLD.to_numpy(), "no ids"), (OLD.add_prefix("x", axis=0), "share no case")]
)
def test_runs_that_cannot_be_joined(old, data, words):
    with pytest.raises(jostle.InputError, match=words):
        jostle.compare(old, jostle.run(jostle.Study(jostle.KMeans(3), resamples=2), data))


def test_a_cluster_that_wobbles_anyway_raises_no_alarm_beyond_its_wobble(cli):
    values = np.random.default_rng(0).normal(size=(300, 2))
    table = pd.DataFrame(values, columns=["a", "b"]).rename(index="c{}".format)
    study = jostle.Study(AgglomerativeClustering(3), resamples=30)
    found = jostle.compare(*(jostle.run(study, table[:n], store=f"{n}") for n in (200, 300)))
    assert (found.clusters.fate != "kept").any()
    assert found.alarms() == []
    assert cli("compare 200 300 --beyond-wobble")[0] == 0
    code, out, _ = cli("compare 200 300 --max-drop 0.1")
    assert code == 3
    assert re.search(
        r"has shifted: the new run's cluster \d holds \d+ of its \d+ shared", said(out)
    )
    matched = jostle.open_result("200")["original"].matched_jaccard.values[:, 0]
    levels = np.where(found.clusters.recurrence >= 0.75, 0.05, 0.01)
    close(found.clusters.usual_jaccard, np.diag(np.quantile(matched, levels, axis=0)))


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("merged", "Cluster 2 has merged with cluster 1, as the new run's cluster 0."),
        ("split", "Cluster 0 has split into the new run's clusters 2 and 3."),
    ],
)
def test_a_merge_or_a_split_of_stable_clusters_goes_beyond_their_wobble(old, kind, words):
    assert words in jostle.compare(old, jostle.run(STUDY, release(kind))).alarms()


def test_the_words_name_old_and_new_and_who_moved_together():
    old = np.arange(750) % 25
    new = np.where(old == 24, 23, old)
    new[np.flatnonzero(old == 0)[:4]] = 1
    study = jostle.Study(jostle.KMeans(2), resamples=2, starts=1, search="off")
    table = pd.DataFrame({"x": np.sin(np.arange(750.0))}).rename(index="c{}".format)
    runs = [jostle.run(study, table, reference=each) for each in (old, new)]
    text = said(jostle.compare(*runs))
    assert "24 merged 23 - - 30 60" in text
    assert "Cluster 23 of the new run joins the old clusters 23 and 24 (60 cases" in text
    assert "0 26 in cluster 0, 4 in cluster 1" in text
    assert "22 30 in cluster 22" in text
    assert "c0 0 1 with 3 others" in text


def test_only_the_features_that_differ_are_named():
    values = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 4)), columns=list("abcd"))
    study = jostle.Study(jostle.KMeans(2), resamples=2, starts=1, search="off")
    runs = [
        jostle.run(study, values[list(each)].rename(index="c{}".format)) for each in ("abc", "bcd")
    ]
    with pytest.warns(jostle.JostleWarning, match="only the old one has the feature a"):
        found = jostle.compare(*runs)
    assert found.differences[1:] == ["only the new one has the feature d"]
