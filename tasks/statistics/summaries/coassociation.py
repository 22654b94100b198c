"""Co-association, pooled over pairs of reference clusters or for named pairs of cases."""

import numpy as np

from jostle.tasks.arrays import Array, Floats, Ints, Labels, Mask, pairs_among, ratio


def pooled_pairs(drawn: Floats) -> Floats:
    """Tables of drawn cases -> (2, cluster, other): pairs together, and pairs counted."""
    cells = drawn[:, 1:, 1:]
    return np.stack([_pairs(cells), _pairs(cells.sum(axis=2, keepdims=True))])


def _pairs(cells: Floats) -> Floats:
    """(fit, cluster, part) -> (cluster, other): pairs of cases that share a part."""
    pairs = np.tensordot(cells, cells, axes=((0, 2), (0, 2)))
    np.fill_diagonal(pairs, pairs_among(cells).sum(axis=(0, 2)))
    return pairs


def summarise_coassociation(pooled: Floats) -> dict[str, Array]:
    together, counted = pooled
    within = ratio(np.trace(together), np.trace(counted))
    between = ratio(np.triu(together, 1).sum(), np.triu(counted, 1).sum())
    return {
        "coassociation": ratio(together, counted),
        "within": within,
        "between": between,
        "contrast": np.asarray(within - between),
    }


def named_pairs(codes: Labels, drawn: Mask, pairs: Ints) -> tuple[Mask, Mask]:
    """(fit, pair) twice: whether they are together, and whether co-association counts the fit."""
    first, second = codes[:, pairs[:, 0]], codes[:, pairs[:, 1]]
    clustered = (first > 0) & (second > 0)
    return clustered & (first == second), clustered & drawn[:, pairs[:, 0]] & drawn[:, pairs[:, 1]]
