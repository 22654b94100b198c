"""The forecast against independent studies, and the words that go by it."""

import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, blobs, close, files_in, said
from scipy.special import expit, logit
from sklearn.cluster import KMeans

import jostle

HOLDING = ["stable", "highly stable"]


def jaccard(first, second):
    return (first & second).sum() / (first | second).sum()


def study(k, **options):
    return jostle.Study(
        jostle.KMeans(k), **{"resamples": 30, "starts": 2, "search": "off"} | options
    )


def cloud(seed, stretch):
    return np.random.default_rng(seed).normal(size=(200, 3)) * [stretch, 1, 1]


@pytest.mark.parametrize(
    "scheme", [jostle.Bootstrap(), jostle.Subsample(0.8)], ids=["bootstrap", "80%"]
)
@pytest.mark.slow
def test_it_is_nearer_than_recurrence_to_what_independent_studies_find(scheme):
    rows = []
    for stretch, k in ((1, 3), (1.5, 4), (2, 4), (4, 2)):
        others = [cloud(100 + seed, stretch) for seed in range(10)]
        theirs = [KMeans(k, n_init=10, random_state=0).fit_predict(each) for each in others]
        for seed in range(2):
            result = jostle.run(study(k, resampling=scheme), cloud(seed, stretch))
            ours = [result.model.predict(each) for each in others]
            truth = [
                np.mean(
                    [
                        max(jaccard(own == cluster, other == each) for each in range(k))
                        for own, other in zip(ours, theirs, strict=True)
                    ]
                )
                for cluster in range(k)
            ]
            rows.append(result.summary().assign(truth=truth))
    table = pd.concat(rows)
    assert (table.recurrence - table.truth).mean() > 0.05
    assert abs((table.forecast - table.truth).mean()) < 0.05
    assert (table.truth >= table.forecast_low).mean() >= 0.9
    called = table[table.verdict.isin(HOLDING)]
    assert len(called)
    assert (called.truth >= 0.75).all()
    marks = pd.cut(table.forecast, [0, 0.6, 0.8, 0.9, 1], labels=["unstable", "doubtful", *HOLDING])
    assert table.verdict.tolist() == marks.tolist()


@pytest.mark.parametrize("fraction", [0.3, 0.5, 0.9])
def test_groups_that_lie_far_apart_are_highly_stable_under_any_fraction(fraction):
    result = jostle.run(study(3, resampling=jostle.Subsample(fraction)), blobs(apart=20))
    assert (result.summary().verdict == "highly stable").all()
    assert (result.table("cases").sureness == "sure").all()
    assert result.table("overall").cause.item() == "none"


@pytest.mark.parametrize(
    ("scheme", "why"),
    [
        (jostle.Jitter(), "this scheme changes values and draws no other cases"),
        (jostle.Subsample(0.99), "the samples leave out too few cases"),
        (None, "the fits came without samples that differ"),
    ],
    ids=["jitter", "99%", "no draws"],
)
def test_without_other_cases_nothing_is_promised(scheme, why):
    labels = np.arange(30) % 3
    if scheme is None:
        result = jostle.from_labels(np.tile(labels, (5, 1, 1)), labels)
    else:
        result = jostle.run(study(3, resampling=scheme, resamples=5), blobs(apart=20))
    assert result.summary()[["forecast", "forecast_low"]].isna().all(axis=None)
    assert result.table("cases")[["forecast", "sureness"]].isna().all(axis=None)
    assert result.summary().verdict.tolist() == ["recurs"] * 3
    assert f"There is no forecast for a new study, since {why}." in said(result)
    assert "come back" not in said(result)


def test_fits_that_labelled_only_their_drawn_cases_get_one():
    result = jostle.run(study(4, starts=1), cloud(0, 2))
    draws, labels = result.fits.draws.values, result["original"].labels.values
    arguments = result["original"].reference.values, draws
    partial = jostle.from_labels(np.where(draws[:, None] > 0, labels, -2), *arguments).summary()
    assert partial.out_of_bag.isna().all()
    close(partial.forecast, jostle.from_labels(labels, *arguments).summary().forecast, 0.05)


def test_a_store_of_the_first_release_gets_it_from_its_cube(tmp_path):
    shutil.unpack_archive(ROOT / "tests/stores/format-1.zip", tmp_path)
    before = files_in(tmp_path)
    result = jostle.open_result(tmp_path / "run.zarr")
    stored = result["original"]
    assert "out_of_bag" not in stored
    scores = []
    for sample, start in np.argwhere(result.fits.headline.values):
        undrawn = result.fits.draws.values[sample] == 0
        own, fit = stored.reference.values[undrawn], stored.labels.values[sample, start, undrawn]
        scores.append(
            [
                max(jaccard(own == k, fit == each) for each in set(fit)) if k in own else np.nan
                for k in stored.cluster.values
            ]
        )
    summary = result.summary()
    close(summary.out_of_bag, np.nanmean(scores, axis=0))
    assert (summary.forecast_low < summary.forecast).all()
    assert files_in(tmp_path) == before


def test_a_word_in_doubt_has_the_other_beside_it():
    seen = set()
    for seed in range(4):
        result = jostle.run(study(3, resamples=20), cloud(seed, 3))
        for row, line in zip(
            result.summary().itertuples(), str(result).splitlines()[3:], strict=False
        ):
            near = min(abs(row.forecast - mark) for mark in (0.6, 0.8, 0.9))
            seen.add(near < 1.96 * row.forecast_error)
            assert (f"{row.verdict} or " in line) == (near < 1.96 * row.forecast_error)
    assert seen == {True, False}


@pytest.mark.slow
def test_the_error_is_about_the_spread_between_seeds():
    runs = [jostle.run(study(2, seed=seed), cloud(0, 2)).summary() for seed in range(10)]
    ratio = np.std([each.forecast for each in runs], axis=0, ddof=1) / np.mean(
        [each.forecast_error for each in runs], axis=0
    )
    assert ((ratio > 0.5) & (ratio < 2)).all()


def test_a_new_cases_figure_is_from_its_companions_among_the_drawn():
    old, new = cloud(0, 3), np.vstack([cloud(1, 3)[:40], [[90, 0, 0]]])
    result = jostle.run(study(2, starts=1, resamples=10), old, evaluate={"new": new})
    reference, given = result["original"].reference.values, result.assign(new)
    shares = [
        [
            np.mean(reference[(draws > 0) & (labels[0] == label)] == cluster)
            for label, cluster in zip(theirs[0], given.cluster, strict=True)
        ]
        for draws, labels, theirs in zip(
            result.fits.draws.values,
            result["original"].labels.values,
            result["new"].labels.values,
            strict=True,
        )
    ]
    close(given.own_support, np.mean(shares, axis=0))
    near = given[:-1].sort_values("own_support")
    assert near.forecast.is_monotonic_increasing
    assert (near.sureness.iloc[0], near.sureness.iloc[-1]) == ("unsure", "sure")
    assert given.outside.iloc[-1]
    assert given[["forecast", "sureness"]].iloc[-1].isna().all()


def test_it_is_the_curve_that_the_manual_gives():
    values = np.random.default_rng(0).normal(size=(100, 6))
    result = jostle.run(jostle.Study(jostle.GaussianMixture(4), resamples=20, starts=2), values)
    table, led = result.summary().dropna(subset="forecast"), result.table("overall").missed.item()
    assert led > 0
    assert not table.separated.any()
    logits = (
        -0.2
        + (0.609 - 0.298 * led) * logit(table.out_of_bag)
        + 0.124 * logit(table.band_low)
        + 0.15 * np.log(table["size"] / 100)
        + 0.088 * np.log(table["size"])
    )
    close(table.forecast, expit(logits))
    close(table.forecast_low, expit(0.89 * logits - 0.87))
