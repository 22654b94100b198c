"""Every table, by the name that `Result.table` and the exports give it."""

from collections.abc import Callable

import pandas as pd

from jostle.pipeline.results import consensus, sweeps, tables
from jostle.pipeline.results.stored import Stored

_OF_SET = (
    *(tables.clusters, tables.cases, tables.fits, tables.overall, tables.scores),
    *(tables.cluster_pairs, tables.features, tables.starts, tables.pairs, tables.batches),
    *(tables.challengers, tables.refit_solutions),
)
_OF_RUN = (
    *(tables.models, sweeps.sweep, sweeps.tree, tables.solutions),
    *(consensus.consensus, consensus.consensus_classes, sweeps.consensus_cdf),
)
OF_SET: dict[str, Callable[[Stored, str], pd.DataFrame | None]] = {f.__name__: f for f in _OF_SET}
OF_RUN = {f.__name__: f for f in _OF_RUN}

NEEDS = {
    "features": "the features, which from_labels does not have",
    "starts": "fits with an objective to rank them by",
    "pairs": "pairs= and the set 'original'",
    "batches": "batch= or strata, and the set 'original'",
    "models": "a MixtureSearch",
    "sweep": "sweep= or null=",
    "tree": "sweep=",
    "consensus": "consensus=",
    "consensus_classes": "consensus=",
    "consensus_cdf": "consensus=",
    "solutions": "a search",
    "challengers": "a search that found a sound solution",
    "refit_solutions": "refits that fall into distinct solutions",
}
"""What a run lacks if it has no such table."""
