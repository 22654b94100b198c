"""Co-association, pooled over pairs of reference clusters or for named pairs of cases."""

import numpy as np

from jostle.tasks.arrays import Array, Floats, known_mean, pairs_among, ratio
from jostle.tasks.statistics.tally import Compared, Tally, Totals


def pooled_pairs(drawn: Floats) -> Floats:
    """Tables of drawn cases -> (2, cluster, other): pairs together, and pairs counted."""
    cells = drawn[:, 1:, 1:]
    return np.stack([_pairs(cells), _pairs(cells.sum(axis=2, keepdims=True))])


def _pairs(cells: Floats) -> Floats:
    """(fit, cluster, part) -> (cluster, other): pairs of cases that share a part."""
    pairs = np.tensordot(cells, cells, axes=((0, 2), (0, 2)))
    np.fill_diagonal(pairs, pairs_among(cells).sum(axis=(0, 2)))
    return pairs


def block(fits: Compared, tally: Tally) -> None:
    tally.add("pooled_pairs", pooled_pairs(fits.seen[fits.headline]))
    if (pairs := fits.subject.asked.pairs) is not None:
        first, second = (fits.codes[:, each] for each in pairs.T)
        clustered = (first > 0) & (second > 0)
        together = (clustered & (first == second)).astype(np.float64)
        counted = clustered & fits.drawn[:, pairs].all(axis=2)
        tally.keep("together_if_drawn", np.where(counted, together, np.nan), fits.usable)
        labelled = fits.labelled[:, pairs].all(axis=2)
        tally.keep("together", np.where(labelled, together, np.nan), fits.usable)


def finish(cube: Totals) -> dict[str, Array]:
    named = {}
    if "together" in cube.rows:
        named = cube.components("together", "together")
        named["pair_coassociation"] = known_mean(cube.rows["together_if_drawn"][cube.chosen])
    together, counted = cube.sums["pooled_pairs"]
    within = ratio(np.trace(together), np.trace(counted))
    between = ratio(np.triu(together, 1).sum(), np.triu(counted, 1).sum())
    return named | {
        "coassociation": ratio(together, counted),
        "within": within,
        "between": between,
        "contrast": np.asarray(within - between),
    }
