"""Describe a study in JSON that is the same in every process, and tell two descriptions apart."""

import dataclasses
import functools
import inspect
from collections.abc import Collection, Iterator, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from jostle.storage.store.own_code import OwnCode, short_name
from jostle.storage.store.provenance import fingerprint

# The study's seed replaces every random state, and the others change no result.
_IDLE = ("random_state", "n_jobs", "verbose")
_LONGEST_LIST = 64


class Description:
    """Settings as `json`, with bulky parts as fingerprints. What is no setting goes in `code`."""

    def __init__(self, value: Any) -> None:
        self.non_default: list[str] = []
        """The paths of the parameters that are not at their defaults."""
        self._code = OwnCode()
        self.json = self._describe(value, "")
        self.code = self._code.digests()

    def _describe(self, value: Any, path: str) -> Any:
        if isinstance(value, bool | np.bool_):
            return bool(value)
        if value is None or isinstance(value, str):
            return value
        if isinstance(value, Integral):
            return int(value)
        if isinstance(value, Real):
            return float(value) if np.isfinite(float(value)) else str(value)
        if isinstance(value, type) or inspect.ismodule(value):
            self._code.digest(value)
            return short_name(value)
        if isinstance(value, list | tuple | range | set | frozenset):
            items = [self._describe(item, f"{path}.{at}") for at, item in enumerate(value)]
            items = sorted(items, key=str) if isinstance(value, set | frozenset) else items
            return items if len(items) <= _LONGEST_LIST else {"sha256": fingerprint(items)}
        if isinstance(value, Mapping):
            return {str(key): self._describe(item, f"{path}.{key}") for key, item in value.items()}
        if hasattr(value, "__array__"):
            return {"sha256": fingerprint(np.asarray(value))}
        return {"class": short_name(value), **self._parameters(value, path)}

    def _parameters(self, value: Any, path: str) -> Any:
        if isinstance(value, functools.partial):
            parts = {"function": value.func, "arguments": value.args, "keywords": value.keywords}
            return self._describe(parts, path)
        if hasattr(value, "tocsr"):
            rows = value.tocsr()
            parts = {"data": rows.data, "indices": rows.indices, "rows": rows.indptr}
            return self._describe(parts, path)
        if hasattr(value, "get_params"):
            given = {k: v for k, v in value.get_params(deep=False).items() if k not in _IDLE}
        elif dataclasses.is_dataclass(value):
            given = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        else:
            self._code.note(short_name(value), value)
            return {}
        self._code.digest(type(value))
        # An estimator that is given as a parameter may be fitted already.
        if fitted := {k: v for k, v in getattr(value, "__dict__", {}).items() if k.endswith("_")}:
            self._code.note(short_name(value), fitted)
        described = self._describe(given, path)
        for name, parameter in inspect.signature(type(value)).parameters.items():
            if name in given and described[name] != Description(parameter.default).json:
                self.non_default.append(f"{path}.{name}")
        return described


def differences(
    old: Any, new: Any, non_default: Collection[str], path: str = "", name: str = ""
) -> Iterator[str]:
    """Each place where two descriptions differ, in words.

    A parameter that only one side's class has came or went with a version. At its default it is
    no difference.
    """
    if isinstance(old, dict) and isinstance(new, dict) and old.get("class") == new.get("class"):
        for key in {**old, **new}:
            place, title = f"{path}.{key}", name if key == "sha256" else key
            if "class" not in old or (key in old and key in new):
                yield from differences(old.get(key), new.get(key), non_default, place, title)
            elif place in non_default:
                before, after = (
                    _brief(each[key]) if key in each else "absent" for each in (old, new)
                )
                yield f"{key} was {before} and is now {after}"
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for at, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(pair[0], pair[1], non_default, f"{path}.{at}", name)
    elif old != new or isinstance(old, float) != isinstance(new, float):
        yield f"{name} was {_brief(old)} and is now {_brief(new)}"


def changed_parts(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """The names under which two tables of fingerprints differ."""
    return [name for name in {**old, **new} if old.get(name) != new.get(name)]


def _brief(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_brief, value))}]"
    if isinstance(value, dict):
        return str(value.get("class", "a table"))
    return repr(value) if len(repr(value)) < 40 else f"{repr(value)[:12]}..."
