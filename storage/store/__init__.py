"""One run's zarr store: its root, its variables, its cube, its lease and its checks."""

from jostle._moved import forward

__getattr__ = forward("storage.store.store")
