"""Build the case x case matrix, a block of rows in each task, and the partition that follows."""

from collections.abc import Callable, Sequence
from functools import partial
from math import ceil

import numpy as np

from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.stages.stage import Stage
from jostle.pipeline.study.run import Run
from jostle.storage.store import ORIGINAL, Cube, Store, cut, set_group
from jostle.tasks.arrays import NO_LABEL, NOISE, Array, Floats, Ints, Labels, Mask, ratio
from jostle.tasks.fitting.reference import number_by_size
from jostle.tasks.statistics.consensus import consensus_partition, item_consensus, matrix_rows

BLOCK_CELLS = 2**23
_GROUP = set_group(ORIGINAL)


def _add_tasks(graph: Graph, runs: Sequence[Run], scheduler: Scheduler) -> None:
    for run in runs:
        assert run.questions.consensus is not None
        CONSENSUS.forget(run)
        record = partial(CONSENSUS.record, run)
        add_consensus(graph, run.cube, run.roles.counted, run.questions.consensus, then=record)


def add_consensus(
    graph: Graph, cube: Cube, fits: Mask, chosen: Ints, then: Callable[[], None] = lambda: None
) -> None:
    """Store the matrix of the `chosen` cases over the (sample, start) `fits`, and `then` say so."""
    store = cube.store
    ids = store.read(_GROUP, "case")[chosen]
    height = min(len(chosen), ceil(BLOCK_CELLS / len(chosen)))
    store.save_variables("consensus", {"case": ids, "partner": ids})
    sizes = {"case": len(chosen), "partner": len(chosen)}
    store.allocate("consensus", "coassociation", sizes, {"case": height})
    reference = store.read(_GROUP, "reference")[chosen]
    clusters = len(np.unique(reference[reference != NOISE]))

    def save(variables: dict[str, Array]) -> None:
        store.save_variables("consensus", variables)
        then()

    shared = graph.share(store)
    labels = graph.add(chosen_labels, graph.share(cube), fits, chosen)
    blocks = cut(range(len(chosen)), height)
    tallies = [graph.add(consensus_rows, shared, labels, rows, work=1) for rows in blocks]
    graph.add(finish_consensus, shared, labels, blocks, clusters, *tallies, work=1, then=save)


def chosen_labels(cube: Cube, fits: Mask, chosen: Ints) -> Labels:
    """Task: (fit, chosen case), with no label for a case that the fit's sample did not draw."""
    pieces = [np.zeros((0, len(chosen)), dtype=np.int32)]
    for rows in (each for each in cube.blocks() if fits[each].any()):
        drawn = cube.drawn(rows)[:, None, chosen]
        pieces.append(np.where(drawn, cube.labels(rows)[..., chosen], NO_LABEL)[fits[rows]])
    return np.concatenate(pieces)


def consensus_rows(store: Store, labels: Labels, rows: range) -> Floats:
    """Task: write one chunk of the matrix."""
    matrix, tally = matrix_rows(labels, rows)
    store.write_region("consensus", "coassociation", slice(rows.start, rows.stop), matrix)
    return tally


def finish_consensus(
    store: Store, labels: Labels, blocks: list[range], clusters: int, *tallies: Floats
) -> dict[str, Array]:
    """Task: the partition, in which a case is noise unless most fits that drew it cluster it."""
    clustered = (labels >= 0).sum(axis=0) > (labels == NOISE).sum(axis=0)
    read = partial(store.read, "consensus", "coassociation")
    rows = (row for block in blocks for row in read(slice(block.start, block.stop)))
    classes, order = consensus_partition(rows, clustered, clusters)
    (partition,) = number_by_size([classes])
    tally = np.sum(tallies, axis=0)
    items = [item_consensus(read(slice(b.start, b.stop)), b, partition) for b in blocks]
    return {
        "partition": partition,
        "ambiguous": ratio(*tally[:2]),
        "order": order,
        "cdf": tally[2:].cumsum() / tally[2:].sum(),
        "item_consensus": np.concatenate(items),
    }


CONSENSUS = Stage(
    "consensus",
    title="Summaries",
    needs=("refits",),
    version=1,
    add_tasks=_add_tasks,
    inputs=lambda run: {"fingerprint": run.questions.record().fingerprint},
    wanted=lambda run: run.questions.consensus is not None,
)
