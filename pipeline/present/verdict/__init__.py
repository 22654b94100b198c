"""A stored run in words and small tables, in the order in which a reader asks."""

from jostle.pipeline.present.verdict import (
    cautions,
    choice,
    clusters,
    design,
    details,
    models,
    solutions,
    sources,
)
from jostle.pipeline.present.verdict.advice import advice
from jostle.pipeline.present.verdict.answer import answer
from jostle.pipeline.present.verdict.merging import merging
from jostle.pipeline.present.verdict.page import Section
from jostle.pipeline.present.verdict.voids import voids
from jostle.pipeline.results import tables
from jostle.pipeline.results.stored import Stored
from jostle.pipeline.results.voided import method_differs
from jostle.storage.store import ORIGINAL


def verdict(run: Stored, full: bool) -> list[Section]:
    """The sections to show. Empty ones are dropped. `full` adds what few need at first."""
    if not run.root.complete:
        return [design.what_ran(run), design.unfinished(run)]
    table = tables.clusters(run, ORIGINAL)
    if method_differs(run) and not full:  # Every figure would be about another clustering.
        return [voids(run, table), advice(run, table, full), design.what_ran(run, full)]
    settings = [choice.choice(run, full), *([choice.persistence(run)] if full else [])]
    # Nothing comes before a method that is not the user's.
    if method_differs(run):
        sections = [voids(run, table), *settings]
    else:
        sections = [*settings, voids(run, table)]
    findings = [
        clusters.cluster_table(run, ORIGINAL, table, *merging(run), " ".join(answer(run, table))),
        advice(run, table, full),
        models.selection(run),
        models.null(run),
        sources.wobble(run, full=full),
    ]
    searched = solutions.solutions(run, full)
    sections += [searched, *findings] if solutions.is_overlooked(run) else [*findings, searched]
    sections += details.sections(run, ORIGINAL, table, full)
    for name in (each for each in run.root.sets if each != ORIGINAL):
        table = tables.clusters(run, name)
        sections.append(clusters.cluster_table(run, name, table))
        sections += details.sections(run, name, table, full)
    sections += [cautions.cautions(run, full), design.what_ran(run, full)]
    return [section for section in sections if section.items]
