"""Fingerprints of data, and the software that made a store."""

import functools
import hashlib
import importlib
import json
import platform
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

_LIBRARIES = (
    *("jostle", "numpy", "scipy", "numba", "scikit-learn", "umap-learn", "igraph"),
    *("dask", "zarr", "xarray", "pandas"),
)
_NUMERICAL = ("jostle", "numpy", "scipy", "numba", "scikit-learn", "umap-learn", "igraph")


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


@functools.cache
def software() -> dict[str, str]:
    """The versions of Python and of the libraries that a run uses."""
    versions = {"python": platform.python_version()}
    for name in _LIBRARIES:
        try:
            versions[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            continue
    return versions


def other_versions(theirs: Mapping[str, str]) -> str:
    """The libraries that decide a fit's digits and have another version here, with commas."""
    ours = software()
    shared = [name for name in _NUMERICAL if name in theirs and name in ours]
    return ", ".join(name for name in shared if theirs[name] != ours[name])


def same_libraries(theirs: Mapping[str, str]) -> bool:
    """Whether code and objects have the same form here as under those versions."""
    pythons = {each["python"].rpartition(".")[0] for each in (theirs, software())}
    return len(pythons) == 1 and not other_versions(
        {**theirs, "jostle": software().get("jostle", "")}
    )


@functools.cache
def build() -> str:
    """jostle's version with a digest of its source, since two checkouts can share a version."""
    digest = hashlib.sha256()
    for package in ("tasks", "storage", "pipeline"):
        folder = Path(str(importlib.import_module(f"jostle.{package}").__file__)).parent
        for path in sorted(folder.rglob("*.py"), key=Path.as_posix):
            digest.update(path.read_text(encoding="utf-8").encode())
    return f"{software().get('jostle', '0')}+{digest.hexdigest()[:8]}"
