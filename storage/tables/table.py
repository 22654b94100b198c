"""The table of cases as users see it."""

from typing import Any

import pandas as pd
from numpy.typing import NDArray

from jostle.storage.tables.cohort import Cohort
from jostle.storage.tables.content import Origin
from jostle.storage.wording import some


def _shown(name: str, meaning: str) -> Any:
    return property(lambda table: getattr(table._cohort, name), doc=meaning)


class Table:
    """Cases with their ids, their features and any other columns. Made by `read_table`."""

    ids: NDArray[Any] = _shown("ids", "Integers if all are plainly so, or text; else positions.")
    features: tuple[str, ...] = _shown("features", "The names of the columns to cluster on.")
    values: Any = _shown("values", "Finite float64 (case, feature). Sparse if the data are.")
    left_out: dict[str, str] = _shown("left_out", "Why each other column is no feature.")
    id_column: str | None = _shown("id_column", "Where the ids come from, if not from positions.")
    source: str = _shown("source", "What messages call the table.")
    origin: Origin = _shown("origin", 'Whether it came from a "file", a "frame" or an "array".')

    def __init__(self, cohort: Cohort) -> None:
        self._cohort = cohort

    def __len__(self) -> int:
        return len(self._cohort)

    def __repr__(self) -> str:
        features = some(self._cohort.chosen, 8, repr)
        return f"<Table of {len(self):,} cases from {self.source}: {features}>"

    @property
    def levels(self) -> dict[str, list[str]]:
        """The levels of each categorical or ordinal feature. `values` counts them from 0."""
        return {name: each.names for name, each in self._cohort.levels.items()}

    def column(self, name: str) -> "pd.Series[Any]":
        """Return any column, whether a feature or not.

        Parameters
        ----------
        name : str
            The column's name, in any letter case.

        Returns
        -------
        pandas.Series
            Integers (exact and nullable), floats, booleans or text, indexed by row position.
            Missing cells are NA.

        Raises
        ------
        InputError
            If there is no such column.
        """
        return self._cohort.column(name)


def cohort_of(table: Table | Cohort) -> Cohort:
    return table._cohort if isinstance(table, Table) else table
