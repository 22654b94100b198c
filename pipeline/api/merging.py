"""A run with some clusters merged, summarised again from the same cube with no new fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from jostle.errors import InputError
from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.opening import open_scheduler
from jostle.pipeline.execution.progress import Progress
from jostle.pipeline.results.groups import merged_gaps
from jostle.pipeline.results.merges import merged_labels
from jostle.pipeline.results.sensitivity import CHOICES, tried_in
from jostle.pipeline.results.stored import Stored
from jostle.pipeline.stages.summaries import SUMMARIES, add_summaries
from jostle.pipeline.study.questions import Questions
from jostle.pipeline.study.roles import Roles
from jostle.pipeline.sweeps.alternatives import are_settled, save_comparison
from jostle.storage.store import ORIGINAL, Cube, Root, Store, fingerprint, set_group
from jostle.storage.store.merged import MergedStore
from jostle.storage.store.root import MergeRecord
from jostle.storage.store.variables import CHALLENGERS
from jostle.storage.wording import repeated
from jostle.tasks.arrays import NO_LABEL, Array
from jostle.tasks.statistics.joining import joined
from jostle.tasks.statistics.tally import Labelled
from jostle.tasks.status import FAILED

# These would set an unmerged solution against the joined fits.
_OF_OTHER_SOLUTIONS = ("plain_recurrence", "best_recurrence")
_OF_THE_UNMERGED = ("consensus", "sweep", "models", CHOICES)
_NOT_COPIED = ("parameters", "headline", "fate")


def merged_run(run: Stored, groups: Sequence[Sequence[int]]) -> Stored:
    """The run in which each of `groups` is one cluster. They hold every cluster's place once.

    The new run is in memory, and the store of `run` is only read. If no group has two clusters,
    it is `run` itself.
    """
    run.check_complete()
    if all(len(group) == 1 for group in groups):
        return run
    # A merged run is merged further from the fits as they were made.
    unmerged = run.unmerged
    questions = _questions(unmerged)
    record = _record(run, groups, questions)
    has_text = run.evaluation(ORIGINAL).clusters.dtype == object
    if has_text and repeated(record.names):
        raise InputError(f"Two clusters would be named {repeated(record.names)}; merge others.")

    store = MergedStore(unmerged.store)
    store.create(_root(unmerged.root, record))
    _copy_fits(unmerged, store)
    for name in unmerged.root.sets:
        stored = unmerged.evaluation(name)
        variables: dict[str, Array] = {
            "cluster": np.arange(len(groups)),
            "reference": merged_labels(unmerged, record.groups, stored["reference"]),
        }
        if has_text:
            variables["name"] = np.array(record.names, dtype=object)
        store.save_variables(stored.path, variables)
    store.save_variables(set_group(ORIGINAL), _evidence(unmerged, record.groups))
    partial_labels = _join_cube(unmerged, store, len(groups))
    _summarise(store, questions, partial_labels)
    _compare_choices(unmerged, store)
    return Stored(store)


def _record(run: Stored, groups: Sequence[Sequence[int]], questions: Questions) -> MergeRecord:
    labels = list(map(str, run.evaluation(ORIGINAL).clusters))
    before = run.root.merged
    if before:
        labels = before.labels
        groups = [[place for each in group for place in before.groups[each]] for group in groups]
    stored = run.unmerged.evaluation(ORIGINAL)
    by_size = sorted(map(sorted, groups), key=lambda group: (-stored["size"][group].sum(), group))
    asked = run.unmerged.root.questions
    lost = {
        "purity": asked.purity and not questions.known,
        "the batches": asked.batch and not questions.batch,
        "your own scores": asked.scores,
    }
    return MergeRecord(
        labels=labels,
        groups=by_size,
        reference=fingerprint(stored["reference"]),
        left_out=[name for name, is_lost in lost.items() if is_lost],
    )


def _root(root: Root, record: MergeRecord) -> Root:
    """Without what is true only of the unmerged clusters."""
    assert root.reference is not None
    changes: dict[str, Any] = {
        "merged": record,
        "reference": root.reference.model_copy(update={"disagreement": None}),
        "stages": {k: v for k, v in root.stages.items() if k not in _OF_THE_UNMERGED},
        "sweep": None,
        "lasting": [],
        "parameters": False,
        "bundle": None,
        "complete": False,
    }
    check = root.reproduction
    if check:
        lost = [at for at, group in enumerate(record.groups) if set(group) <= set(check.lost)]
        changes["reproduction"] = check.model_copy(update={"lost": lost})
    return root.model_copy(update=changes)


def _questions(run: Stored) -> Questions:
    """Those that the store holds enough to ask again. It has only the names of a user's scores."""

    def labelled(title: str | None) -> Labelled | None:
        column = run.held_columns.get(title)
        if column is None or not isinstance(column.dtype, pd.CategoricalDtype):
            return None
        codes = column.cat.codes.to_numpy(np.int64)
        return Labelled(str(title), codes, list(column.cat.categories))

    stored = run.evaluation(ORIGINAL)
    pairs = None
    if "pair_first" in stored:
        ids = pd.Index(stored["case"])
        ends = [pd.Index(stored[name]) for name in ("pair_first", "pair_second")]
        pairs = np.column_stack([ids.get_indexer(each) for each in ends])
    asked = run.root.questions
    return Questions({}, pairs, labelled(asked.batch), labelled(asked.purity), consensus=None)


def _prefixes(run: Stored) -> list[str]:
    return ["", CHALLENGERS] if run.cube.challengers else [""]


def _copy_fits(run: Stored, store: Store) -> None:
    """What is known of each fit besides its labels."""
    source = run.store
    for group in ("reference", "search", *(f"{prefix}fits" for prefix in _prefixes(run))):
        names = [n for n in source.names(group) if n not in _NOT_COPIED and store.owns(group, n)]
        if names:
            store.save_variables(group, {name: source.read(group, name) for name in names})


def _evidence(run: Stored, groups: list[list[int]]) -> dict[str, Array]:
    """A value that a cluster's cases share is known only for the clusters that stay alone."""
    stored = run.evaluation(ORIGINAL)
    variables = merged_gaps(run, groups)
    firsts = [group[0] for group in groups]
    alone = np.array([[len(group) == 1] for group in groups])
    if "tied_value" in stored:
        variables["tied_value"] = np.where(alone, stored["tied_value"][firsts], np.nan)
        variables["defining"] = alone & stored["defining"][firsts]
    if "seed_matters" in stored:
        variables["seed_matters"] = stored["seed_matters"]
    return variables


def _join_cube(run: Stored, store: Store, groups: int) -> bool:
    """Write every fit's joined labels, a block at a time. Whether a fit left cases unlabelled."""
    cube = run.cube
    sets = sorted(run.root.sets, key=lambda name: name != ORIGINAL)
    for group in (prefix + set_group(name) for prefix in _prefixes(run) for name in sets):
        array = run.store.array(group, "labels")
        sizes = dict(zip(("sample", "start", "case"), array.shape, strict=True))
        store.allocate(group, "labels", sizes, dict(zip(sizes, array.chunks, strict=True)))
        store.save_variables(group, {dim: np.arange(sizes[dim]) for dim in ("sample", "start")})
    reference = store.read(set_group(ORIGINAL), "reference")
    ends = np.cumsum([len(run.evaluation(name)["reference"]) for name in sets])
    usable = cube.read("fits", "status") != FAILED
    partial_labels = False
    for rows in cube.blocks():
        labels = np.concatenate([cube.labels(rows, name) for name in sets], axis=2)
        drawn = cube.drawn(rows)
        for row, start in np.argwhere(usable[rows]):
            partial_labels |= NO_LABEL in labels[row, start]
            labels[row, start] = joined(labels[row, start], reference, drawn[row], groups)
        for name, of_set in zip(sets, np.split(labels, ends[:-1], axis=2), strict=True):
            for group, part in cube.by_group(set_group(name), {"labels": of_set}).items():
                store.write_region(group, "labels", rows, part["labels"])
    return partial_labels


def _summarise(store: Store, questions: Questions, partial_labels: bool) -> None:
    cube = Cube(store)
    graph = Graph()
    add_summaries(graph, cube, Roles.of(cube), questions, None, partial_labels=partial_labels)
    with open_scheduler("threads", None, Progress(None)) as scheduler:
        scheduler.run(graph, SUMMARIES.title)
    for name in _OF_OTHER_SOLUTIONS:
        store.drop(set_group(ORIGINAL), name)
    store.finish(questions=questions.record())


def _compare_choices(run: Stored, store: Store) -> None:
    """Set the same alternatives against the merged clusters, if the run has tried any."""
    tried = tried_in(run)
    if tried and are_settled(run.store, tried):
        with open_scheduler("threads", None, Progress(None)) as scheduler:
            save_comparison(store, tried, scheduler)
