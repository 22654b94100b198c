"""The table's columns that are no features, which the store keeps to describe the clusters by."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from jostle.errors import InputError
from jostle.pipeline.study.questions import Questions
from jostle.storage.store import fingerprint
from jostle.storage.tables.cohort import Cohort
from jostle.storage.tables.levels import Levels
from jostle.tasks.arrays import Floats

MOST_COLUMNS = 200
MOST_CELLS = 50_000_000
MOST_LEVELS = 50
"""Text with more values, such as names, is not kept."""


@dataclass(frozen=True)
class OtherColumns:
    table: Cohort
    questions: Questions

    @cached_property
    def variables(self) -> dict[str, Any]:
        """Those of the group "columns". The known labels and batches come first."""
        table, kept = self.table, dict[str, tuple[Floats, list[str]]]()
        for each in filter(None, (self.questions.known, self.questions.batch)):
            if len(each.names) <= MOST_LEVELS:
                kept[each.title] = np.where(each.codes < 0, np.nan, each.codes), list(each.names)
        used, most = {*table.naming.columns, *table.chosen.values()}, MOST_CELLS // len(table)
        most_levels = min(MOST_LEVELS, max(2, len(table) // 2))
        for name in [n for n in table.content.loose if n not in used][: min(MOST_COLUMNS, most)]:
            if name in kept or (table.content[name].objection or "").startswith("looks like"):
                continue  # An id.
            if (column := as_codes(table, name, most_levels)) is not None:
                kept[name] = column
        for name, axis in (table.content.embedding or {}).items():
            kept[name] = axis if table.kept is None else axis[table.kept], []
        levels = [own for _, own in kept.values()]
        return {
            "column": np.array(list(kept), dtype=object),
            "value": np.reshape([cells for cells, _ in kept.values()], (len(kept), len(table))),
            "level": np.array([name for own in levels for name in own], dtype=object),
            "level_column": np.repeat(np.arange(len(kept)), list(map(len, levels))),
        }

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(list(map(fingerprint, self.variables.values())))


def as_codes(table: Cohort, name: str, most: int) -> tuple[Floats, list[str]] | None:
    """A column's numbers, or its codes and their names, unless it has too many."""
    column, rows = table.content[name], slice(None) if table.kept is None else table.kept
    try:
        given = column.as_given()
        if pd.api.types.is_numeric_dtype(given) and not pd.api.types.is_bool_dtype(given):
            return column.numbers[rows], []
        if given.head(10_000).nunique() > most:
            return None
        levels = Levels.seen(column)
    except (TypeError, InputError):  # Cells that are lists, say.
        return None
    few = 0 < len(levels.values) <= most
    return (levels.codes(column)[rows], levels.names) if few else None
