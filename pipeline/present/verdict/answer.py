"""The first sentence: which clusters come back, and which groups they form."""

from collections.abc import Iterator

import pandas as pd

from jostle.pipeline.results import groups
from jostle.pipeline.results.forecast import has_forecast
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.storage.wording import count, listed
from jostle.tasks.statistics.marks import (
    DISTINCT,
    FEWEST_CASES,
    HOLDING,
    LIKELY,
    TOO_SMALL,
    VOID,
)

MOST_NAMED = 6
NO_CLUSTER = "The reference has no cluster: every case is noise."
ONE_CLUSTER = "The reference has one cluster of all cases, which shows no structure."


def is_one_cluster(run: Stored) -> bool:
    """Whether the reference puts every case in the same cluster."""
    stored = run.evaluation(ORIGINAL)
    return len(stored.clusters) == 1 and not (stored["reference"] < 0).any()


def answer(run: Stored, table: pd.DataFrame) -> list[str]:
    """`table` is the input's table "clusters"."""
    if table.empty or is_one_cluster(run):
        return [NO_CLUSTER if table.empty else ONE_CLUSTER]
    judged = table[~table["verdict"].isin([VOID, TOO_SMALL])]
    if judged.empty:
        return [f"None of the {count(len(table), 'cluster')} can be judged from this run."]
    holding = judged["cluster"][judged["verdict"].isin(HOLDING)]
    if len(table) == 1:
        many, one = verbs(run)
        return [f"The only cluster {one if len(holding) else f'does not {many}'}."]
    lead = _coming_back(run, holding, len(table))
    return [*_with_groups(run, table, lead, any_hold=len(holding) > 0), *_limits(run)]


def _with_groups(run: Stored, table: pd.DataFrame, lead: str, any_hold: bool) -> Iterator[str]:
    members = groups.groups_of(run)
    grades = groups.group_grades(run)
    if not groups.is_tested(run):
        yield f"{lead}; whether a gap separates any is not known."
    elif len(members) == 1:
        yield f"{lead}, {'but' if any_hold else 'and'} no gap is shown between them."
    elif len(members) == len(table) and set(grades) in ({DISTINCT}, {LIKELY}):
        yield f"{lead}, {'and' if any_hold else 'though'} each is a {grades[0]} group of its own."
    else:
        names: dict[str, list[str]] = {DISTINCT: [], LIKELY: [], groups.NOT_TESTED: []}
        for group, grade in zip(members, grades, strict=True):
            names[grade].append(group_name(run, group))
        said = [
            f"{listed(own)} {'are' if len(own) > 1 else 'is'} {k}"
            for k, own in names.items()
            if own
        ]
        yield f"{lead}."
        counted = (
            "Of the groups that they form,"
            if names[groups.NOT_TESTED]
            else f"They form {len(members)} groups:"
        )
        yield f"{counted} {'; '.join(said)}."


def large_enough(run: Stored, members: list[int]) -> list[int]:
    """A smaller cluster is only tested with its nearest, however far off that is."""
    sizes = run.whole.evaluation(ORIGINAL)["size"]
    return [each for each in members if sizes[each] >= FEWEST_CASES]


def group_name(run: Stored, members: list[int]) -> str:
    """Its clusters, as in 1+5."""
    names = list(map(str, run.evaluation(ORIGINAL).clusters[large_enough(run, members) or members]))
    more = f"+({len(names) - MOST_NAMED + 1} more)" if len(names) > MOST_NAMED else ""
    return "+".join(names[: MOST_NAMED - 1] if more else names) + more


def verbs(run: Stored) -> tuple[str, str]:
    """What clusters that hold do, and what one does. Only a forecast speaks of coming back."""
    return ("come back", "comes back") if has_forecast(run) else ("recur", "recurs")


def _coming_back(run: Stored, names: "pd.Series[int]", total: int) -> str:
    many, one = verbs(run)
    if len(names) == total:
        return f"Both clusters {many}" if total == 2 else f"All {total:,} clusters {many}"
    if names.empty:
        return f"None of the {total:,} clusters {one} reliably"
    which = f" ({listed(names)})" if len(names) <= 12 else ""
    return f"{len(names):,} of the {total:,} clusters {many if len(names) > 1 else one}{which}"


def _limits(run: Stored) -> Iterator[str]:
    if groups.NOT_TESTED in groups.group_grades(run):
        which = "Some gaps" if groups.is_tested(run) else "Gaps"
        yield f"{which} are untested, since {groups.why_untested(run)}."
    elif run.whole.evaluation(ORIGINAL).get("ordered", False):
        yield f"{groups.ORDERED.capitalize()}."


def on_forecast(run: Stored) -> str:
    """What the figure behind the words is."""
    if has_forecast(run):
        return "Forecast: the expected overlap (Jaccard index) in a new study of this size."
    if run.root.design.resampling_note:
        why = "this scheme changes values and draws no other cases"
    elif run.root.study is None and run.share_drawn == 1:
        why = "the fits came without samples that differ"
    else:
        why = "the samples leave out too few cases"
    return (
        f"There is no forecast for a new study, since {why}. Recurrence is the overlap (Jaccard "
        "index) with these refits."
    )
