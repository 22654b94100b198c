"""How long the command takes to start, with and without compiled kernels."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

LIBRARIES = "import gc; gc.disable(); import dask, numba, sklearn.cluster, zarr; gc.freeze()"


def timed(*arguments, **environment):
    return python("-m", "jostle", *arguments, **environment)


def python(*arguments, **environment):
    began = time.perf_counter()
    command = [sys.executable, *arguments]
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, check=True, text=True
    )
    return time.perf_counter() - began, done.stderr


def report():
    print(
        f"jostle --help: {statistics.median(timed('--help')[0] for _ in range(9)):.2f} s "
        "(under 0.5)"
    )
    with tempfile.TemporaryDirectory() as cache:
        seconds, messages = timed("demo", NUMBA_CACHE_DIR=cache)
        notice = "with" if "Compiling" in messages else "without"
        print(f"jostle demo, first run after installing: {seconds:.1f} s, {notice} the notice")
        later = statistics.median(timed("demo", NUMBA_CACHE_DIR=cache)[0] for _ in range(5))
    libraries = statistics.median(python("-c", LIBRARIES)[0] for _ in range(5))
    print(
        f"jostle demo after that: {later:.1f} s; importing its libraries alone: {libraries:.1f} s"
    )
