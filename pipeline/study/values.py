"""The features of an evaluation set in the store, dense or sparse."""

import numpy as np

from jostle.storage.store import Store
from jostle.tasks.arrays import Values, is_dense

ENTRIES_PER_CHUNK = 2**22


def save_values(store: Store, group: str, values: Values) -> None:
    if is_dense(values):
        store.save_variables(group, {"values": values})
        return
    store.save_variables(group, {"sparse_counts": np.diff(values.indptr)})
    for name, cells in (("sparse_values", values.data), ("sparse_features", values.indices)):
        store.allocate(group, name, {"entry": len(cells)}, {"entry": ENTRIES_PER_CHUNK})
        store.write_region(group, name, ..., cells)


def load_values(store: Store, group: str) -> Values:
    if not store.has(group, "sparse_counts"):
        return store.read(group, "distances" if store.has(group, "distances") else "values")
    from scipy import sparse  # Slow to import, and a dense table never needs it.

    counts = store.read(group, "sparse_counts")
    cells, features = (store.read(group, name) for name in ("sparse_values", "sparse_features"))
    shape = len(counts), store.array(group, "feature").shape[0]
    values = sparse.csr_matrix((cells, features, np.append(0, np.cumsum(counts))), shape)
    values.check_format(full_check=True)  # SciPy's kernels trust the indices.
    return values
