"""Whole studies, with their store and every summary, beside the loop on the same samples."""

import tempfile
import time
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sklearn import cluster, mixture
from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jostle
from benchmarks import data
from benchmarks.loop import run_loop

WORKERS = 2
REFERENCE_STARTS = 20
# Both sides start from k-means++ and, for mixtures, Lloyd's iterations.
MIXTURE = {"covariance_type": "full", "tol": 1e-6, "max_iter": 1000, "reg_covar": 1e-6}
KMEANS = {"tol": 1e-4, "max_iter": 300, "n_init": 1}


@dataclass
class Contest:
    title: str
    table: np.ndarray | None
    ours: object
    theirs: object
    samples: int
    starts: int
    loop_samples: int
    """The loop runs this many of the samples, and its time is scaled up by the number of fits."""
    floor: float
    aim: float
    scheduler: str = "threads"
    search: str = "off"


def contests(apogee):
    def mixtures(k):
        return jostle.GaussianMixture(k, **MIXTURE), mixture.GaussianMixture(k, **MIXTURE)

    for k in (4, 5, 6):
        plain = Contest(f"APOGEE, mixture, K = {k}", apogee, *mixtures(k), 100, 8, 12, 35, 60)
        if k == 4:
            yield plain
        yield replace(plain, title=f"{plain.title}, searched", floor=30, aim=50, search="auto")
    yield Contest(
        "200,000 x 10, mixture, K = 8", data.groups(200_000, 10), *mixtures(8), 20, 4, 5, 35, 60
    )
    yield Contest(
        "20,000 x 50, mixture, K = 8", data.groups(20_000, 50), *mixtures(8), 20, 4, 5, 7, 12
    )
    yield Contest("wine, mixture, K = 3", load_wine().data, *mixtures(3), 1000, 8, 1000, 15, 25)
    means = jostle.KMeans(6, **KMEANS), cluster.KMeans(6, **KMEANS)
    yield Contest("APOGEE, k-means, K = 6", apogee, *means, 100, 8, 100, 5, 10)
    means = jostle.KMeans(3, **KMEANS), cluster.KMeans(3, **KMEANS)
    yield Contest(
        "80 x 12,000, k-means, K = 3", data.groups(80, 12_000, 3), *means, 100, 8, 100, 3, 20
    )
    theirs = mixture.GaussianMixture(4)
    title = "APOGEE, scikit-learn's mixture"
    same = Contest(f"{title}, as on the command line", apogee, theirs, theirs, 50, 8, 50, 0.95, 1.1)
    yield replace(same, scheduler="auto")


def run_ours(
    model, table, samples, starts, keep=("draws", "objective", "n_iter"), search="off", **where
):
    """The seconds that a warm study takes, its verdict included, and its fits."""

    def once(rows, **size):
        study = jostle.Study(make_pipeline(StandardScaler(), model), **size, search=search)
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            result = jostle.run(study, rows, store=folder, **{"workers": WORKERS} | where)
            str(result)
            return time.perf_counter() - began, result.fits[list(keep)].load()

    once(table[:2000], resamples=4, starts=2, reference_starts=2)
    return once(table, resamples=samples, starts=starts, reference_starts=REFERENCE_STARTS)


def compete(contest, whole):
    size, how = (contest.samples, contest.starts), {"scheduler": contest.scheduler}
    turn = partial(run_ours, contest.ours, contest.table, *size, search=contest.search, **how)
    seconds, fits = turn()
    if seconds < 5:  # The loop is long enough to average the machine's moods out.
        seconds = float(np.median([seconds, *(turn()[0] for _ in range(4))]))
    shared = contest.samples if whole else contest.loop_samples
    references = max(1, REFERENCE_STARTS * shared // contest.samples)
    loop = run_loop(
        contest.theirs,
        contest.table,
        fits.draws.values[:shared],
        contest.starts,
        references,
        WORKERS,
    )
    total = contest.samples * contest.starts + REFERENCE_STARTS
    loop_seconds = loop.seconds * total / loop.fits
    ratio, ours = loop_seconds / seconds, fits.objective.values[:shared]
    gaps = (ours - loop.objective).mean(axis=1)
    cells = [
        contest.title,
        f"{contest.samples:,} x {contest.starts}",
        f"{seconds:.1f}",
        f"{loop_seconds:,.1f}" + f" (from {loop.fits} fits)" * (loop.fits < total),
        f"{ratio:.2f}" if ratio < 2 else f"{ratio:.1f}",
        f"{contest.floor:g}, {contest.aim:g}" + " BELOW THE FLOOR" * (ratio < contest.floor),
        f"{ours.mean():.6g}, {loop.objective.mean():.6g}",
        f"{gaps.mean():+.2g} ± {gaps.std(ddof=1) / np.sqrt(len(gaps)):.2g}",
        f"{fits.n_iter.values[:shared].mean():.0f}, {loop.iterations:.0f}",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def report(apogee, only, whole):
    print(
        "| Study | B x R | jostle, s | Loop, s | Ratio | Floor, aim | Objective: ours, loop's | "
        "Difference | Iterations |"
    )
    print("|---" * 9 + "|")
    for contest in contests(apogee):
        if contest.table is not None and only in contest.title:
            compete(contest, whole)
