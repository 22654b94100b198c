"""Which errors of a store are tried again, and how often."""

import asyncio
import errno

import pytest
from zarr.storage import MemoryStore

from jostle.storage.store import backend


def held_open():
    error = PermissionError(errno.EACCES, "Access is denied")
    error.winerror = 32
    return error


@pytest.mark.parametrize(
    ("error", "attempts", "raised", "words"),
    [
        (OSError(errno.EIO, "Input/output error"), 3, backend.StoreError, "Input/output"),
        (RuntimeError("slow down"), 3, backend.StoreError, "slow down"),
        (held_open(), 3, backend.StoreError, "denied"),
        (PermissionError(errno.EACCES, "Permission denied"), 1, backend.StoreError, "denied"),
        (OSError(errno.EROFS, "Read-only"), 1, backend.StoreError, "Read-only"),
        (OSError(errno.ENOSPC, "No space"), 1, backend.StoreError, "is full"),
        (asyncio.CancelledError(), 1, asyncio.CancelledError, None),
    ],
)
def test_only_an_error_that_may_pass_is_retried(monkeypatch, error, attempts, raised, words):
    calls = []

    class Failing(MemoryStore):
        async def exists(self, key):
            calls.append(key)
            raise error

    monkeypatch.setattr(backend, "RETRY_SECONDS", (0, 0))
    with pytest.raises(raised, match=words):
        asyncio.run(backend.Guarded(Failing(), "run").exists("key"))
    assert calls == ["key"] * attempts
