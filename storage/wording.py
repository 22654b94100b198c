"""Pieces of messages, for the readers and the verdict alike."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

FEATURES = "--features (features= in Python)"


def plural(number: int, noun: str) -> str:
    return noun if int(number) == 1 else f"{noun}s"


def count(number: int, noun: str) -> str:
    return f"{number:,} {plural(number, noun)}"


def some(items: Iterable[Any], most: int = 8, show: Callable[[Any], str] = str) -> str:
    """The first few items, and how many more there are."""
    every = list(items)
    more = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(map(show, every[:most])) + more


def listed(items: Iterable[Any], most: int = 12) -> str:
    """As `some`, with "and" before the last."""
    every = list(map(str, items))
    if not 1 < len(every) <= most:
        return some(every, most)
    return f"{', '.join(every[:-1])} and {every[-1]}"


def repeated(names: Iterable[str]) -> str:
    """The first few names that occur more than once; empty if none does."""
    return some([name for name, times in Counter(names).items() if times > 1], 3, repr)
