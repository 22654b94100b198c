"""Time and peak memory of reading each format, at a usual size and at ten times that.

    python -m benchmarks.reading

Each file is read in a fresh process, which first reads a tiny one so that imports are not counted.
Last, a million rows of CSV are set against Arrow's own reader on one thread.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.memory import peak_bytes, resident_bytes

FEATURES = 10
# The usual number of cases for each kind of file.
USUAL = {
    "csv": 100_000,
    "csv.gz": 100_000,
    "parquet": 100_000,
    "npy": 100_000,
    "xlsx": 5_000,
    "h5ad": 20_000,
    "wide.csv": 200,
}


def write(path, cases, wide):
    """Ten features with an id and a text column; or many features; or sparse counts."""
    import pyarrow as pa
    from pyarrow import csv

    rng = np.random.default_rng(0)
    values = rng.normal(size=(cases, wide or FEATURES)).round(6)
    ids = pd.Index([f"case-{at}" for at in range(cases)], dtype=object)
    frame = pd.DataFrame(values).add_prefix("f").copy().assign(id=ids, site="north")
    if path.suffix == ".npy":
        np.save(path, values)
    elif path.suffix == ".parquet":
        frame.to_parquet(path)
    elif path.suffix == ".xlsx":
        frame.to_excel(path, index=False)
    elif path.suffix == ".h5ad":
        write_cells(path, ids, rng)
    else:
        with pa.output_stream(path) as stream:
            csv.write_csv(pa.table(frame), stream)


def write_cells(path, ids, rng, genes=20_000, each=200):
    import anndata
    from scipy import sparse

    columns = np.arange(0, genes, genes // each) + rng.integers(genes // each, size=(len(ids), 1))
    counts = rng.integers(1, 9, columns.size).astype(np.float32)
    matrix = sparse.csr_matrix((counts, columns.ravel(), np.arange(len(ids) + 1) * each))
    names = pd.Index([f"gene-{at}" for at in range(matrix.shape[1])], dtype=object)
    anndata.AnnData(matrix, pd.DataFrame(index=ids), pd.DataFrame(index=names)).write_h5ad(path)


def measure(tiny, path):
    import jostle

    def read(name):
        table = jostle.read_table(name, id=None if name.endswith(("npy", "h5ad")) else "id")
        return table.ids, table.values

    read(tiny)
    before, began = resident_bytes(), time.perf_counter()
    read(path)
    print(time.perf_counter() - began, (peak_bytes() - before) / 1e6)


def beside_arrow(cases=1_000_000, repeats=5):
    from pyarrow import csv

    import jostle

    def seconds(read):
        began = time.perf_counter()
        read()
        return time.perf_counter() - began

    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "table.csv"), cases, 0)
        for name, last in (("ASCII", ""), ("UTF-8", "1," * FEATURES + "Zoë,north\n")):
            with path.open("a", encoding="utf-8") as file:
                file.write(last)
            readers = (
                lambda: csv.read_csv(path, csv.ReadOptions(use_threads=False)),
                lambda: jostle.read_table(path, id="id").values,
            )
            arrow, ours = np.median([list(map(seconds, readers)) for _ in range(repeats)], axis=0)
            print(f"{name}: {ours:.2f} s, {ours / arrow:.1f} times Arrow's {arrow:.2f} s")


def report():
    from jostle.pipeline.execution.threads import processor

    print(f"{processor()}, {os.cpu_count()} cores")
    print("| File | Cases | Size, MB | Seconds | Added memory, MB |\n" + "|---" * 5 + "|")
    for kind, usual in USUAL.items():
        with tempfile.TemporaryDirectory() as folder:
            write(tiny := Path(folder, f"tiny.{kind}"), 20, 0)
            rows = []
            for times in (1, 10):
                # The wide table grows by its features, and the others by their cases.
                cases, wide = (usual, 2_000 * times) if "wide" in kind else (usual * times, 0)
                write(path := Path(folder, f"table.{kind}"), cases, wide)
                command = [sys.executable, "-m", "benchmarks.reading", tiny, path]
                done = subprocess.run(command, capture_output=True, check=True, text=True)
                rows.append((cases, path.stat().st_size / 1e6, *map(float, done.stdout.split())))
        cells = [
            " → ".join(format(each, spec) for each in pair)
            for pair, spec in zip(zip(*rows, strict=True), (",", ".1f", ".2f", ",.0f"), strict=True)
        ]
        print(f"| {kind} | {' | '.join(cells)} |", flush=True)
    beside_arrow()


if __name__ == "__main__":
    measure(*sys.argv[1:]) if sys.argv[1:] else report()
