"""What jostle raises and warns with. Use these through the top-level package."""

from collections.abc import Collection
from numbers import Integral


class InputError(ValueError):
    """Something that the user can mend. The message names the cause and the remedy."""


class FitError(InputError):
    """The reference fit, or every refit, failed. The message holds the estimator's own."""


class JostleWarning(UserWarning):
    """The study runs, but its numbers may not mean what the user expects."""


def whole_number(name: str, value: object, low: int, high: int = 2**31 - 1) -> int:
    """The value as an int, if it is one and in range."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}.")
    return int(value)


def one_of(name: str, value: object, words: Collection[str]) -> str:
    if not isinstance(value, str) or value not in words:
        raise InputError(f"{name} must be one of {', '.join(words)}, not {value!r}.")
    return value
