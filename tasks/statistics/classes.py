"""Whether latent classes are merely ordered, as the slices of one continuous trait are."""

from collections.abc import Sequence

import numpy as np

from jostle.tasks.arrays import Floats

OUT_OF_ORDER = 0.05
"""The share of the differences between classes that may run against one order."""


def level_scores(shares: Floats, items: Sequence[Floats]) -> list[Floats]:
    """For each item, its levels' places on the first axis of a correspondence analysis.

    `shares` are the classes' sizes, and `items` has each one's (class, level) probabilities.
    """
    table = np.hstack(items)
    root = np.sqrt((shares @ table).clip(1e-12))
    residuals = np.sqrt(shares)[:, None] * (table / root - root)
    axis = np.linalg.svd(residuals, full_matrices=False)[2][0]
    return np.split(axis / root, np.cumsum([item.shape[1] for item in items])[:-1])


def is_ordered(shares: Floats, items: Sequence[Floats]) -> bool:
    """Whether, in one order of the classes, every item's mean score rises. Two classes always are.

    >>> no_yes = np.array([[0.9, 0.1], [0.5, 0.5], [0.1, 0.9]])
    >>> is_ordered(np.ones(3) / 3, [no_yes, no_yes[::-1]])
    True
    >>> is_ordered(np.ones(3) / 3, [no_yes, no_yes, no_yes[[0, 2, 1]]])
    False
    """
    scores = level_scores(shares, items)
    means = np.column_stack([item @ own for item, own in zip(items, scores, strict=True)])
    means = means[np.argsort(means.sum(axis=1))]
    falls = (np.maximum.accumulate(means) - means).max(axis=0)
    return bool(falls.sum() <= OUT_OF_ORDER * np.ptp(means, axis=0).sum())
