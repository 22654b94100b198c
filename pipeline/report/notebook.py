"""A run as a notebook shows it: the verdict and the clusters, with the rest folded away."""

from jostle.pipeline import tables
from jostle.pipeline.report.layout import Block, cluster_colours, template
from jostle.pipeline.report.summary import summary
from jostle.pipeline.stored import Stored
from jostle.pipeline.verdict import verdict
from jostle.storage.cube import ORIGINAL


def display(run: Stored) -> str:
    """It draws nothing, so that showing a result stays quick."""
    sections = verdict(run, full=False)
    if not run.root["complete"]:
        return template("notebook.html").render(blocks=map(Block.of, sections), colours={})
    table = tables.clusters(run, ORIGINAL)
    blocks = [
        summary(run, table),
        *(Block.of(each) for each in sections if each.title == "Clusters"),
        *(Block.of(each, role="folded") for each in sections if each.title != "Clusters"),
    ]
    colours = cluster_colours(table["cluster"])
    return template("notebook.html").render(blocks=blocks, colours=colours)
