"""Tied values: which features take only a few, and how the others would be without rounding."""

import numpy as np

from jostle.tasks.arrays import Floats, Mask

FEW_VALUES = 10


def discrete_features(values: Floats) -> Mask:
    """Those with two to ten values, each of which occurs three times on average."""
    discrete = np.zeros(values.shape[1], dtype=bool)
    # The first rows nearly always settle it, and sorting a large table is slow.
    first = np.sort(values[:200], axis=0)
    for at in np.flatnonzero((first[1:] > first[:-1]).sum(axis=0) < FEW_VALUES):
        column = values[:, at]
        most = min(FEW_VALUES, (~np.isnan(column)).sum() / 3)
        discrete[at] = 1 < len(distinct(column)) <= most
    return discrete


def has_ties(values: Floats, times: int = 2) -> Mask:
    """The features in which some value occurs so many times."""
    ordered = np.sort(values, axis=0)
    return np.asarray((ordered[times - 1 :] == ordered[: 1 - times]).any(axis=0))


def unrounded(column: Floats, rng: np.random.Generator) -> Floats:
    """Each value anywhere within the usual step between values, if some of them are tied."""
    if not 1 < len(values := distinct(column)) < (~np.isnan(column)).sum():
        return column
    return np.asarray(column + np.median(np.diff(values)) * rng.uniform(-0.5, 0.5, len(column)))


def distinct(column: Floats) -> Floats:
    """Its values in order, without NaN."""
    return np.unique(column[~np.isnan(column)])
