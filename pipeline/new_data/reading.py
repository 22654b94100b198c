"""The ways to read another table, given how the study's own was read."""

import os
from collections.abc import Mapping
from itertools import product
from typing import Any

from jostle.storage.locations import lasting_location
from jostle.storage.store.root import TableRecord
from jostle.storage.tables.reading import options_for

_LAYOUT = (
    *("sheet", "delimiter", "header_row", "header", "skip_rows", "comment"),
    *("transpose", "cases", "id", "exclude"),
)


def readings(record: TableRecord, source: Any, positional: bool) -> list[dict[str, Any]]:
    """Arguments for `read_table`, in the order in which to try them.

    A new file may or may not be saved as the study's was. Of two readings, the one that fails when
    it is wrong comes first: skipping a row of units would silently lose a case of a plain file,
    whereas a row of units that is not skipped is refused. With `positional` features it is the
    other way round, since any first line passes for their names.
    """
    recorded = options_for(source, record.reading)
    matrix = _only(recorded, "matrix")
    if not isinstance(source, str | os.PathLike):
        return [matrix]
    layouts = [{}, _only(recorded, *_LAYOUT)]
    if positional or lasting_location(source) == record.location:
        layouts.reverse()
    decimals = [_only(recorded, "decimal"), {}]
    encodings = [{"encoding": "utf-8"}, _only(recorded, "encoding")]
    ways: list[dict[str, Any]] = []
    for layout, decimal, encoding in product(layouts, decimals, encodings):
        way = matrix | layout | decimal | (encoding if "encoding" in recorded else {})
        if way not in ways:
            ways.append(way)
    return ways


def _only(options: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: options[name] for name in names if name in options}
