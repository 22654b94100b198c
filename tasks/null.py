"""The null reference: data with the table's mean and covariance, and no clusters."""

import numpy as np

from jostle.tasks.arrays import Floats, ratio
from jostle.tasks.perturbation import principal_axes


def gaussian_like(values: Floats, rng: np.random.Generator) -> Floats:
    """(case, feature) -> as many cases from one Gaussian, whose covariance may be singular."""
    # Standard units keep a feature with small numbers from drowning in the others' rounding.
    centre, unit = values.mean(axis=0), values.std(axis=0)
    deviation, axes = principal_axes(ratio(values - centre, unit, otherwise=0))
    standard = (rng.standard_normal((len(values), len(axes))) * deviation) @ axes
    return np.asarray(centre + unit * standard)


def p_value(observed: Floats, null: Floats) -> Floats:
    """(setting,), (setting, data set) -> (1 + nulls at least as high) / (1 + nulls)."""
    counted = (~np.isnan(null)).sum(axis=1)
    p = (1 + (null >= observed[:, None]).sum(axis=1)) / (1 + counted)
    return np.where(np.isnan(observed) | (counted == 0), np.nan, p)
