"""How long the command takes to start, with and without compiled kernels."""

import os
import statistics
import subprocess
import sys
import tempfile
import time


def timed(*arguments, **environment):
    began = time.perf_counter()
    command = [sys.executable, "-m", "jostle", *arguments]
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
        for state in ("first", "second"):
            seconds, messages = timed("demo", NUMBA_CACHE_DIR=cache)
            notice = "with" if "Compiling" in messages else "without"
            print(
                f"jostle demo, {state} run after installing: {seconds:.1f} s, {notice} the notice"
            )
