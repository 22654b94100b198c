"""How kernels are compiled: on first use, without the GIL, and once per installation."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile with numba. Callers keep to one signature, since two can race on a cache file."""

    def decorate(function: Function) -> Function:
        settings = {"nogil": True, "error_model": "numpy", **options}
        try:
            return cast(Function, numba.njit(cache=True, **settings)(function))
        except RuntimeError:  # No folder is writable, so every process compiles for itself.
            return cast(Function, numba.njit(**settings)(function))

    return decorate


def host_cpu() -> str:
    """The processor that kernels are compiled for."""
    return str(binding.get_host_cpu_name())
