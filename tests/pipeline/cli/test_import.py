"""Which columns and rows of an imported table are fits."""

import numpy as np
import pandas as pd
import pytest
from helpers import said

import jostle

REFERENCE = np.repeat([1, 2, 3], 30)
RNG = np.random.default_rng(0)
DRAWN = RNG.random((6, 90)) < 0.8
OTHERS = {
    "age": RNG.integers(20, 80, 90),
    "sex": RNG.choice(["F", "M"], 90),
    "bmi": RNG.normal(25, 3, 90).round(1),
    "smoker": RNG.integers(2, size=90),
    "stage": np.where(DRAWN[0], RNG.integers(1, 4, 90), np.nan),
}
IMPORT = "import t.csv --id id --reference mine --out s.zarr --no-report"


def write(fits, others=(), names="X{}"):
    columns = {name: OTHERS[name] for name in others}
    names = [names.format(at) for at in range(len(fits))] if isinstance(names, str) else names
    columns |= dict(zip(names, fits, strict=True))
    pd.DataFrame({"id": np.arange(90), "mine": REFERENCE, **columns}).to_csv("t.csv", index=False)


def perfect(partial=True):
    return list(np.where(DRAWN | (not partial), REFERENCE, np.nan))


def test_covariates_that_cannot_be_fits_are_left_out_and_named(cli):
    write(perfect(), ["age", "sex", "bmi"])
    code, out, _ = cli(IMPORT)
    assert code == 0
    assert all(f"'{name}'" in out for name in ("age", "sex", "bmi"))
    result = jostle.open_result("s.zarr")
    assert result.fits.status.shape == (6, 1)
    assert result.summary().recurrence.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("other", "partial", "names"),
    [
        ("smoker", True, "X{}"),
        ("stage", True, "X{}"),
        ("age", False, "X{}"),
        ("sex", False, "X{}"),
        ("smoker", True, list("abcdef")),
        ("age", False, list("abcdef")),
        ("sex", False, list("abcdef")),
    ],
)
def test_a_column_in_doubt_stops_the_import(cli, other, partial, names):
    write(perfect(partial), [other], names)
    code, _, message = cli(IMPORT)
    assert code != 0
    assert f"'{other}'" in message
    assert "--exclude" in message
    assert cli(f"{IMPORT} --exclude {other}")[0] == 0
    assert jostle.open_result("s.zarr").summary().recurrence.tolist() == [1, 1, 1]


def test_a_covariate_with_a_fits_name_stops_the_import(cli):
    write([*perfect(), OTHERS["age"]])
    assert "'X6' has other values" in said(cli(IMPORT)[2])


@pytest.mark.parametrize("partial", [True, False])
def test_unstable_refits_are_all_kept(cli, partial):
    rng = np.random.default_rng(1)
    shattered = rng.integers(1, 40, 90)
    by_medoids = rng.choice([17, 52, 88], 90)
    wild = [shattered, by_medoids, rng.integers(1, 4, 90), np.ones(90)]
    fits = [*perfect(partial), *np.where(DRAWN[:4] | (not partial), wild, np.nan)]
    write(fits)
    assert cli(IMPORT)[0] == 0
    best = [
        [
            max(
                ((fit == label) & own).sum() / ((fit == label) | (own & ~np.isnan(fit))).sum()
                for label in np.unique(fit[~np.isnan(fit)])
            )
            for own in (cluster == REFERENCE for cluster in (1, 2, 3))
        ]
        for fit in fits
    ]
    found = jostle.open_result("s.zarr").summary().recurrence
    np.testing.assert_allclose(found, np.mean(best, axis=0), rtol=1e-6)


@pytest.mark.parametrize("names", [list("abcdef"), ["a1", "b1", "a2", "b2", "a3", "b3"]])
def test_fits_that_are_alike_need_no_common_name(cli, names):
    write(perfect(), names=names)
    assert cli(IMPORT)[0] == 0
    assert jostle.open_result("s.zarr").fits.status.shape == (6, 1)


def long_table(number):
    parts = [
        pd.DataFrame({"id": rows, "mine": REFERENCE[rows], "b": sample, "r": number(sample, start)})
        for sample, rows in enumerate(map(np.flatnonzero, DRAWN))
        for start in range(3)
    ]
    return pd.concat(parts).eval("label = mine")


@pytest.mark.parametrize("file", ["t.csv", "t.parquet"])
def test_starts_may_be_numbered_through(cli, file):
    table = long_table(lambda sample, start: 1000 - 3 * sample - start)
    assert not table.index.is_unique
    table.to_csv("t.csv")
    table.to_parquet("t.parquet")
    assert cli(f"{IMPORT.replace('t.csv', file)} --long label,b,r")[0] == 0
    result = jostle.open_result("s.zarr")
    assert result.fits.status.values.tolist() == [["ok"] * 3] * 6
    assert (result.fits.draws.sel(case=np.arange(90)) == DRAWN).all()


def test_a_start_that_one_sample_lacks_is_a_failed_fit(cli):
    long_table(lambda sample, start: start).query("b != 2 or r != 1").to_csv("t.csv", index=False)
    assert cli(f"{IMPORT} --long label,b,r")[0] == 0
    failed = jostle.open_result("s.zarr").fits.status.values != "ok"
    assert np.argwhere(failed).tolist() == [[2, 1]]
