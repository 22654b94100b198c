"""Carry out the commands for a paper's later tables: the model, markers and outcomes."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from jostle.errors import InputError
from jostle.pipeline.api import drawing
from jostle.pipeline.api.result import Result
from jostle.pipeline.cli.new_data import Flags, as_known, reading_options, write
from jostle.pipeline.cli.printing import print_sections
from jostle.pipeline.new_data import markers
from jostle.pipeline.new_data.joining import read_beside
from jostle.pipeline.present import new_data, outcomes
from jostle.pipeline.present.report.figures import afterwards, arguments, cases
from jostle.pipeline.present.report.figures.projection import ShownCases
from jostle.pipeline.present.report.pictures import figure_file
from jostle.pipeline.present.verdict.models import fit_table
from jostle.pipeline.present.verdict.page import Section
from jostle.pipeline.study.spelling import cells
from jostle.storage.store import ORIGINAL

FIGURE_FORMATS = ("svg", "pdf", "png")


@dataclass(frozen=True)
class Files:
    """What -o and --figure name."""

    table: Path | None
    figure: Path | None
    overwrite: bool

    def __post_init__(self) -> None:
        if self.figure is not None and self.figure.suffix[1:].lower() not in FIGURE_FORMATS:
            raise InputError(f"--figure writes .svg, .pdf or .png, not {self.figure.name}.")

    def write(self, table: pd.DataFrame, draw: Callable[..., Any], *arguments: Any) -> None:
        write(self.table, table, self.overwrite)
        if self.figure is not None:
            content = figure_file(self.figure.suffix[1:].lower(), draw, *arguments)
            write(self.figure, content, self.overwrite)


def describe_mixture(result: Result, files: Files) -> None:
    table = result.mixture()
    run, known = as_known(result._read(), table)
    if "level" in table and table["level"].notna().any():
        files.write(table, drawing.class_profiles, run, known)
    else:
        places = arguments.places_of(run.evaluation(ORIGINAL), None)
        files.write(table, cases.features, ShownCases(run, ORIGINAL), places)
    items: list[Any] = [new_data.parameters(known)]
    if "level" not in table:
        where = files.table
        items.append(
            f"The covariances are in {where}." if where else "Add -o FILE for the covariances too."
        )
    sections = [Section("The mixture", items), fit_table(run)]
    print_sections([each for each in sections if each.items])


def describe_markers(
    result: Result, most: int, data: str | None, flags: Flags, files: Files
) -> None:
    own = result._read()
    candidates = markers.Candidates.of(own, data, **(reading_options(data, flags) if data else {}))
    table = markers.markers(own, candidates, most)
    markers.keep_for_report(own, candidates)
    run, known = as_known(own, table)
    files.write(table, drawing.heatmap, run, candidates, known)
    print_sections([new_data.markers(run, known, most, len(candidates.names))])


@dataclass(frozen=True)
class OutcomeFlags:
    """As the user typed it."""

    column: str | None
    time: str | None
    event: str | None
    adjust: str | None
    predictors: str | None
    against: str | None

    @property
    def words(self) -> str:
        return outcomes.subject(self.column or self.event, cells(self.adjust or ""))


def outcome(
    result: Result, asked: OutcomeFlags, data: str | None, flags: Flags, files: Files
) -> None:
    if files.figure is not None and asked.time is None:
        raise InputError("--figure draws Kaplan-Meier curves, which need --time and --event.")
    own = result._read()
    models = result._outcomes(
        read_beside(own, data, **reading_options(data, flags)) if data else None
    )
    # In a history, the name to give is the one that `show` prints.
    names = zip(
        *(each.evaluation(ORIGINAL).clusters for each in (own.as_known(), own)), strict=True
    )
    against = {str(shown): name for shown, name in names}.get(str(asked.against), asked.against)
    adjust, predictors = (cells(each or "") for each in (asked.adjust, asked.predictors))
    answer = models.effects(asked.column, asked.time, asked.event, adjust, predictors, against)
    run, known = as_known(own, answer.table)
    facts = answer.cases, answer.by_design, answer.obstacle
    sections = [outcomes.effects(run, known, asked.words, *facts)]
    curves = None
    if asked.time is not None:
        curves = as_known(own, models.survival(asked.time, asked.event))[1]
        sections.append(outcomes.survival(curves))
    files.write(answer.table, afterwards.survival, run.evaluation(ORIGINAL), curves, asked.time)
    print_sections(sections)
