"""Support: with which reference clusters each case keeps company."""

import numpy as np

from jostle.tasks.arrays import Array, Floats, Labels, known_mean, ratio


def company(drawn: Floats) -> Floats:
    """Tables of drawn cases -> (fit, fit code, reference code) shares.

    Reference code 0 is "unresolved", which is all that the fit's noise gets.
    """
    shares = np.swapaxes(ratio(drawn, drawn.sum(axis=1, keepdims=True), otherwise=0), 1, 2).copy()
    shares[:, 0] = 0
    shares[:, 0, 0] = 1
    return shares


def summarise_support(total: Floats, times: Floats, reference: Labels) -> dict[str, Array]:
    """Summed company (case, reference code), and how many fits drew each case."""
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
