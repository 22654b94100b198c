"""The best solution, its rivals, and what plain starts would have given."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from jostle.pipeline.present.verdict.page import Grid, Section, model_words, numbers, percent, span
from jostle.pipeline.results import tables
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.storage.store.root import SearchRecord
from jostle.storage.wording import count, some

MOST_SHOWN = 4
UNDERSTATED = 0.1
_VERBS = {"merged": "merges", "split": "splits", "dissolved": "loses", "shifted": "shifts"}


def is_overlooked(run: Stored) -> bool:
    """Whether the run studies a reference that another solution clearly beats."""
    search = run.root.search
    return bool(search and search.better and search.distinct and not search.adopted)


def solutions(run: Stored, full: bool) -> Section:
    items: list[str | Grid] = list(headline(run))
    search = run.root.search
    if search and not run.root.merged:
        items += _rivals(run, search, full or (search.better and search.distinct))
        items += _suspects(run) if full else ()
    items += refit_solutions(run)
    return Section("A better solution exists" if is_overlooked(run) else "Solutions", items)


def headline(run: Stored) -> Iterator[str]:
    """What the search came to, in a paragraph or two."""
    search = run.root.search
    if not search:
        if run.root.search_mode != "off":
            yield "The search could not fit the model, so nothing is known of better solutions."
        return
    if run.root.merged:
        if is_overlooked(run):
            yield (
                "The search found a better solution than the one whose clusters were merged. The "
                "verdict without merging tells of it."
            )
        return
    best = tables.solutions(run).iloc[0]  # type: ignore[union-attr]
    if best.suspect or not (search.better or search.challengers):
        yield "The plain starts end in a degenerate solution, and the search found none better."
        return
    reached = f"{best.reached} of {search.searches} searches reached it"
    if not best.reached:
        reached = f"It lies near the end of one of {search.searches} searches"
    reached += "." if best.reached > 1 or best.k == 1 else ", so it is not known to be the best."
    if search.better and search.distinct:
        yield from _better(run, search, best, reached)
    elif run.origin.given:
        apart = f"disagrees with your labels on {percent(best.disagreement)} of the pairs of cases"
        yield f"The method's best solution {apart}. {reached}"
    else:
        further = " It was climbed further than the starts took it." if search.adopted else ""
        yield f"The reference is the best sound solution that the search found. {reached}{further}"


def doubts(run: Stored) -> Iterator[str]:
    """What the search says that bears on the answer, short of a better solution."""
    search = run.root.search
    if not search:
        yield from headline(run)
        return
    is_rare = run.search["reached"][0] <= 1 and run.search["k"][0] > 1
    if is_rare and not (is_overlooked(run) or run.origin.given or run.search["suspect"][0]):
        yield "The search found this solution only once, so a better one may exist."
    if not run.root.merged:
        yield from _understated(run)


def _understated(run: Stored) -> Iterator[str]:
    """A check scores the clusters by the best starts, and those may be what fails."""
    stored = run.evaluation(ORIGINAL)
    if (
        run.root.search_mode != "check"
        or "known_recurrence" not in stored
        or not len(stored.clusters)
    ):
        return
    known = stored["known_recurrence"]
    if len(known) == len(stored.clusters) and (known > stored["recurrence"] + UNDERSTATED).any():
        yield (
            "The forecast counts the optimiser's misses against the clusters. In the best-known "
            f"fits they recur at {span(np.nanmin(known), np.nanmax(known))}."
        )


def _better(run: Stored, search: SearchRecord, best: Any, reached: str) -> Iterator[str]:
    stored = run.evaluation(ORIGINAL)
    own = run.origin
    plain = "the one that your labels lead to" if own.given else plain_starts(run)
    table = tables.solutions(run)
    assert table is not None
    before = table[table["plain"]].iloc[0]
    other_model = (before.k, before.family) != (best.k, best.family)
    lead = f"by {_gap(run, search.lead, best)}"
    if search.adopted:
        yield f"The reference is a better solution than {plain}, {lead}. {reached}"
        would = f"{_model(before)}, and " if other_model else ""
        recur = "" if other_model and not run.study.reselect else _recurring(stored, "plain")
        sizes = np.bincount(run.search["plain_labels"] + 1)[1:]
        yield f"Plain starts would have given {would}clusters of {_sizes(run, sizes)} cases{recur}."
        return
    model = f"has {_model(best)}, and " if other_model else ""
    recur = "" if other_model and not run.study.reselect else _recurring(stored, "best")
    yield (
        f"The search found a better solution than {plain}, {lead}. {reached} It {model}disagrees "
        f"with the reference on {percent(best.disagreement)} of the pairs of cases, and has "
        f"clusters of {_sizes(run, run.search['size'][0])} cases{recur}."
    )
    how = "omit your labels and " if own.given else ""
    where = ", into another folder" if own.given or other_model else ""
    yield (
        f"All that follows is about {'your labels' if own.given else 'the poorer one'}. To study "
        f'the better one, {how}run with --search adopt (search="adopt"){where}.'
    )


def plain_starts(run: Stored) -> str:
    return f"the best of {run.origin.starts} starts" if run.origin.starts > 1 else "one fit"


def _model(row: Any) -> str:
    return model_words(row.k, row.family)


def _sizes(run: Stored, sizes: Any) -> str:
    return some(map(run.counted, sizes[sizes > 0]), 8, "{:,}".format).replace(", ", " / ")


def _recurring(stored: Any, whose: str) -> str:
    name = f"{whose}_recurrence"
    if name not in stored or np.isnan(stored[name]).all():
        return ""
    return f", with recurrence {span(np.nanmin(stored[name]), np.nanmax(stored[name]))}"


def _gap(run: Stored, merit: float, best: Any) -> str:
    """A difference in merit, in the units that papers use."""
    if run.criterion:
        return f"{merit:,.1f} in {run.criterion}"
    if best.family:
        return f"{merit * len(run.search['plain_labels']):,.1f} in log-likelihood"
    return f"{percent(merit / (merit - best.objective))} of the inertia"


def _rivals(run: Stored, search: SearchRecord, listed: bool) -> Iterator[str | Grid]:
    table = tables.solutions(run)
    merit = run.search["merit"]
    assert table is not None
    rivals = table[~table["suspect"]].iloc[1:]
    if listed and len(table) > 1:
        shown = table[(table["solution"] < MOST_SHOWN) & ~table["suspect"] | table["plain"]]
        yield grid(run, shown)
    elif len(rivals) and rivals["reached"].max() >= table["reached"].iloc[0]:
        row = rivals.iloc[0]
        gap = _gap(run, abs(merit[0] - merit[row.solution]), table.iloc[0])
        model = f", {_model(row)}," if run.criterion else ""
        place = f"is behind by {gap}" if merit[row.solution] < merit[0] else "is level with it"
        yield (
            f"The nearest sound rival{model} {place}. It disagrees with the reference on "
            f"{percent(row.disagreement)} of the pairs ({differs(run, row)})."
        )


def _suspects(run: Stored) -> Iterator[str]:
    merit = run.search["merit"]
    higher = int((run.search["suspect"] & (merit > merit[0])).sum())
    if higher:
        yield (
            f"Higher scores came from {count(higher, 'suspect solution')}, which may owe that to "
            "a few cases or to chance, and so went unused."
        )


def grid(run: Stored, table: Any) -> Grid:
    merit = run.search["merit"]
    rows = list(table.itertuples())
    cases = len(run.search["plain_labels"])
    family = bool(run.search["family"][0])
    unit = run.criterion or ("log-likelihood" if family else "inertia")
    behind = (merit[0] - merit[table["solution"]]) * (cases if family and not run.criterion else 1)
    columns = {"solution": [_name(run, row) for row in rows]}
    if run.criterion:
        columns["model"] = [f"{row.k} {row.family}" for row in rows]
    columns |= {
        f"behind in {unit}": numbers(np.round(behind, 1) + 0.0, ",.1f"),
        "reached": numbers(table["reached"], "d"),
        "disagreement": [percent(share) for share in table["disagreement"]],
        "beside the reference": [differs(run, row) for row in rows],
    }
    made = Grid(columns, words=("solution", "model", "beside the reference"))
    notes = {"solution": numbers(table["solution"], "d"), "kind": [_kind(run, r) for r in rows]}
    model = {"K": numbers(table["k"], "d"), "family": list(table["family"])}
    return made.saved_as("solution", notes, ["kind"]).saved_as("model", model, ["family"])


def _name(run: Stored, row: Any) -> str:
    kind = _kind(run, row)
    return f"{row.solution} ({kind})" if kind else str(row.solution)


def _kind(run: Stored, row: Any) -> str:
    plain = "your labels'" if run.origin.given else "plain starts"
    notes = [word for word, holds in ((plain, row.plain), ("suspect", row.suspect)) if holds]
    return ", ".join(notes)


def differs(run: Stored, row: Any) -> str:
    names = run.evaluation(ORIGINAL).clusters
    fates = run.search["fate"][row.solution]
    parts = [f"{verb} {some(names[fates == f], 4)}" for f, verb in _VERBS.items() if f in fates]
    return "; ".join(parts) or ("the same" if row.disagreement == 0 else "keeps every cluster")


def refit_solutions(run: Stored) -> Iterator[str]:
    """For any method: whether the fits that stand for the samples are of several kinds."""
    table = tables.refit_solutions(run, ORIGINAL)
    if table is None:
        return
    kinds = [
        f"{percent(row['share'])} centre on a fit that disagrees with the reference on "
        f"{percent(row['disagreement'])}"
        for row in table.to_dict("records")
    ]
    kinds[0] += " of the pairs of cases"
    rest = 1 - table["share"].sum()
    yield (
        f"The refits fall into {len(table)} distinct solutions. Of "
        f"{count(table['fits'].iloc[0], 'refit')}, {'; '.join(kinds)}"
        f"{f'; {percent(rest)} belong to none' if rest > 0.005 else ''}. Recurrence averages over "
        "them, so read its band."
    )
