"""Which columns become features, and how tables line up."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from jostle.errors import InputError
from jostle.storage.tables.reading import as_cohort, read_table

N = 40
RNG = np.random.default_rng(0)
X = RNG.normal(size=N)
COUNTS = RNG.integers(18, 90, N)


@pytest.fixture(params=["frame", "csv", "parquet"])
def load(request, tmp_path):
    def through(**columns):
        frame, path = pd.DataFrame(columns), tmp_path / f"t.{request.param}"
        if request.param == "frame":
            return as_cohort(frame)
        getattr(frame, f"to_{request.param}")(path, index=False)
        return read_table(path)

    return through


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("n", np.arange(N) + 101, "looks like a row number"),
        ("n", np.arange(N, dtype=float), "looks like a row number"),
        ("n", np.r_[1:18, 1:15, 1:10], "looks like a row number"),
        ("n", RNG.permutation(N), "looks like a row number"),
        ("n", np.sort(RNG.permutation(60)[:N]), "looks like a row number"),
        ("star", RNG.integers(2**60, 2**62, N), "looks like an id"),
        ("SubjectID", COUNTS, "looks like an id"),
        ("sample_no", COUNTS, "looks like an id"),
        ("Unnamed: 0", COUNTS, "looks like an id"),
        ("post", [f"{n:05}" for n in COUNTS], "looks like an id"),
        ("family id", ["7b", *map(str, COUNTS[1:])], "looks like an id"),
        ("visit date", COUNTS + 45000, "dates or times"),
        ("nothing", [np.nan] * N, "empty"),
        ("ok", X > 0, "true or false"),
        ("well", [f"{n}A" for n in COUNTS], "text"),
        ("seen", ["31.01.2024"] * N, "text"),
        ("remark", ["5", *(f"note {n}" for n in COUNTS[1:])], "text"),
    ],
)
def test_columns_left_out(load, name, cells, reason):
    table = load(x=X, **{name: cells})
    assert table.features == ("x",)
    assert table.left_out == {name: reason}


def test_measurements_that_are_kept(load):
    columns = {
        "age": np.sort(COUNTS),
        "lipid": COUNTS,
        "number of visits": COUNTS % 5,
        "binary": np.arange(N) % 2,
        "kg": np.abs(X) * 1e30,
        "sample": X,
    }
    table = load(**columns)
    assert table.features == tuple(columns)
    np.testing.assert_array_equal(table.values, np.column_stack(list(columns.values())))
    assert table.values.flags.c_contiguous


@pytest.mark.parametrize(
    "cells",
    [
        ["1.5", "2.5", "oops", "4", "9"],
        ["1.5", "2.5", "<LOD", "<LOD", "<LOD"],
        ["NA", "NA", "12 g", "15 g", "9 g"],
        ["NA", "NA", "45%", "12%", "3%"],
        ["NA", "NA", "$1,200.50", "$3", "$7"],
    ],
)
def test_a_stray_word_is_an_error_until_the_column_has_a_role(load, cells):
    table = load(x=X[:5], y=cells)
    assert table.left_out == {}
    with pytest.raises(InputError, match="Column 'y'") as caught:
        _ = table.features
    assert repr(cells[2]) in str(caught.value)
    reserved = as_cohort(table).reserve({"Y": "strata"})
    assert (reserved.features, reserved.left_out) == (("x",), {"y": "strata"})


def test_missing_and_infinite_values_are_counted_and_placed():
    frame = pd.DataFrame({"a": [1, np.nan, np.nan], "b": [np.inf, None, 2]}, index=list("pqr"))
    with pytest.raises(InputError, match=r"'a' has 2, 'b' has 1\), in rows 1 \(id q\), 2 \(id r\)"):
        _ = as_cohort(frame).values
    with pytest.raises(InputError, match=r"Infinite .*'b' has 1\), in row 0 \(id p\)"):
        _ = as_cohort(frame.fillna(0)).values


def test_no_numeric_column(load):
    table = load(a=["p", "q"], b=["r", "s"])
    with pytest.raises(InputError, match=r"no column of measurements.*'a': text"):
        _ = table.values


def test_named_features_overrule_the_guesses_and_the_roles(tmp_path):
    (tmp_path / "t.csv").write_text("n,ok,x,y\n1,true,0.5,1\n2,false,1.5,1\n3,true,2.5,2\n")
    table = as_cohort(tmp_path / "t.csv", features=["OK", "n"]).reserve({"n": "a", "y": "groups"})
    assert table.values.tolist() == [[1, 1], [0, 2], [1, 3]]
    assert table.left_out == {"x": "not asked for", "y": "groups"}
    with pytest.raises(InputError, match="nearest name is 'ok'"):
        as_cohort(table).reserve({"okk": "strata"})


def test_pandas_types():
    frame = pd.DataFrame(
        {
            "nullable": pd.array([4, 1], "Int8"),
            "single": np.float32([0.1, 2]),
            "big-endian": np.array([0.1, 2], ">f4"),
            "mixed": [1.5, "2"],
            "decimal": [Decimal("0.1"), Decimal(2)],
            "batch": pd.Categorical([3, 8]),
            "when": pd.to_datetime(["2024-01-02", None]),
            "bytes": [b"M31", b"NA"],
            "lists": [[1], [2, 3]],
            "bins": pd.cut([1, 9], [0, 5, 10]),
        }
    )
    table, tenth = as_cohort(frame), float(np.float32(0.1))
    assert table.values.tolist() == [[4, tenth, tenth, 1.5, 0.1], [1, 2, 2, 2, 2]]
    reasons = ["categories", "dates or times", "text", "text", "categories"]
    assert list(table.left_out.values()) == reasons
    assert table.column("bins").tolist() == ["(0, 5]", "(5, 10]"]
    assert table.column("batch").tolist() == [3, 8]
    assert table.column("bytes").tolist() == ["M31", "NA"]


def test_the_index_gives_the_ids():
    frame = pd.DataFrame({"who": ["p", "q"], "visit": [1, 1], "x": [0.5, 1.5]})
    for data, column, ids in [
        (frame, None, [0, 1]),
        (frame[::-1], "index", [1, 0]),
        (frame.set_index("who"), "who", ["p", "q"]),
        (frame.set_index("who", drop=False), "who", ["p", "q"]),
        (frame.set_index(["who", "visit"]), "index", ["p/1", "q/1"]),
    ]:
        table = as_cohort(data)
        assert (table.id_column, table.ids.tolist(), table.origin) == (column, ids, "frame")
    with pytest.raises(InputError, match="reset_index"):
        as_cohort(pd.concat([frame, frame]))
    with pytest.raises(InputError, match="rounded to floats"):
        as_cohort(frame.set_axis([6.9e18, 6.8e18]))


def test_every_column_of_an_array_is_a_feature():
    table = as_cohort([[1, 5], [2, 3], [3, 9]])
    assert (table.features, table.origin, len(table)) == (("x0", "x1"), "array", 3)
    assert table.values.tolist() == [[1, 5], [2, 3], [3, 9]]
    assert as_cohort(table) is table
    assert as_cohort(np.eye(2, dtype=bool)).values.tolist() == [[1, 0], [0, 1]]
    with pytest.raises(InputError, match="'x1' has 1"):
        _ = as_cohort(np.ma.masked_equal([[1, -999], [2, 3]], -999)).values


def test_other_tables_keep_their_names():
    frame = pd.DataFrame({"id": COUNTS, "x": X})
    for data in (pa.table(frame), frame.to_records(index=False)):
        assert as_cohort(data).features == ("x",)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (X, r"reshape\(-1, 1\)"),
        (pd.Series(X), r"shape \(40,\)"),
        (np.zeros((2, 2, 2)), r"shape \(2, 2, 2\)"),
        (np.zeros((0, 3)), "no data"),
        (pd.DataFrame(), "no data"),
        ([[1, 2], [3]], "differ in length"),
        (sparse.eye(3, dtype=complex), "real numbers"),
        (None, "from NoneType"),
        (pd.DataFrame([[1, 2]], columns=[1, "1"]), "More than one column"),
    ],
)
def test_what_is_no_table(data, message):
    with pytest.raises(InputError, match=message):
        as_cohort(data)


TRAINING = pd.DataFrame({"a": [0.5, 1.5], "b": [7.0, 2.5]}, index=pd.Index([8, 4], name="who"))


def test_alignment_is_by_name(load):
    other = load(extra=["1.5", "oops", "2"], B=[1, 2, 3], who=["p", "q", "r"], a=[0.1, 0.2, 0.3])
    aligned = as_cohort(other).align(as_cohort(TRAINING))
    assert (aligned.features, aligned.ids.tolist()) == (("a", "b"), ["p", "q", "r"])
    assert aligned.values.tolist() == [[0.1, 1], [0.2, 2], [0.3, 3]]
    assert aligned.left_out == {"extra": "not asked for"}


def test_alignment_names_what_is_missing():
    with pytest.raises(InputError, match=r"lacks 1 feature .* 'b';.*nearest name is 'bb'"):
        as_cohort(TRAINING.rename(columns={"b": "bb"})).align(as_cohort(TRAINING))
    both = pd.DataFrame({"e": [0.1], "E": [-5.5]})
    with pytest.raises(InputError, match=r"lacks 1 feature .* 'E'"):
        as_cohort(both[["e"]]).align(as_cohort(both))


def test_arrays_align_by_position():
    named, bare = as_cohort(TRAINING), as_cohort(np.eye(2))
    assert bare.align(named).features == ("a", "b")
    aligned = as_cohort(TRAINING.assign(note="text")).align(bare)
    assert (aligned.features, aligned.values.tolist()) == (("x0", "x1"), named.values.tolist())
    for training in (named, bare):
        with pytest.raises(InputError, match="has 3 features and the training data have 2"):
            as_cohort(np.eye(3)).align(training)


def test_ids_that_repeat_are_settled_by_the_columns_that_the_message_names():
    frame = pd.DataFrame({"bird": [7, 9, 7, 9], "x": X[:4], "season": list("aabb")})
    with pytest.raises(InputError, match=r'2 repeats.*--id "season,bird".*--groups "bird"'):
        read_table(frame, id="bird")
    table = read_table(frame, id=["season", "bird"])
    assert (table.ids.tolist(), table.features) == (["a/7", "a/9", "b/7", "b/9"], ("x",))
    assert table.column("bird").tolist() == [7, 9, 7, 9]
    assert as_cohort(frame[2:]).align(as_cohort(table)).ids.tolist() == ["b/7", "b/9"]
