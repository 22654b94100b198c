"""The zarr store, read and written through the table of variables.

Only the client changes metadata. Workers read, and write whole chunks that they alone own.
"""

import asyncio
import json
import os
import shutil
import tempfile
import uuid
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import zarr
from numpy.typing import ArrayLike, NDArray
from pydantic import ValidationError
from zarr.codecs import Crc32cCodec, ZstdCodec
from zarr.core.buffer import default_buffer_prototype
from zarr.core.sync import sync
from zarr.errors import ZarrUserWarning
from zarr.storage import MemoryStore

from jostle.errors import InputError
from jostle.storage.locations import is_url
from jostle.storage.store.backend import Guarded, StoreError, damage, open_backend, unusable
from jostle.storage.store.root import FORMAT, Record, Root
from jostle.storage.store.variables import CHALLENGERS, GROUPS, IDS, Variable, variables_of

if TYPE_CHECKING:
    import xarray as xr

CASES_PER_CHUNK = 2**18
SCRATCH = ".jostle-running"
"""Holds the client's lease and the tasks' marks, and goes when a run ends well."""
SPARE = "spare"
"""A group whose attributes are the root's again, from which a damaged root is repaired."""

_CODECS = (ZstdCodec(level=1), Crc32cCodec())
# zarr hands compression to another thread, which for fewer cells costs more than it saves.
_WORTH_COMPRESSING = 512
# Every chunk is stored, so that one that is absent is known to be lost.
_CONFIG: Any = {"write_empty_chunks": True}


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
        self._backend = open_backend(self.location)
        self._zarr = Guarded(self._backend, str(self))
        self._arrays: dict[tuple[str, bool], Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the location travels. Each worker brings its own credentials."""
        if self.location is None:  # A user is saving a result. No graph gets this far.
            return (
                Store,
                (),
                {"_backend": self._backend, "_zarr": Guarded(self._backend, str(self))},
            )
        return Store, (self.location,)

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
        """Write the root, which fails if there is one."""
        attributes = {name: _as_json(value) for name, value in root}
        zarr.create_group(self._zarr, zarr_format=3, attributes=attributes)
        self.write_group(SPARE, attributes)

    def write_group(self, group: str, attributes: Mapping[str, Any]) -> None:
        metadata = {"attributes": attributes, "zarr_format": 3, "node_type": "group"}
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
            attributes = dict(self._group("r").attrs)
        except StoreError:
            raise
        except (ValueError, OSError, TypeError):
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

    def update(self, **fields: Any) -> None:
        """Set fields of the root. This also drops the consolidated metadata."""
        assert fields.keys() <= Root.model_fields.keys()
        fields["jostle_format"] = FORMAT  # An earlier release would leave what is new stale.
        root, changes = self._group("r+"), {k: _as_json(value) for k, value in fields.items()}
        self.write_group(SPARE, dict(root.attrs) | changes)
        root.update_attributes(changes)

    def finish(self, **attributes: Any) -> None:
        """Mark the run complete, and consolidate it so that plain xarray opens it quietly."""
        self.update(complete=True, **attributes)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ZarrUserWarning)  # "Not part of the specification".
            zarr.consolidate_metadata(self._zarr, zarr_format=3)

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
        """Forget the shapes that were read, which may have changed."""
        self._arrays = {}

    def has(self, group: str, name: str = "") -> bool:
        return bool(sync(self._zarr.exists("/".join(filter(None, [group, name, "zarr.json"])))))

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
        self.refresh()
        if name or group == SCRATCH:
            sync(self._zarr.delete_dir(f"{group}/{name}".rstrip("/")))
            return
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
        self.refresh()
        options = _options(variables_of(group)[name], sizes, chunks)
        zarr.create_array(self._zarr, name=f"{group}/{name}", overwrite=True, **options)

    def save_variables(self, group: str, variables: Mapping[str, ArrayLike]) -> None:
        """Create and fill whole variables, or replace them."""
        for name in set(self.entries(group)) & set(variables):
            self.drop(group, name)
        sync(self._save(group, variables))

    async def _save(self, group: str, variables: Mapping[str, ArrayLike]) -> None:
        """Each is encoded in memory first, which saves two of three requests to the store."""
        await zarr.api.asynchronous.open_group(
            self._zarr, path=group, zarr_format=3, use_consolidated=False
        )

        async def save_one(name: str, values: NDArray[Any]) -> None:
            variable, objects = variables_of(group)[name], dict[str, Any]()
            if variable.dtype == IDS:
                variable = replace(
                    variable, dtype=values.dtype.name if values.dtype.kind in "iu" else "str"
                )
            options = _options(variable, dict(zip(variable.dims, values.shape, strict=True)), {})
            if values.size < _WORTH_COMPRESSING:
                options["compressors"] = Crc32cCodec()
            array = await zarr.api.asynchronous.create_array(MemoryStore(objects), **options)
            await array.setitem(..., _cast(values, array.dtype))
            for key, content in objects.items():
                await self._zarr.set(f"{group}/{name}/{key}", content)

        saves = (save_one(name, np.asarray(values)) for name, values in variables.items())
        for outcome in await asyncio.gather(*saves, return_exceptions=True):
            if outcome is not None:  # Raised only now, so that no write outlives the call.
                raise outcome

    def resize(self, group: str, name: str, sizes: Mapping[str, int]) -> None:
        self.refresh()
        array, dims = self.array(group, name), variables_of(group)[name].dims
        array.resize([sizes.get(dim, old) for dim, old in zip(dims, array.shape, strict=True)])

    def write_region(self, group: str, name: str, index: Any, values: NDArray[Any]) -> None:
        array = self.array(group, name)
        array[index] = _cast(values, array.dtype)

    def peek(self, group: str, name: str, index: Any = ..., strict: bool = False) -> NDArray[Any]:
        """Read values, some of which may be unwritten. If `strict`, their chunks must exist."""
        array = self.array(group, name, strict)
        try:
            return np.asarray(array[index])
        except InputError:
            raise
        except (ValueError, RuntimeError) as error:
            raise damage(self, f"a chunk of {group}/{name} is corrupt") from error

    def read(self, group: str, name: str, index: Any = ...) -> NDArray[Any]:
        """Read values, all of which must have been written."""
        values = self.peek(group, name, index, strict=True)
        if variables_of(group)[name].lacks(values):
            raise damage(self, f"part of {group}/{name} is unwritten")
        return values

    def array(self, group: str, name: str, strict: bool = False) -> Any:
        """The zarr array. A strict one is for reading, and refuses a missing chunk."""
        path = f"{group}/{name}"
        if (array := self._arrays.get((path, strict))) is None:
            view = self._reader(True) if strict else self._zarr
            try:
                array = zarr.open_array(
                    view, path=path, mode="r" if strict else "r+", zarr_format=3
                )
            except (ValueError, FileNotFoundError, KeyError, TypeError) as error:
                raise damage(self, f"{path} is missing or unreadable") from error
            array = self._arrays[path, strict] = array.with_config(_CONFIG)
        return array

    def dataset(self, group: str, strict: bool) -> "xr.Dataset":
        """A group, whose variables are read when they are used."""
        import xarray as xr  # Slow to import, and workers never need it.

        plain: dict[str, Any] = {"consolidated": False, "chunks": None, "decode_cf": False}
        with warnings.catch_warnings(action="ignore", category=ZarrUserWarning):  # Users' files.
            opened: xr.Dataset = xr.open_zarr(self._reader(strict), group, zarr_format=3, **plain)
        return opened

    # Files beside the variables

    def read_file(self, key: str) -> bytes | None:
        content = sync(self._zarr.get(key, default_buffer_prototype()))
        return None if content is None else content.to_bytes()

    def write_file(self, key: str, content: bytes, overwrite: bool = True) -> None:
        write = self._zarr.set if overwrite else self._zarr.claim
        sync(write(key, default_buffer_prototype().buffer.from_bytes(content)))

    def delete_file(self, key: str) -> None:
        sync(self._zarr.delete(key))

    def entries(self, folder: str) -> tuple[str, ...]:
        async def listed() -> tuple[str, ...]:
            return tuple([name async for name in self._zarr.list_dir(folder) if name])

        return sync(listed())

    def remove_empty_folder(self, key: str = "") -> None:
        if isinstance(self.location, Path):
            with suppress(OSError):
                (self.location / key).rmdir()

    def copy_to(self, other: "Store") -> None:
        async def keys() -> tuple[str, ...]:
            return tuple([key async for key in self._zarr.list()])

        for key in sync(keys()):
            other.write_file(key, self.read_file(key) or b"")

    def _reader(self, strict: bool) -> Guarded:
        return Guarded(self._backend.with_read_only(True), str(self), strict)

    def _group(self, mode: Any) -> zarr.Group:
        view = self._reader(False) if mode == "r" else self._zarr
        return zarr.open_group(view, mode=mode, zarr_format=3, use_consolidated=False)


def _as_json(value: Any) -> Any:
    return value.as_json() if isinstance(value, Record) else value


def _options(variable: Variable, sizes: Mapping[str, int], chunks: Mapping[str, int]) -> Any:
    """How zarr is to create a variable. Dimensions not named in `chunks` are not cut, but cases."""
    limits, text = {"case": CASES_PER_CHUNK, **chunks}, variable.dtype == "str"
    return {
        "shape": tuple(sizes[dim] for dim in variable.dims),
        "chunks": tuple(max(1, min(sizes[d], limits.get(d, sizes[d]))) for d in variable.dims),
        "dtype": str if text else variable.dtype,
        "fill_value": variable.fill,
        "compressors": _CODECS,
        "dimension_names": variable.dims,
        "attributes": {"description": variable.meaning},
        "config": _CONFIG,
    }


def _cast(values: NDArray[Any], dtype: Any) -> NDArray[Any]:
    """zarr would wrap an integer that is out of range, without a word."""
    cast = values.astype(dtype, copy=False)
    if cast.dtype.kind in "iu" and cast is not values and not np.array_equal(cast, values):
        raise OverflowError(f"These values do not fit in {dtype}.")
    return cast
