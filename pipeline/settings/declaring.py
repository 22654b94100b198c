"""How an option is declared, and how the text of its flag becomes a study file's value."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict

from jostle.pipeline.study.spelling import cells, literal


class Keys(BaseModel):
    """One table of a study file."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)


@dataclass(frozen=True)
class About:
    """What an option's field says besides its type and default."""

    help: str
    takes: str | None = None  # What the flag's value is called, unless it is a switch or a choice.
    flag: str | None = None  # By default the key with dashes, after "no" if it turns that off.
    parse: Callable[[Any], Any] | None = None  # It raises ValueError for text of another form.
    repeats: bool = False
    off: str | None = None  # The help of a second flag, --no-KEY, which gives the value false.
    example: str = "..."  # In TOML, for an option without a default.


def values(text: str, digits: int = 4) -> list[Any]:
    """Values with commas between them, where 2-5 stands for 2,3,4,5."""
    listed: list[Any] = []
    for cell in cells(text):
        ends = re.fullmatch(rf"(\d{{1,{digits}}})-(\d{{1,{digits}}})", cell)
        listed += range(int(ends[1]), int(ends[2]) + 1) if ends else [literal(cell)]
    return listed


def by_name(parse: Callable[[str], Any]) -> Callable[[list[str]], dict[str, Any]]:
    """A parser of NAME=VALUE, given once for each name."""

    def parse_all(texts: list[str]) -> dict[str, Any]:
        named = {name: value for name, _, value in (text.partition("=") for text in texts)}
        if not all(named) or not all(named.values()) or len(named) < len(texts):
            raise ValueError(", each name once")
        return {name: parse(value) for name, value in named.items()}

    return parse_all
