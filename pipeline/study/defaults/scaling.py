"""Whether standardising would spoil the features: by the metric, and by their values."""

import re
from collections.abc import Sequence

import numpy as np
from scipy import special

from jostle.storage.tables.cohort import Cohort
from jostle.tasks.arrays import Floats, is_dense
from jostle.tasks.fitting.estimators import Estimator
from jostle.tasks.fitting.traits.steps import stated_metric
from jostle.tasks.ties import discrete_features

_IN_UNITS = (
    *("euclidean", "sqeuclidean", "manhattan", "cityblock", "chebyshev", "minkowski", "cosine"),
    *("pearson", "spearman", "correlation", "l1", "l2", "p", "infinity", "nan_euclidean"),
)
MANY_AXES = 8
UNEQUAL_AXES = 20
MOST_AXES = 500
"""Wider tables are not tested for orthogonal features."""


def depends_on_units(step: Estimator) -> bool:
    """Whether the step's metric adds up features, so that their units matter.

    Other metrics need counts, angles or the like, which standardising would spoil. A step with no
    metric, or with a function for one, is taken to add up features.
    """
    metric = stated_metric(step)
    return not isinstance(metric, str) or metric in _IN_UNITS


def is_embedding(table: Cohort) -> bool:
    """Whether the features are the axes of one space, so that their spreads mean something."""
    if table.distances or table.levels or len(table.features) < 2 or not is_dense(table.numbers):
        return False
    if table.content.embedded and table.content.loose.keys().isdisjoint(table.chosen.values()):
        return True
    values = table.numbers
    if len(table.missing[0]):
        values = np.delete(values, table.missing[0], axis=0)
    if len(values) < 3 or values.min() >= 0 or discrete_features(values).any():
        return False
    with np.errstate(all="ignore"):
        spreads = values.std(axis=0)
        if not 0 < 1.01 * spreads.min() < spreads.max() < np.inf:
            return False  # Equal spreads are standardised already.
        offsets = np.abs(values.mean(axis=0)) / spreads
        return (
            _are_orthogonal(values, offsets)
            or _fall_in_order(spreads, offsets)
            or _have_one_length(values)
            # The values of a curved embedding, such as UMAP's, have no mark of their own.
            or (named_as_axes(table.features) and _could_be_axes(table.features, spreads))
        )


def named_as_axes(names: Sequence[str]) -> bool:
    kinds = r"(?i)(x_\w+|pc|pca|harmony|scvi|umap|t?sne|dim)[ _.]?\d+"
    return len(names) > 1 and all(re.fullmatch(kinds, name) for name in names)


def _could_be_axes(names: Sequence[str], spreads: Floats) -> bool:
    """False for mere numbering, as in x_01 and x_02, and for spreads too unequal for one unit."""
    numbered = re.fullmatch(r"(?i)x_\d+", names[0])
    return not numbered and bool(spreads.max() <= UNEQUAL_AXES * spreads.min())


def _are_orthogonal(values: Floats, offsets: Floats) -> bool:
    """Whether the features are less correlated than chance allows, as principal axes are."""
    cases, features = values.shape
    if features > MOST_AXES or features >= cases:
        return False
    correlations = np.atleast_2d(np.corrcoef(values, rowvar=False))[np.triu_indices(features, 1)]
    chance = special.chdtr(len(correlations), cases * (correlations**2).sum())
    return bool(chance < (1e-2 if offsets.max() < 1e-2 else 1e-9))


def _fall_in_order(spreads: Floats, offsets: Floats) -> bool:
    """Whether the spreads fall from the first feature to the last, and the means lie near 0.

    That still holds of principal components in a subset of the cases, or after a batch correction.
    """
    if not MANY_AXES <= len(spreads) <= MOST_AXES or np.median(offsets) > 0.5:
        return False
    ranks = (-spreads).argsort().argsort()
    return bool(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1] > 0.9)


def _have_one_length(values: Floats) -> bool:
    """Whether each case has length 1, as the vectors of a language or image model do."""
    lengths = np.linalg.norm(values[:1000], axis=1)
    return values.shape[1] >= MANY_AXES and bool(np.abs(lengths - 1).max() < 1e-2)
