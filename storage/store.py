"""The zarr store, read and written through the table of variables.

Only the client changes metadata. Workers read, and write whole chunks that they alone own.
"""

import os
import shutil
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import zarr
from numpy.typing import ArrayLike, NDArray
from zarr.codecs import Crc32cCodec, ZstdCodec
from zarr.core.sync import sync
from zarr.errors import ZarrUserWarning
from zarr.storage import LocalStore, MemoryStore

from jostle.errors import InputError
from jostle.storage.variables import FORMAT, IDS, Variable, variables_of

if TYPE_CHECKING:
    import xarray as xr

CASES_PER_CHUNK = 2**18
_CODECS = (ZstdCodec(level=1), Crc32cCodec())


class Store:
    """One run's store, in a folder or in memory."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        if path is not None and (not isinstance(path, str | os.PathLike) or not os.fspath(path)):
            raise InputError(f"A store is given as the path of a folder, not {path!r}.")
        if "://" in str(path):
            raise InputError("A store cannot be a URL; give a folder that every worker can reach.")
        self.path = None if path is None else Path(path).expanduser().absolute()
        self.given = str(path)
        self._zarr = MemoryStore() if self.path is None else LocalStore(self.path)
        self._arrays: dict[str, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        assert self.path is not None, "a store in memory cannot be shared with another process"
        return Store, (self.path,)

    def __str__(self) -> str:
        return "the store in memory" if self.path is None else str(self.path)

    def is_vacant(self) -> bool:
        """Whether creating a store here would touch nothing."""
        if self.path is None:
            return bool(sync(self._zarr.is_empty("")))
        return not os.path.lexists(self.path) or (
            self.path.is_dir() and not any(self.path.iterdir())
        )

    def create(self, attributes: Mapping[str, Any]) -> None:
        root = {"jostle_format": FORMAT, **attributes}
        try:
            zarr.open_group(self._zarr, mode="w-", zarr_format=3, attributes=root)
        except OSError as error:
            raise InputError(f"Cannot create {self} ({error}); choose another folder.") from None

    def attributes(self) -> dict[str, Any]:
        """The root's attributes, if this is a store that this version can read."""
        if self.path is not None and not self.path.exists():
            raise InputError(f"There is no store at {self}; check its name and folder.")
        try:
            found = dict(self._group("", "r").attrs)
        except (ValueError, OSError, TypeError):
            found = {}
        if not isinstance(version := found.get("jostle_format"), int):
            raise InputError(f"{self} is not a jostle store; name another folder.")
        if version > FORMAT:
            raise InputError(
                f"{self} has store format {version}, and this jostle reads up to {FORMAT}; "
                "upgrade jostle."
            )
        return found

    def update(self, **attributes: Any) -> None:
        """Set root attributes. This also drops the consolidated metadata."""
        self._group("", "r+").update_attributes(attributes)

    def finish(self, **attributes: Any) -> None:
        """Mark the run complete, and consolidate it so that plain xarray opens it quietly."""
        self.update(complete=True, **attributes)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ZarrUserWarning)  # "Not part of the specification".
            zarr.consolidate_metadata(self._zarr, zarr_format=3)

    def refresh(self) -> None:
        """Forget the shapes that were read, which may have changed."""
        self._arrays = {}

    def has(self, group: str, name: str = "") -> bool:
        return bool(sync(self._zarr.exists("/".join(filter(None, [group, name, "zarr.json"])))))

    def drop(self, group: str, name: str = "") -> None:
        """Delete a variable, or a whole group."""
        self.refresh()
        sync(self._zarr.delete_dir(f"{group}/{name}".rstrip("/")))

    def names(self, group: str) -> list[str]:
        """The variables that a group holds."""

        async def listed() -> set[str]:
            return {name async for name in self._zarr.list_dir(group)}

        present = sync(listed())
        return [name for name in variables_of(group) if name in present]

    def allocate(
        self,
        group: str,
        name: str,
        sizes: Mapping[str, int],
        chunks: Mapping[str, int],
        dtype: str = "",
    ) -> None:
        """Create a variable, or replace it, with nothing written."""
        variable = variables_of(group)[name]
        dtype = dtype or variable.dtype
        limits = {"case": CASES_PER_CHUNK, **chunks}
        self._arrays[f"{group}/{name}"] = zarr.create_array(
            self._zarr,
            name=f"{group}/{name}",
            shape=tuple(sizes[dim] for dim in variable.dims),
            chunks=tuple(max(1, min(sizes[d], limits.get(d, sizes[d]))) for d in variable.dims),
            dtype=str if dtype == "str" else dtype,
            fill_value="" if dtype == "str" else variable.fill,
            compressors=_CODECS,
            dimension_names=variable.dims,
            attributes={"description": variable.meaning},
            config={"write_empty_chunks": True},
            overwrite=True,
        )

    def put(self, group: str, variables: Mapping[str, ArrayLike]) -> None:
        """Create and fill whole variables."""
        for name, given in variables.items():
            values, variable = np.asarray(given), variables_of(group)[name]
            sizes = dict(zip(variable.dims, values.shape, strict=True))
            dtype = variable.dtype
            if dtype == IDS:
                dtype = values.dtype.name if values.dtype.kind in "iu" else "str"
            self.allocate(group, name, sizes, {}, dtype)
            self.write(group, name, ..., values)

    def resize(self, group: str, name: str, sizes: Mapping[str, int]) -> None:
        self.refresh()
        array, dims = self._array(group, name), variables_of(group)[name].dims
        array.resize([sizes.get(dim, old) for dim, old in zip(dims, array.shape, strict=True)])

    def write(self, group: str, name: str, index: Any, values: NDArray[Any]) -> None:
        array = self._array(group, name)
        cast = values.astype(array.dtype, copy=False)
        # zarr would wrap an integer that is out of range, without a word.
        if cast.dtype.kind in "iu" and cast is not values and not np.array_equal(cast, values):
            raise OverflowError(f"{group}/{name} cannot hold these values as {array.dtype}")
        array[index] = cast

    def peek(self, group: str, name: str, index: Any = ...) -> NDArray[Any]:
        """Read values, some of which may be unwritten."""
        try:
            return np.asarray(self._array(group, name)[index])
        except (ValueError, RuntimeError, FileNotFoundError) as error:
            raise self.damage(f"{group}/{name} cannot be read: {error}") from error

    def read(self, group: str, name: str, index: Any = ...) -> NDArray[Any]:
        """Read values, all of which must have been written."""
        values = self.peek(group, name, index)
        if _unwritten(variables_of(group)[name], values):
            raise self.damage(f"part of {group}/{name} is missing")
        return values

    def chunks(self, group: str, name: str) -> tuple[int, ...]:
        return tuple(self._array(group, name).chunks)

    def dataset(self, group: str) -> "xr.Dataset":
        """A group, whose variables are read when they are used."""
        import xarray as xr  # Slow to import, and workers never need it.

        view = self._zarr.with_read_only(True)
        found: xr.Dataset = xr.open_zarr(
            view, group=group, consolidated=False, chunks=None, zarr_format=3, decode_cf=False
        )
        return found

    def damage(self, what: str) -> InputError:
        return InputError(f"{self} is damaged ({what}); run the study again into a new store.")

    def copy_to(self, other: "Store") -> None:
        async def copy() -> None:
            prototype = zarr.core.buffer.default_buffer_prototype()
            async for key in self._zarr.list():
                if (content := await self._zarr.get(key, prototype)) is not None:
                    await other._zarr.set(key, content)

        sync(copy())

    def free_bytes(self) -> int | None:
        """The room left on the store's disk, or None in memory."""
        if self.path is None:
            return None
        return shutil.disk_usage(
            next(p for p in (self.path, *self.path.parents) if p.exists())
        ).free

    def _group(self, group: str, mode: Any) -> zarr.Group:
        view = self._zarr.with_read_only(True) if mode == "r" else self._zarr
        return zarr.open_group(view, path=group, mode=mode, zarr_format=3, use_consolidated=False)

    def _array(self, group: str, name: str) -> Any:
        path = f"{group}/{name}"
        if (array := self._arrays.get(path)) is None:
            array = zarr.open_array(self._zarr, path=path, mode="r+", zarr_format=3)
            self._arrays[path] = array
        return array


def _unwritten(variable: Variable, values: NDArray[Any]) -> bool:
    mark = variable.unwritten
    if mark is None:
        return False
    return bool((np.isnan(values) if mark != mark else values == mark).any())
