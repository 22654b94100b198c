"""A setting of a sweep as the whole zarr store that it stands for, for xarray to read."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Never

from zarr.abc.store import ByteRequest
from zarr.abc.store import Store as ZarrStore
from zarr.core.buffer import Buffer, BufferPrototype

from jostle.storage.store.backend import damage

if TYPE_CHECKING:
    from jostle.storage.store.store import Store

# A read may itself wait for zarr's event loop and its threads, so it must not run on either.
_threads = ThreadPoolExecutor(8, "jostle-view")


class SettingView(ZarrStore):
    """If `strict`, a chunk that is not there is an error, where zarr would read the fill value."""

    supports_writes = False
    supports_deletes = False
    supports_listing = True

    def __init__(self, store: "Store", strict: bool) -> None:
        super().__init__(read_only=True)
        self.store = store
        self.strict = strict

    def __eq__(self, other: object) -> bool:
        return self is other

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        assert byte_range is None  # Only shards are read in parts.
        content = await _call(self.store.read_file, key)
        if content is None and self.strict and "c" in key.split("/")[2:] and "." not in key:
            raise damage(self.store, f"{key} is missing")
        return None if content is None else prototype.buffer.from_bytes(content)

    async def exists(self, key: str) -> bool:
        return await _call(self.store.read_file, key) is not None

    async def list_dir(self, prefix: str) -> AsyncIterator[str]:
        for name in await _call(self.store.entries, prefix.strip("/")):
            yield name

    def _unused(self, *_: Any, **__: Any) -> Never:
        raise NotImplementedError("A setting is opened for reading, one group at a time.")

    get_partial_values = set = delete = list = list_prefix = _unused


async def _call(function: Callable[[str], Any], key: str) -> Any:
    return await asyncio.get_running_loop().run_in_executor(_threads, function, key)
