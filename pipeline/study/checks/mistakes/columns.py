"""Features that may be ids, labels or codes."""

import re
from collections.abc import Iterator

import numpy as np

from jostle.pipeline.study.checks.mistakes.doubt import Doubt, typed
from jostle.storage.tables.cohort import Cohort
from jostle.storage.tables.columns import words_of
from jostle.storage.wording import listed
from jostle.tasks.arrays import Floats

_ID = r".*(id|key)|.*(phone|barcode|account|accession|zip|post ?code|ssn)( ?(no|number|code))?"
_LABEL = (
    r"(.* )?(target|label|class|cluster|y|outcome|diagnosis|group|subtype|species|status|truth)"
    r"s?( \d+)?"
)
_CODE = (
    r"(.* )?(site|cent(er|re)|hospital|batch|plate|region|country|state|race|ethnicity|type"
    r"|category|occupation|marital|arm)"
)
_MOST_EXAMINED = 2_000


def no_measurements(table: Cohort) -> Iterator[Doubt]:
    if table.asked is not None or table.content.matrix is not None:
        return
    kinds = dict[str, list[str]]()
    for name, column in zip(table.features[:_MOST_EXAMINED], table.numbers.T, strict=False):
        if name not in table.levels and (kind := _kind(name, column)):
            kinds.setdefault(kind, []).append(name)
    if kinds:
        said = [f"{listed(names, 6)} {_like(kind, len(names))}" for kind, names in kinds.items()]
        every = typed(name for names in kinds.values() for name in names[:6])
        codes = ", or name codes in --categorical" if "code" in kinds else ""
        yield Doubt(
            f"Among the features, {listed(said)}. Leave out what is no measurement, as in "
            f"--exclude {every} (exclude= in read_table){codes}."
        )


def _like(kind: str, columns: int) -> str:
    if columns > 1:
        return f"look like {kind}s"
    return f"looks like {'an' if kind == 'id' else 'a'} {kind}"


def _kind(name: str, column: Floats) -> str | None:
    words = words_of(name)
    if not re.fullmatch(f"{_ID}|{_LABEL}|{_CODE}", words):
        return None
    known = column[~np.isnan(column)]
    if (known % 1).any() or not len(known):
        return None
    distinct = len(np.unique(known))
    if re.fullmatch(_ID, words):  # A lipid is no id.
        return "id" if np.abs(known).min() >= 1000 or distinct == len(known) > 20 else None
    if distinct > min(30, len(known) // 2):
        return None
    return "label" if re.fullmatch(_LABEL, words) else "code" if distinct > 2 else None
