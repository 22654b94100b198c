"""Every table, by the name that `Result.table` and the exports give it."""

from collections.abc import Callable

import pandas as pd

from jostle.pipeline.results import choice, consensus, groups, models, sensitivity, sweeps, tables
from jostle.pipeline.results.stored import Stored

_OF_SET = (
    *(tables.clusters, tables.cases, tables.fits, tables.overall, tables.scores),
    *(tables.cluster_pairs, tables.features, tables.starts, tables.pairs, tables.batches),
    *(tables.challengers, tables.refit_solutions),
)
_OF_RUN = (
    *(groups.groups, models.models, tables.solutions),
    *(consensus.consensus, consensus.consensus_classes),
    *(sensitivity.sensitivity, sensitivity.dependence),
)
_OF_SWEEP = (sweeps.sweep, sweeps.tree, choice.agreement, sweeps.consensus_cdf)

RunTable = Callable[[Stored], pd.DataFrame | None]


def _of_whole_sweep(table: RunTable) -> RunTable:
    return lambda run: table(run.swept)


OF_SET: dict[str, Callable[[Stored, str], pd.DataFrame | None]] = {f.__name__: f for f in _OF_SET}
OF_RUN: dict[str, RunTable] = {f.__name__: f for f in _OF_RUN}
OF_RUN |= {f.__name__: _of_whole_sweep(f) for f in _OF_SWEEP}

NEEDS = {
    "features": "the features, which from_labels does not have",
    "starts": "fits with an objective to rank them by",
    "pairs": "pairs= and the set 'original'",
    "batches": "batch= or strata, and the set 'original'",
    "models": "a mixture or latent classes",
    "sweep": "sweep= or null=",
    "tree": "sweep=",
    "agreement": "sweep=",
    "consensus": "consensus=",
    "consensus_classes": "consensus=",
    "consensus_cdf": "consensus=",
    "sensitivity": "Result.sensitivity() to have been called",
    "dependence": "Result.sensitivity() to have left out a feature",
    "solutions": "a search",
    "challengers": "a search that found a sound solution",
    "refit_solutions": "refits that fall into distinct solutions",
}
"""What a run lacks if it has no such table."""
