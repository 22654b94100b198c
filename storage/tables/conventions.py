"""What the cells of a study's table mean, applied to another table with the same columns."""

from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from jostle.errors import InputError
from jostle.storage.tables.cohort import Cohort
from jostle.storage.tables.columns import Column
from jostle.storage.tables.content import Content, matches
from jostle.storage.tables.reshaping import with_missing, written_as_is
from jostle.storage.tables.value_labels import with_labels

ValueLabels = Mapping[str, Mapping[str, float]]
"""By feature, the code of each label."""


def value_labels(table: Cohort) -> dict[str, dict[str, float]]:
    """Of a feature with levels, those are its levels' names."""
    labels = {}
    for feature, name in table.chosen.items():
        column = table.content.loose.get(name)
        if column is not None:
            coded = feature in table.levels
            labels[feature] = _codes_by_level(column) if coded else _codes_by_label(column)
    return {feature: codes for feature, codes in labels.items() if codes}


def conformed(
    table: Cohort, study: Mapping[str, Any], labels: ValueLabels, categories: Collection[str] = ()
) -> Cohort:
    """The table, with what the `study`'s reading says of values, and its codes for each label."""
    content = table.content
    vouched = (
        name for each in study.get("as_written", ()) for name in matches(each, content.names)
    )
    content = written_as_is(content, list(vouched))
    missing_values = study.get("missing_values", [])
    own = (content.reading or {}).get("missing_values", [])
    more = [code for code in missing_values if code not in own and _applies(code, content)]
    if more:
        reading = {**(content.reading or {}), "missing_values": [*own, *more]}
        content = replace(with_missing(content, [*own, *more]), reading=reading)
    wanted = {content.find(feature): codes for feature, codes in labels.items()}
    if any(column.value_labels or wanted.get(column.name) for column in content.columns):
        named = set(map(content.find, categories))
        columns = [
            (_as_levels if c.name in named else _recoded)(c, wanted.get(c.name, {}), content.source)
            for c in content.columns
        ]
        content = replace(content, columns=columns)
    return table if content is table.content else replace(table, content=content)


def _applies(code: str, content: Content) -> bool:
    """A code for one column means nothing in a table without that column."""
    with suppress(InputError):
        return "=" not in code[1:] or bool(content.matching(code.rpartition("=")[0]))
    return False


def _codes_by_label(column: Column) -> dict[str, float]:
    """A label that several codes share, as the middle points of a scale may, tells nothing."""
    labels = column.value_labels or {}
    times = Counter(labels.values())
    return {
        label: float(code)
        for code, label in labels.items()
        if times[label] == 1 and not isinstance(code, str)
    }


def _codes_by_level(column: Column) -> dict[str, float]:
    if not (column.labelled and column.value_labels) or column.original is None:
        return {}
    codes = map(float, sorted(column.value_labels))
    return dict(zip(column.original.cat.categories, codes, strict=True))


def _as_levels(column: Column, study: Mapping[str, float], source: str) -> Column:
    """Categories go by their labels, so bare codes get the study's."""
    if not study or column.value_labels or len(column.words):
        return column
    codes = Column(column.name, pa.chunked_array([column.numbers]), as_written=column.as_written)
    labelled = with_labels(codes, {code: label for label, code in study.items()})
    if not labelled.labelled:
        raise InputError(
            f"Column {column.name!r} of {source} has a code that has no label in the study's "
            "table; write the labels in its place, or name it in --missing-values."
        )
    return replace(labelled, absent=column.absent)


def _with_labels_of(study: Mapping[str, float], column: Column) -> Column:
    """Bare codes, as a CSV export has them, mean what they do in the study."""
    codes = Column(column.name, pa.chunked_array([column.numbers]), declared=column.declared)
    labelled = with_labels(codes, {code: label for label, code in study.items()})
    return replace(column, value_labels=labelled.value_labels, declared=labelled.declared)


def _recoded(column: Column, study: Mapping[str, float], source: str) -> Column:
    if study and not column.value_labels and not len(column.words):
        return _with_labels_of(study, column)
    own = _codes_by_label(column)
    moved = [label for label, code in own.items() if study.get(label, code) != code]
    if not moved:
        return column
    new_codes = {code: study[label] for label, code in own.items() if label in study}
    numbers = pd.Series(column.numbers).map(new_codes).to_numpy(np.float64)
    if (np.isnan(numbers) & ~np.isnan(column.numbers)).any():
        raise InputError(
            f"The value labels of {column.name!r} in {source} differ from the study's: "
            f"{moved[0]!r} is {own[moved[0]]:g} and was {study[moved[0]]:g}, and not every value "
            "has a label that the study knows; recode the column as the study had it."
        )
    labels = {code: label for label, code in study.items()}
    cells = pa.chunked_array([pa.array(numbers, from_pandas=True)])
    return replace(column, cells=cells, value_labels=labels, declared=())
