"""The columns besides the features that a store holds and a page shows.

Only those with a role, or named to be kept. Any other may be private.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from jostle.errors import InputError
from jostle.pipeline.study.questions import Questions
from jostle.storage.store import Root, Store, fingerprint
from jostle.storage.store.root import KEPT
from jostle.storage.tables.cohort import Cohort
from jostle.storage.tables.levels import Levels
from jostle.storage.tables.options import as_list
from jostle.tasks.arrays import Floats

MOST_COLUMNS = 200
MOST_CELLS = 50_000_000
MOST_LEVELS = 50
"""Text with more values, such as names, is not kept."""

_UNSTORED = ("excluded", "consensus cases")


def with_kept(table: Cohort, keep: Any) -> Cohort:
    """The table, in which the columns that `keep` names have that role unless they have another."""
    names: list[str] = []
    for pattern in map(str, as_list(keep)):
        if pattern == "*":
            names += [name for name in table.left_out if name in table.content]
            continue
        names += table.content.matching(pattern)
        name = table.content.find(pattern)
        if name and name not in table.naming.columns and not as_codes(table, name, MOST_LEVELS):
            raise InputError(
                f"{name!r} cannot be kept, since it is empty or text with over {MOST_LEVELS} "
                "values; pool them, or take it out of --keep (keep=)."
            )
    free = [name for name in names if table.roles.get(name, "excluded") == "excluded"]
    if len(free) > _most_columns(table):
        raise InputError(
            f"--keep (keep=) names {len(free):,} columns, and at most {_most_columns(table):,} can "
            "be kept; name fewer."
        )
    return table.reserve(dict.fromkeys(free, KEPT))


def _most_columns(table: Cohort) -> int:
    return min(MOST_COLUMNS, MOST_CELLS // len(table))


def unshown_columns(store: Store, root: Root) -> tuple[str, ...]:
    """Those that an older store holds without a role. It goes on holding them."""
    held = store.peek("columns", "column") if root.columns and store.has("columns") else ()
    return tuple(name for name in map(str, held) if not root.shows(name))


@dataclass(frozen=True)
class OtherColumns:
    table: Cohort
    questions: Questions
    held: Collection[str] = ()

    @cached_property
    def variables(self) -> dict[str, Any]:
        """Those of the group "columns". The known labels and batches come first."""
        table = self.table
        kept = dict[str, tuple[Floats, list[str]]]()
        for each in filter(None, (self.questions.known, self.questions.batch)):
            if len(each.names) <= MOST_LEVELS:
                kept[each.title] = np.where(each.codes < 0, np.nan, each.codes), list(each.names)
        wanted = {
            *self.held,
            *(name for name, role in table.roles.items() if role not in _UNSTORED),
        }
        wanted -= {*table.naming.columns, *table.chosen.values(), *kept}
        for name in (name for name in table.content.names if name in wanted):
            if table.roles.get(name) == KEPT:
                column = as_codes(table, name, MOST_LEVELS)
            else:
                column = unless_an_id(table, name)
            if column is not None:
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
    def fingerprint(self) -> str | None:
        """None if there are no such columns."""
        if not len(self.variables["column"]):
            return None
        return fingerprint(list(map(fingerprint, self.variables.values())))


def unless_an_id(table: Cohort, name: str) -> tuple[Floats, list[str]] | None:
    """As `as_codes`, for a column that the user did not ask for by name."""
    if (table.content[name].objection or "").startswith("looks like"):
        return None
    return as_codes(table, name, min(MOST_LEVELS, max(2, len(table) // 2)))


def as_codes(table: Cohort, name: str, most: int) -> tuple[Floats, list[str]] | None:
    """A column's numbers, or its codes and their names, unless it has too many."""
    column = table.content[name]
    rows = slice(None) if table.kept is None else table.kept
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
