"""Stop promptly on Ctrl-C, SIGTERM or a hang-up, and say how to go on after any stop."""

import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def stoppable(resumable: bool) -> Iterator[None]:
    resume = " Give the same command again to continue." if resumable else ""
    # A lost scheduler is reported below in one line; Dask would add its tracebacks.
    logger = logging.getLogger("distributed.client")

    def silence(_: logging.LogRecord) -> bool:
        return False

    logger.addFilter(silence)
    numbers = [signal.SIGTERM]
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # By nohup.
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, _terminate) for number in numbers}
    try:
        yield
    except KeyboardInterrupt as stop:
        with suppress(OSError):  # The terminal has gone.
            print(f"Stopped.{resume}", file=sys.stderr, flush=True)
        # An ordinary exit would wait for the running fits. Every write is atomic, so none need end.
        os._exit(128 + (stop.args[0] if stop.args else signal.SIGINT))
    except OSError as error:
        raise OSError(f"{error}{resume}") from error
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        logger.removeFilter(silence)


def _terminate(number: int, _: object) -> None:
    raise KeyboardInterrupt(number)
