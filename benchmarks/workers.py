"""How busy many real Dask workers are, on loopback, with an estimator that sleeps for a second.

    python -m benchmarks.workers [WORKERS ...]

Busy is the fits' seconds over the workers times the whole study's, with its store and summaries.
The workers have started and imported jostle before, as a standing cluster's have.
Each takes 0.4 GB. On paper is what the model of `benchmarks.costs` makes of ten samples on threads.
"""

import sys
import tempfile
import time

import numpy as np
from distributed import Client
from sklearn.base import BaseEstimator, ClusterMixin

import jostle
from benchmarks import costs
from benchmarks.data import groups
from jostle.pipeline.execution.remote import local_cluster

STARTS = 8
REFERENCE_STARTS = 20
TABLE = groups(200, 4, 3)


class Sleeper(ClusterMixin, BaseEstimator):
    """Takes three random cases for centres."""

    def __init__(self, seconds=1.0, random_state=None):
        self.seconds = seconds
        self.random_state = random_state

    def fit(self, X, y=None):
        time.sleep(self.seconds)
        self.centres_ = np.random.default_rng(self.random_state).choice(X, 3, replace=False)
        self.labels_ = self.predict(X)
        self.inertia_ = float(((X - self.centres_[self.labels_]) ** 2).sum())
        return self

    def predict(self, X):
        return ((X[:, None] - self.centres_) ** 2).sum(axis=2).argmin(axis=1)


def timed(samples, seconds, **where):
    study = jostle.Study(Sleeper(seconds), resamples=samples, starts=STARTS)
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        result = jostle.run(study, TABLE, store=folder, **where)
        return time.perf_counter() - began, result["original"].load()


def main(counts):
    task, chunk = costs.task_cost("processes"), costs.chunk_cost(8)[1]
    timed(2, 0.0, workers=2)
    stages = costs.timed_stages(jostle.Study(Sleeper(), starts=STARTS), TABLE)
    print("| Workers | B x R | Seconds | Busy | On paper, s | The same bits as two threads |")
    print("|---" * 6 + "|")
    for workers in counts:
        with local_cluster(workers) as cluster, Client(cluster, set_as_default=False) as client:
            for _ in range(3):  # So that each worker has loaded what every stage needs.
                timed(2 * workers, 0.05, scheduler=client)
            for samples in (100, 20, 12):
                took, ours = timed(samples, 1.0, scheduler=client)
                same = ours.identical(timed(samples, 0.0, workers=2)[1])
                busy = (samples * STARTS + REFERENCE_STARTS) / (workers * took)
                layout = costs.layout_for(workers, samples, len(TABLE), 0, compiled=False)
                paper = costs.on_paper(stages, layout, 3, workers, task, chunk)["In all"]
                figures = f"{took:.1f}", f"{busy:.0%}", f"{paper:.1f}"
                cells = workers, f"{samples} x {STARTS}", *figures, same
                print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])) or [24, 32])
