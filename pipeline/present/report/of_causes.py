"""The part of a run's page on what moves its clusters, with each sentence beside its figure."""

import numpy as np

from jostle.pipeline.present.report.figures import cases as case_figures
from jostle.pipeline.present.report.figures import remedies
from jostle.pipeline.present.report.figures import sources as source_figures
from jostle.pipeline.present.report.figures.projection import ShownCases
from jostle.pipeline.present.report.layout import Item, Panel, Part
from jostle.pipeline.present.report.pictures import captioned, picture
from jostle.pipeline.present.report.writing.terms import explained, terms
from jostle.pipeline.present.verdict import cause, sensitivity, solutions, sources
from jostle.pipeline.present.verdict.page import Grid
from jostle.pipeline.results import tables
from jostle.pipeline.results.sensitivity import choices_of
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL

MOST_RIVALS = 3
_UNTRIED = (
    "Not tried yet. jostle sensitivity changes the scaling, the features and the method, one at a "
    "time, and adds here which clusters survive."
)


def causes_part(run: Stored, cases: ShownCases | None) -> Part:
    panels = [_samples(run), _starts(run), explained(_rivals(run, cases)), *_choices(run)]
    return Part("cause", "What moves them", panels)


def _samples(run: Stored) -> Panel:
    said = [" ".join(each) for each in (cause.on_refits(run), sources.amounts(run))]
    said += cause.on_more_cases(run)
    used = ["sample", "start", "refit"]
    used += [name for name in ("wobble", "best-known fit") if name in " ".join(said)]
    dots = " A dot is one other choice, and their bar the mean." if choices_of(run) else ""
    figure = captioned("Disagreement", source_figures.disagreement, run, dots=dots)
    return Panel("Other samples", [*said, *figure, terms(used)], "beside")


def _starts(run: Stored) -> Panel:
    more = sources.on_starts(run, ORIGINAL, tables.overall(run, ORIGINAL).iloc[0])
    caption = "The share of pairs of cases on which the fits of two samples disagree."
    arguments = remedies.more_starts, run
    figure = picture(remedies.MORE_STARTS, caption, *arguments) if more else []
    searched = [] if solutions.is_overlooked(run) else solutions.headline(run)
    said = dict.fromkeys([*more, *searched, *solutions.doubts(run)])
    items: list[Item] = [*said, *solutions.refit_solutions(run), *figure]
    if any("reference" in each for each in items if isinstance(each, str)):
        items.append(terms(["reference"]))
    return Panel("Other starts", items, "beside")


def _rivals(run: Stored, cases: ShownCases | None) -> Panel:
    table = tables.solutions(run)
    if table is None:
        return Panel("", [])
    items: list[Item] = []
    sound = table[~table["suspect"]]
    shown = sound[(np.arange(len(sound)) < MOST_RIVALS) | sound["plain"]]
    if len(shown) > 1:
        items.append(solutions.grid(run, shown))
    for row in shown.itertuples() if cases and cases.telling_map and len(shown) > 1 else ():
        words = solutions.differs(run, row)
        caption = (
            "It is the reference." if words == "the same" else f"Beside the reference, it {words}."
        )
        labels = run.store.read("search", "labels", row.solution)
        items += picture(f"Solution {row.solution}", caption, case_figures.rival, cases, labels)
    return Panel("Rival solutions", items, "rivals")


def _choices(run: Stored) -> list[Panel]:
    if choices_of(run) is None:
        can_try = run.root.study is not None and not run.root.merged
        return [Panel("Other choices", [_UNTRIED] if can_try else [])]
    items = list(sensitivity.section(run).items)
    table = next((at for at, each in enumerate(items) if isinstance(each, Grid)), len(items))
    said = filter(None, [" ".join(sensitivity.sentences(run)), *items[:table]])
    caption = "Each dot is one other analysis, fitted to all cases."
    figure = picture(remedies.OTHER_CHOICES, caption, remedies.other_choices, run)
    return [
        Panel("Other choices", [*said, *figure], "beside"),
        Panel("Each choice", items[table:]),
    ]
