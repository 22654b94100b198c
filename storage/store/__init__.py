"""One run's zarr store: its root, its variables, its cube, its lease and its checks."""

from jostle.storage.store.cube import COMMON, ORIGINAL, STATUS, Layout, cut, set_group
from jostle.storage.store.provenance import fingerprint
from jostle.storage.store.root import Root
from jostle.storage.store.store import SCRATCH, Store

__all__ = ["SCRATCH", "STATUS", "Layout", "Root", "Store", "cut", "fingerprint", "set_group"]
__all__ += ["COMMON", "ORIGINAL"]
