"""The graph's size and the client's memory, for 10,000 and 100,000 fits on two worker processes.

python -m benchmarks.many_fits
"""

import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import cloudpickle
import psutil
from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jostle
from benchmarks.memory import peak_bytes
from jostle.pipeline.execution.remote import Distributed, client_for


def study(samples):
    graphs, memory, compute = [], [], Distributed._compute

    def noting(self, graph, finished):
        graphs.append((len(graph.with_ends()[0]), len(cloudpickle.dumps(graph.nodes))))
        compute(self, graph, finished)
        memory.append(psutil.Process().memory_info().rss)

    Distributed._compute = noting
    pipeline = make_pipeline(StandardScaler(), jostle.GaussianMixture(3))
    with client_for("processes", 2) as client, tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        jostle.run(
            jostle.Study(pipeline, resamples=samples),
            load_wine().data,
            store=folder,
            scheduler=client,
        )
        seconds = time.perf_counter() - began
    tasks, size = map(max, zip(*graphs, strict=True))
    before, after = memory[-3] / 1e6, memory[-2] / 1e6
    return (
        f"| {8 * samples:,} | {seconds:.0f} | {tasks} | {size / 1e6:.2f} | {before:.0f} | "
        f"{after:.0f} | {peak_bytes() / 1e6:.0f} |"
    )


if __name__ == "__main__":
    print(
        "| Fits | Seconds | Most tasks in a graph | Largest graph, MB | Client before the refits, "
        "MB | After them | Peak |"
    )
    print("|---" * 7 + "|")
    for samples in (1_250, 12_500):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            print(pool.submit(study, samples).result(), flush=True)
