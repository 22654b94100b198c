"""Hold the dry run's estimate of memory against each command's real peak. Linux only.

python -m benchmarks.plans
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

MOST = 1.5
SMALL = "--resamples 4 --starts 2 --reference-starts 2"


def table(cases, features, gaps=0.0, labels=0):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(cases, features)) + 4 * rng.integers(3, size=(cases, 1))
    values[rng.random(values.shape) < gaps] = np.nan
    frame = pd.DataFrame(values).add_prefix("x")
    return frame.assign(label=[f"g{i % labels}" for i in range(cases)]) if labels else frame


SHAPES = {
    "200 x 4, the default study": ((200, 4), "-k 3"),
    "The same, compiling": ((200, 4), "-k 3"),
    "500,000 x 20": ((500_000, 20), f"-k 3 {SMALL}"),
    "Ward, 12,000 cases": ((12_000, 4), f"--method ward -k 3 {SMALL}"),
    "5,000 reference labels, 10,000 cases": (
        (10_000, 4, 0, 5_000),
        f"--method kmeans -k 3 --reference label {SMALL}",
    ),
    "K = 1,000, 20,000 cases": ((20_000, 4), f"--method kmeans -k 1000 --search off {SMALL}"),
    "Imputed, with a null, 60 x 20,000": (
        (60, 20_000, 0.05),
        f"--method kmeans -k 3 --missing impute --null 1 {SMALL}",
    ),
    "Imputed, with a null, 3,000 x 2,000": (
        (3_000, 2_000, 0.05),
        f"--method kmeans -k 3 --missing impute --null 1 --search off {SMALL}",
    ),
    "Full covariances, 600 features, K = 40": (
        (700, 600),
        "-k 40 --search off --resamples 2 --starts 2 --reference-starts 1",
    ),
    "Full covariances, 400 features, K = 4, searched": ((450, 400), f"-k 4 {SMALL}"),
    "HDBSCAN under cosine, 7,000 cases": (
        (7_000, 5),
        "--method hdbscan --set metric=cosine --resamples 2 --no-report",
    ),
    "Consensus of 10,000 cases": ((10_000, 4), f"--method kmeans -k 3 --consensus {SMALL}"),
}


def measure(folder, flags, compiling):
    command = [sys.executable, "-m", "jostle", "run", "t.parquet", "--out=run.zarr", "--workers=1"]
    command += flags.split()
    plan = subprocess.run([*command, "--dry-run"], cwd=folder, capture_output=True, text=True)
    size, unit = re.search(r"about ([\d.,]+) (.)B per worker", plan.stdout).groups()
    environment = os.environ | ({"NUMBA_CACHE_DIR": folder} if compiling else {})
    with Path(folder, "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        peak = 0
        while process.poll() is None:  # getrusage's peak would begin at this process's own.
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max([peak, *map(int, re.findall(r"VmHWM:\s*(\d+)", status))])
            time.sleep(0.02)
    assert process.returncode == 0, Path(folder, "log").read_text()
    return float(size.replace(",", "")) * {"M": 1e6, "G": 1e9}[unit], 1024 * peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a part of the rows' names")
    only, worst = parser.parse_args().only, 0
    print("| Study | Estimate, MB | Peak, MB | Peak / estimate |\n|---|---|---|---|")
    for title, (shape, flags) in SHAPES.items():
        if re.search(only, title):
            with tempfile.TemporaryDirectory() as folder:
                table(*shape).to_parquet(Path(folder, "t.parquet"))
                estimate, peak = measure(folder, flags, "compiling" in title)
            worst = max(worst, peak / estimate)
            cells = f"{estimate / 1e6:,.0f} | {peak / 1e6:,.0f} | {peak / estimate:.2f}"
            print(f"| {title} | {cells} |", flush=True)
    sys.exit(f"A peak is over {MOST} times its estimate." if worst > MOST else 0)


if __name__ == "__main__":
    main()
