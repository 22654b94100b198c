"""The keys of a study file, and errors that name the wrong one and the nearest right one."""

import difflib
import types
import typing
from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from jostle.errors import InputError


class Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class Data(Keys):
    path: str
    id: str | list[str] | None = None
    features: list[str] | None = None
    reference: str | None = None
    missing: Literal["drop", "impute"] | None = None
    sheet: str | None = None
    matrix: str | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    header_row: int | None = None


class Step(Keys):
    name: str = Field(alias="class")
    parameters: dict[str, Any] = {}


class Resampling(Keys):
    """Every key but `scheme` is an argument of some scheme's class."""

    scheme: Literal["bootstrap", "subsample", "errors", "jitter", "noise"] | None = None
    strata: str | None = None
    groups: str | None = None
    common: str | float | None = None
    repeats: bool | None = None
    fraction: float | None = None
    scale_counts: bool | None = None
    errors: dict[str, str | float] | None = None
    quantile: float | None = None
    share: float | None = None
    spread: float | None = None


class Design(Keys):
    """Arguments of `Study`, which has the defaults."""

    resamples: int | None = None
    starts: int | None = None
    seed: int | None = None
    reference_starts: int | None = None
    vary: Literal["model", "pipeline"] | None = None
    assignment: Literal["auto", "predict", "nearest", "knn", "centroid"] | None = None
    neighbours: int | None = None
    reselect: bool | None = None


class Questions(Keys):
    purity: str | None = None
    batch: str | None = None
    pairs: list[list[str | int]] = []
    scores: list[str] = []
    consensus: bool = False
    consensus_cases: str | None = None
    sweep: dict[str, list[Any]] | None = None
    null: int = 0


class Run(Keys):
    scheduler: str = "threads"
    workers: int | None = None
    time_limit: float | None = None


class Output(Keys):
    store: str | None = None
    releases: str | None = None
    posteriors: bool = True
    report: bool = True


class Thresholds(Keys):
    max_drop: float = Field(default=0.1, ge=0, le=1)
    max_removed: float = Field(default=0.2, ge=0, le=1)
    settle_seconds: float = Field(default=10, ge=0, le=86_400)


class Settings(Keys):
    data: Data
    steps: list[Step] = Field(min_length=1)
    resampling: Resampling = Resampling()
    design: Design = Design()
    evaluate: dict[str, str] = {}
    questions: Questions = Questions()
    run: Run = Run()
    output: Output = Output()
    thresholds: Thresholds = Thresholds()


def nearest(word: object, choices: Iterable[str]) -> str:
    return "".join(difflib.get_close_matches(str(word), list(choices), n=1, cutoff=0))


def check_settings(given: dict[str, Any], file: str) -> Settings:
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
    choices = [
        c for each in _options(kind) if typing.get_origin(each) is Literal for c in each.__args__
    ]
    hint = f"; the nearest is {nearest(fault['input'], choices)!r}" if choices else ""
    wanted = fault["msg"].replace("Input should", "It should").split(" or instance of")[0]
    raise InputError(f"In {file}, {key} cannot be {fault['input']!r:.80}. {wanted}{hint}.")


def _keys(model: type[Keys]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in model.model_fields.items()}


def _options(kind: Any) -> tuple[Any, ...]:
    return kind.__args__ if typing.get_origin(kind) in (typing.Union, types.UnionType) else (kind,)


def _is_table(kind: Any) -> bool:
    return typing.get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, Keys)


def _locate(place: tuple[int | str, ...]) -> tuple[str, type[Keys], Any]:
    """The key as a person would write it, the table that holds it, and the type that it takes."""
    key, holder, kind = "", Settings, typing.cast(Any, Settings)
    for part in place:
        if _is_table(kind):
            key, holder, kind = f"{key}.{part}", kind, _keys(kind).get(str(part))
        elif kind == list[Step]:
            key, kind = f"{key}[{int(part) + 1}]", Step
    return key[1:], holder, kind


def _suggestion(word: str, holder: type[Keys]) -> str:
    for table, kind in _keys(Settings).items():
        if _is_table(kind) and word in _keys(kind):
            return f"it belongs under [{table}]"
    if holder is Step and not difflib.get_close_matches(word, _keys(Step)):
        return f"a step's own settings go in parameters = {{ {word} = ... }}"
    return f"the nearest valid one is {nearest(word, _keys(holder))}"
