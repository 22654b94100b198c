"""Keep numerical libraries to one thread a task, which also makes their sums repeatable."""

import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from jostle.tasks.compiled import host_cpu

_lock = threading.Lock()
_holders = 0  # The threads that are inside `one_thread`.
_process_limit: Any = None


@cache
def _libraries() -> Any:
    """The controller of the BLAS and OpenMP libraries. Finding them is slow."""
    import sklearn.cluster  # noqa: F401  A controller sees only what is already loaded.

    return ThreadpoolController()


@cache
def _limited(per_thread: bool) -> Any:
    """Those whose limit holds for the thread that sets it, or else for the whole process."""

    def is_per_thread(library: dict[str, Any]) -> bool:
        openmp = "openmp" in (library["user_api"], library.get("threading_layer"))
        return openmp or library["internal_api"] == "mkl"

    files = [each["filepath"] for each in _libraries().info() if is_per_thread(each) == per_thread]
    return _libraries().select(filepath=files)


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS and OpenMP to one thread while the block runs.

    A limit for the whole process is set by the first thread to enter, and lifted by the last to
    leave.
    """
    global _holders, _process_limit
    with _lock:
        if _holders == 0:
            _process_limit = _limited(per_thread=False).limit(limits=1)
            # OpenBLAS now obeys only this thread, until a block such as this has ended in it.
            with _limited(per_thread=False).limit(limits=1):
                pass
        _holders += 1
    try:
        with _limited(per_thread=True).limit(limits=1):
            yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                with _process_limit:  # Its end restores the limits that it found.
                    pass


def processor() -> str:
    """The processor and its BLAS kernels, which can change a fit's last digits."""
    libraries = _libraries().select(user_api="blas").info()
    blas = {f"{each['internal_api']} {each.get('architecture', '')}".strip() for each in libraries}
    return ", ".join([f"{platform.machine()} {host_cpu()}", *sorted(blas)])
