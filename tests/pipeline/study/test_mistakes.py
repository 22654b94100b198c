"""What is probably a mistake is said before any fit, and sound tables hear nothing."""

import re
import shutil

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from helpers import ROOT
from sklearn import datasets

import jostle
from jostle import InputError
from jostle.pipeline.api.preparing import prepare
from jostle.pipeline.cli import main
from jostle.pipeline.study.checks.mistakes import mistakes, refuse_mistakes
from jostle.storage.store import Store
from jostle.storage.tables.reading import as_cohort

CASES = ROOT / "tests" / "cases"


def planned(capsys, name, *more, code=0):
    with pytest.raises(SystemExit, match=rf"^{code}$"):
        main(["run", str(CASES / name), "--method", "kmeans", "-k", "2", "--dry-run", *more])
    return " ".join("".join(capsys.readouterr()).split())


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("ids_as_features.csv", "--exclude spectrumid,customerid,phone"),
        ("label_as_feature.csv", "--exclude target"),
    ],
)
def test_the_plan_names_the_option_that_settles_it(capsys, name, remedy):
    assert remedy in planned(capsys, name).partition("Warning")[2]
    assert "Warning" not in planned(capsys, name, *remedy.split())


@pytest.mark.parametrize(
    ("name", "one", "cases", "other"),
    [
        ("genes_in_rows.tsv", "--transpose", 6, "--no-transpose"),
        ("symbols_in_rows.tsv", "--transpose", 8, "--no-transpose"),
        ("copy_number.tsv", "--transpose", 40, None),
        ("clades.txt", "--transpose", 8, "--no-transpose"),
        ("featurecounts.txt", "--transpose", 12, None),
        ("sentinel.csv", "--missing-values -999", None, "--as-written"),
        ("sentinel_200.csv", "--missing-values -200", 136, "--as-written"),
    ],
)
def test_strong_evidence_stops_a_run_with_an_option_for_each_reading(
    capsys, name, one, cases, other
):
    said = planned(capsys, name, code=2)
    assert one in said
    plan = planned(capsys, name, "--missing", "drop", *one.split())
    assert "Warning" not in plan
    assert cases is None or f": {cases} cases" in plan
    if other is not None:
        option = re.search(rf"{other}( [^(]\S*)?", said)[0]
        assert "Warning" not in planned(capsys, name, *option.split())


def with_pile(rest, code, times=8):
    rng = np.random.default_rng(0)
    column = np.append(rng.choice(rest, 100 - times), np.repeat(code, times))
    return pd.DataFrame({"a": rng.normal(size=100), "b": column})


@pytest.mark.parametrize(
    ("rest", "code"),
    [
        *((np.linspace(20, 80, 61), code) for code in (-200, -9, 777, 500, 9999.9, 1e20, -32768)),
        *(([1, 2, 3, 4, 5], code) for code in (9, 88, 98, -7)),
        ([0, 1], 9),
    ],
)
def test_a_far_pile_at_any_code(rest, code):
    if code == -9:
        rest = rest / 10
    with pytest.raises(InputError, match=r"in b \(8\)") as refusal:
        refuse_mistakes(as_cohort(with_pile(rest, code)))
    advised = re.search(r"--missing-values (\S+)", str(refusal.value))[1]
    assert len(as_cohort(with_pile(rest, code), missing_values=[advised]).missing[0]) == 8


@pytest.mark.parametrize(
    ("rest", "code"), [([96, 97, 98], 99), ([0, 1], -1), ([0, 1, 10], 100), ([0.1, 3, 9, 12], 0)]
)
def test_a_year_a_dose_and_an_end_of_a_scale_are_no_piles(rest, code):
    assert mistakes(as_cohort(with_pile(rest, code))) == []


def test_a_code_that_is_a_real_value_elsewhere_is_named_with_its_column():
    frame = with_pile([1, 2, 3], 99).assign(age=np.arange(100) * 37 % 70 + 30.0)
    assert "--missing-values b=99 " in mistakes(as_cohort(frame))[0]


def test_the_ceiling_of_an_instrument_is_no_code():
    rng = np.random.default_rng(0)
    values = np.minimum(rng.lognormal(rng.uniform(5, 10, 500), 1.2, (40, 500)), 16000)
    values[:, 0] = np.repeat([*np.linspace(100, 900, 35), 16000], [*[1] * 35, 5])
    assert mistakes(as_cohort(values)) == []


def test_an_annotation_under_any_name_is_no_case():
    frame = pd.read_csv(CASES / "symbols_in_rows.tsv", sep="\t", index_col=0)
    frame["untreated"] = frame["control_1"] * 1.1
    assert mistakes(as_cohort(frame, transpose=True)) == []
    frame["Peptides"] = np.random.default_rng(0).uniform(1, 90, len(frame))
    with pytest.raises(InputError, match="--exclude Peptides "):
        refuse_mistakes(as_cohort(frame, transpose=True))
    for options in ({"exclude": ["Peptides"]}, {"cases": ["*"]}):
        assert mistakes(as_cohort(frame, transpose=True, **options)) == []


def test_subjects_with_codes_are_no_genes():
    rng = np.random.default_rng(0)
    ids = [f"{site}{at}" for site in ("LON", "PAR", "ROM") for at in range(100)]
    assert mistakes(as_cohort(pd.DataFrame(rng.normal(size=(300, 6)), ids))) == []


def test_an_id_under_a_compound_name_is_left_out():
    assert as_cohort(CASES / "idnumber.csv").left_out == {"IDNumber": "looks like an id"}


def test_levels_that_only_the_user_can_judge():
    frame = pd.DataFrame({"smokes": ["yes", "no", "Refused"] * 4, "snp": ["AA", "Aa", "aa"] * 4})
    unanswered, twins = mistakes(as_cohort(frame, categorical="*"))
    assert "--missing-values Refused " in unanswered
    assert "snp differ only in letter case" in twins
    assert mistakes(as_cohort(frame, categorical="*", as_written="*")) == []


def test_new_cases_are_read_as_the_study_was():
    path = CASES / "labelled_nonanswers.dta"
    study = jostle.Study(jostle.KMeans(3), resamples=3, starts=1)
    kept = jostle.run(study, jostle.read_table(path, as_written="*"))
    assert kept.assign(path)["cluster"].tolist() == kept.table("cases")["cluster"].tolist()
    with pytest.warns(jostle.JostleWarning, match="count as missing, in trust1"):
        assert len(jostle.run(study, path, missing="drop").table("cases")) == 170


@pytest.mark.parametrize(
    ("name", "options", "cost", "sizes"),
    [
        ("daisy_ordered.rds", {"ordinal": ["o"]}, 7.9172, [35, 28, 27]),
        ("daisy_logical.rds", {"categorical": ["V*"]}, 47.75, [40, 27, 23]),
    ],
)
def test_ordered_and_logical_columns_give_what_rs_pam_and_daisy_give(name, options, cost, sizes):
    study = jostle.Study(jostle.KMedoids(3), resamples=3, starts=1)
    table = jostle.read_table(CASES / name, **options)
    result = jostle.run(study, table)
    assert result.summary()["size"].tolist() == sizes
    logical = options.get("categorical") and table.features
    model = jostle.KMedoids(3, asymmetric=logical, n_init=20, random_state=0)
    frame = pd.DataFrame(table.values, columns=table.features)
    assert model.fit(frame).inertia_ == pytest.approx(cost, abs=0.005)


def test_a_run_warns_first_and_keeps_the_caution():
    study = jostle.Study(jostle.KMeans(3), resamples=3, starts=1)
    with pytest.warns(jostle.JostleWarning, match="--distances"):
        result = jostle.run(study, CASES / "distances.csv")
    assert "--distances" in str(result)


@pytest.mark.parametrize("name", ["wine", "iris", "digits", "breast_cancer", "diabetes"])
def test_sound_tables_hear_nothing(name):
    frame = getattr(datasets, f"load_{name}")(as_frame=True).data
    assert mistakes(as_cohort(frame)) == mistakes(as_cohort(frame[: frame.shape[1]])) == []


def test_measurements_that_only_resemble_mistakes():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "protein": rng.normal(70, 5, 100),
            "lipid": rng.integers(100, 260, 100),
            "age": np.append(rng.integers(20, 95, 97), [99] * 3),
            "score": np.append(rng.integers(0, 9, 90), [9] * 10),
            "y": rng.normal(size=100),
        }
    )
    assert mistakes(as_cohort(frame)) == []
    frame["likert"], frame["site"] = np.tile([1, 2, 3, 5, 9], 20), np.tile([4, 2, 7, 7], 25)
    nines, code = mistakes(as_cohort(frame))
    assert "9 in likert (20)" in nines
    assert "site looks like a code" in code


def test_one_feature_takes_the_codes_of_mclust(capsys):
    values = jostle.read_table(CASES / "one_feature.csv").values
    for code, same in (("V", "full"), ("E", "tied")):
        fits = [jostle.GaussianMixture(3, covariance_type=c, random_state=0) for c in (code, same)]
        assert fits[0].fit(values).bic(values) == pytest.approx(fits[1].fit(values).bic(values))
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["run", str(CASES / "one_feature.csv"), "-k", "3", "--covariance", "V", "--dry-run"])
    assert "covariance_type='V'" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["labelled_nonanswers.dta", "sentinel_200.csv"])
def test_a_store_of_an_earlier_release_goes_on_with_the_values_as_they_stand(name, tmp_path):
    shutil.unpack_archive(ROOT / "tests" / "stores" / "format-2.zip", tmp_path)
    earlier = Store(tmp_path / "run.zarr").root()
    run = prepare(jostle.Study(jostle.KMeans(3)), CASES / name, recorded=earlier)
    written = jostle.read_table(CASES / name, as_written="*").values
    assert run.inputs.table.values.tolist() == written.tolist()
    assert "far from all others" in run.design.warnings(run.inputs)[0]


@pytest.mark.parametrize("codes", [(7, 9), (8, 9), (7, 8, 9), (9.969209968386869e36,)])
def test_the_codes_that_are_named_settle_it(codes):
    frame = pd.DataFrame({"a": np.sin(np.arange(90)), "q": [3.0, 1, 5, 2, 4] * 18})
    frame.loc[:11, "q"] = np.resize(codes, 12)
    with pytest.raises(InputError, match="far from all others") as raised:
        refuse_mistakes(as_cohort(frame))
    named = re.search(r"--missing-values (\S+)", str(raised.value))[1].split(",")
    assert as_cohort(frame, missing_values=named).column("q").isna().sum() == 12


def test_a_first_column_that_names_subjects_or_holds_amounts_is_no_genes():
    frame = pd.DataFrame(np.random.default_rng(0).normal(9, 1, (26, 5)), columns=list("abcde"))
    ids = [f"A{chr(65 + at)}C{at}" for at in range(26)]
    assert not mistakes(as_cohort(frame.set_axis(pd.Index(ids, name="subject_id"))))
    assert not mistakes(as_cohort(frame.rename(columns={"a": "protein"}), exclude=["protein"]))


@pytest.mark.filterwarnings("ignore::jostle.JostleWarning")
@pytest.mark.parametrize("kind", ["categorical", "ordinal"])
def test_bare_codes_mean_the_levels_that_they_do_in_the_study(kind, tmp_path):
    frame = pd.DataFrame({"a": np.sin(np.arange(40.0)), "q": np.tile([1.0, 2, 3, 4, 9], 8)})
    labels = {1: "low", 2: ".", 3: ".", 4: "high", 9: "Refused"}
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_value_labels={"q": labels})
    frame.to_csv(tmp_path / "bare.csv", index=False)
    table = jostle.read_table(tmp_path / "t.sav", **{kind: ["q"]})
    study = jostle.Study(jostle.KMedoids(2), resamples=3, starts=1)
    result = jostle.run(study, table, evaluate={"bare": tmp_path / "bare.csv"})
    clusters = result["original"].reference.values.tolist()
    assert result["bare"].reference.values.tolist() == clusters
    assert result.assign(tmp_path / "bare.csv")["cluster"].tolist() == clusters
    assert result["bare"].level.values.tolist() == table.levels["q"]
    frame.replace(4.0, 7.0).to_csv(tmp_path / "bare.csv", index=False)
    with pytest.raises(InputError, match="code that has no label"):
        result.assign(tmp_path / "bare.csv")
