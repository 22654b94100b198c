"""What a file says about its own values is believed."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from astropy.io import fits
from helpers import ROOT

from jostle import InputError, read_table
from jostle.storage.tables.conventions import conformed, value_labels
from jostle.storage.tables.reading import as_cohort

CASES = ROOT / "tests" / "cases"
FROM_R = ROOT / "tests" / "oracles" / "files"
AMOUNTS = np.sin(np.arange(12.0))


@pytest.fixture
def labelled(tmp_path):
    def read(values, labels, **options):
        frame = pd.DataFrame({"a": AMOUNTS[: len(values)], "q": np.array(values, float)})
        pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_value_labels={"q": labels})
        return read_table(tmp_path / "t.sav", **options)

    return read


def test_labelled_non_answers_are_missing_unless_the_user_keeps_them():
    path = CASES / "labelled_nonanswers.dta"
    codes = pd.read_stata(path, convert_categoricals=False).filter(like="trust").to_numpy(float)
    table = read_table(path)
    for at, name in enumerate(table.features):
        np.testing.assert_array_equal(table.column(name), np.where(codes < 0, np.nan, codes)[:, at])
    with pytest.raises(InputError, match=r"30 of the 200 .* labelled 'No answer'"):
        _ = table.values
    assert read_table(path, as_written="trust*").values.tolist() == codes.tolist()


@pytest.mark.parametrize(
    ("labels", "missing"),
    [
        ({1: "no", 2: "yes", 3: "DK/Refused"}, [3]),
        ({1: "low", 2: "high", 3: "3. Not applicable"}, [3]),
        ({1: "disagree", 2: "don't know", 3: "agree"}, []),
        ({1: "not applicable", 2: "partly applicable", 3: "fully applicable"}, []),
        ({1: "known", 2: "know of it", 3: "missing teeth"}, []),
    ],
)
def test_which_labels_are_no_answer(labelled, labels, missing):
    values = [1, 3, 2, 2, 3, 1]
    gaps = labelled(values, labels, categorical=["q"]).column("q").isna()
    assert gaps.tolist() == [value in missing for value in values]


def test_a_refusal_that_is_one_of_two_outcomes_is_an_answer(labelled):
    assert not labelled([1, 2, 2], {1: "granted", 2: "refused"}).column("q").hasnans


def test_codes_that_share_a_label_stay_apart(labelled):
    values = [1, 3, 2, 5, 4, 1]
    table = labelled(values, {1: "none", 2: ".", 3: ".", 4: ".", 5: "very"}, ordinal=["q"])
    assert (table.values[:, 1] + 1).tolist() == values


def test_a_step_that_nobody_took_keeps_its_place(labelled):
    steps = ["none", "mild", "moderate", "severe", "extreme"]
    frame = pd.DataFrame({"q": pd.Categorical(["mild", "extreme", "moderate"], steps, True)})
    from_codes = labelled([2, 5, 3], dict(enumerate(steps, 1)), ordinal=["q"])
    for table in (read_table(frame, ordinal=["q"]), from_codes):
        assert table.values[:, -1].tolist() == [0, 3, 1]


@pytest.mark.parametrize(
    ("name", "column", "gaps"),
    [("haven_user_na.rds", "q", 12), ("blank_strings.dta", "tenure", 18)],
)
def test_other_declared_missing_values(name, column, gaps):
    assert read_table(CASES / name).column(column).isna().sum() == gaps


@pytest.mark.parametrize(
    ("suffix", "dates", "numbers"),
    [
        ("dta", ["%tdDD/NN/CCYY", "%tdD_m_Y", "%tm", "%tcDDmonCCYY_HH:MM"], ["%9.0g", "%tg"]),
        ("sav", ["DATE11", "MOYR8", "QYR8"], ["F8.2", "DOLLAR8"]),
        ("xpt", ["DATE9.", "MONYY7.", "WORDDATE18."], ["BEST12.", "DAYSFMT."]),
    ],
)
def test_a_date_in_any_display_format_is_no_feature(tmp_path, suffix, dates, numbers):
    write = getattr(pyreadstat, f"write_{suffix.replace('xpt', 'xport')}")
    formats = {f"V{at}": each for at, each in enumerate([*numbers, *dates])}
    frame = pd.DataFrame(dict.fromkeys(formats, np.round(18000 + 900 * AMOUNTS)))
    write(frame, tmp_path / f"t.{suffix}", variable_format=formats)
    assert read_table(tmp_path / f"t.{suffix}").features == ("V0", "V1")


@pytest.mark.parametrize(
    ("form", "cards", "second"),
    [
        ("I", {"TNULL1": -32768}, 5),
        ("I", {"TNULL1": -32768, "TSCAL1": 0.5, "TZERO1": 20.0}, 22.5),
        ("I", {"TNULL1": -32768, "TSCAL1": 1, "TZERO1": 32768}, 32773),
        ("I", {"TNULL1": -32768, "TSCAL1": 1, "TZERO1": -32773}, -32768),
        ("I6", {"TNULL1": "-32768"}, 5),
        ("I6", {"TNULL1": " "}, 5),
    ],
)
def test_a_fits_null_is_the_stored_value(tmp_path, form, cards, second):
    path = tmp_path / "t.fits"
    kind = fits.TableHDU if form == "I6" else fits.BinTableHDU
    kind.from_columns([fits.Column("m", form, array=np.array([-32768, 5, 70]))]).writeto(path)
    header = fits.getheader(path, 1)
    header.update(cards)
    data = path.read_bytes()
    body = data[5760:].replace(b"-32768", b" " * 6) if cards["TNULL1"] == " " else data[5760:]
    path.write_bytes(data[:2880] + header.tostring().encode() + body)
    column = read_table(path).column("m")
    assert (column.isna().tolist(), column[1]) == ([True, False, False], second)


def test_frames_that_r_reads_without_complaint():
    with pytest.raises(InputError, match=r"More than one column .* 'a', 'b'"):
        read_table(FROM_R / "twice.rds")
    assert read_table(FROM_R / "workspace.RData").features == ("a", "b")
    assert read_table(FROM_R / "workspace.RData", sheet="crossed").ids.tolist() == ["FALSE", "TRUE"]
    table = read_table(FROM_R / "odd.rds")
    assert table.features == ("a", "b", "z", "m.x", "m.y", "q")
    assert table.column("m.y").tolist() == [4, 5.5, 6, 1]
    np.testing.assert_allclose(table.column("z"), (np.array([0.5, 2.5, 9, 4]) - 4) / 3.628590176)
    np.testing.assert_array_equal(table.column("q"), [1.5, np.nan, 2.5, np.nan])
    assert table.column("f").tolist() == ["x", "y", pd.NA, "x"]
    assert table.column("sex").tolist() == ["woman", "man", "man", pd.NA]


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (["Male", "male", "Male", "FEMALE", "female", "female"], ["Male", "female"]),
        (["M", "m", "M", "f"], ["M", "f"]),
        (["No", "no ", "No", "Yes"], ["No", "Yes"]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["AABB", "AaBb", "aabb"], ["AABB", "AaBb", "aabb"]),
    ],
)
def test_letter_case_parts_levels_only_where_it_may_matter(values, levels):
    frame = pd.DataFrame({"c": values})
    table = read_table(frame, categorical=["c"])
    assert table.levels == {"c": levels}
    named = [levels[int(code)] for code in table.values[:, 0]]
    assert [each.lower() for each in named] == [each.lower().strip() for each in values]
    assert read_table(frame, categorical=["c"], as_written=["c"]).levels["c"] == sorted(set(values))


def test_fits_masks_texts_and_names_that_clash(tmp_path):
    columns = [
        fits.Column("m", "D", array=[1.5, 2.5, 7]),
        fits.Column("m.mask", "L", array=[False, True, False]),
        fits.Column("s", "PA()", array=["ab", "c", "def"]),
        fits.Column("v_1", "D", array=[0.5, 9, 4]),
        fits.Column("v", "2D", array=np.ones((3, 2))),
    ]
    fits.BinTableHDU.from_columns(columns).writeto(tmp_path / "t.fits")
    table = read_table(tmp_path / "t.fits")
    assert table.features == ("m", "v_1")
    assert table.column("m").isna().tolist() == [False, True, False]
    assert table.column("s").tolist() == ["ab", "c", "def"]
    assert table.column("v_1").tolist() == [0.5, 9, 4]


def test_labelled_text_is_no_amount(tmp_path):
    frame = pd.DataFrame({"a": AMOUNTS[:4], "q": ["2", "1", "9", "1"]})
    labels = {"q": {"1": "man", "2": "woman", "9": "Refused"}}
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_value_labels=labels)
    table = read_table(tmp_path / "t.sav")
    assert table.left_out == {"q": "categories"}
    assert table.column("q").isna().tolist() == [False, False, True, False]


def test_r_columns_of_more_dimensions_add_no_cases():
    """By R: d <- data.frame(a = c(.5, 9, 4)); d$m <- matrix(letters[1:6], 3);
    d$z <- array(1:12 / 8, c(3, 2, 2)); saveRDS(list(d = d, d = d), "arrays.rds")
    """
    path = Path(__file__).with_name("arrays.rds")
    table = read_table(path, sheet="d (2)")
    assert table.column("m.2").tolist() == ["d", "e", "f"]
    assert table.values[0].tolist() == [0.5, 1 / 8, 4 / 8, 7 / 8, 10 / 8]


def test_bare_codes_in_another_table_mean_what_the_study_says(labelled, tmp_path):
    values = [1, 3, 2, 8, 3, 1]
    study = as_cohort(labelled(values, {1: "lo", 2: "mid", 3: "hi", 8: "Refused"}, features=["q"]))
    frame = pd.DataFrame({"a": AMOUNTS[:6], "q": values})
    frame.to_csv(tmp_path / "t.csv", index=False)
    for other in (frame, tmp_path / "t.csv"):
        aligned = conformed(as_cohort(other), {}, value_labels(study)).align(study)
        np.testing.assert_array_equal(aligned.numbers, study.numbers)
