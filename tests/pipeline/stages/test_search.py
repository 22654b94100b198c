"""The search, its challengers, and the cause, on tables whose truth is known."""

import json
import shutil
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import ROOT, assert_same_run, blobs, close, groups_of, in_full, of_headline_fits, said
from pages import Page
from released import COMMANDS, command
from sklearn import cluster, mixture
from sklearn.datasets import load_iris, load_wine
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score, rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jostle
from jostle.pipeline.execution import attempts
from jostle.storage.store import Store
from jostle.storage.store.verify import Inspection
from jostle.tasks.fitting import challenge

pytestmark = pytest.mark.filterwarnings("default::jostle.JostleWarning")

RNG = np.random.default_rng(0)
GROUP = np.repeat(np.arange(3), [90, 80, 70])
# Three groups side by side, along a size that dwarfs them. K-means cuts across all three.
SIZE = 40 * RNG.integers(3, size=(240, 1)) + 10 * RNG.normal(size=(240, 1))
HIDDEN = 7 * np.eye(3, 4)[GROUP] + RNG.normal(size=(240, 4)) + SIZE
TABLE = pd.DataFrame(HIDDEN, [f"c{i}" for i in range(240)], list("abcd"))
POOR_OPTIMUM = mixture.GaussianMixture(3, random_state=0).fit_predict(
    StandardScaler().fit_transform(HIDDEN)
)


def study(model=None, **settings):
    pipeline = make_pipeline(StandardScaler(), model or jostle.GaussianMixture(3))
    return jostle.Study(pipeline, **{"resamples": 8, "starts": 2, "reference_starts": 2} | settings)


def ari(result, truth=GROUP):
    return adjusted_rand_score(truth, result["original"].reference)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    path = tmp_path_factory.mktemp("search") / "run.zarr"
    jostle.run(study(), TABLE, store=path, evaluate={"some": TABLE[::9]}, consensus=True)
    return path


@pytest.fixture(scope="module")
def adopted(stored):
    return jostle.open_result(stored)


@pytest.fixture(scope="module")
def plain():
    return jostle.run(study(search="off"), TABLE)


def test_the_optimum_that_the_starts_miss_is_adopted_and_the_optimiser_is_named(adopted, plain):
    assert (ari(plain) < 0.5, ari(adopted)) == (True, 1)
    assert adopted.summary().recurrence.min() > 0.95 > 0.9 > plain.summary().recurrence.min()
    overall = adopted.table("overall").iloc[0]
    assert (overall.cause, overall.missed > 0.5) == ("optimiser", True)
    close(adopted["some"].reference, adopted["original"].reference[::9])
    drawn = adopted["original"].times_drawn.values > 0
    assert adjusted_rand_score(GROUP[drawn], adopted.consensus.partition[drawn]) == 1
    assert "from the search, which beat the starts" in said(adopted)
    text, sizes = in_full(adopted), " / ".join(map(str, plain.summary()["size"]))
    low, high = plain.summary().recurrence.agg(["min", "max"])
    assert f"given clusters of {sizes} cases, with recurrence {low:.2f} to {high:.2f}." in text
    assert "most of the wobble comes from the optimiser" in text
    assert "The search is the remedy" in text
    assert "would not clearly help" not in text


def test_the_solutions_table_against_scikit_learn(adopted, plain):
    table, scaled = adopted.table("solutions"), StandardScaler().fit_transform(HIDDEN)
    means = [scaled[k == GROUP].mean(axis=0) for k in range(3)]
    precisions = [np.linalg.inv(np.cov(scaled[k == GROUP].T)) for k in range(3)]
    oracle = mixture.GaussianMixture(3, means_init=means, precisions_init=precisions, tol=1e-9)
    close(table.log_likelihood[0], 240 * oracle.fit(scaled).score(scaled), atol=0.01)
    before = table[table.plain].iloc[0]
    close(before.objective, groups_of(plain)["/reference"].objective.max())
    close(before.disagreement, 1 - rand_score(GROUP, plain["original"].reference))
    assert (table.disagreement[0], table.suspect[0], table.reached[0] > 1) == (0, False, True)
    assert f"by {table.log_likelihood[0] - before.log_likelihood:.1f} in log-l" in in_full(adopted)


def test_the_starts_and_their_components_are_as_without_a_search(adopted, plain):
    xr.testing.assert_equal(adopted.fits, plain.fits)
    for name in (
        "labels",
        "posteriors",
        "pair_variance",
        "pair_variance_interval",
        "best_of_total",
    ):
        close(adopted["original"][name], plain["original"][name], atol=1e-15)
    starts = adopted["original"].matched_jaccard.isel(cluster=0).values
    close(adopted["original"].jaccard_variance[0, 1], starts.var(axis=1, ddof=1).mean())


def test_the_summaries_against_brute_force(adopted):
    groups, labels = groups_of(adopted), of_headline_fits(adopted, "labels")
    overall, found = adopted.table("overall").iloc[0], adopted["original"]
    apart = [1 - rand_score(*pair) for pair in combinations(labels, 2)]
    close(overall.disagreement_best_known, np.mean(apart))
    won = groups["/challengers/fits"].headline.values
    best = adopted.fits.objective.values[adopted.fits.headline.values]
    assert (groups["/challengers/fits"].objective.values[won] > best[won.any(axis=1)]).all()
    starts = found.labels.values[adopted.fits.headline.values]
    close(
        overall.missed,
        np.mean([rand_score(*pair) < 0.97 for pair in zip(starts, labels, strict=True)]),
    )
    jaccard = [
        [
            max((c & (fit == k))[d].sum() / (c | (fit == k))[d].sum() for k in range(3))
            for c in (g == GROUP for g in range(3))
        ]
        for fit, d in zip(labels, adopted.fits.draws.values > 0, strict=True)
    ]
    close(found.recurrence, np.mean(jaccard, axis=0))
    assert found.membership.values[np.arange(240), GROUP].mean() > 0.99


def test_starts_on_all_cases_are_compared_too():
    settings = {"reference_starts": 5, "resamples": 1, "search": "off"}
    X, model = blobs(apart=2), jostle.KMeans(5)
    result = jostle.run(jostle.Study(model, **settings), X)
    seeds = [np.random.SeedSequence(0, spawn_key=(4, 0, r)).generate_state(1)[0] for r in range(5)]
    fits = [model.set_params(random_state=int(seed)).fit_predict(X) for seed in seeds]
    expected = np.mean([1 - rand_score(*pair) for pair in combinations(fits, 2)])
    assert expected > 0
    close(result.table("overall").disagreement_all_cases[0], expected)


def test_without_a_search_the_data_are_not_blamed(plain):
    overall = plain.table("overall").iloc[0]
    assert (overall.cause, np.isnan(overall.missed)) == ("unknown", True)
    assert "nothing was searched for better solutions (--search check" in in_full(plain)
    assert "--search check can tell" in said(plain)
    assert "from the data" not in said(plain)
    with pytest.raises(jostle.InputError, match="needs a search"):
        plain.table("solutions")


def test_where_the_optimiser_is_sound_the_data_are_named_and_nothing_changes():
    touching = 1.5 * (np.arange(200) % 2)[:, None] + np.random.default_rng(1).normal(size=(200, 3))
    result, off = (
        jostle.run(study(jostle.KMeans(2), resamples=20, search=s), touching)
        for s in ("auto", "off")
    )
    assert result.table("overall").cause[0] == "data"
    assert "The reference is the best sound solution that the search found." in in_full(result)
    close(result.summary().recurrence, off.summary().recurrence, atol=0.01)


@pytest.mark.parametrize(("load", "least"), [(load_iris, 0.9), (load_wine, 0.89)])
def test_no_spurious_optimum_is_adopted(load, least):
    data = load()
    for seed in range(3):
        result = jostle.run(study(resamples=1, reference_starts=20, seed=seed), data.data)
        assert ari(result, data.target) > least
        assert not result.table("solutions").query("challenger").suspect.any()
    higher = result.table("solutions").query("suspect")
    assert (len(higher) > 0) == ("suspect solution" in in_full(result))
    assert len(higher) > 0 or load is load_iris


@pytest.mark.parametrize(
    ("model", "asked"),
    [
        (mixture.GaussianMixture(3), {}),
        (jostle.GaussianMixture(3), {"reference": POOR_OPTIMUM}),
    ],
    ids=["scikit-learn", "own labels"],
)
@pytest.mark.slow
def test_a_check_keeps_the_reference_and_leads_with_the_better_solution(model, asked, tmp_path):
    result, off = (jostle.run(study(model, search=s), TABLE, **asked) for s in ("auto", "off"))
    pd.testing.assert_frame_equal(result.summary(), off.summary())
    assert str(result).startswith("A better solution exists")
    assert "clusters of 90 / 80 / 70 cases, with recurrence" in said(result)
    assert "--search adopt" in said(result)
    assert result.table("overall").cause[0] == "optimiser"
    jostle.write_report(result, tmp_path / "page.html")
    assert "A better solution than the reference was found" in Page(tmp_path / "page.html").text
    assert "reference is not the best solution" in said(jostle.compare(result, off))


@pytest.mark.parametrize(
    "model",
    [
        mixture.GaussianMixture(3),
        jostle.GaussianMixture(3, covariance_type="tied"),
        mixture.GaussianMixture(3, covariance_type="tied"),
    ],
    ids=repr,
)
def test_other_mixtures_adopt_it_too(model):
    result = jostle.run(study(model, search="adopt", resamples=3, assignment="nearest"), TABLE)
    assert (ari(result), result.summary().recurrence.min() > 0.95) == (1, True)


@pytest.mark.parametrize("package", [jostle, cluster])
def test_k_means_finds_all_of_many_groups(package):
    member = np.arange(320) % 16
    X = 10.0 * np.column_stack([member // 4, member % 4]) + RNG.normal(size=(320, 2))
    model = package.KMeans(16, init="random", n_init=1)
    result, off = (jostle.run(study(model, resamples=3, search=s), X) for s in ("adopt", "off"))
    assert (ari(off, member) < 0.95, ari(result, member)) == (True, 1)
    assert result.summary().recurrence.min() > 0.95
    assert "of the inertia" in in_full(result)


@pytest.mark.slow
def test_selection_is_made_after_the_search(tmp_path):
    model = jostle.MixtureSearch(range(1, 4))
    result, off = (
        jostle.run(study(model), TABLE),
        jostle.run(study(model, search="off"), TABLE, store=tmp_path),
    )
    assert (len(off.summary()) < 3, ari(result)) == (True, 1)
    table = result.table("models").set_index("k")
    assert table.criterion.idxmin() == 3 != table.plain_criterion.idxmin()
    assert "BIC chose K = 3" in said(result)
    assert f"Plain starts would have given K = {len(off.summary())}" in in_full(result)
    with pytest.raises(jostle.InputError, match="the selection is K = 3"):
        jostle.run(study(model, search="adopt"), TABLE, store=tmp_path)
    assert off.complete
    assert "It has K = 3" in said(jostle.run(study(model, search="check"), TABLE, store=tmp_path))


def test_reselection_counts_the_challengers_that_win():
    result = jostle.run(
        study(
            jostle.MixtureSearch(range(1, 4), criterion="icl"),
            reselect=True,
            resampling=jostle.Subsample(),
            resamples=4,
        ),
        TABLE,
    )
    assert result.table("models").set_index("k").wins[3] == 4
    won = result.table("challengers").query("headline")
    assert len(won) > 0
    assert (won.objective < 0).all() == (result.fits.objective < 0).all()


def test_a_sweep_searches_as_the_study_does(adopted):
    swept = jostle.run(study(), TABLE, sweep={"k": [3]}).table("sweep")
    close(swept.recurrence[0], np.average(adopted.summary().recurrence, weights=[90, 80, 70]))


@pytest.mark.slow
def test_growth_and_other_workers_give_the_same_bits(adopted, tmp_path):
    asked = {"evaluate": {"some": TABLE[::9]}, "consensus": True, "store": tmp_path}
    jostle.run(study(resamples=3, starts=1), TABLE, scheduler="sync", **asked)
    assert_same_run(jostle.run(study(), TABLE, workers=3, **asked), adopted)


@pytest.mark.services
def test_so_do_processes_and_child_processes(adopted):
    asked = {"evaluate": {"some": TABLE[::9]}, "consensus": True}
    assert_same_run(jostle.run(study(), TABLE, scheduler="processes", **asked), adopted)
    assert_same_run(jostle.run(study(), TABLE, time_limit=600, **asked), adopted)


@pytest.mark.slow
def test_a_stop_among_the_challengers_is_continued(adopted, tmp_path, monkeypatch):
    asked, real = {"evaluate": {"some": TABLE[::9]}, "consensus": True}, challenge.preprocess
    seen = []

    def preprocess(recipe, sample, sets, number, start):
        seen.append(number)
        if number == 5 and seen.count(5) == 1:
            raise KeyboardInterrupt
        return real(recipe, sample, sets, number, start)

    monkeypatch.setattr(challenge, "preprocess", preprocess)
    with pytest.raises(KeyboardInterrupt):
        jostle.run(study(), TABLE, store=tmp_path, scheduler="sync", **asked)
    assert not Inspection(Store(tmp_path)).faults
    assert_same_run(jostle.run(study(), TABLE, store=tmp_path, **asked), adopted)
    assert sorted(seen) == sorted([-1, 5, *range(8)])


@pytest.mark.parametrize(
    "key",
    [
        "challengers/sets/original/labels/c/2/0/0",
        "challengers/sets/some/posteriors/zarr.json",
        "challengers/fits/status/c/1/0",
        "challengers/fits/headline/c/0/0",
        "challengers/zarr.json",
        "search/labels/c/0/0",
    ],
)
@pytest.mark.slow
def test_damage_to_them_is_found_and_mended(stored, adopted, tmp_path, key):
    (shutil.copytree(stored, store := tmp_path / "run.zarr") / key).unlink()
    inspection = Inspection(Store(store))
    assert [fault.key for fault in inspection.faults] == [key]
    inspection.repair()
    asked = {"evaluate": {"some": TABLE[::9]}, "consensus": True}
    assert_same_run(jostle.run(study(), TABLE, store=store, **asked), adopted)


@pytest.mark.slow
def test_a_store_takes_another_search_without_repeating_a_start(plain, tmp_path, monkeypatch):
    jostle.run(study(search="off"), TABLE, store=tmp_path)
    assert_same_run(jostle.run(study(), TABLE, store=tmp_path), plain)
    fresh = {mode: jostle.run(study(search=mode), TABLE) for mode in ("check", "adopt")}
    fitted, real = [], attempts.fit_sample
    monkeypatch.setattr(attempts, "fit_sample", lambda *a: fitted.append(list(a[4])) or real(*a))
    for mode in ("check", "adopt"):
        assert_same_run(jostle.run(study(search=mode), TABLE, store=tmp_path), fresh[mode])
        assert_same_run(jostle.run(study(), TABLE, store=tmp_path), fresh[mode])
    assert fitted == [[0]] * 10  # Five searches of each begin at a sample's solution.
    assert_same_run(jostle.run(study(search="off"), TABLE, store=tmp_path), plain)


def test_a_released_store_can_be_checked(tmp_path, monkeypatch):
    shutil.unpack_archive(ROOT / "tests/stores/runs-1.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    before = jostle.open_result("selected.zarr")
    summary, sweep = before.summary(), before.table("sweep")
    assert before.table("overall").cause[0] != "data"
    code, out = command(
        f"{COMMANDS['selected']} --out selected.zarr --no-report --search check --full"
    )
    assert (code, "searches reached it" in said(out)) == (0, True)
    same = summary.dropna(axis=1, how="all").filter(regex="^(?!jaccard_.*_(low|high)$)")
    same = same.filter(
        regex="^(?!grade|forecast|verdict)"
    )  # These follow the gap test, which it gained.
    pd.testing.assert_frame_equal(before.summary()[same.columns], same)
    pd.testing.assert_frame_equal(before.table("sweep"), sweep)
    assert command("verify selected.zarr")[0] == 0
    assert json.loads(command("show selected.zarr --json")[1])["solutions"][0]["reached"] >= 1


def test_a_released_history_goes_on_without_a_search(tmp_path, monkeypatch):
    shutil.unpack_archive(ROOT / "tests/stores/runs-1.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "dr3.csv").write_text((tmp_path / "dr1.csv").read_text().replace("c0,", "new,"))
    assert command("refresh refresh.toml")[0] == 0
    (store,) = tmp_path.glob("refresh-releases/dr3*/run.zarr")
    assert "nothing was searched" in in_full(jostle.open_result(store))


@pytest.mark.parametrize(
    ("other", "asked", "words"),
    [
        (study(cluster.AgglomerativeClustering(3), search="check"), {}, "only Gaussian mixtures"),
        (study(search="adopt"), {"reference": GROUP}, "takes the place of your own labels"),
        (
            jostle.Study(make_pipeline(PCA(2), jostle.KMeans(3)), vary="pipeline", search="check"),
            {},
            "cannot be compared",
        ),
    ],
)
def test_a_search_that_cannot_be_made_is_refused(other, asked, words):
    with pytest.raises(jostle.InputError, match=words):
        jostle.run(other, TABLE, **asked)


def test_true_labels_are_not_condemned_for_the_optimisers_misses():
    result = jostle.run(study(), TABLE, reference=GROUP)
    assert result.summary().recurrence.max() < 0.5
    assert "In the best-known fits they recur at 1.00 to 1.00." in said(result)
    assert "The remedy is to omit your labels" in said(result)


def test_no_solution_is_listed_twice():
    for seed in range(4):
        one_feature = np.random.default_rng(seed).gamma(4, size=(150, 1)).round(1)
        result = jostle.run(study(resamples=1, reference_starts=8), one_feature)
        table = result.table("solutions")
        assert (table.plain.sum(), (table.disagreement == 0).sum()) == (1, 1)
        assert "-0.0" not in said(result)
