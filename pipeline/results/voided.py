"""The clusters whose recurrence is no finding, however high it is."""

import numpy as np
import pandas as pd

from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.tasks.arrays import Mask
from jostle.tasks.status import DEGENERATE


def voided(run: Stored, table: pd.DataFrame) -> Mask:
    """Besides the small ones, whose verdict says so. `table` is the input's table "clusters"."""
    return is_cell(run, table) | (run.origin.status == DEGENERATE)


def defining_features(run: Stored) -> Mask:
    stored = run.evaluation(ORIGINAL)
    none = np.zeros((len(stored.clusters), len(run.root.design.features)), dtype=bool)
    return np.asarray(stored.get("defining", none))


def is_cell(run: Stored, table: pd.DataFrame) -> Mask:
    """A gap in the other features shows a group, even if a discrete one happens to match it."""
    defining, discrete = (
        defining_features(run),
        np.isin(run.root.design.features, run.root.design.discrete),
    )
    excused = table["separated"].to_numpy(bool, na_value=False) & ~defining[:, ~discrete].any(
        axis=1
    )
    return np.asarray(defining.any(axis=1) & ~excused)


def with_voids(run: Stored, table: pd.DataFrame) -> pd.DataFrame:
    """The table, in which a verdict may be "void"."""
    return table.assign(verdict=table["verdict"].mask(voided(run, table), "void"))
