"""A stored run in words and small tables, in the order in which a reader asks."""

from jostle.pipeline.present.verdict import (
    cause,
    cautions,
    choice,
    clusters,
    design,
    details,
    models,
    sensitivity,
    solutions,
    sources,
)
from jostle.pipeline.present.verdict.advice import advice
from jostle.pipeline.present.verdict.answer import answer
from jostle.pipeline.present.verdict.merging import merging
from jostle.pipeline.present.verdict.page import Section
from jostle.pipeline.present.verdict.voids import voids
from jostle.pipeline.results import tables
from jostle.pipeline.results.models import simulated_tables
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
    is_overlooked = solutions.is_overlooked(run)
    if is_overlooked:
        sections.append(solutions.solutions(run, full))
    sections += [
        clusters.overview(run, table, " ".join([*merging(run), *answer(run, table)])),
        cause.section(run),
        advice(run, table, full),
        models.selection(run),
        *([models.fit_table(run)] if full or simulated_tables(run) else []),
        models.null(run),
    ]
    if full:
        refits = clusters.cluster_table(run, ORIGINAL, table)
        sections += [Section("In the refits", refits.items), sources.wobble(run)]
        sections.append(sensitivity.section(run))
        sections += [] if is_overlooked else [solutions.solutions(run, full)]
    sections += details.sections(run, ORIGINAL, table, full)
    for name in (each for each in run.root.sets if each != ORIGINAL):
        table = tables.clusters(run, name)
        sections.append(clusters.cluster_table(run, name, table))
        sections += details.sections(run, name, table, full)
    sections += [cautions.cautions(run, full), design.what_ran(run, full)]
    return [section for section in sections if section.items]
