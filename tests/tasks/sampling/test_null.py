"""Null data keep what makes no clusters, lose the clusters, and give honest p-values."""

import numpy as np
from helpers import close
from scipy import stats

from jostle.tasks.sampling.null import unimodal_like, with_one_mode
from jostle.tasks.statistics.significance import p_adjusted, p_value


def drawn_like(values):
    return unimodal_like(values, np.random.default_rng(1))


def correlated(cases=3000):
    rng = np.random.default_rng(0)
    return 0.8 * rng.normal(size=(cases, 1)) + 0.6 * rng.normal(size=(cases, 4))


def test_skew_and_rank_correlation_stay_and_two_modes_become_one():
    values = np.exp(correlated())
    values[:, 3] = np.log(values[:, 3]) + 6 * (np.arange(3000) % 2)
    null = drawn_like(values)
    assert stats.ks_2samp(null[:, 0], values[:, 0]).pvalue > 0.05
    close(stats.spearmanr(null).statistic, stats.spearmanr(values).statistic, atol=0.05)
    (low, valley, high), even = (
        np.histogram(each[:, 3], [-1, 2, 4, 7])[0] / [3, 2, 3] for each in (values, null)
    )
    assert valley < 0.2 * min(low, high)
    assert even[1] > 0.9 * min(even[0], even[2])


def test_gaps_narrow_and_then_widen_over_the_same_range():
    ordered = np.sort(np.random.default_rng(0).standard_t(3, 200))
    smooth = with_one_mode(ordered)
    change = np.sign(np.diff(smooth, 2).round(12))
    assert (np.diff(change[change != 0]) >= 0).all()
    close(smooth[[0, -1]], ordered[[0, -1]], atol=1e-9)


def test_cases_that_are_far_out_in_every_feature_stay_so():
    def together(values):
        return stats.spearmanr(np.abs(values)).statistic[np.triu_indices(4, 1)].mean()

    rng = np.random.default_rng(0)
    light = rng.normal(size=(3000, 4))
    heavy = light / np.sqrt(rng.chisquare(4, (3000, 1)))
    assert together(heavy) > 0.12
    for values in (light, heavy):
        close(together(drawn_like(values)), together(values), atol=0.04)


def test_discrete_constant_and_missing_cells_stay_as_they_are():
    values = correlated()
    values[:, 0], values[:, 1] = values[:, 0] > 0, np.digitize(values[:, 1], [-1, 0, 1])
    values[::5, 2], values[:, 3] = np.nan, 7
    null = drawn_like(values)
    assert [np.unique(null[:, at]).tolist() for at in (0, 1, 3)] == [[0, 1], [0, 1, 2, 3], [7]]
    assert (np.isnan(null) == np.isnan(values)).all()
    close(np.corrcoef(null[1::5, :3].T), np.corrcoef(values[1::5, :3].T), atol=0.08)


def test_p_value_counts_ties_and_leaves_out_failed_data_sets():
    recurrence = [[0.8, 0.5, 0.8, 0.9, np.nan], [0.9, 0.1, 0.2, 0.3, 0.4], [0.9, *[np.nan] * 4]]
    close(p_value(np.array(recurrence)), [3 / 4, 1 / 5, np.nan])


def test_adjusted_p_values_hold_their_level_over_a_sweep():
    rng = np.random.default_rng(0)
    sweeps = rng.normal(size=(1500, 5, 20)) * np.array([0, 0.01, 0.02, 0.05, 0.1])[:, None] + 0.7
    plain, adjusted = (np.mean([f(s).min() <= 0.05 for s in sweeps]) for f in (p_value, p_adjusted))
    assert plain > 0.15
    assert 0.035 < adjusted < 0.065
    sweeps[0, 1, 0] += 0.1
    assert p_adjusted(sweeps[0])[:2].tolist() == [1, 0.05]
