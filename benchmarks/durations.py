"""Hold the dry run's estimate of time against each study's real time, on two threads.

python -m benchmarks.durations --data FOLDER
"""

import argparse
import tempfile
import time
import warnings
from pathlib import Path

from sklearn import cluster, mixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jostle
from benchmarks import data
from jostle.pipeline.api.preparing import prepare
from jostle.pipeline.execution.duration import seconds_by_trial
from jostle.storage.store import Store

WORKERS = 2


def studies(folder):
    """Each one's title, estimator, table and other arguments of `run`."""

    def scaled(model):
        return make_pipeline(StandardScaler(), model)

    yield "k-means, 50,000 x 10", scaled(jostle.KMeans(8)), data.groups(50_000, 10), {}
    yield "Ward, 4,000 x 10", scaled(jostle.Hierarchical(4, "ward")), data.groups(4_000, 10), {}
    yield "Leiden, 5,000 x 30", jostle.Leiden(), data.groups(5_000, 30, 12, 6), {}
    if folder is None:
        print("The real tables were left out: give their folder with --data.")
        return
    apogee = data.apogee(folder / "apogee_dr19.parquet")
    quakes = jostle.read_table(folder / "quakes.csv")
    yield "APOGEE, mixture", scaled(jostle.GaussianMixture(5)), apogee, {}
    yield "APOGEE, HDBSCAN", scaled(cluster.HDBSCAN(50, copy=True)), apogee[:5_000], {}
    yield "Quakes, scikit-learn's mixture", scaled(mixture.GaussianMixture(5)), quakes, {}
    sweep = {"sweep": {"k": range(2, 9)}, "null": 2}
    yield "Quakes, a sweep with null tables", scaled(jostle.GaussianMixture(2)), quakes, sweep


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="with apogee_dr19.parquet and quakes.csv")
    warnings.simplefilter("ignore")
    print("| Study | Estimate, s | Real, s | Real / estimate |\n|---|---|---|---|")
    for title, estimator, table, more in studies(parser.parse_args().data):
        study = jostle.Study(estimator)
        with tempfile.TemporaryDirectory() as folder:
            estimate = seconds_by_trial(prepare(study, table, **more).into(Store(folder)), WORKERS)
            began = time.perf_counter()
            jostle.run(study, table, store=folder, workers=WORKERS, **more)
            real = time.perf_counter() - began
        print(f"| {title} | {estimate:.0f} | {real:.0f} | {real / estimate:.1f} |", flush=True)


if __name__ == "__main__":
    main()
