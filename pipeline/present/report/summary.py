"""The verdict in a few plain sentences, for the top of the page and for notebooks."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from jostle.pipeline.present.report.layout import Panel
from jostle.pipeline.present.verdict import clusters, models, solutions, sources
from jostle.pipeline.present.verdict.cautions import FEW_SAMPLES
from jostle.pipeline.results import tables
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.storage.wording import count, some
from jostle.tasks.statistics.marks import STABLE, WORDS
from jostle.tasks.status import FAILED, OK, STATUSES

_HOLDING = [word for mark, word in WORDS.items() if mark >= STABLE]
_NEXT = {
    "stable": "Quote {} with {band}.",
    "doubtful": "Treat the membership of {} as unsure.",
    "unstable": "Do not report {} as {finding}.",
    "not measured": "Run more samples, since no headline fit drew a case of {}.",
}


def summary(run: Stored, table: pd.DataFrame) -> Panel:
    """`table` is the input's table "clusters"."""
    overall = tables.overall(run, ORIGINAL).iloc[0]
    parts = {
        "First": list(solutions.headline(run)) if solutions.is_overlooked(run) else [],
        "What holds": [*_holding(run, table), *models.on_null(run)],
        "The solution": _solution(run),
        "The cause": sources.cause(run, overall),
        "What to do": list(_next_steps(run, table, overall)),
        "Fits": list(_fits(run)),
        "Caution": run.root.design.warnings,
    }
    return Panel("", [(lead, " ".join(said)) for lead, said in parts.items() if said], "verdict")


def _solution(run: Stored) -> list[str]:
    searched = [] if solutions.is_overlooked(run) else solutions.headline(run)
    return [*searched, *solutions.refit_solutions(run)]


def _named(names: "pd.Series[Any]", many: str = "{} clusters") -> str:
    if len(names) > 12:
        return many.format(f"{len(names):,}")
    *first, last = map(str, names)
    return f"clusters {', '.join(first)} and {last}" if first else f"cluster {last}"


def _by_verdict(table: pd.DataFrame) -> Iterator[tuple[str, "pd.Series[Any]"]]:
    for word in (*WORDS.values(), "unstable", "not measured"):
        if len(names := table["cluster"][table["verdict"] == word]):
            yield word, names


def _holding(run: Stored, table: pd.DataFrame) -> Iterator[str]:
    if table.empty or clusters.is_one_cluster(run):
        yield clusters.NO_CLUSTER if table.empty else clusters.ONE_CLUSTER
        return
    holding, total = int(table["verdict"].isin(_HOLDING).sum()), len(table)
    if total == 1:
        yield f"The only cluster {'holds' if holding else 'does not hold'}."
    elif holding == total:
        yield "Both clusters hold." if total == 2 else f"All {total:,} clusters hold."
    else:
        amount = f"{holding:,}" if holding else "None"
        yield f"{amount} of the {total:,} clusters {'hold' if holding > 1 else 'holds'}."
    for word, names in _by_verdict(table):
        subject = _named(names)
        yield f"{subject[0].upper()}{subject[1:]} {'are' if len(names) > 1 else 'is'} {word}."


def _next_steps(run: Stored, table: pd.DataFrame, overall: Any) -> Iterator[str]:
    if table.empty or clusters.is_one_cluster(run):
        yield "Report no clusters from this run."
        return
    for word, names in _by_verdict(table):
        one = len(names) == 1
        band, finding = ("its band", "a finding") if one else ("their bands", "findings")
        if word in _NEXT:
            yield _NEXT[word].format(
                _named(names, f"the {{}} {word} clusters"), band=band, finding=finding
            )
    yield from sources.on_starts(run, ORIGINAL, overall)
    near = table["cluster"][[bool(clusters.spanned_marks(row)) for row in table.itertuples()]]
    if (samples := run.root.resamples) < FEW_SAMPLES:
        yield f"Run at least {FEW_SAMPLES} samples: with {samples}, the figures are rough."
    elif len(near):
        yield f"Run more samples to settle the verdict on {_named(near)}."
    if table["verdict"].isin(_HOLDING).any() and not models.on_null(run):
        test = ": compare with data that have no clusters (--null 19)" if run.root.study else ""
        yield f"Stable does not mean real{test}."


def _fits(run: Stored) -> Iterator[str]:
    counts, total = run.counts, run.root.resamples * run.root.starts
    others = [f"{counts[word]:,} {word}" for word in STATUSES if word != FAILED and counts[word]]
    if counts[FAILED]:
        yield f"{counts[FAILED]:,} of {count(total, 'fit')} failed; the rest: {some(others)}."
        yield "The variance components leave failed fits out."
        if lost := int((run.of_headline_fits("status") == FAILED).sum()):
            yield f"In recurrence, {count(lost, 'failed fit')} scored 0."
    else:
        yield f"No fit failed: {some(others)}."
    if (status := run.origin.status) != OK:
        yield f"The reference itself is {status} ({run.origin.message})."
