"""Call a function in a child process, which may crash or be killed while this one goes on.

It is a plain subprocess, since Dask's workers are daemons and may not use multiprocessing.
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

_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGHUP", "SIGBUS", "SIGXCPU", "SIGXFSZ")
"""What the system sends for want of memory, time or disk, and a fit's own fault never does."""

_idle: list["_Child"] = []


class CrashedError(Exception):
    """The child died of what it ran."""


class KilledError(MachineError):
    """The child was ended from outside."""


def call_isolated(
    function: Callable[..., Any], *arguments: Any, limit: float | None, fresh: bool
) -> Any:
    """Raises TimeoutError after `limit` seconds, not counting imports and compilation."""
    request = cloudpickle.dumps((function, arguments))
    child = _Child() if fresh else _idle_child()
    try:
        kind, value = child.ask(request, limit)
    except BaseException:
        child.close()
        raise
    _idle.append(child)  # Starting one takes seconds.
    if kind == "raised":
        raise value
    return value


def _idle_child() -> "_Child":
    with suppress(IndexError):
        while (child := _idle.pop()).process.poll() is not None:
            child.close()
        return child
    return _Child()


@atexit.register
def close_idle() -> None:
    with suppress(IndexError):
        while True:
            _idle.pop().close()


class _Child:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C must not look like a crash.
        )
        assert self.process.stdin is not None and self.process.stdout is not None  # noqa: PT018
        self.requests, self.replies = self.process.stdin, _listen(self.process.stdout)

    def ask(self, request: bytes, limit: float | None) -> tuple[str, Any]:
        with suppress(OSError):  # If it is dead, the replies will say so.
            _send(self.requests, request)
        left, running = limit, False
        while True:
            began = time.monotonic()
            try:
                reply = self.replies.get(timeout=left if running else None)
            except queue.Empty:
                raise TimeoutError from None
            if reply is None:
                raise _death(self.process.wait())
            if running and left is not None:
                left = max(0, left - (time.monotonic() - began))
            kind, value = pickle.loads(reply)
            if kind != "clock":
                return kind, value
            running = value

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        with suppress(OSError):
            self.requests.close()


def _death(code: int) -> Exception:
    cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
    if any(getattr(signal, name, None) == -code for name in _FROM_OUTSIDE):
        return KilledError(*accident(f"a fit's process was ended, as for memory: {cause}").args)
    return CrashedError(cause)


def _send(stream: IO[bytes], message: bytes) -> None:
    pickle.dump(message, stream)
    stream.flush()


def _listen(
    stream: IO[bytes], at_end: Callable[[], Any] | None = None
) -> "queue.Queue[bytes | None]":
    """Read messages in the background, and then None."""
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
    """The child's life: answer requests until the parent goes, or has none for a while."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What an estimator prints must not land among the replies.
    # On Windows, loading SciPy can deadlock while a thread waits on a piped standard input.
    pipe = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    import_module("jostle.tasks.fitting.refit")
    requests = _listen(pipe, at_end=lambda: os._exit(0))
    warnings.simplefilter("ignore")

    def reply(kind: str, value: Any) -> None:
        _send(replies, cloudpickle.dumps((kind, value)))

    with suppress(queue.Empty):
        while (request := requests.get(timeout=IDLE_SECONDS)) is not None:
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
        self.reply, self.depth = reply, 0

    def on_start(self, _: Any) -> None:
        self.depth += 1
        if self.depth == 1:
            self.reply("clock", False)

    def on_end(self, _: Any) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.reply("clock", True)
