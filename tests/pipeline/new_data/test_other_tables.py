"""Which columns a store holds, and how later commands read and join other tables."""

import base64
import gzip
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import ROOT, iris_frame, said
from released import COMMANDS

import jostle

CASES = ROOT / "tests" / "cases"
SMALL = "--method kmeans --resamples 4 --starts 1 --search off --scheduler threads --out s.zarr"
RUN = f"run t.csv --id flower {SMALL}"
STUDY = jostle.Study(jostle.KMeans(3), resamples=4, starts=1, search="off")
TABLE = iris_frame().assign(hiv=["positive", "negative"] * 75, salary=np.arange(150) ** 2 + 0.5)


def held(store="s.zarr"):
    found = [*Path(store).glob("columns"), *Path(store).glob("settings/*/columns")]
    return {name for each in found for name in xr.open_zarr(each, consolidated=False).column.values}


def whole_page(path):
    page = Path(path).read_text()
    packed = re.findall(r"H4sI[A-Za-z0-9+/=]+", page)
    return page + "".join(gzip.decompress(base64.b64decode(each)).decode() for each in packed)


def count_of(described, level):
    return described.query("level == @level")["count"].sum()


def test_only_columns_with_a_role_or_kept_are_stored_and_shown(cli):
    TABLE.to_csv("t.csv")
    assert cli(f"{RUN} -k 3 --exclude hiv,salary --purity species --keep site", report=True)[0] == 0
    assert held() == {"species", "site"}
    page = whole_page("s.html")
    assert "north" in page
    assert not any(each in page for each in ("positive", "22201.5", str(Path.cwd())))
    assert cli(f"{RUN} -k 3 --exclude hiv,salary")[0] == 0
    assert held() == set()


def test_a_kept_column_is_no_feature_and_names_cannot_be_kept():
    result = jostle.run(STUDY, TABLE, keep=["salary"])
    assert result["original"]["feature"].values.tolist() == ["sl", "sw", "pl", "pw"]
    with pytest.raises(jostle.InputError, match="'subject' cannot be kept"):
        jostle.run(STUDY, TABLE, keep="subject")


@pytest.mark.filterwarnings("default::jostle.JostleWarning")
@pytest.mark.slow
def test_an_older_store_keeps_its_columns_but_its_new_page_lacks_them(cli):
    shutil.unpack_archive(ROOT / "tests" / "stores" / "runs-2.zip")
    store, line = "ward.zarr", COMMANDS["ward"]
    assert {"species", "site"} <= held(store)
    for more in ("", "--resamples 4"):
        assert cli(f"{line} --out {store} {more}")[0] == 0
        assert {"species", "site"} <= held(store)
        assert cli(f"report {store} -o page.html")[0] == 0
        assert "setosa" not in whole_page("page.html")
    Path("iris.csv").unlink()
    assert count_of(jostle.open_result(store).describe("species"), "setosa") == 50


def test_describe_reads_other_columns_from_the_runs_table_while_it_is_the_same(cli):
    TABLE.to_csv("t.csv")
    assert cli(f"{RUN} -k 3 --exclude salary")[0] == 0
    result = jostle.open_result("s.zarr")
    expected = result.describe(["hiv", "salary"], table=TABLE)
    pd.testing.assert_frame_equal(result.describe(["hiv", "salary"]), expected)
    assert {"hiv", "salary", "species"} <= set(result.describe()["variable"])
    TABLE[::-1].to_csv("t.csv")
    pd.testing.assert_frame_equal(result.describe(["hiv", "salary"]), expected)
    for other in (TABLE[1:], TABLE.assign(sl=TABLE["sl"] + 1)):
        other.to_csv("t.csv")
        with pytest.raises(jostle.InputError, match=r"has other cases now; .* \(--table\)"):
            result.describe("hiv")
    Path("t.csv").unlink()
    with pytest.warns(jostle.JostleWarning, match="does not store"):
        assert set(result.describe()["variable"]) == {"sl", "sw", "pl", "pw"}


def test_describe_finds_the_columns_of_a_file_without_names(cli):
    TABLE[["sl", "sw", "pl", "pw"]].to_csv("t.csv", header=False, index=False)
    assert cli(f"run t.csv --no-header --features x0,x2 -k 3 {SMALL}")[0] == 0
    result = jostle.open_result("s.zarr")
    medians = TABLE["pw"].groupby(result.table("cases")["cluster"].to_numpy()).median()
    assert result.describe("x3")["median"].tolist() == medians.tolist()


def test_a_table_without_the_features_gets_the_runs_id_and_missing_codes(cli):
    table = TABLE.assign(salary=[-999, 50, 60] * 50, other=[-999, 50, 60] * 50)
    table.drop(columns="other").to_csv("t.csv")
    table[["salary", "other"]].to_csv("more.csv")
    assert cli(f"{RUN} -k 3 --exclude salary --missing-values=-999")[0] == 0
    described = jostle.open_result("s.zarr").describe(table="more.csv")
    missing = (
        described.drop_duplicates(["variable", "cluster"]).groupby("variable")["missing"].sum()
    )
    assert missing.to_dict() == {"other": 0, "salary": 50}


def test_a_result_describes_the_frame_that_it_was_given():
    result = jostle.run(STUDY, TABLE.drop(columns="salary"), sweep={"k": [2, 3]})
    assert count_of(result.at(k=2).describe("hiv"), "positive") == 75


@pytest.mark.parametrize("keep", ["", "--keep died"])
def test_no_setting_keeps_a_stale_column(cli, keep):
    line = f"{RUN} --features sl,sw,pl,pw"
    TABLE.assign(died=[1] * 50 + [0] * 100).to_csv("t.csv")
    assert cli(f"{line} --sweep k=2-4 {keep and '--keep died,hiv'}")[0] == 0
    TABLE.assign(died=[0] * 50 + [1] * 100).drop(columns="hiv").to_csv("t.csv")
    assert cli(f"{line} -k 2 {keep}")[0] == 0
    for k in (2, 3, 4):
        assert count_of(jostle.open_result("s.zarr").at(k=k).describe("died"), "1") == 100
    assert held() == ({"died"} if keep else set())
    assert cli("verify s.zarr")[0] == 0


def test_new_cases_get_the_studys_missing_codes(cli):
    table = CASES / "codes_forgotten.csv"
    assert cli(f"run {table} --id id --missing-values 99 --missing impute -k 2 {SMALL}")[0] == 0
    result = jostle.open_result("s.zarr")
    own = result.table("cases")["cluster"].tolist()
    assert cli(f"assign s.zarr {table} -o new.csv")[0] == 0
    assert pd.read_csv("new.csv")["cluster"].tolist() == own
    assert result.assign(pd.read_csv(table))["cluster"].tolist() == own
    assert result.model.predict(pd.read_csv(table)).tolist() == own
    assert result.assign(CASES / "far_case.csv")["outside"].tolist() == [True, False]
    lacking = pd.DataFrame({"grip": [5000.0, 5.0], "gait": np.nan})
    assert result.assign(lacking)["outside"].tolist() == [True, False]


def test_new_cases_are_matched_by_their_value_labels(cli):
    pytest.importorskip("pyreadstat")
    assert cli(f"run {CASES}/wave1.sav --features use* -k 2 {SMALL}")[0] == 0
    result = jostle.open_result("s.zarr")
    assert result.assign(CASES / "wave2.sav")["cluster"].tolist() == [0, 1] * 4


@pytest.mark.parametrize("as_the_studys", [True, False])
def test_a_new_file_may_be_saved_as_the_studys_was_or_plainly(cli, as_the_studys):
    table = TABLE.iloc[:, :4].rename(index=lambda name: f"Иван{name}")
    text = table.to_csv(sep=";", decimal=",").replace("\n", "\n;cm;cm;cm;cm\n", 1)
    Path("t.csv").write_bytes(text.encode("cp1251"))
    assert cli(f"{RUN} -k 3 --encoding cp1251 --decimal , --skip-rows 2")[0] == 0
    Path("new.csv").write_bytes(text.encode("cp1251") if as_the_studys else table.to_csv().encode())
    assert cli("assign s.zarr new.csv -o labels.csv")[0] == 0
    expected = jostle.open_result("s.zarr").table("cases")[["case", "cluster"]]
    assert (
        pd.read_csv("labels.csv")[["case", "cluster"]].to_numpy().tolist()
        == expected.to_numpy().tolist()
    )


def test_new_cases_keep_their_ids_under_a_header_in_other_letters(cli):
    TABLE.to_csv("t.csv")
    assert cli(f"{RUN} -k 3 --exclude salary")[0] == 0
    TABLE.reset_index().rename(columns=str.upper).to_csv("new.csv", index=False)
    assert jostle.open_result("s.zarr").assign("new.csv")["case"].tolist() == TABLE.index.tolist()


def test_replication_leaves_out_the_first_cohorts_own_cases():
    values = np.random.default_rng(0).normal(size=(180, 3)) + 9 * np.eye(3)[[0, 1, 2] * 60]
    first = jostle.run(STUDY, values[:90])
    with pytest.warns(jostle.JostleWarning, match="60 cases .* are left out"):
        assert jostle.replicate(first, values[30:]).clusters["size"].sum() == 90
    with pytest.warns(jostle.JostleWarning, match="flatters"):
        assert "This is no replication" in said(jostle.replicate(first, values[:90]))


@pytest.mark.parametrize(
    "line", ["assign s.zarr t.csv -o", "describe s.zarr -o", "export s.zarr", "init t.csv -o"]
)
def test_a_url_is_no_place_to_write_and_its_password_is_not_printed(cli, line):
    code, out, err = cli(f"{line} http://me:SECRET@127.0.0.1:9/labels.csv")
    assert code == 2
    assert "local path" in err
    assert "SECRET" not in out + err
    assert not list(Path().iterdir())


@pytest.fixture
def cells():
    anndata, rng = pytest.importorskip("anndata"), np.random.default_rng(0)
    kinds = rng.integers(0, 3, 90)
    made = anndata.AnnData(rng.normal(size=(90, 3)) + 10 * np.eye(3)[kinds])
    made.obs["kind"] = kinds
    return made


def test_cells_without_names_are_joined_by_what_their_values_bear_out(cells):
    result = jostle.run(STUDY, cells)
    by_kind = cells.obs.sort_values("kind").index
    for other in (cells[by_kind].copy(), cells[by_kind[::2]].copy()):
        result.annotate(other)
        assert len(other.obs[["kind", "jostle"]].drop_duplicates()) == 3
    renamed, changed = cells[by_kind].copy(), cells[by_kind].copy()
    renamed.obs_names = cells.obs_names
    changed.X = changed.X + 1
    for other in (renamed, changed):
        with pytest.raises(jostle.InputError, match="same rows in the same order"):
            result.annotate(other)


@pytest.mark.parametrize(("part", "name"), [("uns", "k"), ("obsm", "k"), ("obs", "k_support")])
def test_annotate_replaces_only_what_it_wrote(cells, part, name):
    result = jostle.run(STUDY, cells)
    getattr(cells, part)[name] = np.ones((90, 2)) if part == "obsm" else np.ones(90)
    with pytest.raises(jostle.InputError, match="of your own"):
        result.annotate(cells, key="k")
    with pytest.raises(jostle.InputError, match="without /"):
        result.annotate(cells, key="k3/v2")
    assert "k" not in cells.obs
    assert np.all(getattr(cells, part)[name] == 1)
    for _ in range(2):
        result.annotate(cells)
