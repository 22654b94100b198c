"""The zarr store, read and written through the table of variables.

Only the client changes metadata. Workers read, and write whole chunks that they alone own.
"""

import io
import json
import os
import re
import shutil
import tempfile
import uuid
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatch
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import ValidationError
from zarr.errors import ZarrUserWarning

from jostle.errors import InputError
from jostle.storage.locations import is_url
from jostle.storage.store.backend import Guarded, StoreError, damage, open_backend, unusable
from jostle.storage.store.chunks import Chunked
from jostle.storage.store.objects import objects_of
from jostle.storage.store.provenance import fingerprint
from jostle.storage.store.root import FORMAT, Record, Root
from jostle.storage.store.variables import CHALLENGERS, GROUPS, IDS, variables_of

if TYPE_CHECKING:
    import xarray as xr

SCRATCH = ".jostle-running"
"""Holds the client's lease and the tasks' marks, and goes when a run ends well."""
SPARE = "spare"
"""A group whose attributes are the root's again, from which a damaged root is repaired."""

SETTINGS = "settings"
"""A folder with a whole store for each other setting of a sweep."""
BUNDLE = "fits/sample/summaries.zip"
"""At a URL, a copy of the small objects in one, so that a reader makes few requests. Anywhere
but in a variable's folder, zarr would warn of it."""
_BUNDLED_BYTES = 2**16
_SENT_BYTES = 2**26
_INLINE = {"kind": "inline", "must_understand": False}


class Store:
    """One run's store: in a folder, at a URL, or in memory."""

    def __init__(self, location: str | os.PathLike[str] | None = None) -> None:
        self.location: Path | str | None = None
        if is_url(location) and not str(location).startswith("file://"):
            self.location = str(location).rstrip("/")
        elif isinstance(location, str | os.PathLike) and os.fspath(location):
            self.location = (
                Path(os.fspath(location).removeprefix("file://")).expanduser().absolute()
            )
        elif location is not None:
            raise InputError(f"A store is given as a folder or a URL, not {location!r}.")
        self.given = str(location)
        self.__setstate__({"_backend": open_backend(self.location), "_prefix": ""})

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the location travels. Each worker brings its own credentials."""
        if self.location is None:  # A user is saving a result. No graph gets this far.
            return Store, (), {"_backend": self._backend, "_prefix": self._prefix}
        return Store, (self.location,)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._backend, self._prefix = state["_backend"], state["_prefix"]
        self._objects = objects_of(self._backend, str(self), self._prefix)
        self.refresh()

    def setting(self, key: str) -> "Store":
        """The store of one setting of its sweep."""
        if self.location is not None:
            return Store(f"{self.location}/{SETTINGS}/{key}")
        inner = Store()
        inner.__setstate__({"_backend": self._backend, "_prefix": f"{SETTINGS}/{key}/"})
        return inner

    def setting_keys(self) -> list[str]:
        """Of every setting that it holds, whether or not its latest sweep asks for it."""
        keys = (name for name in self.entries(SETTINGS) if re.fullmatch(r"[0-9a-f]{16}", name))
        return sorted(key for key in keys if not self.setting(key).is_vacant())

    def __str__(self) -> str:
        return "the store in memory" if self.location is None else str(self.location)

    # The root

    def is_vacant(self) -> bool:
        """Whether creating a store here would touch nothing but what a killed client left."""
        path = self.location
        if isinstance(path, Path) and os.path.lexists(path) and not path.is_dir():
            return False
        return all(name == SCRATCH or fnmatch(name, "zarr.*.partial") for name in self.entries(""))

    def create(self, root: Root) -> None:
        """Write the root of a vacant store."""
        attributes = {name: _as_json(value) for name, value in root}
        for group in ("", SPARE):
            self.write_group(group, attributes)

    def write_group(self, group: str, attributes: Mapping[str, Any], **more: Any) -> None:
        metadata = {"attributes": attributes, "zarr_format": 3, "node_type": "group", **more}
        self.write_file(f"{group}/zarr.json".lstrip("/"), json.dumps(metadata).encode())

    def check_writable(self) -> None:
        """Try it, and leave nothing behind."""
        try:
            if isinstance(self.location, Path):
                tempfile.TemporaryFile(dir=self._nearest_folder()).close()
            else:
                self.write_file(probe := f"{SCRATCH}/{uuid.uuid4().hex}", b"")
                self.delete_file(probe)
        except StoreError as error:
            raise unusable(error) from None
        except OSError as error:
            raise unusable(StoreError(f"Cannot write {self} ({error.strerror})")) from None

    def root(self) -> Root:
        """The root, if this is a store that this version can read."""
        try:
            attributes = self._attributes()
        except StoreError:
            raise
        except (ValueError, LookupError, TypeError):
            attributes = {}
        if not attributes and self.is_vacant():
            raise InputError(f"There is no store at {self}; check its name and folder.")
        if isinstance(version := attributes.get("jostle_format"), int):
            if version > FORMAT:
                raise InputError(
                    f"{self} has store format {version}, and this jostle reads up to {FORMAT}; "
                    "upgrade jostle."
                )
            with suppress(ValidationError, LookupError):
                return Root.model_validate(attributes)
        if self.salvaged_root() is not None:
            raise damage(self, "its zarr.json is lost or unreadable")
        raise InputError(
            f"{self} is not a jostle store, or its zarr.json is damaged; name another folder."
        )

    def salvaged_root(self) -> dict[str, Any] | None:
        """The attributes from the spare, or in an older store from the start of a cut root."""
        for key in (f"{SPARE}/zarr.json", "zarr.json"):
            with suppress(ValueError, LookupError, TypeError, StoreError):
                text = (self.read_file(key) or b"").decode(errors="replace")
                attributes, _ = json.JSONDecoder().raw_decode(
                    text.partition('"attributes":')[2].lstrip()
                )
                if attributes["jostle_format"] <= FORMAT and Root.model_validate(attributes):
                    return dict(attributes)
        return None

    def _attributes(self) -> dict[str, Any]:
        return dict(json.loads(self.read_file("zarr.json") or "")["attributes"])

    def update(self, **fields: Any) -> None:
        """Set fields of the root. This also drops the consolidated metadata."""
        self._write_root(fields)

    def finish(self, **fields: Any) -> None:
        """Mark the run complete, and consolidate it so that plain xarray opens it quietly.

        Both are one write, since `verify` knows a complete run's variables from that metadata.
        """
        nodes = dict(self._nodes(""))
        fields |= {"complete": True, "bundle": self._bundle(nodes)}
        self._write_root(fields, consolidated_metadata=_INLINE | {"metadata": nodes})

    def _write_root(self, fields: dict[str, Any], **more: Any) -> None:
        assert fields.keys() <= Root.model_fields.keys()
        attributes = self._attributes() | {k: _as_json(value) for k, value in fields.items()}
        attributes["jostle_format"] = FORMAT  # An earlier release would leave what is new stale.
        self.write_group(SPARE, attributes)
        self.write_group("", attributes, **more)

    def _nodes(self, group: str) -> Iterator[tuple[str, Any]]:
        """The metadata of all that lies under a group."""
        for name in sorted(set(self.entries(group)) - {"zarr.json", SCRATCH, SETTINGS}):
            if (path := f"{group}/{name}".lstrip("/")) in self._arrays:
                yield path, self._arrays[path].metadata
                continue
            with suppress(ValueError, LookupError, TypeError):  # The user's files.
                node = json.loads(self.read_file(f"{path}/zarr.json") or "")
                if node["node_type"] == "array":
                    yield path, node
                    continue
                empty = _INLINE | {"metadata": {}}
                yield path, node | {"consolidated_metadata": empty}
                yield from self._nodes(path)

    def _bundle(self, nodes: Mapping[str, Any]) -> str | None:
        if not isinstance(self.location, str):
            return None
        objects, content = dict(self._objects.held), io.BytesIO()
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as bundle:
            for key, each in objects.items():
                if len(each) <= _BUNDLED_BYTES and "/labels/" not in key:
                    bundle.writestr(key, each)
            for path in (each for each, node in nodes.items() if node["node_type"] == "array"):
                bundle.writestr(f"{path}/zarr.json", json.dumps(nodes[path]))
        self.write_file(BUNDLE, content.getvalue())
        return fingerprint(np.frombuffer(content.getvalue(), np.uint8))

    def read_ahead(self, root: Root) -> None:
        """Take the bundle, unless it is not this root's."""
        if root.complete and root.bundle and isinstance(self.location, str):
            content = self.read_file(BUNDLE) or b""
            if fingerprint(np.frombuffer(content, np.uint8)) == root.bundle:
                with zipfile.ZipFile(io.BytesIO(content)) as bundle:
                    self._objects.hold((key, bundle.read(key)) for key in bundle.namelist())

    def free_bytes(self) -> float:
        """The room left on the store's disk, if it has one."""
        if not isinstance(self.location, Path):
            return np.inf
        return shutil.disk_usage(self._nearest_folder()).free

    def _nearest_folder(self) -> Path:
        path = Path(str(self.location))
        return next(folder for folder in (path, *path.parents) if folder.exists())

    # Variables

    def refresh(self) -> None:
        """Forget what was read, which may have changed."""
        self._arrays: dict[str, Chunked] = {}
        self._groups: set[str] = set()
        self._objects.held.clear()

    def has(self, group: str, name: str = "") -> bool:
        path = f"{group}/{name}".rstrip("/")
        return path in self._arrays or self.read_file(f"{path}/zarr.json") is not None

    def is_group(self, group: str) -> bool:
        try:
            return bool(
                json.loads(self.read_file(f"{group}/zarr.json") or "")["node_type"] == "group"
            )
        except (ValueError, KeyError, TypeError):
            return False

    def names(self, group: str) -> list[str]:
        """The variables that a group holds."""
        present = set(self.entries(group))
        return [name for name in variables_of(group) if name in present]

    def drop(self, group: str, name: str = "") -> None:
        """Delete a variable, or a whole group but for any files that the user has put in it."""
        if name or group == SCRATCH:
            self._arrays.pop(f"{group}/{name}", None)
            self._objects.delete_folder(f"{group}/{name}".rstrip("/"))
            return
        self._groups.discard(group.rstrip("/"))
        present = self.entries(group := group.rstrip("/"))
        kind = f"{group}/".removeprefix(CHALLENGERS).rstrip("/")
        for entry in present:
            if kind in ("", "sets") and entry != "zarr.json":
                self.drop(f"{group}/{entry}")
            elif (kind in GROUPS or kind.startswith("sets/")) and entry in variables_of(group):
                self.drop(group, entry)
        if "zarr.json" in present:
            self.delete_file(f"{group}/zarr.json")
        self.remove_empty_folder(group)

    def allocate(
        self, group: str, name: str, sizes: Mapping[str, int], chunks: Mapping[str, int]
    ) -> None:
        """Create a variable, or replace it, with nothing written."""
        self._make_group(group)
        if name in self.entries(group):  # At a URL, dropping nothing takes four requests.
            self.drop(group, name)
        self._declare(Chunked.new(f"{group}/{name}", variables_of(group)[name], sizes, chunks))

    def _declare(self, array: Chunked) -> None:
        self._objects.put(array.document)
        self._arrays[array.path] = array

    def _make_group(self, group: str) -> None:
        if group and group not in self._groups:
            self._make_group(group.rpartition("/")[0])
            if not self.has(group):
                self.write_group(group, {})
            self._groups.add(group)

    def save_variables(self, group: str, variables: Mapping[str, ArrayLike]) -> None:
        """Create and fill whole variables, or replace them."""
        for name in set(self.entries(group)) & set(variables):
            self.drop(group, name)
        self._make_group(group)
        arrays, objects = dict[str, Chunked](), list[Iterable[tuple[str, bytes]]]()
        for name, given in variables.items():
            values, variable = np.asarray(given), variables_of(group)[name]
            if variable.dtype == IDS:
                whole = values.dtype.kind in "iu"
                variable = replace(variable, dtype=values.dtype.name if whole else "str")
            sizes = dict(zip(variable.dims, values.shape, strict=True))
            array = arrays[f"{group}/{name}"] = Chunked.new(f"{group}/{name}", variable, sizes, {})
            objects += [array.document.items(), array.written(..., values, self._objects.get)]
        last = self._send(chain.from_iterable(objects))
        self._objects.hold(each for each in last.items() if not each[0].endswith(".json"))
        self._arrays |= arrays

    def resize(self, group: str, name: str, sizes: Mapping[str, int]) -> None:
        """It may only grow."""
        array, dims = self.array(group, name), variables_of(group)[name].dims
        shape = [int(sizes.get(dim, old)) for dim, old in zip(dims, array.shape, strict=True)]
        self._declare(Chunked.of(array.path, array.metadata | {"shape": shape}))

    def write_region(self, group: str, name: str, index: Any, values: NDArray[Any]) -> None:
        self.write_regions([(group, name, index, values)])

    def write_regions(self, regions: Iterable[tuple[str, str, Any, NDArray[Any]]]) -> None:
        """In no order, since at a URL their chunks are sent together."""
        get = self._objects.get
        chunks = (self.array(group, name).written(i, v, get) for group, name, i, v in regions)
        self._send(chain.from_iterable(chunks))

    def _send(self, objects: Iterable[tuple[str, bytes]]) -> dict[str, bytes]:
        """A batch at a time, of which the last is returned."""
        waiting, size = dict[str, bytes](), 0
        for key, content in objects:
            waiting[key], size = content, size + len(content)
            if size > _SENT_BYTES:
                self._objects.put(waiting)
                waiting, size = {}, 0
        self._objects.put(waiting)
        return waiting

    def peek(self, group: str, name: str, index: Any = ..., strict: bool = False) -> NDArray[Any]:
        """Read values, some of which may be unwritten. If `strict`, their chunks must exist."""
        array = self.array(group, name)
        try:
            return array.read(index, self._existing if strict else self._objects.get)
        except InputError:
            raise
        except (ValueError, RuntimeError) as error:
            raise damage(self, f"a chunk of {group}/{name} is corrupt") from error

    def _existing(self, keys: Sequence[str]) -> list[bytes | None]:
        """Every chunk is stored, so one that is absent is known to be lost."""
        if None in (contents := self._objects.get(keys)):
            raise damage(self, f"{keys[contents.index(None)]} is missing")
        self._objects.hold(zip(keys, contents, strict=True))
        return contents

    def read(self, group: str, name: str, index: Any = ...) -> NDArray[Any]:
        """Read values, all of which must have been written."""
        values = self.peek(group, name, index, strict=True)
        if variables_of(group)[name].lacks(values):
            raise damage(self, f"part of {group}/{name} is unwritten")
        return values

    def array(self, group: str, name: str) -> Chunked:
        if (array := self._arrays.get(path := f"{group}/{name}")) is None:
            try:
                array = Chunked.of(path, json.loads(self.read_file(f"{path}/zarr.json") or ""))
            except (ValueError, LookupError, TypeError) as error:
                raise damage(self, f"{path} is missing or unreadable") from error
            self._arrays[path] = array
        return array

    def dataset(self, group: str, strict: bool) -> "xr.Dataset":
        """A group, whose variables are read when they are used."""
        import xarray as xr  # Slow to import, and workers never need it.

        plain: dict[str, Any] = {"consolidated": False, "chunks": None, "decode_cf": False}
        reader = self._reader(strict)
        with warnings.catch_warnings(action="ignore", category=ZarrUserWarning):  # Users' files.
            opened: xr.Dataset = xr.open_zarr(reader, self._prefix + group, zarr_format=3, **plain)
        return opened

    def _reader(self, strict: bool) -> Guarded:
        return Guarded(self._backend.with_read_only(True), str(self), strict)

    # Files beside the variables

    def read_file(self, key: str) -> bytes | None:
        return self._objects.get([key])[0]

    def write_file(self, key: str, content: bytes, overwrite: bool = True) -> None:
        if overwrite:
            self._objects.put({key: content})
        else:
            self._objects.claim(key, content)

    def delete_file(self, key: str) -> None:
        self._objects.delete(key)

    def entries(self, folder: str) -> tuple[str, ...]:
        return self._objects.entries(folder)

    def remove_empty_folder(self, key: str = "") -> None:
        if isinstance(self.location, Path):
            with suppress(OSError):
                (self.location / key).rmdir()

    def copy_to(self, other: "Store") -> None:
        for key in self._objects.every_key():
            other.write_file(key, self.read_file(key) or b"")


def _as_json(value: Any) -> Any:
    return value.as_json() if isinstance(value, Record) else value
