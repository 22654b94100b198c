"""Tied values: which features take only a few, and how the others would be without rounding."""

import numpy as np

from jostle.tasks.arrays import Floats, Mask

FEW_VALUES = 10


def discrete_features(values: Floats) -> Mask:
    """Those with two to ten values, each of which occurs three times on average."""
    discrete = np.zeros(values.shape[1], dtype=bool)
    for at, column in enumerate(values.T):
        # The first rows nearly always settle it, and sorting a large table is slow.
        if len(_distinct(column[:200])) <= FEW_VALUES:
            most = min(FEW_VALUES, (~np.isnan(column)).sum() / 3)
            discrete[at] = 1 < len(_distinct(column)) <= most
    return discrete


def unrounded(column: Floats, rng: np.random.Generator) -> Floats:
    """Each value anywhere within the usual step between values, if some of them are tied."""
    if not 1 < len(distinct := _distinct(column)) < (~np.isnan(column)).sum():
        return column
    return np.asarray(column + np.median(np.diff(distinct)) * rng.uniform(-0.5, 0.5, len(column)))


def _distinct(column: Floats) -> Floats:
    return np.unique(column[~np.isnan(column)])
