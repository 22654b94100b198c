"""Read and write a store's objects, which are bytes under a key.

At a URL the requests go through zarr's store, many at a time. A folder or memory is used directly,
since zarr's event loop takes longer than a small file does.
"""

import asyncio
import os
import uuid
from collections.abc import Awaitable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from zarr.core.buffer import default_buffer_prototype
from zarr.core.sync import sync
from zarr.storage import LocalStore, MemoryStore

from jostle.storage.store.backend import LITTER, Guarded

AT_ONCE = 32
"""The most requests that one call has under way."""

# The most bytes that are cached: of one object, and of all together.
HELD_OBJECT = 2**19
HELD_IN_ALL = 2**26


class Keyed:
    """Objects reached through `Guarded`, which retries errors and explains those that last."""

    def __init__(self, guarded: Guarded) -> None:
        self.guarded = guarded
        self.held: dict[str, bytes] = {}
        """A cache of objects that are known not to change, and so need no request."""

    def get(self, keys: Sequence[str]) -> list[bytes | None]:
        """Each key's content, or None where there is no such object."""
        known = {key: self.held.get(key) for key in keys}
        wanted = [key for key, content in known.items() if content is None]
        buffers = _gather(self.guarded.get(key, default_buffer_prototype()) for key in wanted)
        for key, buffer in zip(wanted, buffers, strict=True):
            if buffer is not None:
                known[key] = buffer.to_bytes()
        return [known[key] for key in keys]

    def get_again(self, keys: Sequence[str]) -> list[bytes | None]:
        """For objects that should exist, and seemed not to."""
        return [None] * len(keys)

    def put(self, objects: Mapping[str, bytes]) -> None:
        """Write objects, in no particular order."""
        self.forget(objects)
        _gather(self.guarded.set(key, _buffer(content)) for key, content in objects.items())

    def claim(self, key: str, content: bytes) -> None:
        """Write an object unless it exists. See `Guarded.claim`."""
        sync(self.guarded.claim(key, _buffer(content)))

    def delete(self, key: str) -> None:
        self.forget([key])
        sync(self.guarded.delete(key))

    def delete_folder(self, folder: str) -> None:
        self.forget([key for key in list(self.held) if key.startswith(f"{folder}/")])
        sync(self.guarded.delete_dir(folder))

    def entries(self, folder: str) -> tuple[str, ...]:
        """The names directly under a folder."""

        async def listed() -> tuple[str, ...]:
            return tuple([name async for name in self.guarded.list_dir(folder) if name])

        return sync(listed())

    def every_key(self) -> tuple[str, ...]:
        async def listed() -> tuple[str, ...]:
            return tuple([key async for key in self.guarded.list()])

        return sync(listed())

    def hold(self, objects: Iterable[tuple[str, bytes | None]]) -> None:
        """Cache objects that will not change, as far as there is room."""
        room = HELD_IN_ALL - sum(map(len, list(self.held.values())))
        for key, content in objects:
            if content is not None and len(content) <= min(HELD_OBJECT, room):
                self.held[key] = content
                room -= len(content)

    def forget(self, keys: Iterable[str]) -> None:
        """Drop objects from the cache."""
        for key in keys:
            self.held.pop(key, None)


class Near(Keyed):
    """Objects on this machine."""

    def hold(self, objects: Iterable[tuple[str, bytes | None]]) -> None:
        """Cache nothing, since reading again is cheap."""


class InFolder(Near):
    """Objects as local files. A call that fails is repeated through `Guarded`, for its retries."""

    def __init__(self, guarded: Guarded, root: Path) -> None:
        super().__init__(guarded)
        self.root = root

    def get(self, keys: Sequence[str]) -> list[bytes | None]:
        with suppress(OSError):
            return [read_file(f"{self.root}/{key}") for key in keys]
        return super().get(keys)

    def get_again(self, keys: Sequence[str]) -> list[bytes | None]:
        """NFS remembers for a while that a name was absent, until we change its folder."""
        folders = {self.root / folder for key in keys for folder in Path(key).parents}
        for folder in filter(Path.is_dir, sorted(folders)):
            probe = folder / f"probe.{uuid.uuid4().hex}.partial"
            with suppress(OSError):  # The store may be read-only.
                write_file(str(probe), b"")
                probe.unlink()
        return self.get(keys)

    def put(self, objects: Mapping[str, bytes]) -> None:
        try:
            for key, content in objects.items():
                write_file(f"{self.root}/{key}", content)
        except OSError:
            super().put(objects)

    def delete(self, key: str) -> None:
        try:
            (self.root / key).unlink(missing_ok=True)
        except OSError:
            super().delete(key)

    def entries(self, folder: str) -> tuple[str, ...]:
        try:
            names = os.listdir(self.root / folder)  # noqa: PTH208
        except (FileNotFoundError, NotADirectoryError):
            return ()
        except OSError:
            return super().entries(folder)
        return tuple(name for name in names if not LITTER.fullmatch(name))


class InMemory(Near):
    """Objects in the dictionary of a MemoryStore. Each has a `prefix`, so that stores can nest."""

    def __init__(self, guarded: Guarded, buffers: Any, prefix: str) -> None:
        super().__init__(guarded)
        self.buffers = buffers
        self.prefix = prefix

    def get(self, keys: Sequence[str]) -> list[bytes | None]:
        buffers = (self.buffers.get(self.prefix + key) for key in keys)
        return [None if each is None else each.to_bytes() for each in buffers]

    def put(self, objects: Mapping[str, bytes]) -> None:
        self.buffers.update({self.prefix + k: _buffer(content) for k, content in objects.items()})

    def claim(self, key: str, content: bytes) -> None:
        self.buffers.setdefault(self.prefix + key, _buffer(content))

    def delete(self, key: str) -> None:
        self.buffers.pop(self.prefix + key, None)

    def delete_folder(self, folder: str) -> None:
        for rest in self._under(folder):
            self.delete(f"{folder}/{rest}")

    def entries(self, folder: str) -> tuple[str, ...]:
        names = (rest.partition("/")[0] for rest in self._under(folder))
        return tuple(dict.fromkeys(names))  # Each once, in order.

    def _under(self, folder: str) -> list[str]:
        """The keys under a folder, without the folder's own part."""
        lead = self.prefix + (f"{folder}/" if folder else "")
        return [key[len(lead) :] for key in list(self.buffers) if key.startswith(lead)]


def objects_of(backend: Any, name: str, prefix: str = "") -> Keyed:
    """The objects of a zarr store, which messages call `name`."""
    guarded = Guarded(backend, name)
    if isinstance(backend, MemoryStore):
        return InMemory(guarded, backend._store_dict, prefix)
    if isinstance(backend, LocalStore):
        return InFolder(guarded, backend.root)
    return Keyed(guarded)


# These two avoid pathlib, which on a study's thousands of small files takes as long as the disk.
def read_file(path: str) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.readall()
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        return None


def write_file(path: str, content: bytes) -> None:
    """Write a file whole or not at all. Its temporary name is the one that zarr would use."""
    partial = f"{path.removesuffix('.json')}.{uuid.uuid4().hex}.partial"
    folder = path.rpartition("/")[0]
    if not os.path.isdir(folder):  # noqa: PTH112
        os.makedirs(folder, exist_ok=True)  # noqa: PTH103
    try:
        with open(partial, "wb") as file:  # noqa: PTH123
            file.write(content)
        os.replace(partial, path)  # noqa: PTH105
    except OSError:
        Path(partial).unlink(missing_ok=True)
        raise


def _buffer(content: bytes) -> Any:
    return default_buffer_prototype().buffer.from_bytes(content)


def _gather(calls: Iterable[Awaitable[Any]]) -> list[Any]:
    """Await the calls, `AT_ONCE` at a time, and give their results in order."""

    async def every() -> list[Any]:
        turns = asyncio.Semaphore(AT_ONCE)

        async def one(call: Awaitable[Any]) -> Any:
            async with turns:
                return await call

        return await asyncio.gather(*map(one, calls), return_exceptions=True)

    outcomes = sync(every())
    # An error is raised only when all have ended, so that no write outlives this call.
    for outcome in outcomes:
        if isinstance(outcome, BaseException):
            raise outcome
    return outcomes
