import naive
import numpy as np
import pytest
import xarray as xr
from helpers import close
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

import jostle
from jostle.tasks.statistics.variance.components import decompose


def table(seed, samples=8, starts=4, missing=0.25, sampling=1.0):
    rng = np.random.default_rng(seed)
    scores = sampling * rng.normal(size=(samples, 1)) + rng.normal(size=(samples, starts))
    scores[:, 1:][rng.random((samples, starts - 1)) < missing] = np.nan
    return scores


@given(st.integers(0, 10**6))
@settings(max_examples=25)
def test_missing_runs_and_intervals_follow_the_definition(seed):
    scores = table(seed)
    scores[3] = np.nan
    found = jostle.variance_components(scores)
    close([found.sampling, found.algorithmic, found.total], naive.anova(scores))
    bounds = [found.sampling_interval, found.algorithmic_interval, found.total_interval]
    close(bounds, naive.jackknife(naive.anova, scores), atol=1e-9)


def restricted_deviance(variances, scores):
    """From the full covariance matrix, which shares no algebra with the code under test."""
    rows, _ = np.nonzero(~np.isnan(scores))
    y = scores[~np.isnan(scores)]
    covariance = variances[0] * (rows[:, None] == rows) + variances[1] * np.eye(len(y))
    inverse = np.linalg.inv(covariance)
    residual = y - inverse.sum(axis=0) @ y / inverse.sum()
    return np.linalg.slogdet(covariance)[1] + np.log(inverse.sum()) + residual @ inverse @ residual


@pytest.mark.parametrize("missing", [0, 0.3])
@pytest.mark.parametrize(("seed", "sampling"), [(0, 0), (1, 0), (2, 0.3), (3, 1), (4, 30)])
def test_reml_maximises_the_restricted_likelihood(seed, sampling, missing):
    scores = table(seed, missing=missing, sampling=sampling)
    found = jostle.variance_components(scores, "reml")
    ours = [float(found.sampling), float(found.algorithmic)]
    best = minimize(
        restricted_deviance, [sampling**2 + 1, 1], (scores,), bounds=[(0, None), (1e-3, None)]
    )
    assert min(ours) >= 0
    assert restricted_deviance(ours, scores) <= best.fun + 1e-9


@pytest.mark.parametrize("last", [0.7, np.nan])
def test_reml_without_spread_within_samples(last):
    found = jostle.variance_components([[0.1, 0.1, 0.1], [0.3, 0.3, 0.3], [0.7, 0.7, last]], "reml")
    assert found.algorithmic == 0
    close(found.sampling, np.var([0.1, 0.3, 0.7], ddof=1))


@pytest.mark.parametrize("method", ["anova", "reml"])
def test_equal_scores_give_exactly_zero(method):
    scores = np.full((7, 3), 0.1)
    scores[0, 0] = np.nan
    found = jostle.variance_components(scores, method)
    assert (found.sampling, found.algorithmic, found.total) == (0, 0, 0)


@pytest.mark.parametrize("method", ["anova", "reml"])
def test_one_start_gives_only_the_total(method):
    found = jostle.variance_components([[1], [2], [4]], method)
    close([found.sampling, found.algorithmic, found.total], [np.nan, np.nan, 7 / 3])


def test_one_sample_gives_only_the_algorithmic_component():
    found = jostle.variance_components([[1, 2, 4]])
    close([found.sampling, found.algorithmic, found.total], [np.nan, 7 / 3, np.nan])


def test_scores_far_from_zero_keep_their_digits():
    scores = np.round(table(0) * 1024) / 1024
    close(jostle.variance_components(scores + 1e9).sampling, naive.anova(scores)[0])


def test_a_labelled_table_is_read_by_its_dimensions():
    turned = xr.DataArray(table(0).T, dims=("start", "sample"))
    close(jostle.variance_components(turned).sampling, naive.anova(table(0))[0])


@pytest.mark.parametrize(
    ("scores", "method", "words"),
    [
        ([1, 2, 3], "anova", "shape"),
        ([[1, 2], [3]], "anova", "one length"),
        ([[1, np.inf]], "anova", "finite"),
        ([[np.nan]], "anova", "not for all"),
        ([[1, 2]], "ml", "anova or reml"),
    ],
)
def test_bad_scores_are_refused(scores, method, words):
    with pytest.raises(jostle.InputError, match=words):
        jostle.variance_components(scores, method)


def test_an_interval_has_width_and_stays_where_a_variance_can_be():
    same_spread = jostle.variance_components([[0.1, 0.3]] * 5 + [[0.3, 0.1]] * 5)
    assert same_spread.algorithmic > 0
    assert same_spread.algorithmic_interval.isnull().all()
    labels = np.tile([0, 0, 1, 1], (4, 2, 1))
    labels[:2], labels[0, 1] = [0, 1, 0, 1], [0, 0, 1, 1]
    result = jostle.from_labels(labels, [0, 0, 1, 1], pairs=[(0, 1)])
    ends = result.table("pairs").filter(regex="_(low|high)$").to_numpy()
    assert (np.nanmin(ends), np.nanmax(ends)) == (0, 0.25)


def test_the_sampling_interval_covers_where_the_symmetric_one_falls_short():
    rng = np.random.default_rng(0)
    _, bounds = decompose(rng.normal(size=(20, 1, 3000)) + rng.normal(size=(20, 8, 3000)))
    assert 0.935 < ((bounds[:, 0, 0] <= 1) & (bounds[:, 0, 1] >= 1)).mean() < 0.965
