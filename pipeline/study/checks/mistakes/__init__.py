"""What in a table is probably a mistake. It is said before any fit.

Where the evidence is strong and the verdict would be wrong, the run stops, and the message gives an
option for each reading.
"""

from collections.abc import Iterator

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


def _doubts(table: Cohort) -> Iterator[Doubt]:
    if not table.distances and is_dense(table.numbers):
        for check in CHECKS:
            yield from check(table)


def mistakes(table: Cohort) -> list[str]:
    return [doubt.text for doubt in _doubts(table)]


def refuse_mistakes(table: Cohort) -> None:
    strong = [doubt.text for doubt in _doubts(table) if doubt.stops]
    if strong:
        raise InputError(strong[0])
