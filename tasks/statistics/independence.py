"""Which rows are evidence of their own. Copies of a row would make chance gaps look deep."""

import numpy as np

from jostle.tasks.arrays import Floats, Ints, Labels

ALIKE = 0.2
"""The intraclass correlation of the labels from which a subject's rows count as one."""


def independent_rows(subjects: Ints | None, labels: Labels) -> Ints:
    """Each subject's first row, if subjects keep to their clusters, as a patient's visits do.

    A donor's cells spread over the clusters, and so all count.
    """
    if subjects is None:
        return np.arange(len(labels))
    _, first, subjects, sizes = np.unique(
        subjects, return_index=True, return_inverse=True, return_counts=True
    )
    cells = np.unique(np.column_stack([subjects, labels]), axis=0, return_counts=True)[1]
    same_subject = (sizes * (sizes - 1)).sum()
    chance = ((np.unique(labels, return_counts=True)[1] / len(labels)) ** 2).sum()
    beyond_chance = (cells * (cells - 1)).sum() - chance * same_subject
    alike = beyond_chance >= ALIKE * (1 - chance) * same_subject
    return np.sort(first) if alike else np.arange(len(labels))


def without_copies(values: Floats, rng: np.random.Generator) -> Ints:
    """The first of each set of equal rows, unless rounding would make about as many equal."""
    first = np.sort(np.unique(values, axis=0, return_index=True)[1])
    copies = len(values) - len(first)
    if not copies:
        return first
    by_chance = len(values) - len(np.unique(rng.permuted(values, axis=0), axis=0))
    return first if by_chance < copies / 10 else np.arange(len(values))
