"""Input beyond a limit is refused, by a process that has little memory and little time."""

import gzip
import json
import re
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from jostle.errors import InputError
from jostle.storage import limits
from jostle.storage.tables.reading import read_table

# Most of these inputs would take many times the memory, or hours, to read.
CAPPED = """
import json, resource, sys
import anndata, numpy, openpyxl, psutil, scipy.sparse
from jostle import InputError, read_table

used = psutil.Process().memory_info().data
resource.setrlimit(resource.RLIMIT_DATA, (used + 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (90, 90))
sources = {path.rpartition("/")[2]: path for path in sys.argv[1:]}
sources["array"] = numpy.broadcast_to(0.0, (10**6, 10**4))
sources["sparse"] = scipy.sparse.coo_array((10**12, 3))
said = {}
for name, source in sources.items():
    try:
        read_table(source)
    except InputError as error:
        said[name] = str(error)
print(json.dumps(said))
"""
REFUSALS = {
    "large.csv": "more than 2 GiB.*Parquet",
    "large.parquet": "more than 16 GiB",
    "packed.csv.gz": "unpacks to more than 500 times",
    "long.csv.gz": "lines of data.*at most 50,000,000",
    "line.csv.gz": "line of over 16,777,216 characters",
    "wide.csv": "200,001 columns.*at most 200,000",
    "claims.npy": "file is complete",
    "long.npy": "60,000,000 cases.*at most 50,000,000",
    "nulls.parquet": "unpacks to more than 500 times",
    "repeats.parquet": "more than 16 GiB",
    "large.xlsx": "more than 1 GiB",
    "far.xlsx": "cells or more.*stray cells",
    "rows.xlsx": "rows or more",
    "dense.h5ad": "more than 16 GiB",
    "packed.h5ad": "unpacks to more than 500 times",
    "sparse.h5ad": "1,000,000,000,000 cases",
    "array": "10,000,000,000 cells",
    "sparse": "1,000,000,000,000 cases",
}


def write_text(folder):
    for name, size in (("large.csv", 3 * 2**30), ("large.parquet", 17 * 2**30)):
        with (folder / name).open("wb") as file:
            file.truncate(size)  # A hole, which takes no disk.
    (folder / "packed.csv.gz").write_bytes(gzip.compress(b"1," * 2**20) * 600)
    (folder / "long.csv.gz").write_bytes(gzip.compress(b"1\n" * 2**20) * 50)
    (folder / "line.csv.gz").write_bytes(gzip.compress(b"1," * 2**20) * 9)
    (folder / "wide.csv").write_text(("1," * 200_000 + "1\n") * 2)


def write_arrays(folder):
    with (folder / "claims.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10**3)}
        np.lib.format.write_array_header_1_0(file, header)
    np.lib.format.open_memmap(folder / "long.npy", "w+", np.float64, (60_000_000, 4))
    nulls = pa.chunked_array([pa.nulls(10**6, pa.int32())] * 40)
    pq.write_table(pa.table({"a": nulls}), folder / "nulls.parquet")
    repeats = pa.DictionaryArray.from_arrays(np.zeros(10**5, np.int32), ["a" * 500_000])
    pq.write_table(pa.table({"a": repeats}), folder / "repeats.parquet", store_schema=False)
    for name, shape in (("dense", (10**7, 10**3)), ("packed", (10**6, 10**3))):
        with h5py.File(folder / f"{name}.h5ad", "w") as file:
            file.create_dataset("X", shape, "f4", chunks=(100, 100))
    with h5py.File(folder / "sparse.h5ad", "w") as file:
        file.create_group("X").attrs["shape"] = (10**12, 3)


def write_workbooks(folder):
    book = openpyxl.Workbook()
    book.active["XFD1"] = "far"
    for row in range(2, 2000):
        book.active.cell(row, 1, 1.5)
    book.save(folder / "far.xlsx")
    with zipfile.ZipFile(folder / "far.xlsx") as source:
        for name in ("rows", "large"):
            with zipfile.ZipFile(folder / f"{name}.xlsx", "w") as target:
                for part in source.namelist():
                    content = source.read(part).replace(b'<row r="2"', b'<row r="999999999999"')
                    target.writestr(part, content)
                if name == "large":
                    target.infolist()[0].file_size = 2**31 - 1


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux caps a process's data.")
@pytest.mark.slow
def test_input_beyond_a_limit_is_refused_under_a_cap_on_memory_and_time(tmp_path):
    for write in (write_text, write_arrays, write_workbooks):
        write(tmp_path)
    paths = list(tmp_path.iterdir())
    done = subprocess.run([sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True)
    for path in paths:
        path.unlink()
    assert done.returncode == 0, done.stderr
    said = json.loads(done.stdout)
    assert {
        n: said.get(n) for n, words in REFUSALS.items() if not re.search(words, said.get(n, ""))
    } == {}


def test_a_download_stops_at_the_limit(tmp_path, monkeypatch):
    (tmp_path / "t.csv").write_text("a\n" + "1.5\n" * 100)
    assert len(read_table(f"file://{tmp_path}/t.csv")) == 100
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 99)
    with pytest.raises(InputError, match="limit for such a file"):
        read_table(f"file://{tmp_path}/t.csv")
