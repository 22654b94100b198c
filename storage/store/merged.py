"""The store of a run whose clusters are merged, which is only ever in memory."""

from typing import Any, cast

from zarr.storage import MemoryStore

from jostle.storage.store.store import Store


class MergedStore(Store):
    """Like a setting of a sweep, it reads its inputs, columns and draws from the study's store."""

    def __init__(self, unmerged: Store, backend: MemoryStore | None = None) -> None:
        self.location = None
        self.given = unmerged.given
        self.unmerged = unmerged
        self._open(MemoryStore() if backend is None else backend, "", unmerged.parent or unmerged)

    def __reduce__(self) -> tuple[Any, ...]:
        objects = dict(cast(MemoryStore, self._backend)._store_dict)
        return MergedStore, (self.unmerged, MemoryStore(objects))

    def __str__(self) -> str:
        return f"{self.unmerged} (merged)"

    def refresh(self) -> None:
        self.unmerged.refresh()
        self._forget_reads()
