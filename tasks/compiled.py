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
from numba.core.runtime.nrt import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])
_Cache: Any = FunctionCache
_OPTIONS: Any = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


class _OptionalCache(_Cache):  # type: ignore[misc]
    """A full disk or a cut file costs a compilation, and nothing else."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # numba's own method would load its whole compiler as well.
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            return self._load_overload(signature, context)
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
        compiled: Any = numba.njit(**_OPTIONS | options)(function)
        with suppress(RuntimeError):  # No folder is writable, so every process compiles for itself.
            compiled._cache = _OptionalCache(function)
        return cast(Function, compiled)

    return decorate


def awaits_caching(compiled: Any) -> bool:
    """Whether a kernel has a cache, and is not yet in it."""
    if compiled.signatures or not (folder := compiled.stats.cache_path):
        return False
    return not any(Path(folder).glob(f"*{compiled.py_func.__qualname__}*.nbc"))


def compile_for(compiled: Any, *arguments: Any) -> None:
    """Compile for arguments of these types, without a call."""
    compiled.compile(tuple(map(numba.typeof, arguments)))


def _edition(function: Callable[..., Any]) -> str:
    """For the name of its cache files, which numba numbers without a lock.

    So no other processor on a shared home, and no earlier source, has files of that name.
    """
    target = f"{host_cpu()} {get_host_cpu_features()} {numba.__version__}".encode()
    return hashlib.sha256(target + Path(inspect.getfile(function)).read_bytes()).hexdigest()[:8]


def host_cpu() -> str:
    """The processor that kernels are compiled for."""
    return str(binding.get_host_cpu_name())
