"""On a small table, threads take turns at everything but the long kernel.

Every short kernel would hand Python's lock to another thread and wait to get it back, which takes
longer than the kernel. A thread that waits for its turn does not ask for that lock.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

SMALL_TABLE = 10_000
"""In cells."""

_turn, _thread = threading.Lock(), threading.local()


@contextmanager
def in_turn() -> Iterator[None]:
    """Only for jostle's own code, since a user's could hang and stop every thread."""
    with _turn:
        _thread.has_turn = True
        try:
            yield
        finally:
            _thread.has_turn = False


@contextmanager
def out_of_turn() -> Iterator[None]:
    """Let another thread have the turn, if this one has it."""
    if not getattr(_thread, "has_turn", False):
        yield
        return
    _turn.release()
    try:
        yield
    finally:
        _turn.acquire()
