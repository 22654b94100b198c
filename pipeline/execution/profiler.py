"""Keep Dask's profiler from freezing a process under Python 3.11.

It calls `sys._current_frames` a hundred times a second. In 3.11 that call can set off the garbage
collector while it holds a lock which the collector then waits for (CPython's gh-106883).
"""

import sys
import threading
from functools import cache
from types import FrameType

from jostle._collecting import uncollected


@cache
def guard_profiler() -> None:
    """From now on, this process pauses the collector for that call."""
    if sys.version_info >= (3, 12):
        return
    current_frames = sys._current_frames
    lock = threading.RLock()  # Or one caller could end the pause of another.

    def guarded() -> dict[int, FrameType]:
        with lock, uncollected():
            return current_frames()

    sys._current_frames = guarded
