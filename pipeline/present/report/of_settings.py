"""The parts of a page about the settings of a sweep, and about the consensus."""

from jostle.pipeline.present.report.figures import models as model_figures
from jostle.pipeline.present.report.figures import settings as figures
from jostle.pipeline.present.report.layout import Panel, Part
from jostle.pipeline.present.report.other_settings import clusters_of_settings, how_to_see
from jostle.pipeline.present.report.pictures import picture
from jostle.pipeline.present.report.writing.terms import explained
from jostle.pipeline.present.verdict import choice, models
from jostle.pipeline.results import sweeps
from jostle.pipeline.results.stored import Stored

MOST_TREES = 4

_MEAN = "the mean over its clusters, weighted by size, of their overlap with the refits"
_TREE = (
    "A circle is a cluster, and a line is as wide as the cases that two share. A dark ring marks "
    "a cluster that a gap separates."
)


def settings_part(subject: Stored) -> Part:
    run = subject.swept
    if not (run.sweep_record and run.sweep_record.parameter):
        caption = "A square for each null data set, which has no clusters."
        drawn = picture("Recurrence against the null", caption, model_figures.sweep, run)
        return Part("null", "Null", [explained(Panel.of(models.null(run), *drawn))])
    caption = "The mean is weighted by cluster size, and has its 95% Monte Carlo interval."
    if run.sweep_record.nulls:
        caption += " The shading holds the middle 90% of the null data sets."
    drawn = picture("Recurrence over the sweep", caption, model_figures.sweep, run)
    for place, chain in enumerate(_chains(run)):
        title = f"Cluster tree{chain[1] and f' of {chain[1]}'}"
        drawn += picture(title, "" if place else _TREE, figures.tree, run, chain)
    section = choice.choice(subject, full=True, closing=how_to_see(subject))
    panels = [
        explained(Panel(section.title, [*section.items[1:], *drawn]), recurrence=_MEAN),
        explained(Panel.of(choice.persistence(run)), forecast="", verdict=""),
        explained(clusters_of_settings(subject)),
    ]
    return Part("settings", "Settings", panels)


def _chains(run: Stored) -> list[figures.Chain]:
    if not (run.sweep_record and run.sweep_record.parameter and (chains := sweeps.chains(run))):
        return []
    first = figures.main_chain(run)
    ordered = sorted(chains, key=lambda each: each != first)
    return [each for each in ordered if len(chains[each]) > 1][:MOST_TREES]
