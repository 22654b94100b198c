"""How kernels are compiled: on first use, without the GIL, and once per installation."""

import hashlib
import inspect
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding
from numba.core.caching import FunctionCache
from numba.core.codegen import get_host_cpu_features

Function = TypeVar("Function", bound=Callable[..., Any])
_Cache: Any = FunctionCache


class _OptionalCache(_Cache):  # type: ignore[misc]
    """A full disk or a cut file costs a compilation, and nothing else."""

    def load_overload(self, *arguments: Any) -> Any:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            return super().load_overload(*arguments)
        with suppress(OSError):
            self.flush()
        return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            super().save_overload(*arguments)


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile with numba. Callers keep to one signature, since two can race on a cache file."""

    def decorate(function: Function) -> Function:
        function.__qualname__ += f"_{_edition(function)}"
        compiled: Any = numba.njit(**{"nogil": True, "error_model": "numpy", **options})(function)
        with suppress(RuntimeError):  # No folder is writable, so every process compiles for itself.
            compiled._cache = _OptionalCache(function)
        return cast(Function, compiled)

    return decorate


def _edition(function: Callable[..., Any]) -> str:
    """For the name of its cache files, which numba numbers without a lock.

    So no other processor on a shared home, and no earlier source, has files of that name.
    """
    target = f"{host_cpu()} {get_host_cpu_features()} {numba.__version__}".encode()
    return hashlib.sha256(target + Path(inspect.getfile(function)).read_bytes()).hexdigest()[:8]


def host_cpu() -> str:
    """The processor that kernels are compiled for."""
    return str(binding.get_host_cpu_name())
