"""Pause Python's garbage collector where it costs time and frees nothing.

Making many small objects sets it off, and it then walks every object of every imported library.
"""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uncollected() -> Iterator[None]:
    """Pause the collector, as for imports and figures: they make many objects, little garbage."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@contextmanager
def importing() -> Iterator[None]:
    """Pause the collector for a command's imports, and then exempt what they made from it.

    The libraries last as long as the process, so the collector need never walk them.
    """
    with uncollected():
        yield
        if not gc.get_freeze_count():
            gc.freeze()
            atexit.register(gc.freeze)  # This spares the last collection, as Python exits.
