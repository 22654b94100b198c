"""Deal the features of a wide table into blocks of correlated ones."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from jostle.tasks.arrays import (
    Floats,
    Ints,
    Values,
    as_dense,
    columns_of,
    known_mean,
    ratio,
)

MOST_SEEDS = 500
CHUNK = 2_000


def correlated_blocks(values: Values, variances: Floats, most: int) -> list[Ints]:
    """At most `most` blocks, which hold every feature once. Each begins with its most typical.

    Half of the seeds are the features that vary most, and half are others at random. Ward's linkage
    joins them by the size of their correlations. Any other goes with the seed that it is most like.
    """
    features = values.shape[1]
    top, others = np.split(np.argsort(-variances, kind="stable"), [MOST_SEEDS // 2])
    others = np.random.default_rng(0).permutation(others[variances[others] > 0])
    seeds = np.r_[top, others][:MOST_SEEDS]
    units = _unit_columns(values, seeds)
    alike = np.abs(units.T @ units).clip(0, 1)
    tree = linkage(np.sqrt(1 - alike[np.triu_indices(len(seeds), 1)]), "ward")
    of_seed = fcluster(tree, most, "maxclust")

    of_feature = np.zeros(features, dtype=int)
    for first in range(0, features, CHUNK):
        some = np.arange(first, min(first + CHUNK, features))
        of_feature[some] = of_seed[np.abs(_unit_columns(values, some).T @ units).argmax(axis=1)]
    of_feature[seeds] = of_seed

    blocks = []
    for block in np.unique(of_seed):
        own = of_seed == block
        typical = seeds[own][alike[np.ix_(own, own)].sum(axis=1).argmax()]
        blocks.append(np.r_[typical, np.setdiff1d(np.flatnonzero(of_feature == block), typical)])
    return sorted(blocks, key=lambda block: block[0])


def _unit_columns(values: Values, columns: Ints) -> Floats:
    """Centred and of length 1, so that their products are correlations. A missing value is 0."""
    some = as_dense(columns_of(values, columns))
    centred = np.nan_to_num(some - known_mean(some))
    return ratio(centred, np.linalg.norm(centred, axis=0), otherwise=0)
