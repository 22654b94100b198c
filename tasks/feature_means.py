"""The mean of every feature, in its original units, over each matched cluster."""

import numpy as np

from jostle.tasks.arrays import Floats, Ints, Labels, ratio
from jostle.tasks.compiled import kernel


def cluster_means(values: Floats, codes: Labels, width: int) -> Floats:
    """(case, feature) and (fit, case) -> (fit, code, feature), NaN for an empty code."""
    sums = np.zeros((len(codes), width, values.shape[1]))
    sizes = np.zeros((len(codes), width, 1))
    _sum(values, codes, sums, sizes)
    return np.asarray(values[0] + ratio(sums, sizes))


@kernel()
def _sum(values: Floats, codes: Labels, sums: Floats, sizes: Floats) -> None:
    """Sums of offsets from the first case, which keep their digits far from the origin."""
    offset = np.empty(values.shape[1])
    for case in range(codes.shape[1]):
        for feature in range(len(offset)):
            offset[feature] = values[case, feature] - values[0, feature]
        for fit in range(codes.shape[0]):
            code = codes[fit, case]
            sizes[fit, code, 0] += 1
            for feature in range(len(offset)):
                sums[fit, code, feature] += offset[feature]


def matched_means(values: Floats, codes: Labels, width: int, matches: Ints) -> Floats:
    """(fit, cluster, feature), NaN for a cluster with no match."""
    means = cluster_means(values, codes, width)
    means[:, 0] = np.nan
    return np.take_along_axis(means, matches[..., None], axis=1)
