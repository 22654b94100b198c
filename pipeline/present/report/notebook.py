"""A run as a notebook shows it: the verdict and the clusters, with the rest folded away."""

from jostle.pipeline.present.report.layout import Panel, cluster_colours, template
from jostle.pipeline.present.report.writing.summary import summary
from jostle.pipeline.present.verdict import verdict
from jostle.pipeline.results import tables
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL


def display(run: Stored) -> str:
    """It draws nothing, so that showing a result stays quick."""
    sections = verdict(run, full=False)
    if not run.root.complete:
        return template("notebook.html").render(blocks=map(Panel.of, sections), colours={})
    table = tables.clusters(run, ORIGINAL)
    blocks = [
        summary(run, table),
        *(Panel.of(each) for each in sections if each.title == "Clusters"),
        *(Panel.of(each, role="folded") for each in sections if each.title != "Clusters"),
    ]
    colours = cluster_colours(run.evaluation(ORIGINAL))
    return template("notebook.html").render(blocks=blocks, colours=colours)
