"""Each field's formats, as its own programs write them."""

import gzip
import sys

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table
from helpers import ROOT

from jostle import InputError, read_table
from jostle.storage import limits

FROM_R = ROOT / "tests" / "oracles" / "files"
BIG = [2**62 + 1, 2**62 + 2, 2**62 + 3]


def sky():
    columns = {"source_id": BIG, "name": ["a", "b ", "c"], "teff": np.float32([1.5, 2.5, 9])}
    table = Table(columns | {"flux": np.arange(6.0).reshape(3, 2) / 4})
    table["visits"] = MaskedColumn([7, 0, 3], mask=[False, True, False], fill_value=-99)
    return table


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fields")
    sky().write(folder / "t.fits")
    sky().write(folder / "t.vot", format="votable")
    sky()[["source_id", "name", "teff", "visits"]].write(folder / "t.ecsv")
    (folder / "t.fits.gz").write_bytes(gzip.compress((folder / "t.fits").read_bytes()))
    frame = pd.DataFrame({"a": [1.5, 2.5, 9], "b": [3, 1, 1.5]})
    frame.to_feather(folder / "t.feather")
    pyreadstat.write_por(frame, folder / "t.por")
    for name in ("table.arff", "genes_in_rows.gct"):
        (folder / name).write_bytes((ROOT / "tests" / "cases" / name).read_bytes())
    return {path.name: path for path in (*folder.iterdir(), *FROM_R.glob("*.*"))}


@pytest.mark.parametrize("name", ["t.fits", "t.fits.gz", "t.vot", "t.ecsv"])
def test_catalogues(files, name):
    table = read_table(files[name], id="source_id")
    assert (table.ids.tolist(), table.features) == (BIG, ("teff", "visits"))
    assert table.column("teff").tolist() == [1.5, 2.5, 9]
    assert table.column("visits").tolist() == [7, pd.NA, 3]
    if name != "t.ecsv":
        assert table.left_out["flux_2"] == "part of an array"
        assert read_table(files[name], features=["flux_*"]).values[2].tolist() == [1, 1.25]


def test_one_of_several_tables_must_be_named(tmp_path):
    units = [fits.BinTableHDU(sky()[:size], name=name) for name, size in (("A", 3), ("B", 2))]
    fits.HDUList([fits.PrimaryHDU(), *units]).writeto(path := tmp_path / "t.fits")
    with pytest.raises(InputError, match=r"--sheet .* 'A', 'B'"):
        read_table(path)
    assert len(read_table(path, sheet="b")) == 2
    with pytest.raises(InputError, match=r"--sheet .* 'cohort', 'counts'"):
        read_table(FROM_R / "both.RData")
    assert read_table(FROM_R / "both.RData", sheet="counts").features == ("g", "h")


@pytest.mark.parametrize("name", ["survey.sav", "survey.zsav", "survey.dta"])
def test_value_labels_and_declared_missing_values(name):
    table = read_table(FROM_R / name)
    assert (table.features, table.left_out) == (("age", "mood"), {"sex": "categories"})
    np.testing.assert_array_equal(table.column("age"), [41.5, np.nan, 30, 62])
    assert table.column("sex").tolist() == ["woman", "man", "man", "woman"]
    assert read_table(FROM_R / name, features=["sex"]).values.ravel().tolist() == [1, 2, 2, 1]
    assert read_table(FROM_R / name, ordinal=["sex"]).levels == {"sex": ["woman", "man"]}


@pytest.mark.parametrize("name", ["survey.sas7bdat", "survey.xpt"])
def test_sas(name):
    np.testing.assert_array_equal(read_table(FROM_R / name).column("age"), [41.5, np.nan, 30, 62])


@pytest.mark.parametrize("name", ["t.feather", "t.por"])
def test_plain_frames(files, name):
    assert read_table(files[name]).values.tolist() == [[1.5, 3], [2.5, 1], [9, 1.5]]


def test_what_r_saves():
    table = read_table(FROM_R / "cohort.rds", ordinal=["stage"])
    assert (table.ids.tolist(), table.features) == (["p", "q", "é"], ("mass", "n", "stage"))
    assert table.column("n").tolist() == [7, pd.NA, 2]
    assert table.column("big").tolist() == BIG
    assert table.levels == {"stage": ["low", "high"]}
    assert table.left_out["seen"] == "dates or times"
    assert read_table(FROM_R / "tibble.rds").id_column is None
    counts = read_table(FROM_R / "counts.rds")
    assert (counts.ids.tolist(), counts.values.tolist()) == (["p", "q"], [[1, 5], [9, 2]])
    apart = read_table(FROM_R / "dist.rds", distances=True)
    assert apart.ids.tolist() == list("abcd")
    assert apart.values.tolist() == np.abs(np.subtract.outer(*[[0, 1, 3, 7]] * 2)).tolist()


def test_arff_has_nominal_attributes_and_gaps(tmp_path):
    text = "@relation r\n@attribute 'a b' real\n@attribute c {1,2}\n@data\n1.5,2\n?,?\n"
    (path := tmp_path / "t.arff").write_text(text)
    table = read_table(path)
    assert (table.features, table.left_out) == (("a b",), {"c": "categories"})
    assert table.column("c").isna().tolist() == table.column("a b").isna().tolist() == [0, 1]


KINDS = [
    *("t.fits", "t.vot", "t.feather", "t.por", "table.arff", "genes_in_rows.gct", "survey.sav"),
    *("survey.dta", "survey.sas7bdat", "survey.xpt", "cohort.rds"),
]


@pytest.mark.parametrize("name", KINDS)
def test_the_limits_hold_and_a_cut_file_is_refused(files, name, tmp_path, monkeypatch):
    (cut := tmp_path / name).write_bytes(files[name].read_bytes()[:70])
    with pytest.raises(InputError, match=name):
        read_table(cut)
    monkeypatch.setattr(limits, "MAX_CASES", 2)
    with pytest.raises(InputError, match="takes at most 2;"):
        read_table(files[name])


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("t.fits", "astropy.io.fits", "astro"), ("survey.dta", "pyreadstat", "spss")],
)
def test_a_missing_extra_is_named(files, name, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"pip install '\.\[{extra}\]'"):
        read_table(files[name])
