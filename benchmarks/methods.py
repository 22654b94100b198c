"""Medoids, latent classes and Leiden beside their peers, on one core each.

    python -m benchmarks.methods [--only pam lca leiden agreement cells] [--pbmc FILE]

The peers are R's fpc, stepmix and scanpy, which are not among jostle's extras. jostle's time is
that of a whole study, with the reference, the store and every summary but no search, over its fits.
"""

import argparse
import resource
import subprocess
import tempfile
import time
import warnings
from itertools import combinations, product
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

import jostle
from benchmarks.data import groups

CLUSTERBOOT = """
suppressMessages(library(fpc)); x <- as.matrix(read.table("{table}"))
took <- system.time(clusterboot(x, B=19, clustermethod=claraCBI, k=6, usepam=TRUE, count=FALSE))
cat(took[["elapsed"]] / 20)
"""


def timed(call, *arguments, **options):
    began = time.perf_counter()
    made = call(*arguments, **options)
    return time.perf_counter() - began, made


def study(model, table, resamples, starts, **more):
    """Seconds for a sample, with the reference as one more, and the result."""
    asked = {"starts": starts, "reference_starts": starts, "search": "off", **more}
    jostle.run(jostle.Study(model, resamples=2, **asked), table[:300], workers=1)
    with tempfile.TemporaryDirectory() as folder:
        whole = jostle.Study(model, resamples=resamples, **asked)
        took, result = timed(jostle.run, whole, table, workers=1, store=Path(folder, "run"))
        return took / (resamples + 1), result.fits.load()


def row(title, ours, theirs, note=""):
    print(f"| {title} | {ours:.3f} | {theirs:.3f} | {theirs / ours:.1f} | {note} |", flush=True)


def pam(_):
    table = groups(2_000, 10, 6)
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(path := Path(folder, "table.txt"), table)
        script = ["Rscript", "-e", CLUSTERBOOT.format(table=path.as_posix()).strip()]
        theirs = float(subprocess.run(script, capture_output=True, check=True).stdout)
    scheme = jostle.Bootstrap(repeats=False)
    for starts in (1, 8):
        ours, _ = study(jostle.KMedoids(6, "euclidean"), table, 100, starts, resampling=scheme)
        row(f"PAM, 2,000 x 10, K = 6, {starts} a sample; clusterboot", ours / starts, theirs)


def lca(_):
    from stepmix import StepMix

    rng = np.random.default_rng(0)
    table = (
        rng.random((5_000, 20)) < rng.uniform(0.1, 0.9, (4, 20))[rng.integers(4, size=5_000)]
    ) * 1.0
    ours, fits = study(jostle.LatentClass(4), table, 100, 8)
    took, lead = [], []
    for sample, start in product(range(10), range(4)):
        drawn = (weights := fits.draws.values[sample]) > 0
        model = StepMix(4, measurement="binary", abs_tol=1e-6, progress_bar=0, random_state=start)
        took.append(timed(model.fit, table[drawn], sample_weight=weights[drawn])[0])
        took[-1] += timed(model.predict_proba, table)[0]
        lead.append(fits.objective.values[sample, start] - model.lower_bound_)
    note = f"log-likelihood {np.mean(lead):+.4f} a case"
    row("Latent classes, 5,000 x 20 binary, K = 4; StepMix", ours / 8, np.mean(took), note)


def scanpy_starts(table, seeds):
    import anndata
    import scanpy

    cells = anndata.AnnData(obsm={"X_pca": table})
    scanpy.pp.neighbors(cells, n_neighbors=15, use_rep="X_pca", transformer="sklearn")
    for seed in seeds:
        scanpy.tl.leiden(
            cells, flavor="igraph", n_iterations=2, random_state=seed, key_added=str(seed)
        )
    return [cells.obs[str(seed)].to_numpy() for seed in seeds]


def leiden(_):
    table, scheme = groups(20_000, 30, 12, 6), jostle.Subsample(0.8, scale_counts=False)
    ours, fits = study(jostle.Leiden(), table, 20, 4, resampling=scheme)
    scanpy_starts(table[:9_000], [0])
    theirs = [
        timed(scanpy_starts, table[draws > 0], range(4))[0] for draws in fits.draws.values[:3]
    ]
    row("Leiden, 20,000 x 30, a sample with 4 starts; scanpy", ours, np.mean(theirs))


def agreement(pbmc):
    tables = {"5,000 x 30, overlapping": groups(5_000, 30, 12, 4)}
    if pbmc:
        tables["pbmc"] = jostle.read_table(pbmc, matrix="X_pca").values
    for name, table in tables.items():
        theirs = scanpy_starts(table, range(10))
        ours = [jostle.Leiden(random_state=seed).fit_predict(table) for seed in range(10)]
        pairs = product(ours, theirs), combinations(theirs, 2)
        across, within = (np.mean([adjusted_rand_score(*pair) for pair in each]) for each in pairs)
        print(f"{name}: mean ARI {across:.3f} with scanpy, and {within:.3f} between its own seeds")


def cells(_):
    asked = jostle.Study(jostle.Leiden(), resamples=4, starts=2, reference_starts=2)
    with tempfile.TemporaryDirectory() as folder:
        took, _ = timed(jostle.run, asked, groups(200_000, 30, 12, 6), workers=2, store=folder)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"200,000 cells, 4 x 2 fits on two workers: {took:.0f} s and {peak:.2f} GB at the peak")


def main():
    parts = {each.__name__: each for each in (cells, pam, lca, leiden, agreement)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--pbmc", help="scanpy's pbmc68k_reduced.h5ad; left out without it")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.only:
        with threadpool_limits(1):
            parts[name](options.pbmc)


if __name__ == "__main__":
    main()
