"""The null reference: data with the table's mean and covariance, and no clusters."""

import numpy as np

from jostle.tasks.arrays import Floats, known_mean, ratio
from jostle.tasks.sampling.perturbation import principal_axes


def gaussian_like(values: Floats, rng: np.random.Generator) -> Floats:
    """(case, feature) -> as many cases from one Gaussian, whose covariance may be singular."""
    if np.isnan(values).any():
        return _with_same_gaps(values, rng)
    # Standard units keep a feature with small numbers from drowning in the others' rounding.
    centre, unit = values.mean(axis=0), values.std(axis=0)
    deviation, axes = principal_axes(ratio(values - centre, unit, otherwise=0))
    standard = (rng.standard_normal((len(values), len(axes))) * deviation) @ axes
    return np.asarray(centre + unit * standard)


def _with_same_gaps(values: Floats, rng: np.random.Generator) -> Floats:
    """Each correlation comes from the cases that have both features, and the same cells are NaN.

    Filling the gaps first would weaken the correlations, and a rounder null is easier to beat.
    """
    known, centre = ~np.isnan(values), known_mean(values)
    unit = np.sqrt(known_mean((values - centre) ** 2))
    standard = np.where(known, ratio(values - centre, unit, otherwise=0), 0)
    both = known.T.astype(np.float64) @ known
    variances, axes = np.linalg.eigh(ratio(standard.T @ standard, both, otherwise=0))
    # The symmetric root does not depend on the signs that LAPACK gives the axes.
    root = (axes * np.sqrt(variances.clip(0))) @ axes.T
    root = ratio(root, np.linalg.norm(root, axis=0), otherwise=0)
    return np.where(known, centre + unit * (rng.standard_normal(values.shape) @ root), np.nan)
