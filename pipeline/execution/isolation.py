"""Call a function in a child process, which may crash or be killed while this one goes on.

The child is a plain subprocess. Dask's workers are daemons, in which multiprocessing refuses to
start a child, and so do loky, pebble and concurrent.futures, which are built on it.

A request is a pickled function with its arguments. A reply is a pickled pair: ("returned", value),
("raised", error), or before those ("clock", whether the time from now on counts to the limit).
"""

import atexit
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import IO, Any

import cloudpickle
from numba.core import event

from jostle.errors import MachineError, accident
from jostle.pipeline.execution.threads import one_thread

IDLE_SECONDS = 60
"""A child ends after this long without a request."""

_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGHUP", "SIGBUS", "SIGXCPU", "SIGXFSZ")
"""The signals that the system sends for want of memory, time or disk. A bug causes others."""

_idle: list["_Child"] = []


class CrashedError(Exception):
    """The function crashed the child, as with a segmentation fault."""


class KilledError(MachineError):
    """The child was ended from outside."""


def call_isolated(
    function: Callable[..., Any], *arguments: Any, limit: float | None, fresh: bool
) -> Any:
    """Give the result of `function(*arguments)` from a child: a new one if `fresh`.

    Raises TimeoutError after `limit` seconds, not counting imports and compilation. If the child
    dies, raises CrashedError or KilledError.
    """
    request = cloudpickle.dumps((function, arguments))
    child = _Child() if fresh else _idle_child()
    try:
        kind, value = child.ask(request, limit)
    except BaseException:
        child.close()
        raise
    _idle.append(child)  # It is kept for the next call, since starting one takes seconds.
    if kind == "raised":
        raise value
    return value


def _idle_child() -> "_Child":
    """An idle child that is still running, or else a new one."""
    while True:
        try:
            child = _idle.pop()  # Another thread could empty the list between a look and a pop.
        except IndexError:
            return _Child()
        if child.process.poll() is None:
            return child
        child.close()


@atexit.register
def close_idle() -> None:
    """End the children that are waiting for a request."""
    with suppress(IndexError):
        while True:
            _idle.pop().close()


class _Child:
    """The parent's handle on a process that runs `serve`."""

    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C must not look like a crash.
        )
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        self.requests = self.process.stdin
        self.replies = _listen(self.process.stdout)

    def ask(self, request: bytes, limit: float | None) -> tuple[str, Any]:
        """Send a request, and wait for its last reply."""
        with suppress(OSError):  # If it is dead, the replies will say so.
            _send(self.requests, request)
        seconds_left = limit
        clock_runs = False  # The child starts the clock when it has done its imports.
        while True:
            began = time.monotonic()
            try:
                reply = self.replies.get(timeout=seconds_left if clock_runs else None)
            except queue.Empty:
                raise TimeoutError from None
            if reply is None:
                raise _death(self.process.wait())
            if clock_runs and seconds_left is not None:
                seconds_left = max(0, seconds_left - (time.monotonic() - began))
            kind, value = pickle.loads(reply)
            if kind != "clock":
                return kind, value
            clock_runs = value

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        with suppress(OSError):
            self.requests.close()


def _death(code: int) -> Exception:
    """The error for a child's exit code, which is negative if a signal ended it."""
    cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
    if any(getattr(signal, name, None) == -code for name in _FROM_OUTSIDE):
        fault = accident(f"a fit's process was ended, as for memory: {cause}")
        return KilledError(*fault.args)
    return CrashedError(cause)


def _send(stream: IO[bytes], message: bytes) -> None:
    pickle.dump(message, stream)
    stream.flush()


def _listen(
    stream: IO[bytes], at_end: Callable[[], Any] | None = None
) -> "queue.Queue[bytes | None]":
    """A queue that a thread fills with the stream's messages, and with None when it ends.

    A queue can be waited on with a time limit on every system, and a pipe cannot.
    """
    messages: queue.Queue[bytes | None] = queue.Queue()

    def read() -> None:
        with stream, suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                messages.put(pickle.load(stream))
        messages.put(None)
        if at_end is not None:
            at_end()

    threading.Thread(target=read, name="jostle-pipe", daemon=True).start()
    return messages


def serve() -> None:
    """Run in the child: answer requests until the parent ends, or sends none for a while."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What an estimator prints must not land among the replies.
    # On Windows, loading SciPy can deadlock while a thread waits on a piped standard input.
    pipe = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    import_module("jostle.tasks.fitting.refit")
    # The pipe closes when the parent dies. The child then ends at once, even in a fit that hangs.
    requests = _listen(pipe, at_end=lambda: os._exit(0))
    warnings.simplefilter("ignore")

    def reply(kind: str, value: Any) -> None:
        _send(replies, cloudpickle.dumps((kind, value)))

    with suppress(queue.Empty):
        for request in iter(lambda: requests.get(timeout=IDLE_SECONDS), None):
            try:
                function, arguments = pickle.loads(request)
                with one_thread(), event.install_listener("numba:compiler_lock", _Clock(reply)):
                    reply("clock", True)
                    result = function(*arguments)
                reply("returned", result)
            except Exception as error:
                reply("raised", error)
    os._exit(0)


class _Clock(event.Listener):
    """Stops the parent's clock while numba compiles or loads a kernel."""

    def __init__(self, reply: Callable[[str, Any], None]) -> None:
        self.reply = reply
        self.depth = 0  # Compiling a kernel compiles those that it calls.

    def on_start(self, _: Any) -> None:
        self.depth += 1
        if self.depth == 1:
            self.reply("clock", False)

    def on_end(self, _: Any) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.reply("clock", True)
