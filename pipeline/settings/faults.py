"""Errors in settings that name the wrong key or value, and the nearest right one."""

import difflib
import types
import typing
from collections.abc import Callable, Iterable
from typing import Any, Literal

from pydantic import ValidationError

from jostle.errors import InputError
from jostle.pipeline.settings.declaring import Keys
from jostle.pipeline.settings.options import Settings, Step, is_table


def nearest(word: object, choices: Iterable[str]) -> str:
    return "".join(difflib.get_close_matches(str(word), list(choices), n=1, cutoff=0))


def check_settings(given: dict[str, Any], file: str, spell: Callable[[str], str]) -> Settings:
    try:
        return Settings.model_validate(given)
    except ValidationError as error:
        # A mistyped key is also a missing one, and the typo is the cause.
        fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    key, holder, kind = _locate(fault["loc"])
    if fault["type"] == "extra_forbidden":
        raise InputError(
            f"{file} has the unknown key {key}; {_suggestion(str(fault['loc'][-1]), holder)}."
        )
    if fault["type"] == "missing":
        raise InputError(f"{file} lacks the key {key}; add it.")
    literals = (each for each in _options(kind) if typing.get_origin(each) is Literal)
    choices = [choice for each in literals for choice in each.__args__ if isinstance(choice, str)]
    hint = f"; the nearest is {nearest(fault['input'], choices)!r}" if choices else ""
    wanted = fault["msg"].replace("Input should", "It should").split(" or instance of")[0]
    raise InputError(f"{spell(key)} cannot be {fault['input']!r:.80}. {wanted}{hint}.")


def _keys(model: type[Keys]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in model.model_fields.items()}


def _options(kind: Any) -> tuple[Any, ...]:
    return kind.__args__ if typing.get_origin(kind) in (typing.Union, types.UnionType) else (kind,)


def _locate(place: tuple[int | str, ...]) -> tuple[str, type[Keys], Any]:
    """The key as a person would write it, the table that holds it, and the type that it takes."""
    key = ""
    holder = Settings
    kind = typing.cast(Any, Settings)
    for part in place:
        if is_table(kind):
            key = f"{key}.{part}"
            holder = kind
            kind = _keys(kind).get(str(part))
        elif kind == list[Step]:
            key = f"{key}[{int(part) + 1}]"
            kind = Step
    return key[1:], holder, kind


def _suggestion(word: str, holder: type[Keys]) -> str:
    for table, kind in _keys(Settings).items():
        if is_table(kind) and word in _keys(kind):
            return f"it belongs under [{table}]"
    if holder is Step and not difflib.get_close_matches(word, _keys(Step)):
        return f"a step's own settings go in parameters = {{ {word} = ... }}"
    return f"the nearest valid one is {nearest(word, _keys(holder))}"
