"""The groups: clusters with no gap between them."""

from collections.abc import Sequence

import numpy as np

from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.tasks.arrays import Array
from jostle.tasks.statistics.marks import GAP_LEVEL


def is_tested(run: Stored) -> bool:
    """Whether any two clusters were tested for a gap."""
    return not np.isnan(run.evaluation(ORIGINAL).get("gap_p", np.nan)).all()


def groups_of(run: Stored) -> list[list[int]]:
    """The places of each group's clusters. A pair that is untested joins nothing."""
    stored = run.evaluation(ORIGINAL)
    group = np.arange(len(stored.clusters))
    for first, second in np.argwhere(stored.get("gap_p", np.zeros((0, 0))) > GAP_LEVEL):
        group[group == group[second]] = group[first]
    return [np.flatnonzero(group == each).tolist() for each in dict.fromkeys(group)]


def merged_gaps(run: Stored, groups: Sequence[Sequence[int]]) -> dict[str, Array]:
    """The variables about gaps once these are merged. A pair has its members' weakest evidence."""
    stored = run.evaluation(ORIGINAL)
    if "gap_p" not in stored:
        return {}
    weakest = np.full((len(groups), len(groups)), np.nan)
    for first, second in np.argwhere(~np.eye(len(groups), dtype=bool)):
        p = stored["gap_p"][np.ix_(groups[first], groups[second])]
        weakest[first, second] = np.nanmax(p) if (p > GAP_LEVEL).any() else p.max()
    return {"gap_p": weakest}
