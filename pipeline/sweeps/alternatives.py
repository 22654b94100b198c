"""Fit a study's alternatives, each as a run on its first samples, and set them against it.

An optimiser's luck must not be booked to a choice. So a mixture, latent classes or k-means begins
at the study's own clusters, and leaves that optimum only if the plain starts or a brief search
clearly beat it. If the study's reference need not be its best fit, as with your own labels, the
study is also run unchanged in this way. A cluster that even that lacks is not judged, and
`survives` is missing. Other methods get the study's starts, and their luck is within the band.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.results.sensitivity import CHOICES, UNCHANGED, Tried
from jostle.pipeline.stages.reference import REFERENCE
from jostle.pipeline.stages.refits import REFITS
from jostle.pipeline.stages.stage import advance, is_finished
from jostle.pipeline.study.choices import Alternative
from jostle.pipeline.study.roles import Roles
from jostle.pipeline.study.run import Run
from jostle.pipeline.study.study import Search
from jostle.pipeline.study.sweep import Setting
from jostle.storage.store import ORIGINAL, Cube, Store, fingerprint, records, set_group, variables
from jostle.storage.store.store import SETTINGS
from jostle.tasks.arrays import Labels, Mask, known_mean
from jostle.tasks.statistics.jaccard import jaccard
from jostle.tasks.statistics.joining import joined
from jostle.tasks.statistics.overlap import reference_codes
from jostle.tasks.statistics.succession import Succession, mutual_disagreement

VERSION = 1
STAGES = (REFERENCE, REFITS)
_TABLE = set_group(ORIGINAL)


def run_for(main: Run, alternative: Alternative, samples: int, lead: Labels) -> Run:
    """`main` is the study in its own store, and `lead` its reference."""
    design = alternative.design
    search: Search = "off" if design.usual_search == "off" else "adopt"
    design = replace(design, study=replace(design.study, search=search))
    key = fingerprint([Setting({}, design).key, alternative.left_out, fingerprint(lead)])[:16]
    store = main.store.setting(key)
    root = store.root_if_any()
    study = replace(design.study, resamples=max(samples, root.resamples if root else 0))
    run = main.child(key, replace(design, study=study), store)
    return replace(run, lead=lead, left_out=alternative.left_out)


def fit_alternatives(runs: Sequence[Run], scheduler: Scheduler) -> None:
    """Do what their stores lack. One that cannot be fitted has a `failure`, and no store."""
    due = [run for run in runs if not is_finished(run, STAGES)]
    for run in due:
        if run.store.root_if_any() is None:
            run.main.store.write_group(SETTINGS, {})
            run.store.create(run.bare_root())
    advance(due, STAGES, scheduler)
    for run in due:
        if run.failure is None:
            run.store.finish(tidy=False)  # Packing would take as long as a quick method's fits.
        else:
            run.main.store.drop(SETTINGS, run.name)


def is_whole(home: Store, tried: Tried) -> bool:
    """Whether its store is finished. A repair, or a kill while it grew, leaves it unfinished."""
    root = home.setting(tried.key).root_if_any()
    return root is not None and root.complete


def are_settled(subject: Store, tried: Sequence[Tried]) -> bool:
    """Whether each alternative of a study or of a setting has either failed or is whole."""
    home = subject.parent or subject
    return all(each.message or is_whole(home, each) for each in tried)


def save_comparison(subject: Store, tried: Sequence[Tried], scheduler: Scheduler) -> None:
    """The stage "choices", in the finished store of a study, a setting or a merged run."""
    study = getattr(subject, "unmerged", subject)
    home = study.parent or study
    clusters = subject.array(_TABLE, "cluster").shape[0]
    sizes = {"choice": len(tried), "cluster": clusters}
    table: dict[str, Any] = {
        name: variables.CHOICES[name].blank(sizes)
        for name in ("samples", "disagreement", "jaccard", "fate", "partner")
    }
    table["samples"][:] = 0

    def keep(place: int, row: dict[str, Any]) -> None:
        for name, value in row.items():
            table[name][place] = value

    # Where the study's fits are not the best, the alternatives' are set against some that are.
    controls = (home.setting(t.key) for t in tried if t.name == UNCHANGED and not t.message)
    baseline = Cube(next(controls, study))
    graph = Graph()
    shared = [graph.share(each) for each in (subject, baseline, Roles.of(baseline).counted)]
    for place, each in enumerate(tried):
        if not each.message:
            other = graph.share(home.setting(each.key))
            graph.add(compare, *shared, other, work=1, then=partial(keep, place))
    scheduler.run(graph, "Choices")
    groups = {CHOICES: table | Tried.as_variables(tried)}
    records.replace_in_finished(subject, CHOICES, VERSION, [REFERENCE.name], groups)


def compare(subject: Store, baseline: Cube, counted: Mask, other: Store) -> dict[str, Any]:
    """Task: what becomes of the subject's clusters in one alternative, and how far its fits lie."""
    reference = subject.read(_TABLE, "reference")
    clusters = subject.read(_TABLE, "cluster")
    is_merged = subject.root().merged is not None

    def as_subject(labels: Labels, drawn: Mask) -> Labels:
        return joined(labels, reference, drawn, len(clusters)) if is_merged else labels

    every_case = np.ones(len(reference), dtype=bool)
    labels = as_subject(other.read(_TABLE, "reference"), every_case)
    codes = reference_codes(reference, clusters)
    became = Succession.of(codes, labels + 1, (len(clusters) + 1, max(2, labels.max() + 2)))
    overlaps = jaccard(became.table)
    # (cluster, other): the other's cases in the cluster's best match.
    company = became.table[1:, 1:][:, overlaps.argmax(axis=1)].T * (1 - np.eye(len(clusters)))

    cube = Cube(other)
    own = _headline_labels(cube, Roles.of(cube).counted)
    apart = []
    for sample, pair in enumerate(zip(own, _headline_labels(baseline, counted), strict=False)):
        if any(each is None for each in pair):
            continue
        drawn = baseline.drawn(slice(sample, sample + 1))[0] if is_merged else every_case
        both = np.stack([as_subject(each, drawn) for each in pair])
        apart.append(mutual_disagreement(both)[0, 1])
    return {
        "samples": cube.samples,
        "disagreement": known_mean(np.array(apart)),
        "jaccard": overlaps.max(axis=1),
        "fate": became.fates,
        "partner": np.where(company.any(axis=1), company.argmax(axis=1), -1),
    }


def _headline_labels(cube: Cube, counted: Mask) -> Iterator[Any]:
    """For each sample, the labels of the first fit that stands for it, or None if all failed."""
    for rows in cube.blocks():
        for labels, fits in zip(cube.labels(rows), counted[rows], strict=True):
            yield labels[fits.argmax()] if fits.any() else None
