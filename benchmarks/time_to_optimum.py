"""Seconds to reach the best-known optimum nine times in ten, beside scikit-learn.

    python -m benchmarks.time_to_optimum --data FOLDER

FOLDER is as for `benchmarks.optima`. Both sides have two workers and one tolerance. jostle runs its
default reference and search. Each of scikit-learn's initialisations is given many single starts,
whose share of hits says how many it needs, and the quickest initialisation stands for it.
"""

import argparse
import time
import warnings
from math import ceil, log
from pathlib import Path

from joblib import Parallel, delayed
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale

from benchmarks.optima import RECORDED, ours, tables

STARTS = {("crabs", 4): 600, ("quakes", 5): 300, ("APOGEE", 4): 60}
INITIALISATIONS = ("kmeans", "k-means++", "random", "random_from_data")
NEAR, SEEDS, WORKERS = 2.0, 20, 2


def single_start(X, k, initialisation, seed):
    model = GaussianMixture(k, init_params=initialisation, tol=1e-6, max_iter=1000)
    with warnings.catch_warnings(action="ignore"):
        model.set_params(random_state=seed).fit(X)
    return model.score(X) * len(X)


def seconds_needed(hits, tries, each):
    """Without a hit it is a lower bound, from the highest rate that gives none one time in 20."""
    rate = hits / tries if hits else 1 - 0.05 ** (1 / tries)
    return each * (1 if rate == 1 else ceil(log(0.1) / log(1 - rate)))


def scikit_learn(values, k, best, starts):
    X, rows = scale(values), []
    with Parallel(WORKERS) as parallel:
        parallel(delayed(single_start)(X[:50], 1, "random", seed) for seed in range(4 * WORKERS))
        for name in INITIALISATIONS:
            began = time.perf_counter()
            ends = parallel(delayed(single_start)(X, k, name, seed) for seed in range(starts))
            each, hits = (time.perf_counter() - began) / starts, sum(e > best - NEAR for e in ends)
            rows.append((seconds_needed(hits, starts, each), name, hits))
    return rows


def searches(values, k, best):
    ours(values, k, "VVV", SEEDS)
    began = time.perf_counter()
    hits = sum(ours(values, k, "VVV", seed)[0] > best - NEAR for seed in range(SEEDS))
    each = (time.perf_counter() - began) / SEEDS
    return each if hits >= 0.9 * SEEDS else seconds_needed(hits, SEEDS, each), hits


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    every = tables(parser.parse_args().data)
    print("| Table | K | jostle, s | Its hits | scikit-learn, s | By | Its hits | Ratio | All |")
    print("|---" * 9 + "|")
    for (name, k), starts in STARTS.items():
        if name not in every:
            continue
        best = RECORDED[name, k, "VVV"]
        seconds, own = searches(every[name], k, best)
        rows = scikit_learn(every[name], k, best, starts)
        theirs, initialisation, hits = min(rows)
        over = "" if hits else "over "
        print(
            f"| {name} | {k} | {seconds:.2f} | {own} of {SEEDS} | {over}{theirs:.1f} | "
            f"{initialisation} | {hits} of {starts} | {over}{theirs / seconds:.1f} | "
            f"{', '.join(f'{n} {h} hits, {s:.1f} s' for s, n, h in rows)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
