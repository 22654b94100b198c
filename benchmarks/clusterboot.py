"""R's clusterboot on the same table, one process against one worker."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from sklearn.datasets import load_wine

import jostle
from benchmarks.studies import run_ours

# clusterboot fits once to all cases and once to each sample.
SCRIPT = """
suppressMessages({{library(fpc); library(mclust)}})
x <- scale(as.matrix(read.table("{table}")))
took <- system.time(clusterboot(x, B={samples}, multipleboot=TRUE, count=FALSE, seed=1, {method}))
cat(took[["elapsed"]] / ({samples} + 1))
"""


def has_r():
    check = ["Rscript", "-e", "library(fpc); library(mclust)"]
    return shutil.which("Rscript") and subprocess.run(check, capture_output=True).returncode == 0


def report(apogee):
    if not has_r():
        print(
            "clusterboot was left out: it needs R with fpc and mclust (r-cran-fpc, r-cran-mclust)."
        )
        return
    name, table, k = ("wine", load_wine().data, 3) if apogee is None else ("APOGEE", apogee, 6)
    methods = [
        (
            "mixture",
            jostle.GaussianMixture(k),
            f'clustermethod=noisemclustCBI, G={k}, modelNames="VVV"',
            4,
        ),
        ("k-means", jostle.KMeans(k), f"clustermethod=kmeansCBI, krange={k}, runs=1", 50),
    ]
    print(
        "| Study, one core | jostle, ms a fit | clusterboot, ms a fit | Ratio |\n"
        + "|---" * 4
        + "|"
    )
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(path := Path(folder, "table.txt"), table)
        for title, model, method, samples in methods:
            script = SCRIPT.format(table=path.as_posix(), samples=samples, method=method)
            theirs = float(
                subprocess.run(
                    ["Rscript", "-e", script.strip()], capture_output=True, check=True
                ).stdout
            )
            ours = run_ours(model, table, 100, 1, workers=1)[0] / 120
            print(
                f"| {name}, {title}, K = {k} | {1e3 * ours:.1f} | {1e3 * theirs:,.0f} | "
                f"{theirs / ours:.1f} |",
                flush=True,
            )
