"""What in a table is probably a mistake. It is said before any fit.

Where the evidence is strong and the verdict would be wrong, the run stops, and the message gives an
option for each reading.
"""

from weakref import WeakKeyDictionary

from jostle.errors import InputError
from jostle.pipeline.study.checks.mistakes import answers, columns, layout, piles
from jostle.pipeline.study.checks.mistakes.doubt import Doubt
from jostle.storage.tables.cohort import Cohort
from jostle.tasks.arrays import is_dense

CHECKS = (
    layout.features_in_rows,
    layout.annotations_as_cases,
    layout.square,
    piles.far_piles,
    columns.no_measurements,
    answers.unanswered,
    answers.doubtful_levels,
)


_known = WeakKeyDictionary[Cohort, list[Doubt]]()  # Every setting of a sweep asks again.


def _doubts(table: Cohort) -> list[Doubt]:
    if table not in _known:
        checks = CHECKS if not table.distances and is_dense(table.numbers) else ()
        _known[table] = [doubt for check in checks for doubt in check(table)]
    return _known[table]


def mistakes(table: Cohort) -> list[str]:
    return [doubt.text for doubt in _doubts(table)]


def refuse_mistakes(table: Cohort) -> None:
    strong = [doubt.text for doubt in _doubts(table) if doubt.stops]
    if strong:
        raise InputError(strong[0])
