"""A store's bytes by key: in memory or a folder at once, and at a URL many at a time."""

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
HELD_OBJECT, HELD_IN_ALL = 2**19, 2**26


class Keyed:
    """Through zarr's store, which retries and words what goes wrong."""

    def __init__(self, guarded: Guarded) -> None:
        self.guarded = guarded
        self.held: dict[str, bytes] = {}
        """Objects that are known not to change, and so need no request."""

    def get(self, keys: Sequence[str]) -> list[bytes | None]:
        known = {key: self.held.get(key) for key in keys}
        wanted = [key for key, content in known.items() if content is None]
        got = _gather(self.guarded.get(key, default_buffer_prototype()) for key in wanted)
        known |= {k: v.to_bytes() for k, v in zip(wanted, got, strict=True) if v is not None}
        return [known[key] for key in keys]

    def put(self, objects: Mapping[str, bytes]) -> None:
        self.forget(objects)
        _gather(self.guarded.set(key, _buffer(content)) for key, content in objects.items())

    def claim(self, key: str, content: bytes) -> None:
        sync(self.guarded.claim(key, _buffer(content)))

    def delete(self, key: str) -> None:
        self.forget([key])
        sync(self.guarded.delete(key))

    def delete_folder(self, folder: str) -> None:
        self.forget([key for key in list(self.held) if key.startswith(f"{folder}/")])
        sync(self.guarded.delete_dir(folder))

    def entries(self, folder: str) -> tuple[str, ...]:
        async def listed() -> tuple[str, ...]:
            return tuple([name async for name in self.guarded.list_dir(folder) if name])

        return sync(listed())

    def every_key(self) -> tuple[str, ...]:
        async def listed() -> tuple[str, ...]:
            return tuple([key async for key in self.guarded.list()])

        return sync(listed())

    def hold(self, objects: Iterable[tuple[str, bytes | None]]) -> None:
        room = HELD_IN_ALL - sum(map(len, list(self.held.values())))
        for key, content in objects:
            if content is not None and len(content) <= min(HELD_OBJECT, room):
                self.held[key], room = content, room - len(content)

    def forget(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.held.pop(key, None)


class Near(Keyed):
    def hold(self, objects: Iterable[tuple[str, bytes | None]]) -> None:
        """Reading again costs next to nothing."""


class InFolder(Near):
    """What fails is done again the slow way."""

    def __init__(self, guarded: Guarded, root: Path) -> None:
        super().__init__(guarded)
        self.root = root

    def get(self, keys: Sequence[str]) -> list[bytes | None]:
        with suppress(OSError):
            return [read_file(f"{self.root}/{key}") for key in keys]
        return super().get(keys)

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
    """Those under a `prefix`, so that one store can hold others."""

    def __init__(self, guarded: Guarded, buffers: Any, prefix: str) -> None:
        super().__init__(guarded)
        self.buffers, self.prefix = buffers, prefix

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
        return tuple({rest.partition("/")[0]: None for rest in self._under(folder)})

    def _under(self, folder: str) -> list[str]:
        lead = self.prefix + (f"{folder}/" if folder else "")
        return [key[len(lead) :] for key in list(self.buffers) if key.startswith(lead)]


def objects_of(backend: Any, name: str, prefix: str = "") -> Keyed:
    guarded = Guarded(backend, name)
    if isinstance(backend, MemoryStore):
        return InMemory(guarded, backend._store_dict, prefix)
    return InFolder(guarded, backend.root) if isinstance(backend, LocalStore) else Keyed(guarded)


# On a study's thousands of small files, pathlib takes as long as the disk.
def read_file(path: str) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.readall()
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        return None


def write_file(path: str, content: bytes) -> None:
    """Whole or not at all, by way of the name that zarr would use."""
    partial = f"{path.removesuffix('.json')}.{uuid.uuid4().hex}.partial"
    if not os.path.isdir(folder := path.rpartition("/")[0]):  # noqa: PTH112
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
    async def every() -> list[Any]:
        turns = asyncio.Semaphore(AT_ONCE)

        async def one(call: Awaitable[Any]) -> Any:
            async with turns:
                return await call

        return await asyncio.gather(*map(one, calls), return_exceptions=True)

    for outcome in (outcomes := sync(every())):
        if isinstance(outcome, BaseException):  # Only now, so that no write outlives the call.
            raise outcome
    return outcomes
