"""Workbooks as people keep them give the clean table, or a message with the remedy."""

import datetime
import re
import zipfile

import openpyxl
import pytest

from jostle.errors import InputError
from jostle.storage.tables.reading import read_added, read_table

HEADER = ["name", "site", "height", "Größe"]
BODY = [["007", "Zürich", 1.75, 71250], ["NA", "Bern", -0.5, 58000], ["José", "Malmö", 1e-7, 950]]
VALUES = [row[2:] for row in BODY]


@pytest.fixture
def save(tmp_path):
    def write(rows, change=None, **others):
        book = openpyxl.Workbook()
        book.active.title = "Data"
        for title, content in {"Data": rows, **others}.items():
            sheet = book[title] if title in book else book.create_sheet(title)
            for row in content:
                sheet.append(row)
        if change:
            change(book["Data"])
        book.save(path := tmp_path / "t.XLSX")
        return path

    return write


def rewrite(path, old, new):
    """Change the first sheet's XML, to say what only other programs write."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    parts[sheet], times = re.subn(old.encode(), new.encode(), parts[sheet])
    assert times
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path


def with_cell(value):
    return [HEADER, BODY[0], ["NA", "Bern", value, 58000], BODY[2]]


def padded(sheet):
    sheet["A2"] = 7
    sheet["A2"].number_format = "000"


def styled_far_away(sheet):
    sheet["Z500"].number_format = "0.00"


SAME = {
    "clean": lambda save: save([HEADER, *BODY]),
    "merged title": lambda save: save(
        [["Cohort 2024"], [], HEADER, *BODY], lambda sheet: sheet.merge_cells("A1:D1")
    ),
    "moved": lambda save: save([[], *([None, None, *row] for row in [HEADER, [], *BODY])]),
    "empty sheets": lambda save: save([HEADER, *BODY], Sheet2=[], Sheet3=[]),
    "numbers as text": lambda save: save(with_cell(" -0.5 ")),
    "zeros by format": lambda save: save([HEADER, *BODY], padded),
    "styled blanks": lambda save: save([HEADER, *BODY], styled_far_away),
    "computed formula": lambda save: rewrite(save(with_cell("=-1/2")), "<v ?/>", "<v>-0.5</v>"),
    "wrong dimension": lambda save: rewrite(save([HEADER, *BODY]), "A1:D4", "A1:C2"),
}


@pytest.mark.parametrize("form", SAME)
def test_saved_forms_give_the_clean_table(save, form):
    table = read_table(SAME[form](save), id="name")
    assert table.ids.tolist() == ["007", "NA", "José"]
    assert (table.features, table.left_out) == (("height", "Größe"), {"site": "text"})
    assert table.values.tolist() == VALUES


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (with_cell("#DIV/0!"), "'height' .* '#DIV/0!'.* in row 3;"),
        (with_cell(datetime.date(2024, 5, 1)), "'height' .* '2024-05-01'.* in row 3;"),
        (with_cell(True), "'height' .* 'True'"),
        (with_cell("#N/A"), r"Missing .*'height' has 1\), in row 3;"),
        (with_cell(None), r"Missing .*'height' has 1\), in row 3;"),
        (with_cell("=C2*2"), "Cell C3 .* formula but not its result"),
        ([HEADER, *([*row[:3], "=1+1"] for row in BODY)], "Cell D2 .* formula"),
        ([HEADER, *BODY, ["Total", None, 1.25, 130200]], "Row 5 .* sums up"),
        ([[1.5, 2], [2.5, 7]], "Row 1 .* --header-row"),
        ([], "no data"),
    ],
)
def test_faults_name_the_cell(save, rows, message):
    with pytest.raises(InputError, match=message):
        _ = read_table(save(rows)).values


def test_the_options_for_text_settle_a_sheet_too(save):
    path = save([["who", "where", "body", "weight"], *with_cell("-0,5")])
    with pytest.raises(InputError, match="--header-row"):
        _ = read_table(path).values
    with pytest.raises(InputError, match="--decimal"):
        _ = read_table(path, header_row=2).values
    assert read_table(path, header_row=2, decimal=",").values.tolist() == VALUES


def test_dates_and_times_are_no_features(save):
    when = [datetime.datetime(2024, 1, 2, 3), datetime.time(9, 30), datetime.timedelta(hours=30)]
    table = read_table(save([["seen", "at", "took", "x"], [*when, 1.5], [*when, 2.5]]))
    assert (table.features, list(table.left_out)) == (("x",), ["seen", "at", "took"])


def test_long_integers_serve_as_ids_only_if_they_were_kept_as_text(save):
    ids = [6917483260469580545, 5917483260469580544]
    path = save([["star", "mass"], *([each, 2e30] for each in ids)])
    table = read_table(path)
    assert table.left_out == {"star": "looks like an id"}
    assert table.values.tolist() == [[2e30], [2e30]]
    for use in (lambda: read_table(path, id="star"), lambda: table.column("star")):
        with pytest.raises(InputError, match=r"over 15 digits.*as text"):
            use()
    path = save([["star", "mass"], *([str(each), 1.5] for each in ids)])
    assert read_table(path, id="star").ids.tolist() == ids


def test_one_of_several_sheets_must_be_chosen(save):
    path = save([HEADER, *BODY], Holdout=[HEADER, *BODY[:2]])
    with pytest.raises(InputError, match=r"several sheets.*--sheet.*'Data', 'Holdout'"):
        read_table(path)
    with pytest.raises(InputError, match=r"no sheet 'Date'.*'Data', 'Holdout'"):
        read_table(path, sheet="Date")
    table = read_table(path, sheet="holdout")
    assert (table.source, table.values.tolist()) == ("t.XLSX (Holdout)", VALUES[:2])
    options = {"sheet": "Data"}
    assert [len(read_added(f"{path}{end}", options)) for end in ("", "#Holdout")] == [3, 2]


def test_a_hidden_sheet_is_read_only_if_named(save):
    path = save([HEADER, BODY[0]], lambda sheet: setattr(sheet, "sheet_state", "hidden"), B=BODY)
    assert read_table(path, header_row=1).source == "t.XLSX (B)"
    assert len(read_table(path, sheet="Data")) == 1


def test_what_is_no_workbook(save, tmp_path):
    with pytest.raises(InputError, match="as a workbook"):
        read_table(rewrite(save([HEADER, *BODY]), "</sheetData>.*", ""))
    (tmp_path / "t.csv").write_text("a\n1.5\n")
    with pytest.raises(InputError, match=r"--sheet .* is for a workbook"):
        read_table(tmp_path / "t.csv", sheet="Data")
    assert len(read_added(str(tmp_path / "t.csv"), {"sheet": "Data"})) == 1
