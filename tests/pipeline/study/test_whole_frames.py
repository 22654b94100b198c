"""Any pipeline gives the labels that scikit-learn gives, on the frame as the user has it."""

import numpy as np
import pandas as pd
import pytest
from kmodes.kprototypes import KPrototypes
from sklearn.base import BaseEstimator, ClusterMixin, clone
from sklearn.cluster import AffinityPropagation, AgglomerativeClustering, KMeans
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from stepmix import StepMix

import jostle

GROUP = np.arange(90) % 3
RNG = np.random.default_rng(0)
BLOBS = RNG.normal(size=(90, 2)) + 12 * GROUP[:, None]
FRAME = pd.DataFrame(
    {
        "row": np.arange(90),
        "signal": np.where(np.arange(90) == 4, np.nan, BLOBS[:, 0]).astype(np.float32),
        "noise": RNG.normal(size=90),
        "site": np.where(np.arange(90) == 7, None, RNG.choice(["n", "s", "é"], 90)),
        "stage": pd.Categorical(RNG.choice(["low", "high"], 90), ["low", "high"], ordered=True),
        "smokes": RNG.random(90) < 0.5,
        "visits": RNG.integers(0, 20, 90),
        "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(0, 99, 90), "D"),
        "note": RNG.choice(["dry cough", "wet cough", "fever"], 90),
    }
)
NUMBERS = make_pipeline(SimpleImputer(), StandardScaler())
WORDS = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
columns = make_column_transformer
PICKERS = {
    "names": columns((NUMBERS, ["signal", "visits"]), (WORDS, ["site", "stage", "smokes"])),
    "positions": columns((NUMBERS, [1])),
    "slice": columns((NUMBERS, slice(1, 3))),
    "mask": columns((NUMBERS, list(FRAME.columns == "signal"))),
    "types": columns(
        (NUMBERS, make_column_selector(dtype_include="float32")),
        (WORDS, make_column_selector(dtype_include=["category", "bool"])),
    ),
    "remainder": columns((NUMBERS, [1, 2]), ("drop", ["row", "seen", "visits"]), remainder=WORDS),
    "one dimension": columns((CountVectorizer(), "note"), (NUMBERS, ["signal"])),
    "union": make_union(columns((NUMBERS, [1])), columns((WORDS, ["site"]))),
    "function": FunctionTransformer(lambda f: np.c_[f.seen.dt.day / 30, f.stage.cat.codes]),
    "later": make_pipeline(FunctionTransformer(), columns((NUMBERS, [1]))),
}


def run(model, data, study=None, **more):
    asked = jostle.Study(model, **{"resamples": 4, "starts": 1} | (study or {}))
    return jostle.run(asked, data, scheduler="sync", **more)


@pytest.mark.parametrize("picker", PICKERS)
def test_the_labels_are_those_of_scikit_learn(picker):
    model = make_pipeline(PICKERS[picker], AgglomerativeClustering(3))
    result = run(model, FRAME)
    assert adjusted_rand_score(clone(model).fit_predict(FRAME), result.table("cases").cluster) == 1
    assert set(result.table("fits")["status"]) == {"ok"}


@pytest.mark.parametrize("saved", [None, "csv", "parquet"])
def test_refits_and_evaluation_sets_get_the_frame_too(saved, tmp_path):
    new, data = FRAME[::-1].assign(site="elsewhere").drop(columns=["row", "seen"]), FRAME
    if saved:
        getattr(FRAME, f"to_{saved}")(data := tmp_path / f"t.{saved}", index=False)
    model = make_pipeline(PICKERS["names"], KMeans(3, init=np.eye(3, 10) * [[-1], [1], [2]]))
    result = run(model, data, {"search": "off"}, evaluate={"new": new}, store=tmp_path / "s")
    draws, labels = result.fits.draws.values, result["new"].labels.values
    for sample in range(4):
        if (rows := np.flatnonzero(draws[sample]))[rows == 7].size:
            fitted = clone(model).fit(FRAME.iloc[np.repeat(rows, draws[sample, rows])])
            assert labels[sample, 0].tolist() == fitted.predict(new).tolist()
    shares = result.table("features").query("feature == 'stage' and level == 'low'")
    truth = (FRAME.stage == "low").groupby(result.table("cases").cluster.values).mean()
    np.testing.assert_allclose(shares["reference"], truth)
    assert result["new"].level.values.tolist()[:4] == ["n", "s", "é", "elsewhere"]
    assert "not used by the pipeline: row, noise, seen, note" in " ".join(str(result).split())
    with pytest.raises(jostle.InputError, match=r"lacks 1 feature .* 'stage'"):
        run(model, data, evaluate={"new": new.drop(columns="stage")})


def test_a_pipeline_that_the_numbers_satisfy_keeps_its_result():
    """The row number and the known labels stay out of its remainder."""
    frame = FRAME[["row", "noise", "visits", "site"]]
    picker = columns((StandardScaler(), ["visits"]), remainder="passthrough")
    model = make_pipeline(picker, jostle.KMeans(3))
    own, plain = run(model, frame), run(model, frame[["noise", "visits"]])
    assert own["original"].labels.equals(plain["original"].labels)
    text = columns((WORDS, make_column_selector(dtype_exclude=["number"])))
    result = run(make_pipeline(text, jostle.KMeans(2)), FRAME[["site", "note"]], purity="site")
    assert result["original"].feature.values.tolist() == ["note"]


def test_a_rare_category_and_an_absent_column_are_named():
    model = make_pipeline(columns((OneHotEncoder(), ["note"])), jostle.KMeans(2))
    with pytest.warns(jostle.JostleWarning, match=r"note = rash.*handle_unknown"):
        run(model, FRAME.assign(note=["rash", *FRAME.note[1:]]))
    with pytest.raises(jostle.InputError, match="no column 'note'"):
        run(model, FRAME.drop(columns="note"))


@pytest.mark.filterwarnings("ignore:the number of connected components")
@pytest.mark.parametrize("scheme", [jostle.Bootstrap(), jostle.Subsample()])
def test_a_connectivity_matrix_goes_with_the_rows(scheme):
    model = AgglomerativeClustering(3, connectivity=kneighbors_graph(BLOBS, 10))
    gappy = np.where(np.arange(90)[:, None] == 5, np.nan, BLOBS)
    result = run(model, gappy, {"resampling": scheme}, missing="drop")
    assert result.summary()["recurrence"].tolist() == [1, 1, 1]


def test_a_preference_for_each_case_goes_with_the_rows():
    model = AffinityPropagation(preference=np.full(90, -200.0), damping=0.8)
    assert run(model, BLOBS).summary()["recurrence"].tolist() == [1, 1, 1]


def test_weights_from_a_column_multiply_the_draws():
    frame = pd.DataFrame({"a": FRAME.noise, "w": RNG.random(90) + 0.5})
    result = run(jostle.KMeans(1), frame, {"fit_arguments": {"sample_weight": "w"}})
    for weights, objective in zip(
        result.fits.draws.values * frame.w.values,
        result.table("fits").objective,
        strict=True,
    ):
        squares = (frame.a - np.average(frame.a, weights=weights)) ** 2
        assert objective == pytest.approx(-weights @ squares)
    with pytest.raises(jostle.InputError, match=r"KMeans .* 'weight'"):
        jostle.Study(jostle.KMeans(1), fit_arguments={"weight": "w"})


def test_a_store_knows_its_arguments(tmp_path):
    run(KMeans(3), BLOBS, {"fit_arguments": {"sample_weight": GROUP + 0.5}}, store=tmp_path / "s")
    for other in (None, {"sample_weight": GROUP + 1.5}):
        with pytest.raises(jostle.InputError, match="another study"):
            run(KMeans(3), BLOBS, {"fit_arguments": other, "search": "off"}, store=tmp_path / "s")


def test_k_prototypes_is_told_its_categories():
    arguments = {"fit_arguments": {"categorical": [2]}, "reference_starts": 2}
    result = run(KPrototypes(3, n_init=2), np.c_[BLOBS, GROUP], arguments)
    assert adjusted_rand_score(GROUP, result.table("cases").cluster) == 1


def test_a_model_that_handles_gaps_gets_them():
    gaps = np.where(np.arange(180).reshape(90, 2) % 14 == 1, np.nan, BLOBS)
    model = StepMix(3, measurement="continuous_nan", progress_bar=0, n_init=3, init_params="random")
    result = run(model, gaps, {"reference_starts": 2, "resamples": 2})
    assert "left to the pipeline" in str(result)
    assert set(result.table("fits")["status"]) == {"ok"}
    for other in (clone(model).set_params(measurement="continuous"), Careless()):
        with pytest.raises(jostle.InputError, match="Missing values in 13"):
            run(other, gaps)


class Careless(ClusterMixin, BaseEstimator):
    def fit(self, X, y=None):
        if (X > 1e6).any():
            raise OverflowError("too large")
        self.middle_ = X.mean()
        return self

    def predict(self, X):
        return (X[:, 0] > self.middle_).astype(int)


@pytest.mark.parametrize(
    ("model", "value", "cause"),
    [
        (AgglomerativeClustering(3, linkage="average", metric="correlation"), 2, "all equal"),
        (AgglomerativeClustering(3, linkage="average", metric="cosine"), 0, "zero vectors"),
        (
            make_pipeline(FunctionTransformer(lambda x: np.where(x, x, np.inf)), KMeans(2)),
            0,
            "finite",
        ),
        (Careless(), 1e9, "too large"),
    ],
)
def test_the_case_that_makes_a_fit_impossible_is_named(model, value, cause):
    frame = pd.DataFrame(BLOBS).rename(index="p{}".format)
    frame.loc["p17"] = value
    with pytest.raises(jostle.FitError, match=f"because of case p17 .*{cause}"):
        run(model, frame)


def test_no_case_is_blamed_for_their_number():
    def only_few(values):
        if len(values) >= 90:
            raise ValueError("too many")
        return values

    with pytest.raises(jostle.FitError, match="failed with ValueError: too many"):
        run(make_pipeline(FunctionTransformer(only_few), KMeans(2)), BLOBS)
