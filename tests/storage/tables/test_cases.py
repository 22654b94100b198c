"""Text files as each field has them. Most hold the same 45 cases."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT

from jostle import InputError, read_table
from jostle.pipeline.settings.declaring import values
from jostle.storage.tables.reading import read_added

CASES = ROOT / "tests" / "cases"
TRUTH = np.loadtxt(CASES / "no_header.data", delimiter=",")
NAMES = ("length", "width", "depth")
UNITS = [f"unit{at}" for at in range(45)]


@pytest.fixture
def read(tmp_path):
    def written(text, name="t.csv", **options):
        (tmp_path / name).write_text(text)
        return read_table(tmp_path / name, **options)

    return written


@pytest.mark.parametrize(
    "name",
    [
        *("r_short_header.csv", "r_write_table.txt", "comments.csv", "table.ecsv", "table.arff"),
        *("hash_header.dat", "hash_header_trailing_space.dat"),
    ],
)
def test_files_that_need_no_option(name):
    table = read_table(CASES / name)
    assert table.values.tolist() == TRUTH.tolist()
    assert tuple(map(str.lower, table.features)) == NAMES
    assert table.ids.tolist() == (UNITS if name.startswith("r_") else list(range(45)))


def test_a_trailing_space_shifts_no_name():
    table = read_table(CASES / "hash_header_trailing_space.dat", delimiter=" ")
    assert table.column("length")[0] == 2.001


def test_a_word_for_missing_is_named_with_its_option():
    with pytest.raises(InputError, match=r"--missing-values '\[Not Available\]'"):
        _ = read_table(path := CASES / "clinical_hash_lines.txt").values
    table = read_table(path, missing_values=["[Not Available]"], id="unit_id")
    depth = table.column("depth").to_numpy()
    assert (len(table), np.isnan(depth).sum()) == (45, 2)
    assert (depth == TRUTH[:, 2]).sum() == 43


def advised(message):
    """The first reading option that a refusal names."""
    flag, *rest = shlex.split(re.search(r"--(no-header|skip-rows \S+|comment \S+)", message)[0])
    if flag == "--skip-rows":
        return {"skip_rows": values(rest[0])}
    return {"comment": rest[0]} if rest else {"header": False}


@pytest.mark.parametrize(
    "name",
    ["no_header.data", "units_and_dashes.tsv", "survey_three_headers.csv"],
)
def test_the_option_that_a_refusal_names_reads_the_file_whole(name):
    with pytest.raises(InputError) as refusal:
        _ = read_table(CASES / name).values
    assert read_table(CASES / name, **advised(str(refusal.value))).values.tolist() == TRUTH.tolist()


@pytest.mark.parametrize(
    "text",
    [
        "a,b\nmm,g\n1.5,2\n3.5,4\n5,7\n",
        "a,b\n1.5,2\n3.5,4\n5,7\nTotal,13\n",
        "a,b\n1.5,2\n#9.5,9\n3.5,4\n5,7\n",
        'a,b\n"How long,\nin all?",How wide?\n1.5,2\n3.5,4\n5,7\n',
        "a,b\n1.5,2\n3.5,4\n5,7\nSource: a survey\n",
        "a,b\nmm,g\n1.5,2\n3.5,4\n5,7\nSource: a survey\nof 2020\n",
        "a,b\n1.5,2\n3.5,4\n5,7\n\nmass,age\n8,9\n7,1\n",
        "a,b\nmm,g\n1.5,2\n3.5,4\n5,7\n\nmass,age,sex\n8,9,1\n7,1,2\n",
    ],
)
def test_stray_lines_are_named_with_their_remedy(read, text):
    with pytest.raises(InputError) as refusal:
        _ = read(text).values
    assert read(text, **advised(str(refusal.value))).values.tolist() == [[1.5, 2], [3.5, 4], [5, 7]]


@pytest.mark.parametrize(
    "text",
    [
        "# a,b\n1.5,2\n3.5,4\n",
        '# made on a 5" disc, "long ago\n# a,b\n1.5,2\n# a break, with, commas\n3.5,4\n# end\n',
        "# one, two\na,b\n1.5,2\n3.5,4\n",
        "#   a     b\n#\n  1.5 \t 2  \n  3.5     4\n",
        '"a" "b"\n"1" 1.5 2\n"2" 3.5 4\n',
        "# note\n" * 400 + "a;b\n1,5;2\n3,5;4\n",
    ],
)
@pytest.mark.parametrize("options", [{}, {"comment": "#"}])
def test_comments_and_commented_headers(read, text, options):
    table = read(text, **options)
    assert (table.features, table.values.tolist()) == (("a", "b"), [[1.5, 2], [3.5, 4]])


@pytest.mark.parametrize("name", ["#", "#id", "# of the case"])
@pytest.mark.parametrize("ids", [["#1", "#2", "#3"], ["#1", "b", "#3"], ["a", "#2", "c"]])
def test_a_case_or_a_name_may_begin_with_the_mark(read, name, ids):
    table = read(f"{name},a\n" + "".join(f"{each},1.5\n" for each in ids), id=name)
    assert (table.ids.tolist(), table.features) == (ids, ("a",))


def test_a_second_table_and_a_single_case_are_named():
    with pytest.raises(InputError, match="second table starts at line 69") as refusal:
        read_table(CASES / "two_tables.tsv")
    table = read_table(CASES / "two_tables.tsv", **advised(str(refusal.value)))
    assert table.values.tolist() == read_table(CASES / "plain.csv").values.tolist()
    with pytest.raises(InputError, match="--skip-rows 2,3 "):
        _ = read_table(CASES / "survey_one_response.csv").values


def test_geos_marks_need_no_option():
    assert read_table(CASES / "table_end_marker.txt").values.tolist() == TRUTH.tolist()
    assert read_table(CASES / "table_end_marker.txt", comment="!").values.tolist() == TRUTH.tolist()


def test_a_line_is_named_rightly_after_cells_of_several_lines(read):
    rows = ['"two\nlines",1.5,', "", "# a note", *(f"p{at},{at}.5" for at in range(300)), "q,oops"]
    with pytest.raises(InputError, match=r"'oops'.* line 306"):
        _ = read("\n".join(["who,a", *rows])).values


@pytest.mark.parametrize("end", ['x,"open\n2.5,y\n', '9.5,"open\n2.5,"again\n', '9.5,"cut'])
def test_a_quote_far_down_swallows_no_row(read, end):
    with pytest.raises(InputError, match=r"Line 302 .* quote"):
        read("a,note\n" + "1.5,x\n" * 300 + end)


def test_spaces_inside_cells_are_no_delimiter(read):
    assert read("body mass\n1.5\n2.5\n").features == ("body mass",)
    table = read("full name,body mass\nA B,1.5\nC D,2.5\n")
    assert (table.features, table.column("full name").tolist()) == (("body mass",), ["A B", "C D"])


def test_a_short_header_above_whole_numbers_needs_the_decimal_mark(read):
    with pytest.raises(InputError, match=r"--decimal \."):
        read(text := "a,b\np,1,5\nq,2,7\n")
    assert read(text, decimal=".").values.tolist() == [[1, 5], [2, 7]]


def test_codes_for_missing_values(read):
    text = "id,age,q,site\n9,99,9,x\n-999,-999.0,2,refused\n7,41,refused,y\n"
    table = read(text, id="id", missing_values=[-999, "refused", "q=9"])
    assert table.ids.tolist() == [9, -999, 7]
    assert table.column("age").isna().tolist() == [False, True, False]
    assert table.column("q").isna().tolist() == [True, False, True]
    assert table.column("site").tolist() == ["x", pd.NA, "y"]
    single = np.array([[1, -99.9], [2, 9]], dtype=np.float32)
    for data in (single, pd.DataFrame(single, columns=["x0", "x1"])):
        assert read_table(data, missing_values={"x1": -99.9}).column("x1").isna().tolist() == [1, 0]
    assert not np.isnan(single).any()


def test_genes_in_rows():
    truth = pd.read_csv(CASES / "genes_in_rows.tsv", sep="\t", index_col=0).T
    tables = [
        read_table(CASES / "genes_in_rows.tsv", transpose=True),
        read_table(CASES / "genes_in_rows.tsv", transpose=True, id="gene_symbol"),
        read_table(truth.T, transpose=True),
        read_table(CASES / "genes_in_rows.gct"),
    ]
    for table in tables:
        assert table.ids.tolist() == truth.index.tolist()
        assert table.values.tolist() == truth.to_numpy().tolist()
    assert tables[0].features == tuple(truth.columns)
    assert read_table(truth.to_numpy().T, transpose=True).values.shape == (6, 120)


def test_a_transposed_table_keeps_its_notes_apart(read):
    text = "gene,chr,Length,s1,s2,s3\ntype,,,a,b,a\n"
    text += "g,chrX,900,1,2,3.5\ng,chrY,70,4,5,6\nh,chrX,5,7,8,9\n"
    table = read(text, transpose=True, exclude=["Length", "h"])
    assert (table.ids.tolist(), table.features) == (["s1", "s2", "s3"], ("g", "g (2)"))
    assert table.values.tolist() == [[1, 4], [2, 5], [3.5, 6]]
    assert table.column("type").tolist() == ["a", "b", "a"]
    assert table.left_out == {"Length": "excluded", "chr": "text", "type": "text", "h": "excluded"}
    with pytest.raises(InputError, match=r"'h' .* '<LOD'.*id s2"):
        _ = read(text.replace(",8,", ",<LOD,"), transpose=True, exclude=["Length"]).values


def test_gct_with_annotations_and_cut_short(read):
    text = "#1.3\n2\t2\t1\t1\nid\tsize\tp\tq\ndose\tna\t5\t10\ng\t70\t1.5\t2\nh\t80\t3\t4\n"
    table = read(text, "t.gct")
    assert (table.values.tolist(), table.column("dose").tolist()) == ([[1.5, 3], [2, 4]], [5, 10])
    with pytest.raises(InputError, match="holds fewer"):
        read(text[: text.index("h\t")], "t.gct")


def test_excluding_by_pattern():
    table = read_table(CASES / "ids_as_features.csv", exclude=["*id", "Phone"])
    assert table.features == NAMES
    assert set(table.left_out.values()) == {"excluded"}
    with pytest.raises(InputError, match="no column 'fone'"):
        read_table(CASES / "ids_as_features.csv", exclude=["fone"])


def test_workbooks_and_evaluation_sets_take_the_options(tmp_path):
    rows = [["% note", "", ""], ["gene", "p", "q"], ["-", "mm", "mm"], ["g", 1.5, -9], ["h", 3, 4]]
    pd.DataFrame(rows).to_excel(path := tmp_path / "t.xlsx", header=False, index=False)
    options = {"comment": "%", "skip_rows": [3], "missing_values": [-9], "transpose": True}
    for table in (read_table(path, **options), read_added(f"{path}#Sheet1", options)):
        assert table.column("h").tolist() == [3, 4]
        assert table.column("g").isna().tolist() == [False, True]
    assert len(read_table(path, header=False, skip_rows=[1, 2, 3])) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"header": False, "header_row": 1}, "no meaning"),
        ({"skip_rows": [0]}, "from 1"),
        ({"skip_rows": [2], "header_row": 2}, "is the header"),
        ({"comment": ""}, "give a mark"),
        ({"skip_rows": [2]}, "for a text file or a workbook"),
    ],
)
def test_options_that_cannot_hold(options, message):
    with pytest.raises(InputError, match=message):
        read_table(TRUTH, **options)
