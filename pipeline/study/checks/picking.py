"""Give a pipeline that picks its own columns the ones that it would get from the user's frame.

Where the numeric features alone would give it the same, nothing changes.
"""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.utils import _safe_indexing

from jostle.errors import InputError, raise_if_accident
from jostle.pipeline.study.study import Study
from jostle.storage.tables.cohort import Cohort
from jostle.storage.tables.levels import Levels
from jostle.tasks.fitting.estimators import Estimator, steps_of
from jostle.tasks.fitting.traits import traits
from jostle.tasks.fitting.traits.structure import (
    column_pickers,
    is_own_selector,
    leading_column_pickers,
)

TRIAL_CASES = 300
_EXACT = 2**53  # The largest whole number up to which a float holds every one.


def with_picked_columns(study: Study, table: Cohort) -> tuple[Study, Cohort]:
    """The table with the pipeline's columns as its features, and the study picking them by name."""
    estimator = clone(study.estimator)
    steps = steps_of(estimator)
    content = table.content
    if table.asked is not None or content.matrix is not None or len(steps) == 1:
        return study, table
    pickers = list(leading_column_pickers(steps[0]))
    later_pickers = [] if pickers else column_pickers(steps)
    if traits(steps).numbers_only and not later_pickers:
        return study, table

    # Three frames of a few cases each. `whole` has every column, `free` lacks ids and columns with
    # a role, and `usual` has the features that jostle would choose.
    rows = slice(None, None, max(1, content.cases // TRIAL_CASES))
    own = (c for c in content.columns if c.note not in ("the index", "part of the index"))
    whole = pd.DataFrame({column.name: column.as_given()[rows] for column in own})
    spared = {*table.naming.columns, *table.roles} - table.levels.keys()
    free = whole.drop(columns=[name for name in spared if name in whole])
    usual = whole[list(table.chosen)].astype(
        dict.fromkeys(table.chosen.keys() - table.levels, float)
    )
    if pickers:
        names = _picked(pickers, table, whole, free, usual)
    elif later_pickers and _counts_columns(later_pickers[0]) and _runs(steps[:-1], whole):
        names = None if whole.shape == usual.shape else list(whole.columns)
    else:
        needs_more = free.shape != usual.shape and not _runs(steps[:-1], usual)
        names = list(free.columns) if needs_more and _runs(steps[:-1], free) else None
    if names is None:
        return study, table
    coded = {name: Levels.seen(content[name]) for name in names if _needs_codes(table, name)}
    levels = coded | {name: each for name, each in table.levels.items() if name in names}
    table = replace(table, levels=levels, typed=True).with_features({name: name for name in names})
    return replace(study, estimator=estimator), table


def _counts_columns(picker: ColumnTransformer) -> bool:
    """Whether it picks columns by position, and takes nothing that it does not pick."""
    keys = [key for *_, key in picker.transformers]
    by_position = any(isinstance(k, slice) or np.asarray(k).dtype.kind in "iub" for k in keys)
    return by_position and picker.remainder == "drop"


def _picked(
    pickers: list[ColumnTransformer],
    table: Cohort,
    whole: pd.DataFrame,
    free: pd.DataFrame,
    usual: pd.DataFrame,
) -> list[str] | None:
    """The columns that the pickers use, or None if the usual features give them the same.

    Each picker is changed in place to pick its columns by name.
    """
    used: set[str] = set()
    changed = False
    for picker in pickers:
        named = []
        taken: set[str] = set()
        for title, part, key in picker.transformers:
            picks = _names(key, free if callable(key) else whole, table)
            changed |= picks != _names_if_any(key, usual, table)
            listed = [picks] if isinstance(picks, str) else picks
            taken.update(listed)
            if is_own_selector(key):  # It may choose other columns in every sample.
                used.update(free.columns)
                named.append((title, part, key))
            elif part == "drop":
                named.append((title, part, []))
            else:
                used.update(listed)
                named.append((title, part, picks))
        if picker.remainder != "drop":
            rest = free.drop(columns=[name for name in taken if name in free])
            words = rest.select_dtypes(exclude=["number", "bool"]).shape[1] > 0
            encodes = not isinstance(picker.remainder, str) and _runs([picker.remainder], rest)
            changed |= words and encodes
            used |= set(rest.columns)
        picker.transformers = named
    return [name for name in whole.columns if name in used] if changed else None


def _names(key: Any, frame: pd.DataFrame, table: Cohort) -> str | list[str]:
    """What a selector picks. A single name gives its step one dimension, so it stays one."""
    key = key(frame) if callable(key) else key
    if isinstance(key, str):
        key = table.content.require(key)
    elif np.iterable(key) and all(isinstance(each, str) for each in key):
        key = [table.content.require(each) for each in key]
    try:
        picked = _safe_indexing(frame.iloc[:0], key, axis=1)
    except (KeyError, IndexError, ValueError, TypeError) as error:
        raise InputError(
            f"The pipeline picks the columns {key!r}, which {table.source} cannot give ({error}); "
            "correct its ColumnTransformer."
        ) from None
    return str(picked.name) if picked.ndim == 1 else list(picked.columns)


def _names_if_any(key: Any, frame: pd.DataFrame, table: Cohort) -> str | list[str] | None:
    try:
        return _names(key, frame, table)
    except InputError:
        return None


def _runs(steps: list[Estimator], frame: Any) -> bool:
    """Whether the steps can be fitted on the frame, and turn it into numbers."""
    try:
        with warnings.catch_warnings(action="ignore"):
            frame = frame.copy()
            for step in steps:
                frame = clone(step).fit(frame).transform(frame)
            np.asarray(frame.toarray() if hasattr(frame, "toarray") else frame, dtype=np.float64)
    except Exception as error:
        raise_if_accident(error)
        return False
    return True


def _needs_codes(table: Cohort, name: str) -> bool:
    """Whether floats cannot hold the column: it is not numeric, or its integers are too large."""
    column = table.content[name]
    kind = column.as_given().dtype.kind
    return kind not in "iuf" or (kind != "f" and bool((np.abs(column.numbers) > _EXACT).any()))


def without_columns(
    steps: list[Estimator], features: Sequence[str], left_out: Collection[str]
) -> list[Estimator]:
    """The steps, changed in place so that the first does not ask for features that are left out."""
    for picker in leading_column_pickers(steps[0]):
        parts = []
        for title, part, key in picker.transformers:
            if not callable(key):
                picked = _safe_indexing(pd.DataFrame(columns=list(features)), key, axis=1)
                if picked.ndim == 1:
                    key = [] if picked.name in left_out else picked.name
                else:
                    key = [name for name in picked.columns if name not in left_out]
            parts.append((title, part, key))
        picker.transformers = parts
    return steps
