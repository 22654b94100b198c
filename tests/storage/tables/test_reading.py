"""Files as people save them give the clean file's table, or a message with the remedy."""

import bz2
import gzip
import lzma
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from jostle.errors import InputError
from jostle.storage import limits
from jostle.storage.tables.reading import as_cohort, read_table

CLEAN = """\
name,site,height,Größe
007,Zürich,1.75,71250
NA,"São Paulo, SP",-0.5,58000
José,Malmö,1234.5,950
"""
IDS = ["007", "NA", "José"]
VALUES = [[1.75, 71250], [-0.5, 58000], [1234.5, 950]]
SEMICOLONS = CLEAN.replace(",", ";").replace("; SP", ", SP")


@pytest.fixture
def save(tmp_path):
    def write(content, name="t.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def assert_clean(table):
    assert table.ids.tolist() == IDS
    assert table.features == ("height", "Größe")
    assert table.values.tolist() == VALUES
    assert table.column("site").tolist() == ["Zürich", "São Paulo, SP", "Malmö"]


SAME = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "tabs": SEMICOLONS.replace(";", "\t").replace('"', ""),
    "tabs and decimal commas": SEMICOLONS.replace(";", "\t").replace(".", ","),
    "spaces": SEMICOLONS.replace(";", "   "),
    "bars": SEMICOLONS.replace(";", "|"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "space after commas": SEMICOLONS.replace(";", ", "),
    "spaces around cells": SEMICOLONS.replace('"', "").replace(";", " ; "),
    "empty rows": "\n" + CLEAN.replace("\nNA", "\n\n  \nNA") + ",,,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "separator after the header": CLEAN.replace("Größe", "Größe,"),
    "separator after a row": CLEAN.replace("950", "950,"),
    "title": "Cohort 2024\n\n" + CLEAN,
    "padded title": "Cohort,,,\nExported,2024-01-02,,\n,,,\n" + CLEAN,
    "excel's hint": "sep=;\n" + SEMICOLONS,
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "exponents": CLEAN.replace("1234.5", "1.2345E+03"),
}


@pytest.mark.parametrize("form", SAME)
def test_saved_forms_give_the_clean_table(save, form):
    table = read_table(save(SAME[form]), id="NAME")
    assert_clean(table)
    assert table.left_out == {"site": "text"}
    assert (table.id_column, table.source, table.origin) == ("name", "t.csv", "file")


SETTLED = {
    "thousands commas": (CLEAN.replace("71250", '"71,250"'), "--decimal", {"decimal": "."}),
    "thousands points": (
        SEMICOLONS.replace(".", ",").replace("71250", "71.250").replace("1234", "1.234"),
        "--decimal",
        {"decimal": ","},
    ),
    "thousands spaces": (
        SEMICOLONS.replace(".", ",").replace("1234", "1\xa0234"),
        "--decimal",
        {"decimal": ","},
    ),
    "two headers": ("who,where,body,weight\n" + CLEAN, "--header-row", {"header_row": 2}),
    "long title": ("By A, B, C, D and E, 2024\n" + CLEAN, "--header-row", {"header_row": 2}),
    "utf-16 without a mark": (CLEAN.encode("utf-16-le"), "--encoding", {"encoding": "utf-16-le"}),
}


@pytest.mark.parametrize("form", SETTLED)
def test_the_option_in_the_message_settles_the_file(save, form):
    content, flag, option = SETTLED[form]
    with pytest.raises(InputError, match=flag):
        _ = read_table(save(content)).values
    assert_clean(read_table(save(content), id="name", **option))


def test_three_digits_after_a_mark_are_not_guessed(save):
    for mark, other in (".,", ",."):
        path = save(f"a;b\n1{mark}250;7\n950;3\n")
        with pytest.raises(InputError, match="--decimal"):
            _ = read_table(path).values
        assert read_table(path, decimal=mark).values[0, 0] == 1.25
        assert read_table(path, decimal=other).values[0, 0] == 1250


def test_commas_in_the_names_do_not_hide_the_semicolons(save):
    path = save("mass, g;length, mm\n1,5;2,25\n7,5;4,75\n")
    with pytest.raises(InputError, match=r"two ways.*--delimiter"):
        read_table(path)
    table = read_table(path, delimiter=";")
    assert table.features == ("mass, g", "length, mm")
    assert table.values.tolist() == [[1.5, 2.25], [7.5, 4.75]]


def test_text_is_decoded_by_the_whole_file(save):
    content = "id,a\n" + "".join(f"case-{i:020},1.5\n" for i in range(10_000))
    for last, encoding in [("δ13C ±", "utf-8"), ("É", "cp1252")]:
        assert read_table(save(f"{content}{last},2\n".encode(encoding)), id="id").ids[-1] == last


def test_a_named_encoding_is_used(save):
    path = save("id,a\nЮлия,1.5\n".encode("cp1251"))
    assert read_table(path, id="id", encoding="cp1251").ids.tolist() == ["Юлия"]
    assert_clean(read_table(save(CLEAN.encode("utf-8-sig")), id="name", encoding="utf-8"))


@pytest.mark.parametrize(
    ("suffix", "pack"),
    [
        ("GZ", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_compressed_files(save, suffix, pack):
    packed = pack(CLEAN.encode())
    assert_clean(read_table(save(packed, f"t.CSV.{suffix}"), id="name"))
    with pytest.raises(InputError, match="complete file"):
        read_table(save(packed[:-12], f"t.csv.{suffix}"))


def test_a_zip_must_hold_one_table(tmp_path):
    path = tmp_path / "t.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("t.csv", CLEAN)
        archive.writestr("__MACOSX/._t.csv", "\0")
    assert_clean(read_table(path, id="name"))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("u.csv", CLEAN)
    with pytest.raises(InputError, match="holds 2 files"):
        read_table(path)


def test_text_beyond_the_limit_is_refused(save, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 1000)
    with pytest.raises(InputError, match="save it as Parquet"):
        read_table(save(gzip.compress(b"1\n" * 5000), "t.csv.gz"))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "no data"),
        ("a,b\n", {}, "no data"),
        (CLEAN, {"header_row": 9}, "no data"),
        ("a,b,c\n1,2,3\n4,5", {}, "Line 3 .* 2 cells but the header on line 1 has 3"),
        ("id,a\np,1,5\nq,2,5\n", {}, "Line 2 .* 3 cells"),
        ('a,note\n1.5,"open\n2.5,x\n3.5,y\n', {}, "Line 2 .* quote"),
        ("a,a\n1,2\n", {}, "More than one column .* 'a'"),
        ("1.5,2.5\n3.5,4.5\n", {}, "Line 1 .* numbers such as 1.5"),
        ("p,NA,2.5\nq,3.5,4.5\n", {}, "Line 1 .* numbers such as 2.5"),
        (CLEAN + "Total,,,\n", {}, "Line 5 .* sums up"),
        ("a,b\n1.5,7\n2,1\n9,4\n3,4\n5,2\n20.5,18\n", {}, "Line 7 .* sums up"),
        (CLEAN, {"id": "nmae"}, "no column 'nmae' .*nearest name is 'name'"),
        (CLEAN, {"features": ["site"]}, "'site' .* 'Zürich'.* line 2 and text in 2 more"),
        (CLEAN, {"features": ["height", "HEIGHT"]}, "appears twice"),
        (CLEAN, {"features": []}, "No column is named"),
        ("a,b\n1,2\n", {"id": "a", "features": ["a"]}, "'a' is the id"),
        ("id,a\np,1\n\nq,2\np,3\n", {"id": "id"}, "1 repeat, such as 'p' in lines 2, 5"),
        ("id,a\np,1\n,2\n", {"id": "id"}, "empty in line 3"),
        (CLEAN, {"delimiter": "::"}, "one character"),
        (CLEAN, {"decimal": ";"}, "decimal mark"),
        (CLEAN, {"header_row": 0}, "first line is 1"),
        (CLEAN, {"encoding": "klingon"}, "no encoding 'klingon'"),
        (CLEAN, {"encoding": "ascii"}, "not ascii text"),
    ],
)
def test_faults_that_raise_at_once(save, content, options, message):
    with pytest.raises(InputError, match=message):
        read_table(save(content), **options)


def test_files_that_cannot_be_opened(save, tmp_path):
    for path, message in [
        (tmp_path / "absent.csv", "no file .*absent.csv"),
        (tmp_path / "absent.parquet", "no file .*absent.parquet"),
        (tmp_path, "Cannot read"),
        (save(b"PAR1 cut short", "t.parquet"), "complete file"),
        (save(b"PK", "t.xlsx"), "complete file"),
        (save(b"PK", "t.xls"), "as CSV, xlsx or Parquet"),
        (save(b"", "t.npy.gz"), "unpack it first"),
        (object(), "path of a file"),
    ]:
        with pytest.raises(InputError, match=message):
            read_table(path)


def test_numbers_as_names(save):
    assert read_table(save("0,1\n1.5,2\n")).features == ("0", "1")
    assert read_table(save("age,2020\n1.5,2\n")).features == ("age", "2020")
    assert read_table(save("400,410\n1.5,2\n"), header_row=1).features == ("400", "410")


@pytest.mark.parametrize(
    "content", [",a\n0,1.5\n1,2.5\n2,9\n", '"","a"\n"1",1.5\n"2",2.5\n"3",9\n']
)
def test_an_unnamed_running_index_changes_nothing(save, content):
    table = read_table(save(content))
    assert (table.features, table.id_column, table.ids.tolist()) == (("a",), None, [0, 1, 2])
    assert table.left_out == {"index": "looks like a row number"}


@pytest.mark.parametrize("content", [",a,b\n40,1.5,2\n7,2.5,9\n", "a\tb\n40\t1.5\t2\n7\t2.5\t9\n"])
def test_unnamed_row_names_are_the_ids(save, content):
    table = read_table(save(content))
    assert (table.id_column, table.ids.tolist()) == ("index", [40, 7])
    assert table.values.tolist() == [[1.5, 2], [2.5, 9]]


@pytest.mark.parametrize(
    ("ids", "dtype"),
    [
        ([6917483260469580545, 6917483260469580544, -3], np.int64),
        ([2**64 - 1, 2**64 - 2], np.uint64),
        (["007", "7"], object),
        (["+1", "0x10", "1.0", "-0"], object),
        (["1" * 25, "2"], object),
        (["NA", "nan", "None", "Zoë"], object),
    ],
)
def test_ids_are_exact_in_every_format(tmp_path, ids, dtype):
    frame = pd.DataFrame({"who": np.array(ids, dtype), "a": 1.5})
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    tables = [read_table(tmp_path / name, id="who") for name in ("t.csv", "t.parquet")]
    for table in [*tables, as_cohort(frame.set_index("who"))]:
        assert table.ids.dtype == dtype
        assert table.ids.tolist() == table.column("who").tolist() == ids


def test_every_format_gives_the_same_bits(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1500, 3)) * 10.0 ** rng.integers(-30, 30, size=(1500, 3))
    frame = pd.DataFrame(values, columns=list("abc"), index=pd.RangeIndex(1, 1501, name="who"))
    frame.to_csv(tmp_path / "t.csv")
    frame.to_csv(tmp_path / "comma.csv", sep=";", decimal=",")
    frame.to_parquet(tmp_path / "t.PARQUET")
    tables = [read_table(tmp_path / name, id="who") for name in ("t.csv", "comma.csv")]
    for table in [*tables, as_cohort(tmp_path / "t.PARQUET"), as_cohort(frame)]:
        assert table.values.tobytes() == values.tobytes()
        assert table.ids.tolist() == list(range(1, 1501))


def test_parquet_keeps_integers_exact_beside_nulls(tmp_path):
    pq.write_table(pa.table({"family": [2**62 + 1, None], "a": [1.5, 2]}), tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet").column("family").tolist() == [2**62 + 1, pd.NA]


@pytest.mark.parametrize("word", ["", "NA", "n/a", "NaN", "null", "None", "#N/A", ".", "?", "-"])
def test_spellings_of_missing(save, word):
    table = read_table(save(f"a,b\n1.5,1\n{word},7\n2.5,3\n"))
    assert table.features == ("a", "b")
    with pytest.raises(InputError, match=r"Missing .* \('a' has 1\), in line 3;"):
        _ = table.values


def test_columns_of_a_text_file_have_their_own_types(save):
    table = read_table(save("n,ok,arm,zip,x\n5,TRUE,None,01,1.5\nNA,,NA,1,\n7,false,-,2,2\n"))
    assert table.column("n").dtype == "Int64"
    assert table.column("n").tolist() == [5, pd.NA, 7]
    assert table.column("ok").dtype == "boolean"
    assert table.column("ok").tolist() == [True, pd.NA, False]
    assert table.column("arm").tolist() == ["None", pd.NA, "-"]
    assert table.column("zip").tolist() == ["01", "1", "2"]
    np.testing.assert_array_equal(table.column("x"), [1.5, np.nan, 2])
