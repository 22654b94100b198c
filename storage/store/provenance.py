"""Describe a study, its data and its software in plain JSON, so that a store can be recognised."""

import dataclasses
import functools
import hashlib
import importlib
import json
import platform
import re
import types
from collections.abc import Iterator, Mapping
from importlib import metadata
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

_LIBRARIES = (
    *("jostle", "numpy", "scipy", "numba", "scikit-learn", "umap-learn"),
    *("dask", "zarr", "xarray", "pandas"),
)
_NUMERICAL = ("jostle", "numpy", "scipy", "numba", "scikit-learn", "umap-learn")
# The study's seed replaces every random state, and the others change no result.
_IDLE = ("random_state", "n_jobs", "verbose")
_LONGEST_LIST = 64
_DEEPEST = 24


def fingerprint(value: Any) -> str:
    """A SHA-256 of an array's type, shape and content, or of anything that JSON can hold."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
        digest = hashlib.sha256(f"{value.dtype.str}{value.shape}".encode())
        digest.update(np.ascontiguousarray(value).data)
        return digest.hexdigest()
    if hasattr(value, "indptr"):  # The type of a sparse matrix's indices depends on its history.
        parts = value.indptr.astype(np.int64), value.indices.astype(np.int32), value.data
        return fingerprint([value.shape, *map(fingerprint, parts)])
    plain = value.tolist() if isinstance(value, np.ndarray) else value
    return hashlib.sha256(json.dumps(plain, sort_keys=True, default=str).encode()).hexdigest()


def describe(value: Any, depth: int = 0) -> Any:
    """Settings as JSON that is the same in every process. Bulky parts become fingerprints."""

    def inner(part: Any) -> Any:
        return describe(part, depth + 1)

    if isinstance(value, bool | np.bool_):
        return bool(value)
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return float(value) if np.isfinite(float(value)) else str(value)
    if depth > _DEEPEST or isinstance(value, type | types.ModuleType):
        return _name(value)
    if isinstance(value, list | tuple | range | set | frozenset):
        items = [inner(item) for item in value]
        items = sorted(items, key=str) if isinstance(value, set | frozenset) else items
        return items if len(items) <= _LONGEST_LIST else {"sha256": fingerprint(items)}
    if isinstance(value, Mapping):
        return {str(key): inner(item) for key, item in value.items()}
    if hasattr(value, "__array__"):
        return {"sha256": fingerprint(np.asarray(value))}
    return {"class": _name(value), **inner(_settings(value))}


def _settings(value: Any) -> Mapping[str, Any]:
    """What tells one object of a class from another."""
    if hasattr(value, "get_params"):
        return {k: v for k, v in value.get_params(deep=False).items() if k not in _IDLE}
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, functools.partial):
        return {"function": value.func, "arguments": value.args, "keywords": value.keywords}
    if isinstance(value, types.FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        held = [cell for cell in cells if cell is not value]
        used = {name: value.__globals__.get(name) for name in value.__code__.co_names}
        held.append(
            {k: v for k, v in used.items() if isinstance(v, Real | str | list | tuple | np.ndarray)}
        )
        return {"code": _code(value.__code__), "defaults": value.__defaults__, "closure": held}
    if hasattr(value, "tocsr"):
        matrix = value.tocsr()
        return {"data": matrix.data, "indices": matrix.indices, "rows": matrix.indptr}
    public = {k: v for k, v in getattr(value, "__dict__", {}).items() if not k.startswith("_")}
    return public or {"text": re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))}


def _code(code: types.CodeType) -> str:
    """Two lambdas share a name, so only their code tells them apart."""
    constants = [_code(c) if isinstance(c, types.CodeType) else describe(c) for c in code.co_consts]
    return fingerprint([code.co_code.hex(), code.co_names, constants])


def _name(value: Any) -> str:
    """The package and the name, without the private modules between them, which move."""
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{str(getattr(named, '__module__', '')).split('.')[0]}.{named.__qualname__}"


def differences(old: Any, new: Any, path: str = "") -> Iterator[str]:
    """Each place where two descriptions differ, in words."""
    if isinstance(old, dict) and isinstance(new, dict) and old.get("class") == new.get("class"):
        # A parameter that only one side's class has came or went with a version.
        for key in [key for key in old if key in new] if "class" in old else {**old, **new}:
            yield from differences(old.get(key), new.get(key), path if key == "sha256" else key)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for before, after in zip(old, new, strict=True):
            yield from differences(before, after, path)
    elif old != new or isinstance(old, float) != isinstance(new, float):
        yield f"{path} was {_brief(old)} and is now {_brief(new)}"


def _brief(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_brief, value))}]"
    if isinstance(value, dict):
        return str(value.get("class", "a table"))
    return repr(value) if len(repr(value)) < 40 else f"{repr(value)[:12]}..."


@functools.cache
def software() -> dict[str, str]:
    """The versions of Python and of the libraries that a run uses."""
    found = {"python": platform.python_version()}
    for name in _LIBRARIES:
        try:
            found[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            continue
    return found


def other_versions(theirs: Mapping[str, str]) -> str:
    """The libraries that decide a fit's digits and have another version here, with commas."""
    ours = software()
    shared = [name for name in _NUMERICAL if name in theirs and name in ours]
    return ", ".join(name for name in shared if theirs[name] != ours[name])


@functools.cache
def build() -> str:
    """jostle's version with a digest of its source, since two checkouts can share a version."""
    digest = hashlib.sha256()
    for package in ("tasks", "storage", "pipeline"):
        folder = Path(str(importlib.import_module(f"jostle.{package}").__file__)).parent
        for path in sorted(folder.rglob("*.py"), key=Path.as_posix):
            digest.update(path.read_text(encoding="utf-8").encode())
    return f"{software().get('jostle', '0')}+{digest.hexdigest()[:8]}"
