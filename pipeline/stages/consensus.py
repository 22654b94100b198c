"""The tasks that build the case x case matrix, a block of rows each."""

from functools import partial
from math import ceil

import numpy as np

from jostle.pipeline.execution.graph import Graph
from jostle.storage.store import ORIGINAL, Layout, Store, cut, set_group
from jostle.tasks.arrays import NO_LABEL, NOISE, Array, Floats, Ints, Labels, Mask, ratio
from jostle.tasks.fitting.reference import number_by_size
from jostle.tasks.statistics.consensus import consensus_partition, item_consensus, matrix_rows

BLOCK_CELLS = 2**23
_GROUP = set_group(ORIGINAL)


def add_consensus(
    graph: Graph, store: Store, layouts: list[Layout], fits: Mask, chosen: Ints
) -> None:
    """The matrix of the `chosen` cases over the (sample, start) `fits`, and what follows."""
    ids = store.read(_GROUP, "case")[chosen]
    height = min(len(chosen), ceil(BLOCK_CELLS / len(chosen)))
    store.save_variables("consensus", {"case": ids, "partner": ids})
    sizes = {"case": len(chosen), "partner": len(chosen)}
    store.allocate("consensus", "coassociation", sizes, {"case": height})
    reference = store.read(_GROUP, "reference")[chosen]
    clusters = len(np.unique(reference[reference != NOISE]))
    shared = graph.share(store)
    groups = [each.prefix + _GROUP for each in layouts]
    labels = graph.add(chosen_labels, shared, groups, fits, chosen)
    blocks = cut(range(len(chosen)), height)
    tallies = [graph.add(consensus_rows, shared, labels, rows, work=1) for rows in blocks]
    save = partial(store.save_variables, "consensus")
    graph.add(finish_consensus, shared, labels, blocks, clusters, *tallies, work=1, then=save)


def chosen_labels(store: Store, groups: list[str], fits: Mask, chosen: Ints) -> Labels:
    """Task: (fit, chosen case) from the cubes in `groups`, with no label for an undrawn case."""
    pieces, height = [], store.array(_GROUP, "labels").chunks[0]
    for samples in cut(range(np.flatnonzero(fits.any(axis=1)).max(initial=0) + 1), height):
        rows = slice(samples.start, samples.stop)
        drawn = store.read("fits", "draws", rows)[:, None, chosen] > 0
        labels = np.hstack([store.read(each, "labels", rows)[..., chosen] for each in groups])
        pieces.append(np.where(drawn, labels, NO_LABEL)[fits[rows]])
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
    (partition,), tally = number_by_size([classes]), np.sum(tallies, axis=0)
    items = [item_consensus(read(slice(b.start, b.stop)), b, partition) for b in blocks]
    return {
        "partition": partition,
        "ambiguous": ratio(*tally[:2]),
        "order": order,
        "cdf": tally[2:].cumsum() / tally[2:].sum(),
        "item_consensus": np.concatenate(items),
    }
