"""Keep numerical libraries to one thread a task, which also makes their sums repeatable."""

import platform
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from jostle.tasks.compiled import host_cpu

_lock = threading.Lock()
_holders = 0  # The threads that are inside `one_thread`.
_blas_limit = ExitStack()


@cache
def _libraries(api: str) -> Any:
    """The controller of the "blas" or "openmp" libraries. Finding them is slow."""
    import sklearn.cluster  # noqa: F401  A controller sees only what is already loaded.

    return ThreadpoolController().select(user_api=api)


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS and OpenMP to one thread while the block runs.

    OpenMP's limit is per thread. That of BLAS is per process, so the first thread to enter sets it
    and the last to leave lifts it.
    """
    global _holders
    with _lock:
        if _holders == 0:
            _blas_limit.enter_context(_libraries("blas").limit(limits=1))
        _holders += 1
    try:
        with _libraries("openmp").limit(limits=1):
            yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _blas_limit.close()


def processor() -> str:
    """The processor and its BLAS kernels, which can change a fit's last digits."""
    libraries = _libraries("blas").info()
    blas = {f"{each['internal_api']} {each.get('architecture', '')}".strip() for each in libraries}
    return ", ".join([f"{platform.machine()} {host_cpu()}", *sorted(blas)])
