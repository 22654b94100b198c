"""NumPy files, AnnData, sparse matrices and the frames of other libraries."""

import sys

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from scipy import sparse

from jostle.errors import InputError
from jostle.storage.store.provenance import fingerprint
from jostle.storage.tables.reading import as_cohort, read_table

RNG = np.random.default_rng(0)
X = RNG.normal(size=(12, 3)).astype(np.float32) * (RNG.random((12, 3)) < 0.6)
PCA = RNG.normal(size=(12, 2))
CELLS = ["007", "NA", *(f"cell é{i}" for i in range(10))]
GENES = ["CD4", "CD8", "LYZ"]
KINDS = ["T", "B", None] * 4


@pytest.mark.parametrize("array", [X, np.asfortranarray(X), X.astype(">f8"), X > 0])
def test_a_npy_file_gives_its_array(tmp_path, array):
    np.save(tmp_path / "t.npy", array)
    table = read_table(tmp_path / "t.npy")
    assert (table.features, table.values.tolist()) == (("x0", "x1", "x2"), array.tolist())
    assert table.values.flags.c_contiguous
    named = as_cohort(pd.DataFrame(X, columns=GENES))
    assert as_cohort(table).align(as_cohort(named)).features == tuple(GENES)


def test_a_running_number_in_a_npy_file_is_no_feature_unasked(tmp_path):
    np.save(path := tmp_path / "t.npy", np.column_stack([np.arange(12) + 1, X]))
    table = read_table(path)
    assert table.left_out == {"x0": "looks like a row number"}
    assert table.values.tolist() == X.tolist()
    assert read_table(path, id="x0").ids.tolist() == list(range(1, 13))
    assert read_table(path, features=["x1", "x0"]).values[-1].tolist() == [X[-1, 0], 12]


def test_a_structured_npy_file_keeps_its_names(tmp_path):
    records = np.array([(2**62 + 1, 1.5), (2**62, 2.5)], [("star", ">i8"), ("mass", "f4")])
    np.save(tmp_path / "t.npy", records)
    table = read_table(tmp_path / "t.npy", id="star")
    assert (table.ids.tolist(), table.values.tolist()) == ([2**62 + 1, 2**62], [[1.5], [2.5]])


class Loud:
    def __reduce__(self):
        return pytest.fail, ("The file was unpickled.",)


def test_bad_npy_files(tmp_path):
    path = tmp_path / "t.npy"
    for array, message in [
        (np.array([[Loud()]]), "Python objects.*array of numbers"),
        (X[:, 0], r"reshape\(-1, 1\)"),
        (X[:0], "no data"),
        (X * 1j, "real numbers"),
    ]:
        np.save(path, array)
        with pytest.raises(InputError, match=message):
            read_table(path)
    np.save(path, X)
    for content in (path.read_bytes()[:-8], b"a,b\n1,2\n", b""):
        path.write_bytes(content)
        with pytest.raises(InputError, match="file is complete"):
            read_table(path)


def cells(values, **parts):
    # Plain objects, since older anndata cannot write the text type of newer pandas.
    names, genes, kinds = (pd.Index(each, dtype=object) for each in (CELLS, GENES, ["B", "T"]))
    obs = pd.DataFrame({"kind": pd.Categorical(KINDS, kinds), "n": PCA[:, 0], "LYZ": 1.5}, names)
    return anndata.AnnData(values, obs, pd.DataFrame(index=genes), **parts)


@pytest.fixture(params=["memory", "file", "backed"])
def stored(request, tmp_path):
    opened = []

    def keep(data):
        if request.param == "memory":
            return data
        data.write_h5ad(path := tmp_path / "t.h5ad")
        if request.param == "backed":
            opened.append(anndata.read_h5ad(path, backed="r"))
        return opened[-1] if opened else path

    yield keep
    for each in opened:
        each.file.close()


@pytest.mark.parametrize("form", [np.array, sparse.csc_matrix])
def test_anndata_gives_x_with_obs_beside_it(stored, form):
    table = read_table(stored(cells(form(X))))
    assert (table.features, table.ids.tolist()) == (tuple(GENES), CELLS)
    assert table.left_out == dict.fromkeys(["kind", "n", "LYZ_"], "in obs")
    assert sparse.issparse(table.values) == (form is not np.array)
    assert sparse.csr_array(table.values).toarray().tolist() == X.tolist()
    assert table.column("KIND").tolist() == ["T", "B", pd.NA] * 4


def test_one_of_several_matrices_must_be_chosen(stored):
    data = cells(X, obsm={"X_pca": PCA}, layers={"counts": sparse.csr_matrix(2 * X)})
    data.raw = cells(3 * X)
    source = stored(data)
    listed = r"--matrix.* X \(3 columns\), X_pca \(2 columns\), layers/counts .*, raw "
    for wrong in (None, "X_umap"):
        with pytest.raises(InputError, match=listed):
            read_table(source, matrix=wrong)
    for name, values in {"X": X, "x_pca": PCA, "layers/counts": 2 * X, "raw": 3 * X}.items():
        found = read_table(source, matrix=name).values
        assert sparse.csr_array(found).toarray().tolist() == values.tolist()
    mixed = read_table(source, matrix="X_pca", features=["X_pca_2", "n"])
    assert mixed.values.tolist() == PCA[:, ::-1].tolist()


@pytest.mark.filterwarnings("ignore:The 'mode.chained_assignment'")  # older anndata's, in a view
def test_anndata_names():
    assert read_table(anndata.AnnData(X)).id_column is None
    view = cells(X)[[4, 1], ["LYZ"]]
    assert read_table(view).values.tolist() == X[[4, 1], 2:].tolist()
    assert read_table(view).ids.tolist() == [CELLS[4], "NA"]
    for axis in ("obs", "var"):
        data = cells(X)
        getattr(data, axis).index = ["same"] * len(getattr(data, axis))
        with pytest.raises(InputError, match=f"'same'.*{axis}_names_make_unique"):
            read_table(data)


def test_bad_h5ad_files(tmp_path, monkeypatch):
    (path := tmp_path / "t.h5ad").write_text("a,b\n")
    with pytest.raises(InputError, match="complete file"):
        read_table(path)
    monkeypatch.setitem(sys.modules, "anndata", None)
    with pytest.raises(InputError, match=r"anndata extra.*\.\[anndata\]"):
        read_table(path)


def test_every_form_of_a_sparse_matrix_is_the_same_table():
    whole = sparse.coo_array(X)
    halves = (np.tile(whole.data / 2, 2), np.tile(np.array(whole.coords), 2))
    frame = pd.DataFrame(X).astype(pd.SparseDtype(np.float32, 0))
    forms = [whole, sparse.csc_matrix(X), sparse.lil_array(X), sparse.coo_array(halves), frame]
    tables = list(map(as_cohort, forms))
    assert all(table.values.toarray().tolist() == X.tolist() for table in tables)
    assert len({fingerprint(table.values) for table in tables}) == 1
    assert fingerprint(as_cohort(sparse.csr_array(X[:, ::-1])).values) != fingerprint(
        tables[0].values
    )


def test_faults_in_a_sparse_matrix_are_placed():
    values = sparse.csr_array(np.array([[0, 0], [0, 0], [1, np.nan], [np.inf, 0]]))
    with pytest.raises(InputError, match=r"Missing .*\('x1' has 1\), in row 2;"):
        _ = as_cohort(values).values
    with pytest.raises(InputError, match=r"Infinite .*\('x0' has 1\), in row 0;"):
        _ = as_cohort(values[3:]).values
    values.indices[0] = 99
    with pytest.raises(InputError, match="damaged"):
        as_cohort(values)


def test_polars():
    frame = pl.DataFrame({"who": CELLS, "n": range(12), "x": PCA[:, 0], "kind": KINDS})
    frame = frame.with_columns(pl.col("kind").cast(pl.Categorical), day=pl.date(2024, 1, 2))
    table = read_table(frame, id="who")
    assert (table.ids.tolist(), table.values.tolist()) == (CELLS, PCA[:, :1].tolist())
    assert list(table.left_out) == ["n", "kind", "day"]
    assert table.column("kind").tolist() == ["T", "B", pd.NA] * 4


def test_xarray():
    coords = {"cell": CELLS, "gene": GENES, "depth": ("cell", PCA[:, 0])}
    array = xr.DataArray(X, coords, ("cell", "gene"))
    for data in (array, array.to_dataset("gene")):
        table = as_cohort(data)
        assert (table.features, table.ids.tolist()) == (tuple(GENES), CELLS)
        assert (table.values.tolist(), table.left_out) == (X.tolist(), {"depth": "a coordinate"})
    assert as_cohort(xr.DataArray(X)).align(as_cohort(array)).values.tolist() == X.tolist()
    with pytest.raises(InputError, match="dimensions 'cell', 'gene'"):
        as_cohort(array.to_dataset(name="counts"))
