"""What a child process must do that a process pool does not."""

import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from numba.core import compiler_lock
from services import wait_for

from jostle.pipeline.execution.isolation import (
    CrashedError,
    KilledError,
    call_isolated,
    close_idle,
)

pytestmark = pytest.mark.slow

HANGING_PARENT = """
import os, time
from jostle.pipeline.execution.isolation import call_isolated

def hang():
    print(os.getpid(), flush=True)
    time.sleep(100)

call_isolated(hang, limit=None, fresh=True)
"""


@pytest.mark.parametrize(
    ("number", "error"), [(signal.SIGSEGV, CrashedError), (signal.SIGTERM, KilledError)]
)
def test_a_crash_is_told_from_a_kill(number, error):
    with pytest.raises(error, match=signal.strsignal(number)):
        call_isolated(signal.raise_signal, number, limit=None, fresh=True)


def test_compiling_does_not_count_towards_the_time_limit():
    def compile_slowly():
        with compiler_lock.global_compiler_lock:
            time.sleep(1.5)
        return "done"

    try:
        assert call_isolated(compile_slowly, limit=1, fresh=True) == "done"
        with pytest.raises(TimeoutError):
            call_isolated(time.sleep, 1.5, limit=1, fresh=False)
    finally:
        close_idle()


def test_a_child_that_hangs_ends_when_its_parent_is_killed():
    command = [sys.executable, "-W", "ignore", "-c", HANGING_PARENT]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as parent:
        try:
            child = psutil.Process(int(parent.stderr.readline()))  # A child prints to stderr.
        finally:
            parent.kill()

    def has_ended():
        with suppress(psutil.NoSuchProcess):
            return child.status() == psutil.STATUS_ZOMBIE
        return True

    assert wait_for(has_ended, seconds=20)
