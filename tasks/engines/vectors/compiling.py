"""How the engines are compiled: kernels that Python calls, and the helpers built into them."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from jostle.tasks.compiled import kernel

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].glob("*/*.py")))
_EDITION = hashlib.sha256(_SOURCES).hexdigest()[:12]


def engine_kernel(function: Function, **options: Any) -> Function:
    """Make a kernel whose cached code is dropped when any file of kernels or vectors changes.

    numba watches only the kernel's own file, and would go on running an old helper after an
    upgrade. It names the cache after the function, so the name carries a hash of the sources.
    """
    function.__qualname__ += f"_{_EDITION}"
    return kernel(**options)(function)


def cached_helper(function: Function) -> Function:
    """Mark a large helper that one process may compile for another."""
    return engine_kernel(function, _nrt=False, no_cpython_wrapper=True)


def helper(function: Function) -> Function:
    """Mark a function that is compiled as a part of the kernels that call it.

    It cannot allocate. In return its views of arrays are not reference-counted, which would cost
    more than the arithmetic in the inner loops.
    """
    register_jitable(error_model="numpy", no_cfunc_wrapper=True, _nrt=False)(function)
    return function


def inlined_helper(function: Function) -> Function:
    """Mark a short helper that is pasted into its callers.

    LLVM compiles a helper again at every level of calls above it, so a thin layer over a large
    helper would add seconds to the first fit.
    """
    return cast(Function, numba.njit(inline="always")(function))


def allocating_helper(function: Function) -> Function:
    """Mark a helper that makes arrays."""
    register_jitable(error_model="numpy", no_cfunc_wrapper=True, _nrt=True)(function)
    return function
