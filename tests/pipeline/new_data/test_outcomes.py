"""Outcome models against R, StepMix and known truths; and what may not be tested."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import close, oracle, said
from matplotlib.figure import Figure
from scipy import optimize, stats
from sklearn.linear_model import LogisticRegression

import jostle
from jostle.tasks.statistics import regression
from jostle.tasks.statistics.derived import derived_columns

ORACLE = oracle("paper")
COHORT = pd.DataFrame(ORACLE["cohort"])
BOUNDS = ["estimate", "low", "high"]


def run(model, table, resamples=3, resampling=None, **more):
    design = {"resamples": resamples, "starts": 1, "search": "off", "resampling": resampling}
    return jostle.run(jostle.Study(model, **design), table, **more)


def with_features(cohort):
    noise = np.random.default_rng(0).normal(size=(len(cohort), 2))
    x, y = (noise + 12 * np.eye(3, 2)[cohort["class"]]).T
    return cohort.assign(x=x, y=y)


@pytest.fixture(scope="module")
def hard():
    return run(jostle.KMeans(3), jostle.read_table(with_features(COHORT), features=["x", "y"]))


def test_on_hard_labels_the_models_are_those_of_r(hard):
    assert (hard["original"].reference == COHORT["class"]).all()
    adjust = ["age", "site"]
    cox = hard.outcome(time="time", event="event")
    close(cox[BOUNDS], ORACLE["cox"], 1e-4)
    assert cox[["cluster", "measure", "between"]].to_numpy().tolist() == [
        [1, "hazard ratio", "clusters"],
        [2, "hazard ratio", "clusters"],
    ]
    close(
        hard.outcome(time="time", event="event", adjust=adjust)[BOUNDS],
        ORACLE["cox_adjusted"],
        1e-4,
    )
    close(hard.outcome("yes", adjust=adjust)[BOUNDS], ORACLE["logistic"], 1e-3)
    close(hard.outcome("number", adjust=adjust)["estimate"], ORACLE["linear"], 1e-7)


def test_a_difference_has_welchs_interval_and_a_category_the_odds_of_its_table(hard):
    own = [COHORT["number"][COHORT["class"] == k] for k in (2, 1)]
    expected = stats.ttest_ind(*own, equal_var=False).confidence_interval()
    close(hard.outcome("number", against=1)[["low", "high"]].iloc[1], expected, 2e-3)
    counts = pd.crosstab(COHORT["class"], COHORT["site"]).to_numpy()
    odds = counts / counts[:, :1]
    table = hard.outcome("site")
    close(table["estimate"], (odds / odds[0])[1:, 1:].ravel(), 1e-5)
    assert table["level"].tolist() == ["b against a", "c against a"] * 2
    close(hard.outcome(predictors="site")[BOUNDS], table[BOUNDS], 1e-4)
    assert hard.outcome("site=b")["level"].tolist() == ["yes against no"] * 2


def test_an_amount_predicts_the_class_per_unit(hard):
    slopes = (
        LogisticRegression(C=1e12, tol=1e-12, solver="newton-cg")
        .fit(COHORT[["age"]], COHORT["class"])
        .coef_[:, 0]
    )
    close(hard.outcome(predictors="age")["estimate"], np.exp(slopes[1:] - slopes[0]), 1e-5)


def test_the_curves_and_the_numbers_at_risk_are_those_of_survfit(hard):
    curves = hard.survival("time", "event").groupby("cluster")
    at = [(own, time) for _, own in curves for time in (5, 10, 20)]
    close([own["survival"][own["time"] <= t].iloc[-1] for own, t in at], ORACLE["survival"], 1e-8)
    assert [own["at_risk"][own["time"] >= t].iloc[0] for own, t in at] == ORACLE["at_risk"]
    ax = jostle.plot.survival(hard, "time", "event", ax=Figure().subplots())
    written = {(each.xy[0], each.get_text()) for each in ax.texts}
    assert {(0, str(n)) for n in COHORT["class"].value_counts()} <= written
    tick = ax.get_xticks()[1]
    assert {
        (tick, str(n)) for n in (COHORT["time"] >= tick).groupby(COHORT["class"]).sum()
    } <= written


def test_rows_of_one_subject_count_once(hard):
    four = with_features(COHORT.loc[COHORT.index.repeat(4)].reset_index(names="subject"))
    table = jostle.read_table(four, features=["x", "y"])
    result = run(jostle.KMeans(3), table, resampling=jostle.Bootstrap(groups="subject"))
    widths = [each.outcome("number").eval("high - low") for each in (result, hard)]
    close(widths[0] / widths[1], [1, 1], 0.12)


def overlapping(cases=2_000, skewed=False):
    rng = np.random.default_rng(3)
    truth = 1 * (rng.random(cases) < 0.4)
    noise = rng.lognormal(0, 0.5, (cases, 2)) / 0.6 if skewed else rng.normal(size=(cases, 2))
    frame = pd.DataFrame(noise + 1.9 * truth[:, None], columns=["x", "y"])
    frame["number"] = 2 * truth + rng.normal(size=cases)
    return frame


@pytest.fixture(scope="module")
def soft():
    return run(jostle.GaussianMixture(2), jostle.read_table(overlapping(), features=["x", "y"]), 40)


def test_the_correction_covers_the_truth_that_the_labels_miss(soft):
    (row,) = soft.outcome("number").itertuples()
    assert row.between == "classes"
    assert row.assigned_high < 1.8 < row.low < 2 < row.high


def test_its_estimate_is_that_of_stepmix(soft):
    from stepmix.stepmix import StepMix

    frame = overlapping()
    model = StepMix(
        2, measurement="gaussian_full", structural="gaussian_unit", n_steps=3, correction="BCH",
        assignment="soft", random_state=0, progress_bar=0,
    )  # fmt: skip
    with warnings.catch_warnings(action="ignore"):
        model.fit(frame[["x", "y"]].to_numpy(), frame[["number"]].to_numpy())
    means = model.get_parameters()["structural"]["means"]
    close(soft.outcome("number")["estimate"].item(), np.ptp(means), 0.01)


def test_subsamples_give_the_interval_of_a_bootstrap(soft):
    table = jostle.read_table(overlapping(), features=["x", "y"])
    result = run(jostle.GaussianMixture(2), table, 40, jostle.Subsample(0.8))
    widths = [each.outcome("number").eval("high - low").item() for each in (result, soft)]
    assert 0.7 < widths[0] / widths[1] < 1.4


def test_negative_weights_in_coxs_model_by_brute_force():
    rng = np.random.default_rng(1)
    times, events = rng.exponential(size=60), 1.0 * (rng.random(60) < 0.7)
    share = rng.beta(0.4, 0.4, 60)
    weights = regression.bch_weights(np.c_[share, 1 - share], np.ones(60))
    assert weights.min() < 0

    def loss(effect):
        risks = [weights[times >= t].sum(axis=0).clip(0) @ [1, np.exp(effect)] for t in times]
        return events @ (np.log(risks) - weights[:, 1] * effect)

    found = regression.hazard_ratios(weights, np.zeros((60, 0)), times, events).estimates
    close(found.item(), optimize.minimize_scalar(loss).x, 1e-5)


def test_a_share_below_zero_is_clipped_and_an_empty_cell_has_no_estimate():
    codes, none = np.array([0.0, 1, 0, 1]), np.zeros((4, 0))
    weights = np.array([[5, 0], [5, 0], [0, 11], [0, -1.0]])
    close(regression.odds_ratios(weights, none, codes, 2).estimates[0], [np.log(1 / 99)], 1e-4)
    assert np.isnan(regression.odds_ratios(weights.clip(0), none, codes, 2).estimates[0])


def test_nothing_is_claimed_of_skewed_classes(cli):
    overlapping(600, skewed=True).to_csv("t.csv", index=False)
    assert cli("run t.csv --features x,y -k 2 --resamples 20 --starts 1 --search off")[0] == 0
    printed = said(cli("outcome t.zarr number -o effect.csv")[1])
    assert "no claim" in printed
    assert "not bell-shaped" in printed
    table = pd.read_csv("effect.csv")
    assert table[BOUNDS].isna().all(axis=None)
    assert table["assigned"].notna().all()


def test_from_a_file_to_curves_by_commands(cli):
    with_features(COHORT).assign(status=2 * COHORT["event"]).drop(columns="event").to_csv(
        "t.csv", index=False
    )
    assert cli("run t.csv --features x,y --method kmeans -k 3 --resamples 3 --starts 1")[0] == 0
    printed = cli("describe t.zarr --columns ti*,age -o one.csv")[1]
    assert "use jostle outcome --time time --event status" in said(printed)
    p = pd.read_csv("one.csv").groupby("variable")["p_value"].count()
    assert (p["time"], p["age"]) == (0, 3)
    assert "as in status=2" in cli("outcome t.zarr --time time --event status")[2]
    printed = said(cli("outcome t.zarr --time time --event status=2 --figure km.svg")[1])
    assert "1 {:.2f} ({:.2f} to {:.2f})".format(*ORACLE["cox"][0]) in printed
    assert "between these clusters as assigned" in printed
    assert "<svg" in Path("km.svg").read_text()


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({}, "Name one outcome"),
        ({"column": "yes", "time": "time", "event": "event"}, "Name one outcome"),
        ({"time": "time"}, "needs both"),
        ({"column": "x"}, "made the clusters"),
        ({"predictors": ["age", "y"]}, "made the clusters"),
        ({"column": "site=z"}, "No case has site = z; choose among a, b, c"),
        ({"column": "yes", "adjust": ["age", "AGE", "site", "site=b"]}, "follows from the others"),
        ({"column": "yes", "against": 7}, "no cluster 7"),
        ({"column": "none"}, "no column 'none'"),
        ({"time": "site", "event": "event"}, "must be a number"),
    ],
)
def test_a_bad_question_is_refused(hard, asked, words):
    with pytest.raises(jostle.InputError, match=words):
        hard.outcome(**asked)


def test_a_function_of_the_features_is_told_from_what_only_goes_with_them():
    rng = np.random.default_rng(0)
    group = rng.integers(0, 2, 300)
    a, b, weight, height = rng.lognormal(0, 0.3, (4, 300))
    features = np.c_[np.log(a), b, weight / height**2, rng.normal(size=300) + 12 * group]
    columns = {
        "before its log": (a.round(2), True),
        "bands": (np.digitize(b, [0.8, 1.2]), True),
        "a sum": (np.log(a) + 2 * b, True),
        "a term": (weight, True),
        "another term": (height, True),
        "a true label": (group, False),
        "a close outcome": (b + 0.3 * b.std() * rng.normal(size=300), False),
        "noise": (rng.normal(size=300), False),
    }
    values, expected = zip(*columns.values(), strict=True)
    assert derived_columns(np.column_stack(values), features).tolist() == list(expected)


def test_describe_gives_such_a_column_no_p_value():
    frame = with_features(COHORT).assign(raw=lambda own: np.exp(own.x / 5))
    table = run(jostle.KMeans(3), jostle.read_table(frame, features=["x", "y"])).describe(
        ["raw", "class"]
    )
    assert table.groupby("variable")["p_value"].count().to_dict() == {"class": 9, "raw": 0}
