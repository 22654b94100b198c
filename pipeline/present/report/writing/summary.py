"""The verdict in a few plain sentences, for the top of the page and for notebooks."""

from collections.abc import Iterable, Iterator, Mapping

import pandas as pd

from jostle.pipeline.present.report.layout import Panel
from jostle.pipeline.present.verdict import cause, choice, models, solutions
from jostle.pipeline.present.verdict.advice import next_steps
from jostle.pipeline.present.verdict.answer import answer, is_one_cluster, on_forecast
from jostle.pipeline.present.verdict.cautions import FEW_SAMPLES
from jostle.pipeline.present.verdict.merging import merging
from jostle.pipeline.present.verdict.voids import voids
from jostle.pipeline.results.stored import Stored
from jostle.pipeline.results.voided import method_differs
from jostle.storage.wording import count, some
from jostle.tasks.status import FAILED, STATUSES, UNCONVERGED


def summary(run: Stored, table: pd.DataFrame) -> Panel:
    """For a notebook. `table` is the input's table "clusters"."""
    advice = list(choice.advice_on_settings(run))
    parts: dict[str, Iterable[str]] = {
        "The setting": [*advice, choice.whose(run)] if advice else [],
        "First": first(run, table),
        "Merged": merging(run),
        "What holds": [*answer(run, table), on_forecast(run), *models.on_null(run)],
        "The cause": cause.sentences(run),
        "What to do": what_to_do(run, table),
        "Fits": on_fits(run),
        "Caution": run.root.design.warnings,
    }
    if method_differs(run):
        parts = {lead: parts[lead] for lead in ("First", "What to do", "Fits", "Caution")}
    return Panel("", led(parts), "verdict")


def led(parts: Mapping[str, Iterable[str]]) -> list[tuple[str, str]]:
    """A paragraph for each lead that has any sentences."""
    joined = ((lead, " ".join(said)) for lead, said in parts.items())
    return [(lead, text) for lead, text in joined if text]


def first(run: Stored, table: pd.DataFrame) -> list[str]:
    """What must be read before the answer."""
    better = solutions.headline(run) if solutions.is_overlooked(run) else ()
    return [*map(str, voids(run, table).items), *better]


def what_to_do(run: Stored, table: pd.DataFrame) -> Iterator[str]:
    yield from next_steps(run, table)
    if len(table) and not is_one_cluster(run):
        yield from cause.remedy(run)
        samples = run.root.resamples
        if samples < FEW_SAMPLES:
            yield f"Run at least {FEW_SAMPLES} resamples: with {samples}, the figures are rough."


def on_fits(run: Stored) -> Iterator[str]:
    counts = run.counts
    total = run.root.resamples * run.root.starts
    others = [f"{counts[word]:,} {word}" for word in STATUSES if word != FAILED and counts[word]]
    if counts[FAILED]:
        yield f"{counts[FAILED]:,} of {count(total, 'fit')} failed; the rest: {some(others)}."
        yield "The variance components leave failed fits out."
        lost = int((run.of_headline_fits("status") == FAILED).sum())
        if lost:
            yield f"In recurrence, {count(lost, 'failed fit')} scored 0."
    else:
        yield f"No fit failed: {some(others)}."
    status = run.origin.status
    if status == UNCONVERGED:
        yield f"The reference itself is {status} ({run.origin.message})."
