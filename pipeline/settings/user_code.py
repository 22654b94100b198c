"""The classes and functions that settings name in words."""

import importlib
import sys
from pathlib import Path
from typing import Any

from jostle.errors import InputError
from jostle.pipeline.settings.faults import nearest
from jostle.tasks.fitting.traits.steps import parameter_defaults


def load(module: str, name: str, folder: Path) -> Any:
    """An object from an installed module, or from the user's own in `folder`."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    return getattr(importlib.import_module(module), name)


def load_scores(texts: list[str], folder: Path) -> dict[str, Any]:
    """The functions that are given as MODULE:FUNCTION, by their names."""
    scores = {}
    for text in texts:
        module, _, name = text.partition(":")
        try:
            scores[name] = load(module, name, folder)
        except Exception as error:
            raise InputError(
                f"Cannot load the score {text!r} ({error}); give MODULE:FUNCTION, as in "
                "sklearn.metrics:normalized_mutual_info_score."
            ) from None
    return scores


def build(name: str, parameters: dict[str, Any], key: str, folder: Path) -> Any:
    """An instance of the class of that name. `key` says where the user wrote it."""
    module, _, short = name.rpartition(".")
    try:
        kind = load(module, short, folder)
        known = parameter_defaults(kind)
    except Exception as error:
        close = (
            f"the nearest is {nearest(short, dir(error.obj))}"
            if isinstance(error, AttributeError)
            else "give its full name, as in sklearn.decomposition.PCA, and install its package"
        )
        where = key if key.startswith("-") else f"{key}.class"
        raise InputError(f"{where} cannot be {name!r} ({error}); {close}.") from None
    values = {k: value_of(v, f"{key}.parameters.{k}", folder) for k, v in parameters.items()}
    try:
        return kind(**values)
    except TypeError as error:
        unknown = next((each for each in values if each not in known), None)
        if unknown is not None:
            raise InputError(
                f"{key}.parameters.{unknown} is unknown; the nearest valid key is "
                f"{nearest(unknown, known)}."
            ) from None
        raise InputError(f"{key} cannot be made: {error}.") from None


def value_of(value: Any, key: str, folder: Path) -> Any:
    """The value that a setting stands for.

    A table with the key "class" is an estimator. TOML has no None, so the word "None" is used.
    """
    if isinstance(value, dict) and "class" in value and value.keys() <= {"class", "parameters"}:
        return build(str(value["class"]), value.get("parameters", {}), key, folder)
    if isinstance(value, list):
        return [value_of(each, key, folder) for each in value]
    return None if value == "None" else value
