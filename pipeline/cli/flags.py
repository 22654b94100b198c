"""Flags for the options that a command takes, and their values as a study file would hold them."""

import inspect
from collections.abc import Callable, Iterator
from typing import Annotated, Any, TypeVar

import typer
from typer.core import TyperCommand, TyperGroup

from jostle.errors import InputError
from jostle.pipeline.settings.options import Option, options

Function = TypeVar("Function", bound=Callable[..., None])
_OFF = "_off"


def taking(*names: str, but: tuple[str, ...] = ()) -> Callable[[Function], Function]:
    """Give a command's `**flags` a flag for each of these options, or tables of them."""

    def decorate(command: Function) -> Function:
        own = list(inspect.signature(command).parameters.values())[:-1]
        chosen = [
            o for o in options().values() if {o.name, o.table} & {*names} and o.name not in but
        ]
        parameters = [*own, *(each for option in chosen for each in _parameters(option))]
        vars(command)["__signature__"] = inspect.Signature(parameters)
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return command

    return decorate


def _parameters(option: Option) -> Iterator[inspect.Parameter]:
    about = option.about
    default = option.field.default
    kind: Any = next((each for each in (bool, int, float) if each in option.kinds), str)
    kind = str if about.off and (about.takes or option.choices) else kind
    text = f"Do not {about.help[0].lower()}{about.help[1:]}" if option.turns_off else about.help
    if kind is not bool and default not in (None, [], {}):
        text += f" Default: {default}."
    flag = typer.Option(
        option.flag,
        metavar=about.takes or "|".join(option.choices),
        help=f"{text} May be repeated." if about.repeats else text,
        show_default=False,
        rich_help_panel=option.title,
    )
    kind = list[str] if about.repeats else str if about.parse else kind
    name = option.name.replace(".", "__")
    yield _parameter(name, kind, flag)
    if about.off:
        off = typer.Option(option.off_flag, help=about.off, rich_help_panel=option.title)
        yield _parameter(name + _OFF, bool, off)


def _parameter(name: str, kind: Any, flag: Any) -> inspect.Parameter:
    """Its default is None, so that a flag that was not given is known."""
    annotation = Annotated[kind | None, flag]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """The value of each option whose flag was typed, by the option's name."""
    values = {}
    for name, value in flags.items():
        option = options()[name.removesuffix(_OFF).replace("__", ".")]
        if value is None or value is False or value in ([], ()):
            continue
        if option.name in values:
            raise InputError(f"Give only one of {option.flag} and {option.off_flag}.")
        if name.endswith(_OFF):
            values[option.name] = False
            continue
        try:
            parsed = option.about.parse(value) if option.about.parse else value
        except ValueError as error:
            typed = " and ".join(map(repr, value)) if option.about.repeats else repr(value)
            raise InputError(
                f"{option.flag} takes {option.about.takes}{error}, not {typed}."
            ) from None
        values[option.name] = False if option.turns_off else parsed
    return values


def _bare_switches(parameters: list[Any]) -> list[Any]:
    """typer would show each as taking a <bool>."""
    for each in parameters:
        each.metavar = "" if getattr(each, "is_flag", False) else each.metavar
    return parameters


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _bare_switches(super().get_params(ctx))


class Commands(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _bare_switches(super().get_params(ctx))
