"""What is probably a mistake is said before any fit, and sound tables hear nothing."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT
from sklearn import datasets

import jostle
from jostle.pipeline.cli import main
from jostle.pipeline.study.checks.mistakes import mistakes
from jostle.storage.tables.reading import as_cohort

CASES = ROOT / "tests" / "cases"


def planned(capsys, name, *more):
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["run", str(CASES / name), "--method", "kmeans", "-k", "2", "--dry-run", *more])
    return " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("genes_in_rows.tsv", "--transpose"),
        ("ids_as_features.csv", "--exclude spectrumid,customerid,phone"),
        ("label_as_feature.csv", "--exclude target"),
        ("sentinel.csv", "--missing-values -999"),
    ],
)
def test_the_plan_names_the_option_that_settles_it(capsys, name, remedy):
    assert remedy in planned(capsys, name).partition("Warning")[2]
    assert "Warning" not in planned(capsys, name, "--missing", "drop", *remedy.split())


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
