"""A format is read whole, or it is named with the way in."""

import gzip
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT

from jostle import InputError, read_table

CASES = ROOT / "tests" / "cases"
PLAIN = pd.read_csv(CASES / "plain.csv").to_numpy().tolist()


@pytest.mark.parametrize("name", ["table.jsonl", "ipac.tbl"])
def test_it_is_told_by_its_content_too(name, tmp_path):
    renamed = tmp_path / "t.txt.gz"
    renamed.write_bytes(gzip.compress((CASES / name).read_bytes().replace(b"\n", b"\r\n")))
    for path in (CASES / name, renamed):
        table = read_table(path)
        assert (table.features, table.values.tolist()) == (("length", "width", "depth"), PLAIN)


def test_nested_json_and_a_line_that_is_none(tmp_path):
    text = '{"id": "p", "s": {"a": 1.5, "b": 2}}\n{"id": "q", "s": {"b": 7, "a": 3}}\n'
    (tmp_path / "t.jsonl").write_text(text)
    table = read_table(tmp_path / "t.jsonl")
    assert (table.features, table.values.tolist()) == (("s.a", "s.b"), [[1.5, 2], [3, 7]])
    (tmp_path / "t.jsonl").write_text(text[:-9])
    with pytest.raises(InputError, match="as JSON Lines"):
        read_table(tmp_path / "t.jsonl")


def test_phylip(tmp_path):
    square = pd.read_csv(
        CASES / "phylip_square.dist", sep="\t", skiprows=1, header=None, index_col=0
    )
    wrapped = tmp_path / "infile"
    wrapped.write_text((CASES / "phylip_square.dist").read_text().replace("\t9.", "\n  9."))
    for path in (CASES / "phylip_lower.dist", CASES / "phylip_square.dist", wrapped):
        table = read_table(path, distances=True)
        assert table.ids.tolist() == square.index.tolist()
        assert table.values.tolist() == square.to_numpy().tolist()
    wrapped.write_text((CASES / "phylip_lower.dist").read_text()[:-30])
    with pytest.raises(InputError, match="check that it is complete"):
        read_table(wrapped, distances=True)


@pytest.mark.parametrize(
    "text", ["2024\nname a b\np 1.5 2\nq 3.5 4\n", "|a|b|\n|1.5|2|\n|3.5|4|\n"]
)
def test_text_that_only_begins_like_another_format(tmp_path, text):
    (tmp_path / "t.tbl").write_text(text)
    options = {"header_row": 2} if text[0] == "2" else {}
    assert read_table(tmp_path / "t.tbl", **options).values.tolist() == [[1.5, 2], [3.5, 4]]


def test_geo(tmp_path):
    lines = (CASES / "dataset.soft").read_text().splitlines()
    rows = [line.split("\t") for line in lines if line[0] not in "^!#"]
    truth = np.array([row[2:] for row in rows[1:]], float).T.tolist()
    series = tmp_path / "GSE1_series_matrix.txt"
    body = "".join("\t".join([f'"{row[0]}"', *row[2:]]) + "\n" for row in rows)
    head = '!Series_title\t"A 5" disc"\n\n!Sample_title\t"a"\t"b"\n!series_matrix_table_begin\n'
    series.write_text(f"{head}{body}!series_matrix_table_end\n")
    for path in (CASES / "dataset.soft", series):
        table = read_table(path)
        assert (table.ids.tolist(), table.values.tolist()) == (rows[0][2:], truth)
    assert len(read_table(series, transpose=False)) == 40
    assert len(read_table(series, cases=["GSM1", "GSM3"])) == 2
    series.write_text(head + body)
    with pytest.raises(InputError, match="has no end"):
        read_table(series)


def test_a_10x_folder(tmp_path):
    (genes, cells, _), *entries = np.loadtxt(CASES / "tenx" / "matrix.mtx", int, comments="%")
    truth = np.zeros((cells, genes))
    for gene, cell, count in entries:
        truth[cell - 1, gene - 1] += count
    for file in (CASES / "tenx").iterdir():
        data = file.read_bytes().replace(b"KQB1\tGene Expression", b"CD3\tAntibody Capture")
        (tmp_path / f"GSM1_{file.name}.gz").write_bytes(gzip.compress(data))
    table = read_table(CASES / "tenx")
    assert (table.ids[0], table.features[0]) == ("CELL0-1", "KQB1")
    assert table.values.toarray().tolist() == truth.tolist()
    for path in (tmp_path, tmp_path / "GSM1_matrix.mtx.gz"):
        table = read_table(path)
        assert table.left_out == {"CD3": "antibody capture"}
        assert table.values.toarray().tolist() == truth[:, 1:].tolist()
    shutil.copy(tmp_path / "GSM1_features.tsv.gz", tmp_path / "GSM1_barcodes.tsv.gz")
    with pytest.raises(InputError, match="30 cells"):
        read_table(tmp_path)


def test_arff_as_weka_writes_it(tmp_path):
    head = "% A note\n@relation t\n@attribute a numeric\n@attribute 'b c' {x,'é, d'}\n"
    head += "@attribute s string\n@attribute d date yyyy\n\n@data\n"
    path = tmp_path / "t.arff"
    path.write_text(head + "1.5,x,plain,2020\n% it's a break\n3.5, 'é, d','it\\'s',2021\n", "utf-8")
    table = read_table(path)
    assert (table.features, table.values.tolist()) == (("a",), [[1.5], [3.5]])
    assert table.column("b c").tolist() == ["x", "é, d"]
    assert table.column("s").tolist() == ["plain", "it's"]
    for rows, message in (("1.5,x,p,2020\n3,5,x,p,2021\n", "Line 10 "), ("{0 1.5}\n", "sparse")):
        path.write_text(head + rows, "utf-8")
        with pytest.raises(InputError, match=message):
            read_table(path)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        (CASES / "events.fcs", "FCS.* export its events as CSV"),
        (ROOT / "tests/oracles/files/eset.rds", r"ExpressionSet.* saveRDS\(t\(Biobase::exprs"),
    ],
)
def test_a_format_that_is_not_read_is_named(path, message):
    with pytest.raises(InputError, match=message):
        read_table(path)


@pytest.mark.parametrize("name", ["featurecounts.txt", "featurecounts_exons.txt"])
def test_annotations_are_no_cases(name):
    truth = pd.read_csv(CASES / name, sep="\t").filter(like=".bam").T
    table = read_table(CASES / name, transpose=True)
    assert (table.ids.tolist(), table.values.tolist()) == (list(truth.index), truth.values.tolist())
    assert table.left_out["Length"] == "an annotation"
    picked = read_table(CASES / name, transpose=True, cases=["s1*.bam", "Length"])
    assert picked.ids.tolist() == ["Length", "s1.bam", "s10.bam", "s11.bam"]
    with pytest.raises(InputError, match="give --transpose too"):
        read_table(CASES / name, cases=["s1*"])


def test_a_graph_of_neighbours_is_no_matrix_of_distances():
    graph = pd.read_csv(CASES / "neighbour_graph.csv", index_col=0)
    for each in (graph, graph.mask(np.tri(60, dtype=bool), 0)):
        with pytest.raises(InputError, match="graph of neighbours"):
            read_table(each, distances=True)
    places = np.repeat([0.0, 1, 3], [50, 5, 5])  # Most pairs are truly at 0.
    assert len(read_table(np.abs(np.subtract.outer(places, places)), distances=True)) == 60


@pytest.mark.parametrize(
    "rows",
    [
        "Pan pan 0.0 0.1 0.2\nB 0.1 0.0 0.3\nC c 0.2 0.3 0.0",
        "A 0.0e+00 1e-1 2e-1\nB 1e-1 0 3e-1\nC 2e-1 3e-1 0",
        "A -0.0 0.1 0.2\nB 0.1 -0.0 0.3\nC 0.2 0.3 -0.0",
        "A\t0.1\t0.2\nB\t0.3\nC",
        "1 0 0.1 0.2\n2 0 0.3\n3 0",
        "A 0\nB 0.1 0\nC 0.2 0.3 0",
    ],
)
def test_phylip_as_other_programs_write_it(tmp_path, rows):
    (tmp_path / "outfile").write_text(f"  3\n{rows}\n")
    table = read_table(tmp_path / "outfile", distances=True)
    assert table.values.tolist() == [[0, 0.1, 0.2], [0.1, 0, 0.3], [0.2, 0.3, 0]]
    assert rows.startswith(str(table.ids[0]))


def test_a_count_above_measurements_is_no_phylip(tmp_path):
    (tmp_path / "t.txt").write_text("3\n1.5 0\n2.5 3\n4.5 1\n")
    with pytest.raises(InputError, match="where the column names should be"):
        read_table(tmp_path / "t.txt")


@pytest.mark.parametrize(("gap", "first"), [("NaN", 1), ('"NA"', 1), ("null", 2**63 + 1)])
def test_json_lines_that_arrow_refuses_or_rounds(tmp_path, gap, first):
    lines = [f'{{"id": {first + at}, "s": {{"a": {a}}}}}\n' for at, a in enumerate((0.1, gap, 7))]
    (tmp_path / "t.jsonl").write_text("".join(lines))
    table = read_table(tmp_path / "t.jsonl", id="id")
    assert table.ids.tolist() == [first, first + 1, first + 2]
    np.testing.assert_array_equal(table.column("s.a"), [0.1, np.nan, 7])


def test_arff_with_both_quotes_comments_and_weights(tmp_path):
    head = "@relation t\n@attribute a real\n@attribute s string\n@data\n"
    path = tmp_path / "t.arff"
    path.write_text(head + '1.5,\'5 %\' % a note\n2.5,"it\'s, \\"x\\"",{1}\n7,9%\n')
    assert read_table(path).column("s").tolist() == ["5 %", 'it\'s, "x"', "9%"]
    path.write_text(head + "1.5,x,{2}\n2.5,y\n")
    with pytest.raises(InputError, match="weights"):
        read_table(path)


def test_a_series_matrix_without_values(tmp_path):
    table = '!series_matrix_table_begin\n"ID_REF"\t"GSM1"\n!series_matrix_table_end\n'
    (tmp_path / "t.txt").write_text(f'!Series_title\t"x"\n{table}')
    with pytest.raises(InputError, match="supplementary table"):
        read_table(tmp_path / "t.txt")


def test_all_cases_are_not_the_annotations():
    path = CASES / "featurecounts.txt"
    assert len(read_table(path, transpose=True, cases=["*"])) == 12
    assert len(read_table(path, transpose=True, cases=["*", "Length"])) == 13
