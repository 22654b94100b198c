"""Which features are skewed, and the transform that mends each."""

import numpy as np
from scipy.special import ndtri

from jostle.tasks.arrays import Array, Floats, known_mean, known_quantiles, ratio
from jostle.tasks.statistics.marks import LEVEL

STRONG = 2.0
"""The skewness of an exponential distribution."""
SLIGHT = 0.3
TRIMMED = 0.05
WIDEST_STEP = 0.25
"""A tail has no wider step between two values, as a share of the trimmed range."""


def skewness(values: Floats) -> Floats:
    """Of each feature's known values, and 0 for a constant one."""
    centred = values - known_mean(values)
    return ratio(known_mean(centred**3), known_mean(centred**2) ** 1.5, otherwise=0)


def remedies(values: Floats, least: float) -> Array:
    """For each feature with a skewness of `least` or more, its transform; else "".

    A small group that lies far out gives skewness too, and must not be transformed away. So the
    feature must stay skewed without its extremes, and have no wide gap. A power is named if it
    halves the skewness. Ranks close every gap, and so are only for strong skew that no power mends.
    """
    with np.errstate(all="ignore"):
        skew = skewness(values)
        lowest = np.fmin.reduce(values)
        low, high = known_quantiles(values, (TRIMMED, 1 - TRIMMED)).T
        bulk = np.sort(np.where((values >= low) & (values <= high), values, np.nan), axis=0)
        is_smooth = np.fmax.reduce(np.diff(bulk, axis=0)) <= WIDEST_STEP * (high - low)
        # Counts that are mostly 0 go in steps, and are skewed all the same.
        is_smooth |= (low == 0) & (known_mean((values == 0).astype(float)) > 0.5)
        has_tail = is_smooth & (np.sign(skew) * skewness(bulk) >= least / 4)

        def mended_by(transformed: Floats) -> Array:
            return np.asarray(np.abs(skewness(transformed)) < skew / 2)

        rules = {
            "": ~(has_tail & (np.abs(skew) >= least)),
            "log": (lowest > 0) & mended_by(np.log(values)),
            "log1p": (lowest == 0) & mended_by(np.log1p(values)),
            "sqrt": (lowest >= 0) & mended_by(np.sqrt(values)),
            "rank": np.abs(skew) >= STRONG,
        }
    return np.select(list(rules.values()), list(rules), default="")


def has_skewed_class(values: Floats, shares: Floats) -> bool:
    """Whether a feature is clearly skewed within a class. `shares` is (case, class)."""
    sizes = shares.T @ ~np.isnan(values)
    centred = np.nan_to_num(values - known_mean(values))
    first, second, third = (ratio(shares.T @ centred**power, sizes) for power in (1, 2, 3))
    variance = (second - first**2).clip(0)
    skew = np.abs(ratio(third - 3 * first * variance - first**3, variance**1.5, otherwise=0))
    clear = -ndtri(LEVEL / 2 / max(1, skew.size))
    return bool(((skew > SLIGHT) & (skew * np.sqrt(sizes / 6) > clear)).any())
