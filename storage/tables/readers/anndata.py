"""AnnData, in a file or in memory: one of its matrices as the features, and obs beside them."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jostle.errors import InputError, extra
from jostle.storage import limits
from jostle.storage.tables.content import Content, Origin, choose
from jostle.storage.tables.matrix import Matrix, is_sparse
from jostle.storage.tables.options import Reading
from jostle.storage.tables.readers.frames import annotated
from jostle.storage.wording import repeated, some

_MATRIX = "--matrix (matrix= in read_table)"


def is_anndata(data: object) -> bool:
    return hasattr(type(data), "obsm") and hasattr(type(data), "obs")


def h5ad_content(file: Path, reading: Reading) -> Content:
    # anndata warns of old formats, which it reads, and of repeated names, which are refused below.
    with warnings.catch_warnings(action="ignore"):
        anndata = extra("anndata", "anndata", file.name)
        _check_declared_size(file)
        try:
            data = anndata.read_h5ad(file, backed="r")
        except Exception as error:  # It raises whatever a part that is not AnnData leads to.
            raise InputError(
                f"{file.name} is not AnnData that anndata can read ({error!r:.200}); save it "
                "again with write_h5ad, or upgrade anndata."
            ) from None
        try:
            return anndata_content(data, reading.matrix, file.name, "file")
        finally:
            data.file.close()


def _check_declared_size(file: Path) -> None:
    import h5py

    sizes = []

    def measure(_: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset):
            sizes.append((item.size or 0) * item.dtype.itemsize)
        elif len(shape := item.attrs.get("shape", item.attrs.get("h5sparse_shape", ()))) == 2:
            limits.check_shape(file.name, int(shape[0]), 0)

    with h5py.File(file, "r") as opened:
        opened.visititems(measure)
    limits.check_unpacked(file, sum(sizes), limits.MAX_FILE_BYTES)


def anndata_content(
    data: Any, wanted: str | None, source: str = "the AnnData", origin: Origin = "frame"
) -> Content:
    name = _chosen(_shapes(data), wanted, source)
    source = f"{source} ({name})"
    values, names = _matrix(data, name)
    twice = repeated(names)
    if twice:
        raise InputError(
            f"More than one variable of {source} is named {twice}; call var_names_make_unique()."
        )
    matrix = Matrix.of(values, source, names)
    content = annotated(matrix, _obs(data), "in obs", source, origin)
    renumber = "call obs_names_make_unique(), or give --id (id=)"
    # obsm may hold raw measurements too, such as antibody counts. Embeddings are named X_...
    embedded = name in data.obsm and name.startswith("X_")
    return replace(content, renumber=renumber, embedding=_embedding(data), embedded=embedded)


def _embedding(data: Any) -> dict[str, Any] | None:
    for key in ("X_umap", "X_tsne"):
        points = data.obsm.get(key)
        if isinstance(points, np.ndarray) and points.shape[1:] == (2,):
            return {f"{key}_{axis + 1}": points[:, axis].astype(np.float64) for axis in range(2)}
    return None


def _shapes(data: Any) -> dict[str, tuple[int, ...]]:
    """The matrices to choose from."""
    has_x = "X" in data.file if data.isbacked else data.X is not None
    shapes = {"X": data.shape} if has_x else {}
    shapes |= {key: entry.shape for key, entry in data.obsm.items() if key != "X"}
    shapes |= {f"layers/{key}": data.shape for key in data.layers if key is not None}
    if data.raw is not None:
        shapes["raw"] = data.raw.shape
    return {name: shape for name, shape in shapes.items() if len(shape) == 2}


def _chosen(shapes: dict[str, tuple[int, ...]], wanted: str | None, source: str) -> str:
    if not shapes:
        raise InputError(f"There is no matrix in {source}; give it an X or an entry in obsm.")
    if wanted is None and len(shapes) == 1:
        return next(iter(shapes))
    if wanted is not None and (matched := choose(str(wanted).removeprefix("obsm/"), list(shapes))):
        return matched
    listed = some(shapes, 20, lambda name: f"{name} ({shapes[name][1]:,} columns)")
    problem = "are several matrices" if wanted is None else f"is no matrix {wanted!r}"
    raise InputError(f"There {problem} in {source}; with {_MATRIX}, choose among {listed}.")


def _matrix(data: Any, name: str) -> tuple[Any, list[str]]:
    """Its values in memory, and the names of its columns."""
    if name == "X":
        values = data.X
        names = data.var_names
    elif name in data.obsm:
        values = data.obsm[name]
        numbered = (f"{name}_{at + 1}" for at in range(values.shape[1]))
        names = getattr(values, "columns", numbered)
    elif name == "raw":
        values = data.raw.X
        names = data.raw.var_names
    else:
        values = data.layers[name.removeprefix("layers/")]
        names = data.var_names
    if hasattr(values, "to_memory"):
        values = values.to_memory()
    elif hasattr(values, "compute"):
        values = values.compute()
    return values if is_sparse(values) else np.asarray(values), list(map(str, names))


def _obs(data: Any) -> pd.DataFrame:
    """Names that only count the cases are AnnData's default, and no ids."""
    obs = pd.DataFrame(data.obs)
    first = obs.index[:1].tolist() == ["0"]
    if first and obs.index.tolist() == list(map(str, range(len(obs)))):
        return obs.reset_index(drop=True)
    return obs if obs.index.name in obs.columns else obs.rename_axis("obs_names")
