"""Describe a study in JSON that is the same in every process, and tell two descriptions apart."""

import dataclasses
import functools
import inspect
import re
from collections.abc import Collection, Iterator, Mapping
from numbers import Integral, Real
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from jostle.storage.store.own_code import OwnCode, short_name
from jostle.storage.store.provenance import fingerprint

# The study's seed replaces every random state, and the others change no result.
_IDLE = ("random_state", "n_jobs", "verbose")
_LONGEST_LIST = 64


class Description:
    """Settings as `json`, with bulky parts as fingerprints. What is no setting goes in `code`."""

    def __init__(self, value: Any, spelt_out: bool = False) -> None:
        """With `spelt_out`, `json` also tells functions and plain objects apart, by their parts."""
        self._spelt_out = spelt_out
        self._open = list[int]()
        self._longest_list: float = _LONGEST_LIST
        self.non_default: list[str] = []
        """The paths of the parameters that are not at their defaults."""
        self._code = OwnCode()
        self.json = self._describe(value, "")
        self.code = self._code.digests()
        self.holders = self._code.holders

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
            return items if len(items) <= self._longest_list else {"sha256": fingerprint(items)}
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
            # So that gaining a parameter does not change the description of a stored study.
            for name, before in later_parameters(value).items():
                if name in given and np.array_equal(given[name], before):
                    del given[name]
                    self.non_default.append(f"{path}.{name}")
        elif dataclasses.is_dataclass(value):
            given = {
                field.name: getattr(value, field.name)
                for field in dataclasses.fields(value)
                # Likewise for a field.
                if getattr(value, field.name) is not field.metadata.get("before", field)
            }
        else:
            self._code.note(short_name(value), value)
            if not self._spelt_out or id(value) in self._open:
                return {}
            self._open.append(id(value))
            parts = self._describe(_parts(value), path)
            _ = self._open.pop()
            return parts
        self._code.digest(type(value))
        # An estimator that is given as a parameter may be fitted already.
        fitted = {k: v for k, v in getattr(value, "__dict__", {}).items() if k.endswith("_")}
        if fitted:
            self._code.note(short_name(value), fitted)
        usual = self._longest_list
        self._longest_list = np.inf if getattr(value, "_recorded_whole", False) else usual
        described = self._describe(given, path)
        self._longest_list = usual
        for name, parameter in inspect.signature(type(value)).parameters.items():
            if name in given and described[name] != Description(parameter.default).json:
                self.non_default.append(f"{path}.{name}")
        return described


def later_parameters(estimator: Any) -> Mapping[str, Any]:
    """Those that one of jostle's estimators has gained, each with the value that does as before."""
    kind = estimator if isinstance(estimator, type) else type(estimator)
    ours = (each for each in kind.__mro__ if each.__module__.startswith("jostle."))
    return next((vars(each)["_before"] for each in ours if "_before" in vars(each)), {})


def value_name(value: Any) -> str:
    """How a sweep calls a value."""
    return str(Description(value, spelt_out=True).json)


def _parts(value: Any) -> dict[str, Any]:
    if not isinstance(value, FunctionType):
        public = {k: v for k, v in getattr(value, "__dict__", {}).items() if k[0] != "_"}
        return public or {"text": re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))}
    held = [c.cell_contents for c in value.__closure__ or () if c.cell_contents is not value]
    used = {name: value.__globals__.get(name) for name in value.__code__.co_names}
    plain = {k: v for k, v in used.items() if isinstance(v, Real | str | list | tuple | np.ndarray)}
    return {
        "code": _code(value.__code__),
        "defaults": value.__defaults__,
        "closure": [*held, plain],
    }


def _code(code: CodeType) -> str:
    inner = [
        _code(c) if isinstance(c, CodeType) else Description(c, True).json for c in code.co_consts
    ]
    return fingerprint([code.co_code.hex(), code.co_names, inner])


def differences(
    old: Any, new: Any, non_default: Collection[str], path: str = "", name: str = ""
) -> Iterator[str]:
    """Each place where two descriptions differ, in words.

    A parameter that only one side's class has came or went with a version. At its default it is
    no difference.
    """
    if isinstance(old, dict) and isinstance(new, dict) and old.get("class") == new.get("class"):
        for key in {**old, **new}:
            place = f"{path}.{key}"
            title = name if key == "sha256" else key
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
