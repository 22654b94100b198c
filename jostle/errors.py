"""What jostle raises and warns with. Use these through the top-level package."""

import errno
import socket
from collections.abc import Collection
from importlib import import_module
from numbers import Integral
from typing import Any

FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_OF_THE_MACHINE = (*FULL_DISK, errno.EIO, errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.ESTALE)


class InputError(ValueError):
    """Something that the user can mend. The message names the cause and the remedy."""


class FitError(InputError):
    """The reference fit, or every refit, failed. The message holds the estimator's own."""


class JostleWarning(UserWarning):
    """The study runs, but its numbers may not mean what the user expects."""


class MachineError(OSError):
    """The disk, memory or installation is at fault, so the same work may succeed later."""


def raise_if_accident(error: BaseException) -> None:
    """Call this before an error is taken for a result. Libraries wrap the errors that they meet."""
    if isinstance(error, MachineError):
        raise error
    own_limit = isinstance(error, TimeoutError) and error.errno is None
    cause: BaseException | None = error
    if own_limit or not isinstance(error, OSError | ImportError):
        while cause and not (
            isinstance(cause, MemoryError) or getattr(cause, "errno", None) in _OF_THE_MACHINE
        ):
            cause = cause.__cause__ or cause.__context__
    if cause is not None:
        raise accident(f"{type(cause).__name__}: {cause}".rstrip(": ")) from error


def accident(cause: str) -> MachineError:
    return MachineError(
        f"The work stopped for a fault of the machine {socket.gethostname()} ({cause}). That is "
        "no result, and was not recorded as one."
    )


def whole_number(name: str, value: object, low: int, high: int = 2**31 - 1) -> int:
    """The value as an int, if it is one and in range."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}.")
    return int(value)


def one_of(name: str, value: object, words: Collection[str]) -> str:
    if not isinstance(value, str) or value not in words:
        raise InputError(f"{name} must be one of {', '.join(words)}, not {value!r}.")
    return value


def extra(module: str, name: str, user: str) -> Any:
    """A module that comes with the extra of that name, which `user` needs."""
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"{user} needs the {name} extra; in jostle's folder, run: pip install '.[{name}]'"
        ) from None
