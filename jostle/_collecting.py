"""Python's collector walks all that the libraries hold whenever many small objects are made."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uncollected() -> Iterator[None]:
    """For imports and figures, which make many objects and little garbage."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@contextmanager
def importing() -> Iterator[None]:
    """A command's libraries last as long as its process, and need never be walked again."""
    with uncollected():
        yield
        if not gc.get_freeze_count():
            gc.freeze()
            atexit.register(gc.freeze)  # Nor need anything be, on the way out.
