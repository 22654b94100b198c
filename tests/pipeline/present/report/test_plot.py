"""What the public figures draw is what the result holds."""

import io
from itertools import combinations

import numpy as np
import pytest
from helpers import close, iris_frame, made_up, of_headline_fits
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from scipy.stats import zscore
from sklearn.decomposition import PCA

import jostle
from jostle.pipeline.present.report.layout import COLOURS


@pytest.fixture
def draw(rich):
    def figure(kind, /, *arguments, **options):
        ax = Figure().subplots()
        assert getattr(jostle.plot, kind)(rich, *arguments, **options, ax=ax) is ax
        return ax

    return figure


def line(ax, label):
    (found,) = (each for each in ax.lines if each.get_label() == label)
    return found.get_xydata()


def test_recurrence_has_dots_and_bands_and_no_marks(rich, draw):
    for name in rich.sets:
        ax = draw("recurrence", name=name)
        _, bands, dots = ax.collections
        close(dots.get_offsets()[:, 0], rich[name].recurrence)
        close(np.array(bands.get_segments())[:, :, 0], rich[name].recurrence_band)
        assert not ax.lines


def test_the_forecast_has_dots_bounds_and_marks(rich, draw):
    ax = draw("forecast")
    _, bars, dots = ax.collections
    close(dots.get_offsets()[:, 0], rich.summary().forecast)
    close(np.array(bars.get_segments())[:, 0, 0], rich.summary().forecast_low)
    assert [each.get_xdata()[0] for each in ax.lines] == [0.8, 0.9]
    with pytest.raises(jostle.InputError, match="no forecast"):
        draw("forecast", name="half")


def test_distributions_are_of_the_headline_fits(rich, draw):
    close(
        [each.get_xdata() for each in draw("matched_jaccard").lines],
        of_headline_fits(rich, "matched_jaccard").T,
    )
    ax = draw("matched_agreement")
    assert sum(bar.get_height() for bar in ax.patches) == 6
    close(
        ax.lines[0].get_xdata()[0],
        of_headline_fits(rich, "scores")[:, 1].mean(),
    )


def test_sources(rich, draw):
    found = rich["original"]
    ax, scores = draw("scores", "ari"), found.scores.sel(score="ari")
    close(line(ax, "start")[:, 1], scores.values.ravel())
    close(line(ax, "sample mean")[:, 1], scores.mean("start"))
    for score, expected in (
        (None, found.pair_variance),
        ("ari", found.score_variance.sel(score="ari")),
    ):
        ax = draw("components", score)
        close([line(ax, source)[0, 0] for source in found.source.values], expected)
    close(line(draw("starts"), "total")[:, 1], rich.table("starts").total)


def test_matrices(rich, draw):
    found = rich["original"]
    for name, variable in (
        ("support", "cluster_support"),
        ("coassociation", "coassociation"),
        ("fates", "fate_share"),
    ):
        close(draw(name).collections[0].get_array(), found[variable])
    ax = draw("cluster_variance", "algorithmic")
    factor = int(ax.get_xlabel().split()[-1].replace(",", ""))
    close(ax.collections[0].get_array() / factor, found.cluster_variance.sel(source="algorithmic"))


def test_models_and_purity(rich, draw):
    close(line(draw("sweep"), "null")[:, 1], rich.table("sweep").null_recurrence)
    assert line(draw("selection"), "chosen")[0, 0] == len(rich.summary())
    close(draw("purity").collections[0].get_offsets(), rich.summary()[["recurrence", "purity"]])


def test_the_map_is_the_principal_components_in_each_clusters_own_colour(rich, draw):
    values = zscore(np.delete(iris_frame().iloc[:, :4].to_numpy(), 100, axis=0), ddof=1)
    expected, reference = np.abs(PCA(2).fit_transform(values)), rich["original"].reference.values
    dots = draw("cases").collections[0]
    for cluster, ink in enumerate(draw("recurrence").collections[2].get_facecolors()):
        own = dots.get_offsets()[(dots.get_facecolors() == ink).all(axis=1)]
        close(np.sort(np.abs(own), axis=0), np.sort(expected[reference == cluster], axis=0), 1e-9)
    points = draw("cases", "support", coordinates=np.c_[:149, :149]).collections[0].get_offsets()
    assert (np.diff(rich["original"].own_support.values[points[:, 0].astype(int)]) <= 0).all()


def test_profiles_are_in_standard_deviations(rich, draw):
    found = rich["original"]
    values = found["values"].values
    expected = (found.feature_mean.sel(cluster=1) - values.mean(axis=0)) / values.std(
        axis=0, ddof=1
    )
    ax = draw("features", clusters=[1])
    close(ax.lines[0].get_xdata(), expected, 1e-9)
    ax.figure.savefig(io.BytesIO(), format="svg")  # A feature's name would be broken mathtext.


@pytest.mark.parametrize(
    "name", ["cases", "features", "purity", "selection", "starts", "sweep", "flow"]
)
def test_a_figure_that_the_run_lacks_is_a_clear_error(name):
    with pytest.raises(jostle.InputError):
        getattr(jostle.plot, name)(made_up([0, 0, 1, 1]), ax=Figure().subplots())


# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
EYES = {
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


def nearest_pair(colours):
    """The least distance in sRGB between two of them, for any of those eyes."""
    linear = to_rgba_array(colours)[:, :3] ** 2.2
    seen = (np.clip(linear @ np.transpose(eye), 0, 1) ** (1 / 2.2) for eye in EYES.values())
    return min(np.linalg.norm(a - b) for each in seen for a, b in combinations(each, 2))


def test_colours_stay_apart_for_colour_blind_readers_where_matplotlibs_do_not():
    assert nearest_pair(COLOURS) > 0.1 > nearest_pair([f"C{at}" for at in range(10)])
