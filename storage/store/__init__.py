"""One run's zarr store: its root, its variables, its cube, its lease and its checks."""

from jostle.storage.store.blocks import COMMON, ORIGINAL, STATUS, Layout, cut, set_group
from jostle.storage.store.cube import Cube
from jostle.storage.store.provenance import fingerprint
from jostle.storage.store.root import Root
from jostle.storage.store.store import SCRATCH, Store

__all__ = [
    "COMMON",
    "ORIGINAL",
    "SCRATCH",
    "STATUS",
    "Cube",
    "Layout",
    "Root",
    "Store",
    "cut",
    "fingerprint",
    "set_group",
]
