"""Missing values are refused, dropped, filled in each sample, or left to the pipeline."""

import numpy as np
import pandas as pd
import pytest
from helpers import Halves, close, iris_frame, said
from sklearn.cluster import HDBSCAN
from sklearn.compose import ColumnTransformer
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jostle
from jostle.pipeline.api.preparing import prepare
from jostle.storage.store.verify import Inspection
from jostle.tasks.fitting.reference import fit_reference
from jostle.tasks.fitting.refit import fit_sample
from jostle.tasks.sampling.null import gaussian_like

SMALL = {"resamples": 3, "starts": 2, "reference_starts": 2}
FEATURES = ["sl", "sw", "pl", "pw"]
FULL = iris_frame()
GAPS = FULL.copy()
GAPS.iloc[[3, 60, 140], 0] = GAPS.iloc[[3, 77], 2] = np.nan
LACKING = ["f003", "f060", "f077", "f140"]
KEPT = ~GAPS.index.isin(LACKING)


class Witness(Halves):
    """Keeps what it was fitted on."""

    seen = None

    def fit(self, X, y=None):
        type(self).seen.append(X.copy())
        return super().fit(np.nan_to_num(X))


class Tolerant(Witness):
    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@pytest.fixture
def seen(monkeypatch):
    monkeypatch.setattr(Witness, "seen", [])
    return Witness.seen


@pytest.mark.parametrize(
    "estimator",
    [
        Halves(),
        make_pipeline(StandardScaler(), jostle.KMeans(2)),
        HDBSCAN(copy=True),  # It would call them noise, and no case is nearest to them.
        make_pipeline(
            ColumnTransformer([("fill", SimpleImputer(), ["sl"])], remainder="passthrough"),
            jostle.KMeans(2),
        ),
    ],
    ids=["bare", "scaled", "hdbscan", "half filled"],
)
def test_they_are_refused_with_counts_and_the_options(estimator):
    words = r"4 of the 150 .*\('sl' has 3, 'pl' has 2\).*--missing drop.*--missing impute"
    with pytest.raises(jostle.InputError, match=words):
        jostle.run(jostle.Study(estimator), GAPS)


@pytest.mark.parametrize(
    ("scheme", "data", "options", "words"),
    [
        (None, FULL, {"evaluate": {"new": GAPS}}, "'new'.*Missing.*--missing drop"),
        (None, GAPS, {"missing": "mean"}, "one of drop, impute"),
        (None, GAPS.iloc[[3, 4, 60]], {"missing": "drop"}, "leaves too few"),
        (None, GAPS.assign(sw=np.inf), {"missing": "drop"}, r"Infinite.*2 \(id f002\) and 143"),
        (None, GAPS, {"missing": "drop", "pairs": [("f000", "f003")]}, "f003 was dropped"),
        (None, GAPS, {"missing": "drop", "batch": [1] * 146}, "150 cases, dropped ones too"),
        (None, np.array([[1, np.nan], [2, np.nan]]), {"missing": "impute"}, "'x1'.* no value"),
        (jostle.Jitter(), GAPS, {"missing": "impute"}, "needs whole cases"),
    ],
)
def test_what_the_options_cannot_settle(scheme, data, options, words):
    with pytest.raises(jostle.InputError, match=words):
        jostle.run(jostle.Study(Halves(), resampling=scheme), data, **options)


def test_dropping_gives_the_run_on_the_complete_cases_and_is_recorded():
    def given(frame):
        scheme = jostle.Bootstrap(strata=frame.site.to_numpy(), groups="subject")
        return jostle.Study(jostle.KMeans(3), resampling=scheme, **SMALL), frame

    added = {"new": GAPS[:10]}
    result = jostle.run(*given(GAPS), missing="drop", purity=GAPS.species, evaluate=added)
    clean = prepare(*given(GAPS[KEPT]), purity="species", evaluate={"new": GAPS[:10].dropna()})
    root = result._read().root
    assert root.fingerprints.data.items() > clean.fingerprints.data.items()
    found = result["original"]
    assert found.dropped.values.tolist() == LACKING
    assert found.case.values.tolist() == GAPS.index[KEPT].tolist()
    shares = pd.crosstab(found.reference.values, GAPS.species[KEPT].to_numpy(), normalize="index")
    close(found.purity, shares.max(axis=1))
    words = "dropped 4 of 150 cases (sl: 3, pl: 2) and 1 of 10 cases of new (sl: 1, pl: 1)"
    assert words in said(result)


def test_after_dropping_an_arrays_rows_keep_their_positions_and_their_errors():
    errors = np.where(GAPS[FEATURES].isna(), np.nan, np.arange(600).reshape(150, 4) + 1.0)
    study = jostle.Study(Halves(), resampling=jostle.MeasurementError(errors))
    labels, values = np.arange(150) % 7, GAPS[FEATURES].to_numpy()
    request = prepare(study, values, missing="drop", reference=labels, consensus=labels == 3)
    assert request.inputs.table.ids.tolist() == np.flatnonzero(KEPT).tolist()
    assert request.inputs.given.labels.tolist() == labels[KEPT].tolist()
    assert request.inputs.table.ids[request.questions.consensus].tolist() == [*range(10, 150, 7)]
    close(request.inputs.frame.errors, errors[KEPT])
    close(prepare(study, values, missing="impute").inputs.frame.errors, np.nan_to_num(errors))


def test_gaps_are_filled_from_each_samples_own_cases(seen):
    pick = ColumnTransformer([("by name", "passthrough", ["pl", "sl"])])
    study = jostle.Study(make_pipeline(pick, Witness()), **SMALL | {"starts": 1})
    result = jostle.run(study, GAPS, missing="impute", scheduler="sync")
    for draws in result.fits.draws.values:
        drawn = GAPS[["pl", "sl"]].iloc[np.repeat(np.arange(150), draws)]
        assert any(np.array_equal(each, drawn.fillna(drawn.median())) for each in seen)
    found = result["original"]
    close(found["values"], GAPS[FEATURES])
    close(found.feature_reference, GAPS[FEATURES].groupby(found.reference.values).mean())
    assert "missing values in 4 of 150 cases (sl: 3, pl: 2) are filled with each sample's" in said(
        result
    )
    assert not Inspection(result._read().store).faults

    newer = GAPS.copy()
    newer.loc["f060", "sl"], newer.loc["f001", "pw"] = 5.0, np.nan
    later = jostle.run(study, newer, missing="impute", null=1)
    assert jostle.compare(result, later).changed.tolist() == ["f001", "f060"]
    assert later.sweep.fit_counts.sel(status="ok").values.tolist() == [[3, 3]]


def test_a_model_that_takes_them_gets_them(seen):
    study = jostle.Study(make_pipeline(StandardScaler(), Tolerant()), **SMALL)
    result = jostle.run(study, GAPS, scheduler="sync")
    close(seen[0], (GAPS[FEATURES] - GAPS[FEATURES].mean()) / GAPS[FEATURES].std(ddof=0))
    assert (result.fits.status == "ok").all()
    assert "are left to the pipeline" in said(result)


def test_a_pipeline_that_fills_them_needs_no_option():
    study = jostle.Study(make_pipeline(StandardScaler(), KNNImputer(), jostle.KMeans(2)))
    request = prepare(study, GAPS[FEATURES].add(10.0 * (GAPS.species == "setosa"), axis=0))
    values = request.inputs.values["original"]
    labels = fit_reference(fit_sample, request.design.recipe, values, 2).labels[0]
    assert labels.tolist() == [1] * 50 + [0] * 100


def test_null_data_have_the_same_gaps_and_undiminished_correlations():
    rng, covariance = np.random.default_rng(0), [[4, 1.8], [1.8, 1]]
    values = rng.multivariate_normal([5, -3], covariance, 20_000)
    values[rng.random(values.shape) < 0.4] = np.nan
    null = gaussian_like(values, rng)
    assert np.array_equal(np.isnan(null), np.isnan(values))
    close(pd.DataFrame(null).cov(), covariance, 0.12)
    close(np.nanmean(null, axis=0), [5, -3], 0.06)


def test_the_options_reach_flags_init_study_files_and_added_sets(cli, tmp_path):
    with pd.ExcelWriter("book.xlsx") as book:
        GAPS[:20].to_excel(book, sheet_name="Later")
        GAPS.to_excel(book, sheet_name="Cohort")
    for line, option in [("", "--sheet"), ("--sheet cohort", "--missing")]:
        for command in ("init book.xlsx", "run book.xlsx --method gmm --dry-run"):
            code, _, message = cli(f"{command} {line}")
            assert (code, option in message) == (2, True)
    flags = "book.xlsx --sheet cohort --missing drop --id site,flower --features sl,sw,pl,pw -k 3"
    assert cli(f"init {flags}")[0] == 0
    file = tmp_path / "study.toml"
    file.write_text(file.read_text() + '[evaluate]\nnew = "book.xlsx#Later"')
    planned = cli("run study.toml --dry-run")
    assert planned == cli(f"run {flags} --evaluate new=book.xlsx#Later --out s.zarr --dry-run")
    assert "ids from site/flower" in said(planned[1])
    assert "dropped 4 of 150 cases (sl: 3, pl: 2) and 1 of 20 cases of new" in said(planned[1])
