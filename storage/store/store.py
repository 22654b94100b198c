"""The zarr store, read and written through the table of variables.

Only the client changes metadata. Workers read, and write whole chunks that they alone own.
"""

import json
import os
import re
import shutil
import tempfile
import uuid
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatch
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from zarr.abc.store import Store as ZarrStore
from zarr.errors import ZarrUserWarning
from zarr.storage import MemoryStore

from jostle.errors import InputError
from jostle.storage.locations import is_url
from jostle.storage.store import consolidating, migrate
from jostle.storage.store.backend import Guarded, StoreError, damage, open_backend, unusable
from jostle.storage.store.chunks import Chunked
from jostle.storage.store.objects import Keyed, objects_of
from jostle.storage.store.root import FORMAT, Record, Root
from jostle.storage.store.setting_objects import PACK_FOLDER, SettingObjects, is_shared
from jostle.storage.store.setting_view import SettingView
from jostle.storage.store.variables import (
    CHALLENGERS,
    GROUPS,
    IDS,
    groups_for,
    variables_of,
)

if TYPE_CHECKING:
    import xarray as xr

SCRATCH = ".jostle-running"
"""Holds the client's lease and the tasks' marks, and goes when a run ends well."""
SPARE = "spare"
"""A group whose attributes are the root's again, from which a damaged root is repaired."""

SETTINGS = "settings"
"""A folder with a store for each other setting of a sweep, and each alternative, by its key."""
_KEY = "[0-9a-f]{16}"
_SENT_BYTES = 2**26


class Store:
    """One run's store: in a folder, at a URL, or in memory.

    It remembers the root and the arrays' metadata. Call `refresh` if another may have written.
    """

    def __init__(
        self, location: str | os.PathLike[str] | None = None, parent: "Store | None" = None
    ) -> None:
        self.location: Path | str | None = None
        if is_url(location) and not str(location).startswith("file://"):
            self.location = str(location).rstrip("/")
        elif isinstance(location, str | os.PathLike) and os.fspath(location):
            path = os.fspath(location).removeprefix("file://")
            self.location = Path(path).expanduser().absolute()
        elif location is not None:
            raise InputError(f"A store is given as a folder or a URL, not {location!r}.")
        self.given = str(location)
        inside = re.fullmatch(rf"(.+)[/\\]{SETTINGS}[/\\]{_KEY}", str(self.location))
        if parent is None and inside:
            parent = Store(inside[1])
        self._open(open_backend(self.location), "", parent)

    def _open(self, backend: ZarrStore, prefix: str, parent: "Store | None") -> None:
        self.parent = parent  # The store around it, if it is a setting's.
        self._backend = backend
        self._prefix = prefix  # In memory, a study and its settings share a backend.
        self._own: Keyed = objects_of(backend, str(self), prefix)
        self._forget_reads()

    def __reduce__(self) -> tuple[Any, ...]:
        """Of a folder or URL only the location travels. Each worker brings its own credentials."""
        if self.location is None:
            # A copy, since the client may be writing while a thread packs it for a task.
            backend = MemoryStore(dict(cast(MemoryStore, self._backend)._store_dict))
            return Store, (), {"_backend": backend, "_prefix": self._prefix}
        return Store, (self.location,)

    def __setstate__(self, state: dict[str, Any]) -> None:
        parent = None
        if state["_prefix"]:
            parent = Store()
            parent._open(state["_backend"], "", None)
        self._open(state["_backend"], state["_prefix"], parent)

    def refresh(self) -> None:
        """Forget what was read, which may have changed."""
        if self.parent is not None:
            self.parent.refresh()
        self._forget_reads()

    def _forget_reads(self) -> None:
        self._root: tuple[dict[str, Any], Root] | None = None
        self._arrays: dict[str, Chunked] = {}
        self._groups: set[str] = set()
        self._own.held.clear()
        self._setting = SettingObjects(self._own, self.parent._own) if self.parent else None
        self._objects = self._setting or self._own

    def setting(self, key: str) -> "Store":
        """The store of one setting of its sweep."""
        if self.location is not None:
            return Store(f"{self.location}/{SETTINGS}/{key}", self)
        inner = Store()
        inner._open(self._backend, f"{SETTINGS}/{key}/", self)
        return inner

    @property
    def key(self) -> str:
        """Of a setting's store."""
        return re.split(r"[/\\]", str(self.location or self._prefix.rstrip("/")))[-1]

    def setting_keys(self) -> list[str]:
        """Of every setting that it holds, whether or not its latest sweep asks for it."""
        keys = (name for name in self.entries(SETTINGS) if re.fullmatch(_KEY, name))
        return sorted(key for key in keys if not self.setting(key).is_vacant())

    def __str__(self) -> str:
        return "the store in memory" if self.location is None else str(self.location)

    # The root

    def is_vacant(self) -> bool:
        """Whether creating a store here would touch nothing but what a killed client left."""
        path = self.location
        if isinstance(path, Path) and os.path.lexists(path) and not path.is_dir():
            return False
        names = self._own.entries("")
        return all(name == SCRATCH or fnmatch(name, "zarr.*.partial") for name in names)

    def create(self, root: Root) -> None:
        """Write the root of a vacant store."""
        self._write_root({name: _as_json(value) for name, value in root}, spare_first=False)

    def discard(self) -> None:
        """Delete a store that holds no fit, but for any files that the user has put in it."""
        for group in ("fits", "inputs", "reference", "search", "sets", SPARE, SCRATCH):
            self.drop(group)
        if self._setting is not None:
            self._own.delete_folder(PACK_FOLDER)
        self.delete_file("zarr.json")
        self._forget_reads()

    def write_group(self, group: str, attributes: Mapping[str, Any], **more: Any) -> None:
        metadata = {"attributes": attributes, "zarr_format": 3, "node_type": "group", **more}
        self.write_file(f"{group}/zarr.json".lstrip("/"), json.dumps(metadata).encode())
        if not group:
            self._root = None

    def check_writable(self) -> None:
        """Try it, and leave nothing behind."""
        try:
            if isinstance(self.location, Path):
                tempfile.TemporaryFile(dir=self._nearest_folder()).close()
            else:
                probe = f"{SCRATCH}/{uuid.uuid4().hex}"
                self.write_file(probe, b"")
                self.delete_file(probe)
        except StoreError as error:
            raise unusable(error) from None
        except OSError as error:
            raise unusable(StoreError(f"Cannot write {self} ({error.strerror})")) from None

    def root(self) -> Root:
        """The root, if this is a store that this version can read."""
        root = self._known_root()[1]
        if self.parent is None:
            if self.location and root.study and root.reference and "inputs" not in root.stages:
                raise InputError(
                    f"{self} is one setting of a sweep, and needs the store that it came from; "
                    "open that, and choose the setting with --at (Result.at)."
                )
            return root
        parent = self.parent.root()
        design = root.design.model_copy(update={"left_out": parent.design.left_out})
        shared = {"columns": parent.columns, "table": parent.table, "design": design}
        return root.model_copy(update=shared)

    def root_if_any(self) -> Root | None:
        """None if the store is yet to be created."""
        return None if self._root is None and self.is_vacant() else self.root()

    def _known_root(self) -> tuple[dict[str, Any], Root]:
        """As JSON too, which has only the keys that were written."""
        self._root = self._root or self.read_root()
        return self._root

    def read_root(self) -> tuple[dict[str, Any], Root]:
        """The root as it is stored at this moment."""
        content = self.read_file("zarr.json")
        if content is None and self.is_vacant():
            raise InputError(f"There is no store at {self}; check its name and folder.")
        version = 0
        with suppress(ValueError, LookupError, TypeError):  # pydantic's errors are ValueErrors.
            document = json.loads(content or "")
            version = int(document["attributes"]["jostle_format"])
            if version <= FORMAT:
                attributes = migrate.upgraded(document)
                return attributes, Root.model_validate(attributes)
        if version > FORMAT:
            raise InputError(
                f"{self} has store format {version}, and this jostle reads up to {FORMAT}; "
                "upgrade jostle."
            )
        if self.salvaged_root() is not None:
            raise damage(self, "its zarr.json is lost or unreadable")
        raise InputError(
            f"{self} is not a jostle store, or its zarr.json is damaged; name another folder."
        )

    def salvaged_root(self) -> dict[str, Any] | None:
        """The attributes of a root that is damaged, from the spare or from what is left of it."""
        for key in (f"{SPARE}/zarr.json", "zarr.json"):
            with suppress(ValueError, LookupError, TypeError, StoreError):
                text = (self.read_file(key) or b"").decode(errors="replace")
                attributes = migrate.upgraded(migrate.start_of_root(text))
                if attributes["jostle_format"] == FORMAT and Root.model_validate(attributes):
                    return attributes
        return None

    def update(self, **fields: Any) -> None:
        """Set fields of the root. The store is then neither complete nor consolidated."""
        self._write_root(self._with(fields | {"complete": False}))

    def _with(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        assert fields.keys() <= Root.model_fields.keys()
        return self._known_root()[0] | {name: _as_json(value) for name, value in fields.items()}

    def _write_root(
        self, attributes: dict[str, Any], spare_first: bool = True, **more: Any
    ) -> None:
        """A new store's root comes first, since a folder with only a spare looks damaged."""
        self.flush()
        if spare_first:
            self.write_group(SPARE, attributes)
        self.write_group("", attributes, **more)
        if not spare_first:
            self.write_group(SPARE, attributes)
        self._root = attributes, Root.model_validate(attributes)

    def finish(self, *, tidy: bool = True, **fields: Any) -> None:
        """Mark the run complete. If `tidy`, consolidate it for plain xarray to open quietly."""
        if not tidy:
            self._write_root(self._with(fields | {"complete": True}))
            return
        if self._setting is not None:
            self._setting.pack_what_is_left(groups_for(self.root().sets))
        nodes: dict[str, Any] = {}
        for name in sorted(set(self._own.entries("")) - {"zarr.json", SCRATCH, SETTINGS}):
            nodes |= dict(consolidating.nodes_under(self._own, name, self._arrays))
        is_remote = isinstance(self.location, str) and self.parent is None
        bundle = consolidating.write_bundle(self._own, nodes) if is_remote else None
        attributes = self._with(fields | {"complete": True, "bundle": bundle})
        self._write_root(attributes, consolidated_metadata=consolidating.consolidated(nodes))

    def read_ahead(self, root: Root) -> None:
        """At a URL, fetch the small objects of a finished store at once."""
        if root.complete and root.bundle and isinstance(self.location, str):
            consolidating.read_bundle(self._own, root.bundle)

    def free_bytes(self) -> float:
        """The room left on the store's disk, if it has one."""
        if not isinstance(self.location, Path):
            return np.inf
        return shutil.disk_usage(self._nearest_folder()).free

    def _nearest_folder(self) -> Path:
        path = Path(str(self.location))
        return next(folder for folder in (path, *path.parents) if folder.exists())

    # Variables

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
        group = group.rstrip("/")
        self._groups.discard(group)
        present = self.entries(group)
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
        self.allocate_several(group, sizes, {name: chunks})

    def allocate_several(
        self, group: str, sizes: Mapping[str, int], chunks: Mapping[str, Mapping[str, int]]
    ) -> None:
        """As `allocate`, for each variable that `chunks` names."""
        self._make_room(group, chunks)
        for name, each in chunks.items():
            self._declare(Chunked.new(f"{group}/{name}", variables_of(group)[name], sizes, each))
        self.flush()  # Or a task could find a variable that one of these replaces.

    def _make_room(self, group: str, names: Iterable[str]) -> None:
        """Leave the group without those variables. One listing saves many requests at a URL."""
        present = self.entries(group)
        for name in set(present) & set(names):
            self.drop(group, name)
        self._make_group(group, is_empty=not present)

    def _declare(self, array: Chunked) -> None:
        self._objects.put(array.document)
        self._arrays[array.path] = array

    def _make_group(self, group: str, is_empty: bool = False) -> None:
        if group and group not in self._groups:
            self._make_group(group.rpartition("/")[0])
            if is_empty or not self.has(group):
                self.write_group(group, {})
            self._groups.add(group)

    def save_variables(self, group: str, variables: Mapping[str, ArrayLike]) -> None:
        """Create and fill whole variables, or replace them."""
        self._make_room(group, variables)
        arrays: dict[str, Chunked] = {}
        waiting: list[Iterable[tuple[str, bytes]]] = []
        for name, given in variables.items():
            values = np.asarray(given)
            variable = variables_of(group)[name]
            if variable.dtype == IDS:
                whole = values.dtype.kind in "iu"
                variable = replace(variable, dtype=values.dtype.name if whole else "str")
            sizes = dict(zip(variable.dims, values.shape, strict=True))
            array = Chunked.new(f"{group}/{name}", variable, sizes, {})
            arrays[array.path] = array
            objects = chain(array.document.items(), array.written(..., values, self._objects.get))
            if self._setting is not None and self._setting.takes(array):
                self._setting.pack(objects)
            else:
                waiting.append(objects)
        last = self._send(chain.from_iterable(waiting))
        self._objects.hold(each for each in last.items() if not each[0].endswith(".json"))
        self._arrays |= arrays

    def save_groups(self, groups: Mapping[str, Mapping[str, ArrayLike]]) -> None:
        for group, variables in groups.items():
            self.save_variables(group, variables)

    def resize(self, group: str, name: str, sizes: Mapping[str, int]) -> None:
        """Make a variable ready for tasks to write to. It may only grow."""
        array = self.array(group, name)
        if self._setting is not None:
            self._setting.unpack(array.path)
        dims = variables_of(group)[name].dims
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
        waiting: dict[str, bytes] = {}
        size = 0
        for key, content in objects:
            waiting[key] = content
            size += len(content)
            if size > _SENT_BYTES:
                self._objects.put(waiting)
                waiting = {}
                size = 0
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
        contents = self._objects.get(keys)
        if None in contents:
            absent = [key for key, content in zip(keys, contents, strict=True) if content is None]
            found = iter(self._objects.get_again(absent))
            contents = [next(found) if content is None else content for content in contents]
        if None in contents:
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
        path = f"{group}/{name}"
        array = self._arrays.get(path)
        if array is None:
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
            opened: xr.Dataset = xr.open_zarr(reader, group, zarr_format=3, **plain)
        return opened

    def _reader(self, strict: bool) -> ZarrStore:
        if self.parent is not None:
            return SettingView(self, strict)
        return Guarded(self._backend.with_read_only(True), str(self), strict)

    # A setting

    def owns(self, group: str, name: str = "") -> bool:
        """False for what a setting takes from its study."""
        return self.parent is None or not is_shared(f"{group}/{name}")

    def flush(self) -> None:
        """Write the changes to a setting's zip file. Every write of the root does so first."""
        if self._setting is not None:
            self._setting.flush()

    def drop_own_columns(self) -> None:
        """Delete a setting's copy of its study's columns, if it has one."""
        if "columns" in self._own.entries(""):
            self._own.delete_folder("columns")
            if self.root().complete:
                self.finish()  # Its consolidated metadata listed them.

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
        for key in self._own.every_key():
            other.write_file(key, self.read_file(key) or b"")
        other.refresh()


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_json(each) for key, each in value.items()}
    return value.as_json() if isinstance(value, Record) else value
