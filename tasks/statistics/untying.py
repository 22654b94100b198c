"""Spread out tied values, which would pass for modes with gaps between them.

A point of a rating scale, a floor or an imputed value stands for an interval of some continuous
trait. Each is drawn again within its interval, as if the traits were jointly Gaussian. Groups that
several features bear out stay apart, and one Gaussian that was cut into a scale is whole again.
"""

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from jostle.tasks.arrays import Floats, Mask, known_sd
from jostle.tasks.ties import discrete_features, has_ties, unrounded

PILE_SHARE = 0.03
PILE_CASES = 5
OVER_NEIGHBOURS = 5.0
"""A pile has so many times the cases of the values beside it. Rounding alone gives less."""
OVER_NEIGHBOURS_AT_ENDS = 1.5
ROUNDS = 15
MOST_FACTORS = 10


def has_pile(column: Floats) -> bool:
    """Whether many cases share one value, as at a floor, a ceiling or an imputed mean."""
    counts = np.unique(column[~np.isnan(column)], return_counts=True)[1]
    for at in np.flatnonzero(counts >= max(PILE_CASES, PILE_SHARE * len(column))).tolist():
        beside = np.r_[counts[max(0, at - 2) : at], counts[at + 1 : at + 3]]
        times = OVER_NEIGHBOURS if 0 < at < len(counts) - 1 else OVER_NEIGHBOURS_AT_ENDS
        if len(beside) and counts[at] > times * beside.mean():
            return True
    return False


def tied_columns(values: Floats) -> Mask:
    """Those that are discrete, or have a pile or missing values."""
    piled = has_ties(values, PILE_CASES)
    piled[piled] = [has_pile(column) for column in values.T[piled]]
    return np.asarray(discrete_features(values) | piled | np.isnan(values).any(axis=0))


def untied(values: Floats, rng: np.random.Generator) -> Floats:
    """A tied column becomes normal scores with its own spread. Others only lose their rounding."""
    tied = tied_columns(values)
    out = values.copy()
    for at in np.flatnonzero(~tied & has_ties(values)):
        out[:, at] = unrounded(values[:, at], rng)
    if not tied.any():
        return out
    missing = np.isnan(values)
    known = (~missing).sum(axis=0).clip(1)
    low = np.where(missing, 0, rankdata(values, "min", axis=0, nan_policy="omit") - 1) / known
    high = np.where(missing, known, rankdata(values, "max", axis=0, nan_policy="omit")) / known
    scores = ndtri(rng.uniform(low, high).clip(1e-9, 1 - 1e-9))
    bounds = ndtri(low), ndtri(high)
    for _ in range(ROUNDS):
        scores = _drawn_again(scores, *bounds, rng)
    out[:, tied] = scores[:, tied] * np.nan_to_num(known_sd(values[:, tied]))
    return out


def _drawn_again(scores: Floats, low: Floats, high: Floats, rng: np.random.Generator) -> Floats:
    """One round of Gibbs sampling in a factor model: the cases' factors, and then each score."""
    cases, width = scores.shape
    scores = scores - scores.mean(axis=0)
    _, lengths, axes = np.linalg.svd(scores, full_matrices=False)
    variances = lengths**2 / cases
    # Chance alone gives a variance up to this edge (Marchenko and Pastur).
    factors = min(MOST_FACTORS, width - 1, (variances > (1 + np.sqrt(width / cases)) ** 2).sum())
    noise = max(variances[factors:].sum() / (width - factors), 1e-3)
    kept = (1 - noise / variances[:factors]).clip(0)
    along = scores @ axes[:factors].T * kept
    along += np.sqrt(noise * kept) * rng.normal(size=along.shape)
    mean = along @ axes[:factors]
    spread = np.sqrt(noise)
    chances = rng.uniform(ndtr((low - mean) / spread), ndtr((high - mean) / spread))
    return np.asarray((mean + spread * ndtri(chances.clip(1e-9, 1 - 1e-9))).clip(low, high))
