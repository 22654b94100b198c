"""The fit table and the model's parameters, against poLCA and mclust."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, close, oracle, said
from matplotlib.figure import Figure
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jostle
from jostle.tasks.engines.mixed.landscape import LatentModel
from jostle.tasks.engines.optima import Model
from jostle.tasks.fitting.likelihood import Likelihood, simulated

pytestmark = pytest.mark.slow

ORACLE = oracle("paper")
ANSWERS = pd.DataFrame(ORACLE["answers"], columns=list("abcde"), dtype=float)
FAITHFUL = np.array(ORACLE["faithful"])


def study(model, **more):
    return jostle.Study(model, **{"resamples": 3, "starts": 2, "reference_starts": 5} | more)


@pytest.fixture(scope="module")
def classes():
    return jostle.run(study(jostle.LatentClass([1, 2, 3]), resamples=20), ANSWERS)


def assert_as_polca(table):
    expected = pd.DataFrame(ORACLE["latent"])
    for name in ("k", "log_likelihood", "parameters", "aic", "bic", "smallest"):
        close(table[name], expected[name], 0.01)
    close(table["entropy"][1:], 1 - expected["doubt"][1:] / 400 / np.log([2, 3]), 1e-3)
    penalty = expected["parameters"] * np.log(402 / 24)
    close(table["adjusted_bic"], penalty - 2 * expected["log_likelihood"], 0.01)


def test_latent_classes_have_polcas_table_whether_selected_or_swept(classes):
    assert_as_polca(classes.table("models"))
    close(classes.table("models")["criterion"], classes.table("models")["bic"], 0.01)
    swept = jostle.run(study(jostle.LatentClass()), ANSWERS, sweep={"k": [1, 2, 3]})
    assert_as_polca(swept.table("models"))


def test_their_shares_and_probabilities_are_the_models_and_are_drawn(classes):
    table, expected = classes.mixture(), ORACLE["latent"][2]
    close(table.query("parameter == 'weight'")["estimate"], expected["shares"], 1e-3)
    chances = table.query("parameter == 'probability'")
    close(chances["estimate"], np.transpose(expected["probabilities"], (1, 0, 2)).ravel(), 1e-3)
    assert chances["estimate"].between(chances["band_low"], chances["band_high"]).mean() > 0.9
    assert 0.03 < (chances["band_high"] - chances["band_low"]).mean() < 0.2
    ax = jostle.plot.features(classes, ax=Figure().subplots())
    close(ax.lines[1].get_xdata(), chances.query("cluster == 1")["estimate"])
    assert ax.get_yticklabels()[1].get_text() == "a = 2"


def test_a_scaled_mixture_has_mclusts_figures_in_the_tables_units():
    model = jostle.MixtureSearch([1, 2], covariance_types=["VVV", "EEE"], reg_covar=0)
    result = jostle.run(study(make_pipeline(StandardScaler(), model)), FAITHFUL)
    table = result.table("models").set_index(["k", "family"])
    for expected in ORACLE["gaussian"]:
        names = ["log_likelihood", "parameters", "bic"]
        close(
            table.loc[expected["k"], expected["family"]][names], [expected[n] for n in names], 0.01
        )


def test_the_test_finds_the_true_number_and_can_be_added_to_a_store(cli):
    pd.DataFrame(blobs()).to_csv("t.csv", index=False)
    line = "run t.csv -k 2-4 --resamples 2 --starts 1 --reference-starts 3"
    assert "LRT" not in cli(line)[1]
    assert "Each p is against one class fewer, from 19 simulated" in said(
        cli(f"{line} --lrt 19")[1]
    )
    assert cli(line)[0] == 0
    p = jostle.open_result("t.zarr").table("models").set_index("k")["lrt_p"]
    assert np.isnan(p[1])
    assert p[2] == p[3] == 0.05 < p[4]
    assert cli("verify t.zarr")[0] == 0


@pytest.mark.parametrize(
    "model", [Model(2, "full"), Model(2, "diag"), LatentModel(2, "latent", 1e-6, (2,))]
)
def test_a_simulated_table_gives_its_model_back_and_keeps_the_missing_cells(model):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, 6_000)
    table = rng.normal(size=(6_000, 3)) @ [[1, 0.6, 0], [0, 2, 0], [0, 0, 1]] + 6 * truth[:, None]
    if isinstance(model, LatentModel):
        table[:, 2] = rng.binomial(2, 0.2 + 0.6 * truth)
        table[::9, 1] = np.nan
    real = Likelihood(model, table)
    fitted = real.from_labels(truth)
    drawn, classes = simulated(fitted, model, table, rng)
    assert (np.isnan(drawn) == np.isnan(table)).all()
    again = Likelihood(model, drawn).from_labels(classes)
    assert 0 < real.of(fitted) - real.of(again) < 30  # Half a chi-squared of under 20 parameters.


@pytest.mark.parametrize(
    ("model", "more"),
    [(jostle.KMeans(2), {}), (jostle.GaussianMixture(2), {"weights": np.linspace(1, 2, 272)})],
)
def test_the_test_is_refused_where_it_would_be_wrong(model, more):
    with pytest.raises(jostle.InputError, match="omit --lrt"):
        jostle.run(study(model), FAITHFUL, lrt=9, **more)


def test_the_command_gives_the_probabilities_the_fit_and_the_figure(cli):
    ANSWERS.replace({1: "no", 2: "unsure", 3: "yes"}).to_csv("t.csv", index=False)
    assert cli("run t.csv --categorical * --method lca -k 3 --resamples 3 --starts 2")[0] == 0
    printed = said(cli("describe t.zarr --mixture --figure profile.pdf")[1])
    assert f"a = no {ORACLE['latent'][2]['probabilities'][0][0][0]:.2f} (" in printed
    assert f"{ORACLE['latent'][2]['log_likelihood']:,.2f}" in printed
    assert Path("profile.pdf").read_bytes().startswith(b"%PDF")
    assert "--mixture gives the model's probabilities" in said(cli("describe t.zarr")[1])
