"""How often a sweep recommends the true K, and its speed beside ConsensusClusterPlus.

    python -m benchmarks.choosing [--only truths speed] [--tables 20] [--first 1000]

The speed needs R with ConsensusClusterPlus.
"""

import argparse
import subprocess
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import jostle
from benchmarks.data import groups

CASES, FEATURES = 400, 4
TRIANGLE = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])


def around(centres, shares=None):
    def draw(rng):
        own = np.asarray(centres)[rng.choice(len(centres), CASES, p=shares)]
        return rng.normal(size=(CASES, FEATURES)) + np.pad(own, ((0, 0), (0, FEATURES - 2)))

    return draw


# Distances are in standard deviations within a group.
DESIGNS = {
    "Three, 6 apart": (around(6 * TRIANGLE), 3),
    "Two pairs, 6 and 18 apart": (around([[0, 0], [0, 6], [18, 0], [18, 6]]), 4),
    "Four in a row, 6 apart": (around([[6 * at, 0] for at in range(4)]), 4),
    "Three of 60%, 28% and 12%, 6 apart": (around(6 * TRIANGLE, [0.6, 0.28, 0.12]), 3),
    "Three, 3 apart": (around(3 * TRIANGLE), 3),
    "None: a stretched Gaussian": (lambda rng: around([[0, 0]])(rng) * [4, 2, 1, 1], 1),
    "None: t with 5 degrees": (lambda rng: rng.standard_t(5, (CASES, FEATURES)), 1),
    "None: lognormal": (lambda rng: rng.lognormal(0, 0.6, (CASES, FEATURES)), 1),
    "None: uniform": (lambda rng: rng.random((CASES, FEATURES)), 1),
}


def choices(design, number, null):
    """Whether each of the recommendation, BIC and the silhouette is right; and whether none is."""
    draw, k = DESIGNS[design]
    warnings.simplefilter("ignore")
    asked = jostle.Study(jostle.GaussianMixture(2), resamples=40, starts=4)
    sweep = {"method": ["gmm", "kmeans"], "k": range(1, 7)}
    if null:
        asked, sweep = jostle.Study(jostle.KMeans(2), resamples=40, starts=4), {"k": range(2, 7)}
    values = draw(np.random.default_rng([number, list(DESIGNS).index(design)]))
    with threadpool_limits(1):
        result = jostle.run(
            asked, values, sweep=sweep, null=null, posteriors=False, scheduler="sync"
        )
    table = result.table("sweep")
    named = table.n_clusters[table.recommended].max() if table.recommended.any() else 1
    by_bic = table.n_clusters[table.bic.idxmin()] if table.bic.count() else np.nan
    return named == k, named == 1, by_bic == k, table.n_clusters[table.silhouette.idxmax()] == k


def truths(options):
    numbers = range(options.first, options.first + options.tables)
    print("| Population | Right | None | BIC right | Silhouette right |")
    with ProcessPoolExecutor(2) as pool:
        for design in (each for each in DESIGNS if not options.null or "6" not in each):
            shares = np.mean(
                list(
                    pool.map(
                        choices, *zip(*product([design], numbers, [options.null]), strict=True)
                    )
                ),
                0,
            )
            print(f"| {design} | {' | '.join(f'{each:.0%}' for each in shares)} |", flush=True)


PEER = """
library(ConsensusClusterPlus); setwd("{folder}"); x <- t(as.matrix(read.table("table.txt")))
colnames(x) <- seq_len(ncol(x))
took <- system.time(suppressMessages(ConsensusClusterPlus(
  x, maxK=8, reps=50, pItem=0.8, distance="euclidean", plot="png", seed=1)))
cat(took[["elapsed"]])
"""


def speed(_):
    table = StandardScaler().fit_transform(groups(1_000, 20, 4))

    def ours(values, folder):
        asked = jostle.Study(
            make_pipeline(jostle.Hierarchical(2)), resampling=jostle.Subsample(0.8), resamples=50
        )
        began, store = time.perf_counter(), Path(tempfile.mkdtemp(dir=folder), "run.zarr")
        options = {"sweep": {"k": range(2, 9)}, "consensus": True, "workers": 1}
        result = jostle.run(asked, values, store=store, **options)
        fitted = time.perf_counter()
        jostle.write_report(result, store.with_suffix(".html"))
        return fitted - began, time.perf_counter() - began

    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        np.savetxt(Path(folder, "table.txt"), table)
        script = ["Rscript", "-e", PEER.format(folder=Path(folder).as_posix()).strip()]
        ours(table[:100], folder)
        turns = [
            (
                float(subprocess.check_output(script, stderr=subprocess.DEVNULL)),
                *ours(table, folder),
            )
            for _ in range(3)
        ]
    theirs, run, whole = np.median(turns, axis=0)
    print("Ratios of three turns:", *(f"{each[0] / each[2]:.1f}" for each in turns))
    print(f"ConsensusClusterPlus {theirs:.1f} s; jostle {whole:.1f} s, of which the report takes")
    print(f"{whole - run:.1f} s; ratio {theirs / whole:.1f}")


def main():
    parts = {each.__name__: each for each in (truths, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--tables", type=int, default=20, help="of each population")
    parser.add_argument("--first", type=int, default=1000, help="the first table's seed")
    parser.add_argument("--null", type=int, default=0, help="with k-means alone, if not 0")
    options = parser.parse_args()
    for name in options.only:
        parts[name](options)


if __name__ == "__main__":
    main()
