"""Null data: a table that is like the user's in all but having clusters."""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln, ndtri, stdtr, stdtrit
from scipy.stats import rankdata

from jostle.tasks.arrays import Floats, Ints, Mask, known_mean, ratio
from jostle.tasks.compiled import kernel
from jostle.tasks.sampling.perturbation import principal_axes
from jostle.tasks.ties import discrete_features, unrounded

FREEDOMS = (3, 4, 5, 7, 10, 15, 30, 1_000)
"""The degrees of freedom that the copula may have. The last is as good as Gaussian."""
MODES_TRIED = 21
MOST_CORRECTED = 1_000
MOST_PAIRED = 2_000
"""With more features than this and than cases, no table of all their correlations is made."""


def gaussian_like(values: Floats, rng: np.random.Generator) -> Floats:
    """(case, feature) -> as many cases from one Gaussian, whose covariance may be singular."""
    if np.isnan(values).any():
        centre = known_mean(values)
        unit = np.sqrt(known_mean((values - centre) ** 2))
        standard = ratio(values - centre, unit, otherwise=0)
        if _is_wide(values):
            standard = np.nan_to_num(standard)
            standard = gaussian_like(ratio(standard, standard.std(axis=0), otherwise=0), rng)
        else:
            standard = _correlated(_pairwise(standard, ~np.isnan(values)), len(values), rng)
        return np.where(np.isnan(values), np.nan, centre + unit * standard)
    # Standard units keep a feature with small numbers from drowning in the others' rounding.
    centre, unit = values.mean(axis=0), values.std(axis=0)
    deviation, axes = principal_axes(ratio(values - centre, unit, otherwise=0))
    standard = (rng.standard_normal((len(values), len(axes))) * deviation) @ axes
    return np.asarray(centre + unit * standard)


def unimodal_like(values: Floats, rng: np.random.Generator, coded: Sequence[int] = ()) -> Floats:
    """Each feature keeps its skew and tails but has one mode, and a t copula joins them.

    A discrete feature keeps its own values, as do the `coded` ones, and the same cells are NaN.
    """
    discrete, known = discrete_features(values), ~np.isnan(values)
    discrete[list(coded)] = True
    step = max(1, 2**20 // len(values))
    parts = (values[:, at : at + step] for at in range(0, values.shape[1], step))
    scores = np.hstack(list(map(_normal_scores, parts)))
    variance = known_mean(scores**2)
    coarse = discrete.any() and len(discrete) <= MOST_CORRECTED
    if coarse or not (known.all() or _is_wide(values)):
        # Coarse values correlate less than what lies behind them, by the roots of these variances.
        standard = ratio(scores, np.where(discrete, variance, np.sqrt(variance)), otherwise=0)
        correlations = _pairwise(standard, known).clip(-1, 1)
        np.fill_diagonal(correlations, 1)
        normal = _correlated(correlations, len(values), rng)
    else:
        normal = gaussian_like(ratio(scores, np.sqrt(variance), otherwise=0), rng)
    freedom = _freedom(values[:, ~discrete & (variance > 1e-9)])
    shares = stdtr(freedom, normal / np.sqrt(rng.chisquare(freedom, (len(values), 1)) / freedom))
    drawn = np.full(values.shape, np.nan)
    for at, rows in enumerate(known.T):
        own, wanted = values[rows, at], shares[rows, at]
        if discrete[at] or not np.ptp(own):
            drawn[rows, at] = np.quantile(own, wanted, method="inverted_cdf")
        else:
            smooth = with_one_mode(np.sort(unrounded(own, rng))).clip(own.min(), own.max())
            drawn[rows, at] = np.interp(wanted, np.linspace(0, 1, len(own)), smooth)
    return drawn


def _is_wide(values: Floats) -> bool:
    return bool(values.shape[1] > max(MOST_PAIRED, len(values)))


def with_one_mode(ordered: Floats) -> Floats:
    """The likeliest sorted values over the same range whose gaps only narrow, and then widen."""
    gaps = np.diff(ordered)
    modes = np.arange(MODES_TRIED) * len(gaps) // (MODES_TRIED - 1)
    return np.asarray(ordered[0] + np.append(0, np.cumsum(_likeliest_gaps(gaps, modes))))


@kernel()
def _likeliest_gaps(gaps: Floats, modes: Ints) -> Floats:
    """Isotonic regression on each side of each mode, by pooling adjacent violators."""
    size = len(gaps)
    floor = 1e-9 * gaps.mean()
    best = gaps.copy()
    least = np.inf
    sums = np.empty(size)
    counts = np.empty(size, np.int64)
    for mode in modes:
        pools = 0
        first = 0  # The first pool on this side of the mode.
        for at in range(size):
            first = pools if at == mode else first
            sums[pools] = gaps[at]
            counts[pools] = 1
            pools += 1
            while pools - first > 1:
                rise = sums[pools - 1] / counts[pools - 1] - sums[pools - 2] / counts[pools - 2]
                if (rise < 0) if at < mode else (rise > 0):
                    break
                sums[pools - 2] += sums[pools - 1]
                counts[pools - 2] += counts[pools - 1]
                pools -= 1
        cost = 0.0
        for pool in range(pools):
            cost += counts[pool] * np.log(sums[pool] / counts[pool] + floor)
        if cost < least:
            least = cost
            place = 0
            for pool in range(pools):
                for _ in range(counts[pool]):
                    best[place] = sums[pool] / counts[pool]
                    place += 1
    return best


def _normal_scores(values: Floats) -> Floats:
    """For each value, the mean of a standard Gaussian over the share of cases that it spans."""
    missing = np.isnan(values)
    known = (~missing).sum(axis=0).clip(1)
    filled = np.where(missing, np.inf, values)
    low = (rankdata(filled, "min", axis=0) - 1) / known
    high = rankdata(filled, "max", axis=0) / known
    fall = np.exp(-(ndtri(low) ** 2) / 2) - np.exp(-(ndtri(high) ** 2) / 2)
    return np.where(missing, np.nan, fall / np.sqrt(2 * np.pi) / (high - low))


def _freedom(values: Floats) -> int:
    """Of the likeliest t copula: few, if a case that is far out in one feature is so in others."""
    some = values[:: 1 + len(values) // 5_000, : min(20, len(values) // 10)]
    cases, features = (some := some[~np.isnan(some).any(axis=1)]).shape
    if features < 2 or cases < 5 * features:
        return FREEDOMS[-1]
    # Ties are broken at random, or their order in the table would pass for dependence.
    chance = np.random.default_rng(0).random(some.shape)
    ranks = np.lexsort((chance, some), axis=0).argsort(axis=0)
    shares = np.arange(1, cases + 1) / (cases + 1)
    inverse = np.linalg.pinv(np.corrcoef(ndtri(shares)[ranks].T), hermitian=True)

    def likelihood(freedom: int) -> float:
        def log_density(squares: Floats, size: int) -> float:
            scale = (
                gammaln((freedom + size) / 2) - gammaln(freedom / 2) - size / 2 * np.log(freedom)
            )
            return float((scale - (freedom + size) / 2 * np.log1p(squares / freedom)).sum())

        t = stdtrit(freedom, shares)[ranks]
        return log_density((t @ inverse * t).sum(axis=1), features) - log_density(t**2, 1)

    return max(FREEDOMS, key=likelihood)


def _pairwise(standard: Floats, known: Mask) -> Floats:
    """Each correlation from the cases that have both features.

    Filling the gaps first would weaken the correlations, and a rounder null is easier to beat.
    """
    standard, both = np.where(known, standard, 0), known.T.astype(np.float64) @ known
    return ratio(standard.T @ standard, both, otherwise=0)


def _correlated(correlations: Floats, cases: int, rng: np.random.Generator) -> Floats:
    """Standard Gaussian features, as near to those correlations as any can be."""
    variances, axes = np.linalg.eigh(correlations)
    # The symmetric root does not depend on the signs that LAPACK gives the axes.
    root = (axes * np.sqrt(variances.clip(0))) @ axes.T
    root = ratio(root, np.linalg.norm(root, axis=0), otherwise=0)
    return np.asarray(rng.standard_normal((cases, len(root))) @ root)
