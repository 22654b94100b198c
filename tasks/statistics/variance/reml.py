"""Variance components by restricted maximum likelihood, which are never negative."""

import numpy as np
from scipy.optimize import brentq

from jostle.tasks.arrays import Floats
from jostle.tasks.statistics.variance.components import Samples

# With unequal counts the criterion can have several minima, so every one on this grid is tried.
_RATIOS = np.concatenate([[0], np.logspace(-6, 40, 185)])


def reml(scores: Floats) -> Floats:
    """(sample, start, ...) -> (..., 3): sampling, algorithmic and the mean."""
    samples = Samples.of(scores.reshape(*scores.shape[:2], -1))
    squares = samples.squares()
    raw = squares.components()
    out = np.column_stack([raw.sampling, raw.algorithmic, samples.origin + samples.centre])
    # In a balanced design the optimum is the raw estimate, or else lies at zero.
    balanced = squares.samples * squares.squared_counts == squares.fits**2
    pooled = balanced & (raw.sampling < 0)
    out[pooled, 0] = 0
    out[pooled, 1] = (squares.within + squares.between)[pooled] / (squares.fits[pooled] - 1)
    for item in np.flatnonzero(~balanced & ~np.isnan(raw.sampling)):
        counts = samples.counts[:, item]
        means, within = samples.means[counts > 0, item], samples.within[:, item].sum()
        out[item] = _fit(counts[counts > 0], means, within)
        out[item, 2] += samples.origin[item]
    return out.reshape(*scores.shape[2:], 3)


def _fit(counts: Floats, means: Floats, within: float) -> tuple[float, float, float]:
    freedom = counts.sum() - 1
    if within <= 1e-30 * means.var():
        return float(means.var(ddof=1)), 0.0, float(means.mean())
    # Samples with as many fits weigh alike, so their number, mean and scatter stand for them.
    sizes, kind, many = np.unique(counts, return_inverse=True, return_counts=True)
    centres = np.bincount(kind, means) / many
    scatter = np.bincount(kind, (means - centres[kind]) ** 2)

    def profile(ratios: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """For each sampling / algorithmic: the criterion, its slope, Q and the mean."""
        weights = sizes / (1 + sizes * ratios[:, None])
        total = weights @ many
        mean = weights @ (many * centres) / total
        pulls = weights * (scatter + many * (centres - mean[:, None]) ** 2)
        q = within + pulls.sum(axis=1)
        value = freedom * np.log(q) + np.log(sizes / weights) @ many + np.log(total)
        slope = total - weights**2 @ many / total - freedom * (weights * pulls).sum(1) / q
        return value, slope, q, mean

    def slope_at(value: float) -> float:
        return float(profile(np.array([value]))[1][0])

    slopes = profile(_RATIOS)[1]
    candidates = [0.0]
    for i in np.flatnonzero((slopes[:-1] < 0) & (slopes[1:] >= 0)):
        low, high = _RATIOS[i : i + 2]
        # A minimum on a grid point can round to either side of it.
        bracketed = slope_at(low) < 0 < slope_at(high)
        candidates += [brentq(slope_at, low, high)] if bracketed else [low, high]
    value, _, q, mean = profile(np.array(candidates))
    best = value.argmin()
    return candidates[best] * q[best] / freedom, q[best] / freedom, mean[best]
