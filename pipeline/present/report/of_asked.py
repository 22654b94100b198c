"""The parts that a run's page has only once they were asked for: outcomes, and tests of fit."""

from jostle.pipeline.present import outcomes
from jostle.pipeline.present.report.figures import models as model_figures
from jostle.pipeline.present.report.layout import Panel, Part
from jostle.pipeline.present.report.pictures import captioned
from jostle.pipeline.present.report.sharing.run import shown_outcomes
from jostle.pipeline.present.report.writing.terms import explained
from jostle.pipeline.present.verdict import models
from jostle.pipeline.results.models import simulated_tables
from jostle.pipeline.results.stored import Stored


def outcomes_part(run: Stored) -> Part:
    panels = []
    for each in shown_outcomes(run):
        title = each.table["measure"].iloc[0].capitalize()
        panels.append(Panel(title, outcomes.effects(run, *each).items))
    return Part("outcomes", "Outcomes", panels)


def fit_panels(run: Stored) -> list[Panel]:
    figure = captioned("The criterion on all cases", model_figures.selection, run)
    selection = Panel.of(models.selection(run), *figure)
    return [selection, explained(Panel.of(models.fit_table(run)))]


def fit_part(run: Stored) -> Part:
    """Without tests, its panels are among the details."""
    return Part("fit", "Model fit", fit_panels(run) if simulated_tables(run) else [])
