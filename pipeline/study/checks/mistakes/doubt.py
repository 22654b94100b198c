"""What a check gives."""

import shlex
from collections.abc import Iterable
from typing import NamedTuple


class Doubt(NamedTuple):
    text: str
    stops: bool = False


def typed(names: Iterable[str]) -> str:
    """A list as it is typed after a flag.

    >>> print(typed(["a", "b c"]))
    'a,b c'
    """
    return shlex.quote(",".join(f'"{name}"' if "," in name else name for name in names))


def as_written(names: list[str]) -> str:
    return f"--as-written {typed(names if len(names) <= 6 else '*')} (as_written= in read_table)"
