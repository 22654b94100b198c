"""Which features are skewed, and the transform that mends each."""

import numpy as np

from jostle.tasks.arrays import Array, Floats, known_mean, known_quantiles, ratio

LOPSIDED = 0.3
"""Kelley's skewness from which the bulk of a feature is skewed, and not only a few far cases."""


def skewness(values: Floats) -> Floats:
    """Of each feature's known values, and 0 for a constant one."""
    centred = values - known_mean(values)
    return ratio(known_mean(centred**3), known_mean(centred**2) ** 1.5, otherwise=0)


def remedies(values: Floats, least: float) -> Array:
    """For each feature with a skewness of `least` or more, its transform; else "".

    A small group that lies far out gives skewness too, but a power does not mend that. So a power
    is named only if it halves the skewness, and ranks only if the bulk of the cases is skewed.
    """
    with np.errstate(all="ignore"):
        skew = skewness(values)
        lowest = np.fmin.reduce(values)
        low, middle, high = known_quantiles(values, (0.1, 0.5, 0.9)).T
        is_lopsided = np.sign(skew) * ratio(high + low - 2 * middle, high - low, 0) >= LOPSIDED

        def mended_by(transformed: Floats) -> Array:
            return np.asarray(np.abs(skewness(transformed)) < skew / 2)

        rules = {
            "": ~(np.abs(skew) >= least),
            "log": (lowest > 0) & mended_by(np.log(values)),
            "log1p": (lowest == 0) & mended_by(np.log1p(values)),
            "sqrt": (lowest >= 0) & mended_by(np.sqrt(values)),
            "rank": is_lopsided,
        }
    return np.select(list(rules.values()), list(rules), default="")
