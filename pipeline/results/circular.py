"""The columns that made the clusters, directly or not. No test may be made of those."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from jostle.pipeline.results.some_cases import SomeCases
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.tasks.arrays import Floats
from jostle.tasks.statistics.derived import derived_columns

MOST_CASES = 2_000
MOST_CELLS = 200_000


def as_numbers(column: Any) -> Floats:
    """Its numbers or its codes, with NaN for a missing value."""
    if isinstance(column, pd.Categorical):
        return np.where(column.codes < 0, np.nan, column.codes)
    return np.asarray(column, dtype=np.float64)


def made_the_clusters(
    run: Stored, columns: Mapping[str, Any], sources: Collection[str]
) -> set[str]:
    """`sources` are those from which the features are known to have been computed."""
    design = run.root.design
    own = {*design.features, *sources}
    made = {name for name in columns if name in own or design.left_out.get(name) == "reference"}
    others = [name for name in columns if name not in made]
    cases = SomeCases(run, ORIGINAL)
    if not others or cases.values is None:
        return made
    features = cases.values[:MOST_CASES]
    # Of a wide table, the features that vary most.
    widest = np.argsort(-np.nan_to_num(features).std(axis=0))[: MOST_CELLS // len(features)]
    values = np.column_stack(
        [as_numbers(columns[name])[cases.rows[:MOST_CASES]] for name in others]
    )
    return made | set(np.array(others, dtype=object)[derived_columns(values, features[:, widest])])
