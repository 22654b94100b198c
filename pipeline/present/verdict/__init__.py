"""A stored run in words and small tables, in the order in which a reader asks."""

from jostle.pipeline.present.verdict import (
    cautions,
    clusters,
    design,
    details,
    models,
    solutions,
    sources,
)
from jostle.pipeline.present.verdict.page import Section
from jostle.pipeline.results import tables
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL


def verdict(run: Stored, full: bool) -> list[Section]:
    """The sections to show. `full` adds the tables that few readers need at first."""
    sections = [design.what_ran(run)]
    if not run.root.complete:
        return [*sections, design.unfinished(run)]
    searched = solutions.solutions(run, full)
    sections.append(models.selection(run))
    sections.insert(0 if solutions.is_overlooked(run) else len(sections), searched)
    for name in run.root.sets:
        table = tables.clusters(run, name)
        sections.append(clusters.cluster_table(run, name, table))
        if name == ORIGINAL:
            sections.append(sources.wobble(run))
            sections.append(clusters.advice(run, table))
        sections += details.sections(run, name, table, full)
    sections += [models.sweep(run), cautions.cautions(run)]
    return [section for section in sections if section.items]
