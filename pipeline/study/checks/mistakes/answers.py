"""Answers that are none, and levels that may be the same."""

from collections.abc import Iterator

from jostle.pipeline.study.checks.mistakes.doubt import Doubt, as_written, typed
from jostle.storage.tables.cohort import Cohort
from jostle.storage.tables.value_labels import is_no_answer
from jostle.storage.wording import listed, repeated, some


def unanswered(table: Cohort) -> Iterator[Doubt]:
    """The file settles these, so the user is only told."""
    labels = dict.fromkeys(label for own in table.unanswered.values() for label in own)
    if labels:
        names = list(table.unanswered)
        yield Doubt(
            f"Answers labelled {some(labels, 4, repr)} count as missing, in {listed(names, 4)}. "
            f"To keep them, give {as_written(names)}."
        )


def doubtful_levels(table: Cohort) -> Iterator[Doubt]:
    """Text declares nothing, and "unknown" or "aa" beside "AA" may be a level of its own."""
    vouched = table.content.as_written
    levels = {name: each.names for name, each in table.levels.items() if name not in vouched}
    none = {
        level: 0
        for name, own in levels.items()
        for level in own
        if len(own) > 2 and not table.levels[name].ordered and is_no_answer(level)
    }
    if none:
        given = (table.content.reading or {}).get("missing_values", [])
        yield Doubt(
            f"Levels such as {some(none, 3, repr)} count as answers, and can make a cluster of "
            f"their own. If they are none, give --missing-values {typed([*given, *none])} "
            "(missing_values= in read_table)."
        )
    twins = [name for name, own in levels.items() if repeated(map(str.casefold, own))]
    if twins:
        yield Doubt(
            f"Some levels of {listed(twins, 4)} differ only in letter case, and count as different "
            f"({some(levels[twins[0]], 6)}). If they are the same, correct the table."
        )
