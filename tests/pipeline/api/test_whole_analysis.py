"""Selection, sweeps and the null reference."""

from collections import Counter

import numpy as np
import pytest
import xarray as xr
from helpers import Halves, assert_same_run, blobs, close, said
from sklearn.cluster import DBSCAN
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jostle
from jostle.pipeline.identity import REPLAYED

DATA = blobs(apart=5)
SMALL = {"resamples": 6, "starts": 2, "reference_starts": 4}


def weighted(result):
    summary = result.summary()
    return np.average(summary.recurrence, weights=summary["size"])


def test_selection_is_made_once_and_held_fixed():
    search = jostle.MixtureSearch(range(1, 6), covariance_types=("EII", "VVV"))
    result = jostle.run(jostle.Study(search, **SMALL), DATA)
    fixed = jostle.run(
        jostle.Study(jostle.GaussianMixture(3, covariance_type="EII"), **SMALL), DATA
    )
    assert_same_run(result, fixed, but=["reference", "search", "models"])  # Of the other models.
    table = result.table("models").set_index(["k", "family"])
    assert table.criterion.idxmin() == (3, "EII")
    close(table.criterion[1, "VVV"], jostle.GaussianMixture(1).fit(DATA).bic(DATA), atol=1e-6)
    assert (
        "BIC chose K = 3 with EII covariances among 10 models, after a search of the leading ones; "
        "the refits hold that"
    ) in said(result)


def test_reselection_records_each_winner_and_ranks_starts_by_the_criterion():
    search = jostle.MixtureSearch(range(1, 6), covariance_types=("EII", "VVV"), criterion="icl")
    design = SMALL | {"resamples": 12, "resampling": jostle.Bootstrap()}
    with pytest.warns(jostle.JostleWarning, match="larger models win more often"):
        result = jostle.run(jostle.Study(search, reselect=True, **design), DATA)
    wins = Counter()
    for b, draws in enumerate(result.fits.draws.values):
        seeds = [
            np.random.SeedSequence(0, spawn_key=(2, b, r)).generate_state(1)[0] for r in range(2)
        ]
        fits = [
            jostle.MixtureSearch(**search.get_params() | {"random_state": int(seed)}).fit(
                DATA[draws > 0], sample_weight=draws[draws > 0]
            )
            for seed in seeds
        ]
        close(result.fits.objective[b], [-fit.criterion_ for fit in fits], atol=1e-6)
        best = min(fits, key=lambda fit: fit.criterion_).best_params_
        wins[best["n_components"], best["covariance_type"]] += 1
    table = result.table("models").set_index(["k", "family"])
    assert len(wins) > 1
    assert table.wins[table.wins > 0].to_dict() == wins
    close(result["original"].posteriors.sum("component"), np.ones((12, 2, len(DATA))), atol=1e-6)
    assert all(words in said(result) for words in ("samples won", "Fates", "match none"))


@pytest.mark.parametrize(
    ("make", "name", "values"),
    [
        (lambda k: jostle.KMeans(k), "k", [2, 3, 5]),
        (lambda n: make_pipeline(PCA(n), Halves(failing=0.3)), "pca__n_components", [1, 2]),
        (lambda n: DBSCAN(1.0, min_samples=n), "min_samples", [4, 9]),
    ],
    ids=["k", "preprocessing", "case count"],
)
def test_each_setting_of_a_sweep_equals_its_own_study(make, name, values):
    swept = jostle.run(jostle.Study(make(values[1]), **SMALL), DATA, sweep={name: values[::2]})
    table = swept.table("sweep")
    assert table.setting.tolist() == list(map(str, values))
    for row, value in zip(table.itertuples(), values, strict=True):
        alone = jostle.run(jostle.Study(make(value), **SMALL), DATA)
        close(row.recurrence, weighted(alone))
        close(row.lowest_recurrence, alone.summary().recurrence.min())
        assert (row.n_clusters, row.fits_failed) == (
            len(alone.summary()),
            (alone.fits.status == "failed").sum(),
        )


def test_a_stored_sweep_is_kept_and_extended(tmp_path):
    study, store = jostle.Study(Halves(), **SMALL), tmp_path / "s"
    jostle.run(study, DATA, store=store, null=2)
    fitted = Halves.fitted
    assert jostle.run(study, DATA, store=store).sweep.sizes["dataset"] == 3
    more = jostle.run(study, DATA, store=store, null=3)
    assert Halves.fitted - fitted == 4 + 6 * 2 + 2 * REPLAYED
    xr.testing.assert_equal(more.sweep, jostle.run(study, DATA, null=3).sweep)


def test_a_setting_whose_reference_fails_is_reported():
    result = jostle.run(jostle.Study(Halves(), **SMALL), DATA, sweep={"failing": [0.0, 1.0]})
    assert "failed at failing = 1.0: RuntimeError: no luck" in said(result)
    assert np.isnan(result.table("sweep").recurrence.iloc[-1])


def test_one_stretched_gaussian_looks_stable_and_the_null_says_that_means_nothing():
    data = np.random.default_rng(0).normal(size=(500, 2)) * [5, 1]
    result = jostle.run(jostle.Study(jostle.KMeans(2), resamples=30, starts=2), data, null=19)
    assert result.summary().verdict.isin(["stable", "highly stable"]).all()
    assert result.table("sweep").p_value.item() > 0.2
    assert "their stability is no evidence of structure" in said(result)


@pytest.mark.slow
def test_wine_beats_the_null():
    study = jostle.Study(make_pipeline(StandardScaler(), jostle.KMeans(3)), resamples=30, starts=4)
    result = jostle.run(study, load_wine().data, null=19)
    trials = result.sweep.recurrence.values[0]
    close(trials[0], weighted(result))
    assert len(set(trials)) == 20
    assert result.table("sweep").p_value.item() == 1 / 20
    assert "skew and heavy tails do not explain them" in said(result)
