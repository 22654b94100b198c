"""What a task and a chunk cost, and from that, on paper, a large study's time on many workers.

    python -m benchmarks.costs

The tasks of ten samples are timed. `benchmarks.workers` holds the same model against runs on many.
"""

import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from itertools import chain
from math import ceil, log
from unittest.mock import patch

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jostle
from benchmarks import data
from jostle.pipeline.execution import graph
from jostle.pipeline.execution.opening import open_scheduler
from jostle.pipeline.execution.progress import Progress
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.stages.summaries import MERGED_AT_ONCE
from jostle.pipeline.study.plan import lanes, make_layout
from jostle.storage.store import ORIGINAL, Store

CASES, CLUSTERS, SAMPLES, STARTS, TIMED_SAMPLES = 1_000_000, 8, 1_000, 8, 10
NETWORK = 1e9  # Bytes a second between two workers: assumed, not measured.


def task_cost(where, tasks=2_000):
    """This process's CPU seconds for an empty task. It holds the client and any Dask scheduler."""
    with open_scheduler(where, 2, Progress(False)) as scheduler:
        for _ in range(2):
            empty = graph.Graph()
            shared = empty.share(0)
            for number in range(tasks):
                empty.add(max, shared, number, work=1, then=id)
            began = time.process_time()
            scheduler.run(empty, "")
        return (time.process_time() - began) / tasks


def chunk_cost(cases, chunks=200):
    """Seconds to write, and to read, a chunk of labels in a folder."""
    labels = np.random.default_rng(0).integers(CLUSTERS, size=(1, 1, cases), dtype=np.int32)
    sizes = {"sample": chunks, "start": 1, "case": cases}
    with tempfile.TemporaryDirectory() as folder:
        store, key = Store(folder), ("sets/original", "labels")
        store.allocate(*key, sizes, {"sample": 1})
        times = [time.perf_counter()]
        for act in (
            lambda at: store.write_region(*key, at, labels),
            lambda at: store.read(*key, at),
        ):
            for row in range(chunks):
                act(slice(row, row + 1))
            times.append(time.perf_counter())
    return np.diff(times) / chunks


def timed_stages(study, table):
    """Each graph's title, and the seconds of its tasks by name."""
    stages, call, run = [], graph.call, Scheduler.run

    def timing(function, *arguments):
        began, value = time.perf_counter(), call(function, *arguments)
        stages[-1][1][function.__name__].append(time.perf_counter() - began)
        return value

    def noting(scheduler, tasks, title):
        if not tasks.nodes:
            return
        stages.append((title, defaultdict(list)))
        scheduler.workers = 2
        run(scheduler, tasks, title)
        scheduler.workers = 10  # For cutting: a task to each start and each step of the search.

    with (
        patch.object(graph, "call", timing),
        patch.object(Scheduler, "run", noting),
        tempfile.TemporaryDirectory() as folder,
    ):
        few = replace(study, resamples=TIMED_SAMPLES)
        jostle.run(few, table, store=folder, scheduler="threads", workers=2)
    return stages


def on_paper(stages, layout, clusters, workers, task, chunk):
    """A stage lasts as long as its shared work, its longest chain or its scheduling."""
    *opening, (_, refitting), (_, summing) = stages
    cases, blocks = sum(layout.cases.values()), len(list(layout.blocks()))
    graphs = [list(chain(*tasks.values())) for _, tasks in opening if tasks]
    if workers >= jostle.Study.reference_starts:  # The first start then runs beside the others.
        graphs[:2] = [graphs[0] + graphs[1]]
    reference = sum(max(sum(times) / workers, *times) for times in graphs)

    sample = sum(refitting["refit_blocks"]) / TIMED_SAMPLES
    block = sample * layout.block_samples * layout.block_starts / layout.starts
    beside = [each for name, own in refitting.items() if name != "refit_blocks" for each in own]
    shared = (sample * layout.samples + sum(beside)) / workers
    refits = max(shared, ceil(blocks / workers) * block, *beside, blocks * task)

    cut = lanes(layout.samples, layout.starts, cases)
    fits, pairs = (sum(summing[name]) / TIMED_SAMPLES for name in ("tally_fits", "tally_pairs"))
    merge = max(summing["merge"]) + 8 * cases * (2 * clusters + 3) / NETWORK
    merges = (MERGED_AT_ONCE - 1) * ceil(log(len(cut), MERGED_AT_ONCE))
    through = max((fits + pairs) * layout.samples / workers, max(fits, pairs) * len(cut[0]))
    # Each of three passes has its lanes and their merges.
    summaries = max(through + merges * merge + sum(summing["finish"]), 6 * len(cut) * task)
    parts = {
        "Reference and search": reference,
        "Refits, and what runs beside them": refits,
        "Summaries": summaries,
        # Of the starts and the challengers: each status thrice, and each objective.
        "The client's reads": 8 * blocks * chunk,
    }
    return parts | {"In all": sum(parts.values())}


def layout_for(workers, samples, cases, components, compiled):
    """The blocks into which jostle would cut the study."""
    return make_layout(
        samples, STARTS, {ORIGINAL: cases}, components, False, workers, 0.05, compiled
    )


def main():
    threads, cluster = task_cost("threads"), task_cost("processes")
    print(f"A task: {threads * 1e3:.2f} ms on threads, {cluster * 1e3:.2f} ms on a Dask scheduler.")
    chunks = {cases: chunk_cost(cases) for cases in (8, 2**18)}
    for cases, (write, read) in chunks.items():
        print(
            f"A chunk of {cases:,} labels: {write * 1e3:.2f} ms to write, {read * 1e3:.2f} to read."
        )
    pipeline = make_pipeline(StandardScaler(), jostle.GaussianMixture(CLUSTERS))
    study = jostle.Study(pipeline, resamples=TIMED_SAMPLES, starts=STARTS)
    jostle.run(study, data.groups(500, 10))
    stages = timed_stages(study, data.groups(CASES, 10))
    for title, tasks in stages:
        for name, times in tasks.items():
            print(
                f"{title}, {name}: {len(times)} tasks, {sum(times):.2f} s, at most {max(times):.2f}"
            )
    layouts = {n: layout_for(n, SAMPLES, CASES, CLUSTERS, True) for n in (2, 100, 1_000)}
    columns = {n: on_paper(stages, layouts[n], CLUSTERS, n, cluster, chunks[8][1]) for n in layouts}
    print(f"| {SAMPLES:,} x {STARTS} fits of {CASES:,} x 10, s | 2 | 100 | 1,000 |\n{'|---' * 4}|")
    for name in columns[2]:
        print(f"| {name} | {' | '.join(f'{each[name]:,.1f}' for each in columns.values())} |")


if __name__ == "__main__":
    main()
