"""What flags and study files name in words: a function to import, or a column of marked cases."""

import importlib
import sys
from pathlib import Path
from typing import Any

from jostle.errors import InputError
from jostle.storage.tables.table import Table


def load(module: str, name: str, folder: Path) -> Any:
    """An object from an installed module, or from the user's own in `folder`."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    return getattr(importlib.import_module(module), name)


def load_scores(texts: list[str], folder: Path) -> dict[str, Any]:
    scores = {}
    for text in texts:
        module, _, name = text.partition(":")
        try:
            scores[name] = load(module, name, folder)
        except Exception as error:
            raise InputError(
                f"Cannot load the score {text!r} ({error}); give MODULE:FUNCTION, as in "
                "sklearn.metrics:normalized_mutual_info_score."
            ) from None
    return scores


def with_consensus(table: Table, everyone: bool, name: str | None) -> dict[str, Any]:
    """The arguments `data` and `consensus`, where a column may mark the cases for the matrix."""
    if name is None:
        return {"data": table, "consensus": everyone}
    column = table.column(name).dropna()
    if not column.isin([True, False, 0, 1]).all():
        raise InputError(f"The consensus cases need a column of true or false, unlike {name!r}.")
    marked = column.astype(bool).reindex(range(len(table)), fill_value=False).to_numpy()
    return {"data": table._reserve({name: "consensus cases"}), "consensus": marked}
