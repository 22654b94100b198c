"""Stop promptly on Ctrl-C or SIGTERM, and say how to go on after any stop."""

import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def stoppable(resumable: bool) -> Iterator[None]:
    resume = " Give the same command again to continue." if resumable else ""
    # A lost scheduler is reported below in one line; Dask would add its tracebacks.
    logger, silence = logging.getLogger("distributed.client"), lambda _: False
    logger.addFilter(silence)
    before = signal.signal(signal.SIGTERM, _terminate)
    try:
        yield
    except KeyboardInterrupt as stop:
        print(f"Stopped.{resume}", file=sys.stderr, flush=True)
        # An ordinary exit would wait for the running fits. Every write is atomic, so none need end.
        os._exit(128 + (stop.args[0] if stop.args else signal.SIGINT))
    except OSError as error:
        raise OSError(f"{error}{resume}") from error
    finally:
        signal.signal(signal.SIGTERM, before)
        logger.removeFilter(silence)


def _terminate(number: int, _: object) -> None:
    raise KeyboardInterrupt(number)
