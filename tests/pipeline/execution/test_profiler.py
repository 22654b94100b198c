"""Without the guard, this script never ends under Python 3.11.7."""

import subprocess
import sys

SCRIPT = """
import gc, sys, threading
from jostle.pipeline.execution.profiler import guard_profiler

guard_profiler()

def frames():
    return sys._current_frames()

for turn in range(400):
    gc.disable()
    garbage = [threading.local()]
    garbage.append(garbage)
    del garbage
    gc.set_threshold(gc.get_count()[0] + turn % 20)
    gc.enable()
    assert threading.get_ident() in frames() and gc.isenabled()
"""


def test_the_profilers_call_cannot_meet_the_collector():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True, timeout=60)
