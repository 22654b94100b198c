"""The labels that a file gives to codes, and those among them that say there is no answer."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from jostle.storage.tables.columns import Column

_NO_ANSWER = (
    r"(do ?n[o']?t|did ?n[o']?t|does ?n[o']?t) know|dk|rf|ref|refus(ed|al)( to answer)?|declined"
    r"( to (answer|state))?|no (answer|response|reply|data)|non-?response|n ?a|nap|iap|inap"
    r"|inapplicable|not (applicable|answered|asked|ascertained|available|known|recorded|stated"
    r"|in universe)|(system |user )?missing( data| value)?|unknown|skipped( on web)?|(legitimate"
    r"|valid) skip|prefer not to (say|answer)|(can'?t|cannot) (choose|say)|weiss nicht"
    r"|keine angabe|verweigert|ne sait pas|refus|no sabe|no contesta"
)
_LONGEST_SCALE = 11


def is_no_answer(label: str) -> bool:
    """
    >>> [is_no_answer(each) for each in ("-8. Don't know/Not sure", "N/A", "Know it well")]
    [True, True, False]
    """
    words = label.casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").replace("n/a", "na")
    first = re.split(r"[/,;(]| or ", re.sub(r"^[\W\d]+", "", words))[0]
    return re.fullmatch(_NO_ANSWER, first.strip(" .])")) is not None


def with_labels(column: Column, labels: Mapping[Any, str] | None) -> Column:
    """It counts as categories if all its values have labels, and else stays a measurement."""
    if labels and column.is_text:
        return _labelled_text(column, labels)
    labels = {code: label for code, label in (labels or {}).items() if not isinstance(code, str)}
    if not labels:
        return column
    present = np.unique(column.numbers[~np.isnan(column.numbers)]).tolist()
    unanswered = map(repr, _unanswered(labels, present))
    labelled = replace(column, value_labels=labels, declared=(*column.declared, *unanswered))
    if not set(present) <= labels.keys():
        return labelled
    times = Counter(labels.values())
    # The middle points of a scale often share a label, and are different answers all the same.
    names = {
        code: label if times[label] == 1 else f"{label} ({code:g})"
        for code, label in sorted(labels.items())
    }
    cells = np.asarray(column.cells.cast("float64", safe=False))
    named = pd.Categorical(pd.Series(cells).map(names), list(names.values()))
    return replace(labelled, note="categories", original=pd.Series(named), labelled=True)


def _labelled_text(column: Column, labels: Mapping[Any, str]) -> Column:
    """SPSS labels text too, and "1", "2" and "9" are then no amounts."""
    present = set(column.cells.unique().to_pylist()) - {None, *column.declared}
    doubted = {code for code, label in labels.items() if is_no_answer(label)}
    if len({*present, *labels} - doubted) > 1:
        column = replace(column, declared=(*column.declared, *sorted(map(str, doubted))))
    return replace(column, note="categories") if present <= labels.keys() else column


def _unanswered(labels: Mapping[Any, str], present: Sequence[float]) -> list[float]:
    """A code is an answer, whatever its label, in the middle of a scale or as one of only two."""
    doubted = {float(code) for code, label in labels.items() if is_no_answer(label)}
    answers = {*present, *labels} - doubted
    if len(answers) < 2:
        return []
    on_scale = len(answers) <= _LONGEST_SCALE
    if any("applicable" in labels.get(code, "").casefold() for code in answers):
        doubted = {code for code in doubted if "applicable" not in labels[code].casefold()}
    return sorted(code for code in doubted if not (on_scale and {code - 1, code + 1} <= answers))
