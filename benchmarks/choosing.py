"""The speed of a sweep with its consensus, beside ConsensusClusterPlus, which R must have.

python -m benchmarks.choosing
"""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import jostle
from benchmarks.data import groups

PEER = """
library(ConsensusClusterPlus); setwd("{folder}"); x <- t(as.matrix(read.table("table.txt")))
colnames(x) <- seq_len(ncol(x))
took <- system.time(suppressMessages(ConsensusClusterPlus(
  x, maxK=8, reps=50, pItem=0.8, distance="euclidean", plot="png", seed=1)))
cat(took[["elapsed"]])
"""


def main():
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


if __name__ == "__main__":
    main()
