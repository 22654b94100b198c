"""Support: with which reference clusters each case keeps company."""

import numpy as np

from jostle.tasks.arrays import Array, Floats, known_mean, ratio
from jostle.tasks.statistics.overlap import add_rows
from jostle.tasks.statistics.tally import Compared, Tally, Totals


def company(drawn: Floats) -> Floats:
    """Tables of drawn cases -> (fit, fit code, reference code) shares.

    Reference code 0 is "unresolved", which is all that the fit's noise gets.
    """
    shares = np.swapaxes(ratio(drawn, drawn.sum(axis=1, keepdims=True), otherwise=0), 1, 2).copy()
    shares[:, 0] = 0
    shares[:, 0, 0] = 1
    return shares


def block(fits: Compared, tally: Tally) -> None:
    own = fits.headline
    seen, codes, drawn = fits.seen[own], fits.codes[own], fits.drawn[own]
    add_rows(tally.running("company", codes.shape[1], seen.shape[1]), company(seen), codes, drawn)
    tally.add("times_drawn", drawn.sum(axis=0))


def finish(cube: Totals) -> dict[str, Array]:
    total, times, reference = cube.sums["company"], cube.sums["times_drawn"], cube.subject.codes
    shares = ratio(total, times[:, None])
    support = shares[:, 1:]
    own = shares[np.arange(len(reference)), reference]
    by_cluster = [known_mean(support[reference == code]) for code in range(1, total.shape[1])]
    return {
        "support": support,
        "unresolved": shares[:, 0],
        "own_support": np.where(reference > 0, own, np.nan),
        "times_drawn": times,
        "cluster_support": np.reshape(by_cluster, (support.shape[1],) * 2),
    }
