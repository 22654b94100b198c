"""Open zarr's store for a location, and wrap it to retry passing errors and report lost chunks."""

import asyncio
import errno
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

from tenacity import AsyncRetrying
from zarr.abc.store import ByteRequest
from zarr.abc.store import Store as ZarrStore
from zarr.core.buffer import Buffer, BufferPrototype
from zarr.storage import FsspecStore, LocalStore, MemoryStore, WrapperStore

from jostle.errors import FULL_DISK, InputError
from jostle.storage.files import RETRY_SECONDS, is_held_open, retry_options
from jostle.storage.locations import is_url, missing_package, refusal, url_options, without_secrets

T = TypeVar("T")

LITTER = re.compile(
    r"\._.*|\.(DS_Store|Trashes|Trash-\d+|fseventsd|Spotlight-V100|TemporaryItems|directory|gitkeep"
    r"|snapshot|ipynb_checkpoints)|lost\+found|Thumbs\.db|desktop\.ini|\$RECYCLE\.BIN"
    r"|System Volume Information"
)
"""Names that operating systems and editors leave in folders. They are never listed or deleted."""
_LASTING = (
    PermissionError,
    FileNotFoundError,
    FileExistsError,
    NotADirectoryError,
    IsADirectoryError,
)


class StoreError(OSError):
    """The store could not be read or written."""


def damage(where: object, what: str) -> InputError:
    """The error for a store that has lost or corrupted something."""
    return InputError(f"{where} is damaged ({what}); jostle verify --repair marks what to redo.")


def unusable(error: StoreError) -> InputError:
    """The error for a place that fails before any work is done, so that another can be chosen."""
    return InputError(f"{str(error).rstrip('.')}; choose another place for the store.")


def open_backend(location: Path | str | None) -> ZarrStore:
    """zarr's store for a folder, for a URL, or with None for memory."""
    if location is None:
        return MemoryStore()
    if isinstance(location, Path):
        return LocalStore(location)
    if without_secrets(location) != location:
        raise InputError(
            "A store's URL is sent to every worker, so it cannot hold a user, a password or a "
            "query; give the client and the workers their credentials in the environment."
        )
    try:
        # To fetch an object in parts, s3fs would first ask for its size.
        whole = {"max_concurrency": 1} if location.startswith(("s3:", "s3a:")) else {}
        return Objects.from_url(location, storage_options=url_options(location) | whole)
    except ImportError as error:
        raise missing_package(location, error) from None
    except ValueError as error:
        raise InputError(f"Cannot use {location} as a store: {error}.") from None


class Objects(FsspecStore):
    """A store at a URL. It deletes by exact name, as fsspec's `rm` takes brackets for a pattern."""

    async def delete(self, key: str) -> None:
        self._check_writable()
        with suppress(FileNotFoundError):
            await self.fs._rm_file(f"{self.path}/{key}")

    async def delete_dir(self, prefix: str) -> None:
        keys = [key async for key in self.list_prefix(f"{prefix}/")]
        await asyncio.gather(*map(self.delete, keys))


class Guarded(WrapperStore[ZarrStore]):
    """A zarr store that retries errors which may pass, and raises StoreError for the others.

    If `strict`, a chunk that is not there is an error, where zarr would read the fill value.
    """

    def __init__(self, store: ZarrStore, name: str, strict: bool = False) -> None:
        super().__init__(store)
        self.name = name
        self.strict = strict

    def _with_store(self, store: ZarrStore) -> Self:
        return type(self)(store, self.name, self.strict)

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        content = await self._retry(self._store.get, key, prototype, byte_range)
        # A chunk's key is GROUP/VARIABLE/c/0/0, where the group may have several parts.
        is_chunk = "c" in key.split("/")[2:] and not key.endswith(".json")
        if content is None and self.strict and is_chunk:
            raise damage(self.name, f"{key} is missing")
        return content

    async def set(self, key: str, value: Buffer) -> None:
        await self._retry(self._store.set, key, value)

    async def set_if_not_exists(self, key: str, value: Buffer) -> None:
        """Write a key unless it exists. It is not atomic: only the lease's holder may call it."""
        # zarr's own method needs hard links, which exFAT lacks.
        if not await self.exists(key):
            await self.set(key, value)

    async def claim(self, key: str, value: Buffer) -> None:
        """Write a key unless it exists, when other clients may be trying too.

        On a disk only one of them writes. At a URL several may, and the last one wins.
        """

        async def create(path: Path) -> None:
            path.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError), path.open("xb") as file:
                file.write(value.to_bytes())

        if isinstance(self._store, LocalStore):
            await self._retry(create, self._store.root / key)
        else:
            await self.set_if_not_exists(key, value)

    async def exists(self, key: str) -> bool:
        return await self._retry(self._store.exists, key)

    async def delete(self, key: str) -> None:
        await self._retry(self._store.delete, key)

    async def delete_dir(self, prefix: str) -> None:
        await self._retry(self._store.delete_dir, prefix)

    async def list_dir(self, prefix: str) -> AsyncIterator[str]:
        async def listed() -> list[str]:
            return [name async for name in self._store.list_dir(prefix)]

        for name in await self._retry(listed):
            if not LITTER.fullmatch(name):
                yield name

    async def _retry(self, action: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        # A new one each time, since it keeps the state of one call and many run at once.
        retrying = AsyncRetrying(**retry_options(_may_pass, RETRY_SECONDS))
        try:
            return await retrying(action, *arguments)
        except Exception as error:  # Not all of an object store's errors are OSErrors.
            raise StoreError(self._explain(error)) from error

    def _explain(self, error: Exception) -> str:
        if getattr(error, "errno", None) in FULL_DISK:
            return f"The disk of {self.name} is full; free some space."
        if isinstance(error, PermissionError) and is_url(self.name):
            cause = refusal(self.name, error)
        else:
            cause = getattr(error, "strerror", None) or str(error)
        return f"Cannot read or write {self.name} ({cause})."


def _may_pass(error: BaseException) -> bool:
    """Whether the same request may succeed in a moment. Unknown errors are assumed to."""
    if not isinstance(error, Exception):  # Ctrl-C, or a cancelled task.
        return False
    if is_held_open(error):
        return True
    if getattr(error, "errno", None) in (*FULL_DISK, errno.EROFS):
        return False
    return not isinstance(error, _LASTING)
