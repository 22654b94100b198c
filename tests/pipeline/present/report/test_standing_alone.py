"""Every figure can go into a manuscript as it is saved."""

import inspect
import io
import pkgutil
import traceback
import tracemalloc
from importlib import import_module
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from helpers import TRICKS, close, made_up
from markupsafe import Markup
from matplotlib import pyplot
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.offsetbox import AnchoredText
from matplotlib.text import Text
from pages import Page
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jostle
from jostle.pipeline.present.report import figures, of_consensus, pictures
from jostle.pipeline.present.report.figures import cases, changes, finishing, keys, settings
from jostle.pipeline.present.report.figures.projection import ShownCases
from jostle.pipeline.present.report.layout import COLOURS, NOISE_COLOUR
from jostle.pipeline.present.report.of_consensus import consensus_part
from jostle.pipeline.present.report.sharing.run import SharedRun

pytestmark = pytest.mark.slow

BRIEF = {"resamples": 4, "starts": 2, "reference_starts": 2, "search": "off"}
METHODS = "Gaussian mixture", "k-means", "Hierarchical clustering", "Latent class model"


def clinic(seed=0):
    rng = np.random.default_rng(seed)
    values = np.repeat([[0, 0], [9, 0], [0, 12]], 40, axis=0) + rng.normal(size=(120, 2))
    frame = pd.DataFrame(values, columns=["a", "b"]).rename(index=f"c{seed}-{{}}".format)
    kinds = np.repeat(["_cold", "flu", TRICKS[1]], 40)
    years = rng.exponential(size=120)
    more = {"illness": kinds, "site": np.resize(["north", "south", None], 120), "years": years}
    return frame.assign(**more, died=np.arange(120) % 2).rename_axis("id")


def fitted(frame, name, folder, **asked):
    frame.to_csv(folder / name)
    table = jostle.read_table(folder / name, id="id", features=["a", "b"])
    study = jostle.Study(make_pipeline(StandardScaler(), jostle.KMeans(3)), **BRIEF)
    return jostle.run(study, table, keep=["illness", "site", "years", "died"], **asked)


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    sweep = {"method": ["kmeans", "ward"], "k": [2, 3]}
    folder = tmp_path_factory.mktemp("grid")
    return fitted(clinic(), "spring.csv", folder, sweep=sweep, consensus=True)


@pytest.fixture(scope="module")
def comparison(grid, tmp_path_factory):
    later = clinic()[10:].assign(a=lambda frame: frame.a + 0.1)
    return jostle.compare(grid, fitted(later, "autumn.csv", tmp_path_factory.mktemp("later")))


def axes():
    return Figure().subplots()


def note_of(ax):
    (note,) = (each for each in ax.artists if isinstance(each, AnchoredText))
    return " ".join(note.txt.get_text().split())


def keys_of(ax):
    """By title, each name's colour, for the keys of coloured patches."""
    return {
        legend.get_title().get_text(): {
            text.get_text(): to_hex(patch.get_facecolor())
            for text, patch in zip(legend.get_texts(), legend.get_patches(), strict=True)
        }
        for legend in ax.findobj(Legend)
        if len(legend.get_patches()) == len(legend.get_texts())
    }


def is_colour(ink):
    return np.ptp(to_rgba_array(ink)[0, :3]) > 0.05


def faults(ax):
    """What keeps the figure from standing alone."""
    texts = [each for each in ax.figure.findobj(Text) if each.get_visible() and each.get_text()]
    if not ax.get_title():
        yield "no title"
    if not any(isinstance(each, AnchoredText) for each in ax.artists):
        yield "no note"
    elif not any(name in note_of(ax) for name in METHODS):
        yield "no method"
    for axis in (ax.xaxis, ax.yaxis):
        names = "".join(each.get_text() for each in axis.get_ticklabels())
        is_bare = not len(axis.get_ticklocs()) and not any(
            e.get_visible() for e in ax.spines.values()
        )
        if not (axis.get_label_text() or any(map(str.isalpha, names)) or is_bare):
            yield f"no name on {axis.axis_name}"
    yield from (f"{each.get_text()!r} is tiny" for each in texts if each.get_fontsize() < 7)
    meanings = {}
    for title, key in keys_of(ax).items():
        for name, ink in key.items():
            if is_colour(ink) and meanings.setdefault(ink, (title, name)) != (title, name):
                yield f"{ink} has two meanings"
    for stripes in ax.images:
        if stripes.get_array().ndim == 2 and stripes.colorbar is None:
            yield "no scale"
        elif stripes.get_array().ndim == 3:
            keyed = {ink for key in keys_of(ax).values() for ink in key.values()}
            yield from (f"no key to {e}" for e in set(map(to_hex, stripes.get_array()[0])) - keyed)
    for each in ax.collections:
        each.update_scalarmappable()
    inks = {to_hex(ink) for each in ax.collections for ink in each.get_facecolor()}
    inks |= {to_hex(each.get_color()) for each in ax.lines}
    names = [each for each in ax.texts if each.get_bbox_patch() or "(n = " in each.get_text()]
    is_keyed = ax.findobj(Legend) or ax.child_axes or names or "cluster" in ax.get_ylabel().lower()
    if any(map(is_colour, inks)) and not is_keyed:
        yield "no key"


def figure_functions():
    """Whatever draws on a canvas."""
    for found in pkgutil.iter_modules(figures.__path__, f"{figures.__name__}."):
        for name, function in inspect.getmembers(import_module(found.name), inspect.isfunction):
            if name[0] != "_" and [*inspect.signature(function).parameters][:1] == ["canvas"]:
                yield function


def test_every_figure_stands_alone(rich, grid, comparison, monkeypatch, tmp_path):
    drawn, called = [], set()
    make = pictures._canvas

    def canvas(width, height):
        called.update(frame.f_code for frame, _ in traceback.walk_stack(inspect.currentframe()))
        drawn.append(make(width, height))
        return drawn[-1]

    monkeypatch.setattr(pictures, "_canvas", canvas)
    monkeypatch.setattr(pictures, "_as_svg", lambda figure: (Markup(), 1))
    monkeypatch.setattr(jostle.plot, "_canvas", lambda ax: canvas)
    second = jostle.replicate(grid, clinic(1))
    tried = fitted(clinic(2), "summer.csv", tmp_path)
    tried.sensitivity(resamples=2)
    for subject in (rich, tried, comparison, second):
        jostle.write_report(subject, tmp_path / "page.html")
    own = dict.fromkeys(["selection", "purity", "starts", "disagreement"], (rich,))
    own |= dict.fromkeys(["flow", "recurrence_change"], (comparison,))
    own |= {"survival": (grid, "years", "died")}
    for name in jostle.plot.__all__:
        getattr(jostle.plot, name)(*own.get(name, (grid,)))
    jostle.plot.cases(grid, "support")
    answers = pd.DataFrame(np.random.default_rng(0).choice(list("xyz"), (60, 3)), columns=[*"abc"])
    table = jostle.read_table(answers, categorical=[*"abc"])
    jostle.plot.features(jostle.run(jostle.Study(jostle.LatentClass(2), **BRIEF), table))
    run = rich._read()
    cases.rival(canvas, ShownCases(run, "original"), run.search["labels"][0])

    assert {each.__name__ for each in figure_functions() if each.__code__ not in called} == set()
    assert {ax.get_title(): found for ax in drawn if (found := list(faults(ax)))} == {}


def test_a_figure_that_lacks_them_is_noticed():
    ax = axes()
    ax.scatter([1, 2], [1, 2], c=COLOURS[:2])
    ax.text(1, 1, "x", size=6)
    lacking = ["no title", "no note", "no name on x", "no name on y", "'x' is tiny", "no key"]
    assert list(faults(ax)) == lacking
    twice = [keys.Key(title, [("0", COLOURS[0])]) for title in ("Cluster", "Class")]
    found = set(faults(finishing.finished(ax, "Title", "Some words", keys=twice)))
    assert {"no method", f"{COLOURS[0]} has two meanings"} <= found


def test_the_note_has_the_method_the_setting_and_the_table(rich, grid):
    def note(function, result, **options):
        return note_of(function(result, ax=axes(), **options))

    ward = "Hierarchical clustering, ward linkage"
    assert note(jostle.plot.consensus, grid.at(method="ward", k=2)) == (
        f"{ward}, K = 2, standardised. 120 cases of spring.csv."
    )
    assert note(jostle.plot.consensus_cdf, grid, method="ward").startswith(f"{ward}, standardised.")
    assert "k-means and hierarchical clustering, standardised." in note(jostle.plot.sweep, grid)
    assert note(jostle.plot.recurrence, rich, name="half").endswith(
        f"K = {len(rich.summary())} by BIC, standardised. 75 cases of the set half."
    )
    assert "K = 3, standardised; merged into 2" in note(jostle.plot.fates, grid.merged([[0, 1]]))
    assert "Fits made outside jostle. 4 cases." in note(jostle.plot.fates, made_up([0, 0, 1, 1]))
    with pytest.raises(jostle.InputError, match="no fits by 'gmm'; its methods: kmeans, ward"):
        jostle.plot.tree(grid, method="gmm")


def test_a_new_figure_holds_its_title_keys_and_note(grid):
    ax = jostle.plot.consensus(grid)
    try:
        ax.figure.savefig(io.BytesIO(), format="png")  # A level's name would be broken mathtext.
        page = ax.figure.bbox.padded(1)
        parts = [ax.title, ax.xaxis.label, *ax.artists]
        boxes = [each.get_window_extent() for each in parts]
        assert all(page.contains(*corner) for box in boxes for corner in box.get_points())
        assert all(upper.y0 >= lower.y1 for upper, lower in pairwise(boxes))
        assert ax.bbox.height > 2 * ax.figure.dpi
    finally:
        pyplot.close(ax.figure)


def test_each_bar_of_a_heatmap_has_its_own_colours_and_key(grid):
    two, three = (jostle.plot.consensus(grid.at(method="kmeans", k=k), ax=axes()) for k in (2, 3))
    found = keys_of(three)
    assert list(found) == ["illness", "site", "Cluster", "Consensus class"]
    assert list(found["Cluster"].values()) == list(COLOURS[:3])
    assert keys_of(two)["illness"] == found["illness"]
    inks = to_rgba_array([ink for key in found.values() for ink in key.values()])[:, :3]
    apart = np.linalg.norm(inks[:, None] - inks, axis=2) + np.eye(len(inks))
    assert apart.min() > 0.15
    order = grid.at(method="kmeans", k=3).consensus.order.values
    for image, column in zip(three.images[1:3], ("illness", "site"), strict=True):
        expected = clinic()[column].fillna("missing").map(found[column]).to_numpy()[order]
        assert list(map(to_hex, image.get_array()[0])) == list(expected)


def test_each_method_has_its_consensus_figures_and_each_has_text(grid):
    part = consensus_part(grid._read())
    drawn = {e.title: e.svg for block in part.blocks for e in block.items if hasattr(e, "svg")}
    assert set(drawn) == {
        title
        for method in ("kmeans", "ward")
        for title in (
            f"Consensus CDF of {method}",
            f"Delta area and PAC of {method}",
            *(f"Consensus matrix at {method}, k = {k}" for k in (2, 3)),
        )
    }
    for title, svg in drawn.items():
        assert ("k-means" in svg) == ("kmeans" in title) != ("ward linkage" in svg)
        assert (">Consensus class<" in svg) == (f"K = {title[-1]}" in svg) == ("matrix" in title)
    assert "has no matrix" not in str(part)


def test_the_page_says_which_matrices_it_lacks(grid, monkeypatch):
    monkeypatch.setattr(of_consensus, "MOST_HEATMAPS", 1)
    for name in ("picture", "captioned"):
        monkeypatch.setattr(of_consensus, name, lambda *_, **__: [])
    assert "no matrix for 2 other settings, such as kmeans, k = 3" in str(
        consensus_part(grid._read())
    )


def test_the_tree_has_sizes_unless_it_is_shared(grid):
    run = grid._read()
    chain = settings.chain_of(run, "kmeans")
    full, shared = (settings.tree(lambda *_: axes(), v, chain) for v in (run, SharedRun(run)))
    sizes = grid.table("tree").query("setting.str.startswith('kmeans')")["size"]
    written = [int(each.get_text()) for each in full.texts]
    assert sorted(each for each in written if each > 2) == sorted(sizes)
    assert {each.get_text() for each in shared.texts} == {"0", "1", "2"}
    assert "above its size" in note_of(full)
    assert "size" not in note_of(shared)


def test_a_rival_has_its_matches_colours_and_others_for_noise_and_the_rest(rich):
    run = rich._read()
    shown = ShownCases(run, "original")
    labels = run.evaluation("original")["reference"].copy()
    labels[:6] = [-1, -1, 9, 9, 9, 9]
    ax = cases.rival(lambda *_: axes(), shown, labels)
    (key,) = keys_of(ax).values()
    names = pd.Series(labels).astype(str).replace({"-1": "noise", "9": "none"})
    assert list(map(to_hex, ax.collections[0].get_facecolor())) == list(
        names.map(key)[shown.telling_map.rows]
    )
    assert (key["0"], key["noise"]) == (COLOURS[0], NOISE_COLOUR)
    assert key["none"] not in COLOURS


def test_a_flow_names_its_runs(comparison):
    ax = jostle.plot.flow(comparison, ax=axes())
    names = [each.get_text() for each in ax.get_xticklabels()]
    assert names == ["Old run\nspring.csv", "New run\nautumn.csv"]


def test_a_comparison_sets_the_figure_that_gives_the_verdict_against_its_marks(grid, comparison):
    ax = changes.change(lambda *_: axes(), comparison, comparison._score)
    assert ax.get_xlabel() == "Forecast"
    close(ax.collections[0].get_offsets()[:, 0], grid.summary().forecast)
    assert not jostle.plot.recurrence_change(comparison, ax=axes()).lines


def test_a_shared_page_has_no_folder_level_or_small_count_in_a_figure(tmp_path):
    (folder := tmp_path / "SECRETWARD").mkdir()
    frame = clinic()
    frame.loc["c0-0", ["a", "illness"]] = 500, "ZEBRA"
    asked = {"consensus": True, "store": folder / "SECRETRUN.zarr"}
    result = fitted(frame, "spring.csv", folder, **asked)
    assert "ZEBRA" in keys_of(jostle.plot.consensus(result, ax=axes()))["illness"]
    for subject in (result, jostle.replicate(result, clinic(1), store=folder / "SECRET2.zarr")):
        jostle.write_report(subject, tmp_path / "page.html", share=True)
        content = (tmp_path / "page.html").read_text(encoding="utf-8")
        drawn = " ".join(Page(tmp_path / "page.html").drawn)
        assert "spring.csv" in drawn
        assert not [each for each in ("SECRET", "ZEBRA", "c0-0") if each in content]
        assert "n = 1 " not in drawn


def test_no_figure_grows_with_the_levels_of_a_category():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(6000, 2)), columns=["a", "b"])
    frame["firm"] = [f"f{at % 3000}" for at in range(len(frame))]
    table = jostle.read_table(frame, categorical=["firm"])
    study = jostle.Study(
        jostle.LatentClass(2, max_iter=2, polish=False), **BRIEF | {"resamples": 2}
    )
    run = jostle.run(study, table)._read()
    assert len(run.evaluation("original")["level"]) == 3000
    tracemalloc.start()
    try:
        points = ShownCases(run, "original").telling_map.points
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert points.shape == (6000, 2)
    assert peak < 30e6  # A column for each level would take 144 MB.
    codes = np.r_[np.arange(3000), [7] * 5, -1]
    levels = {code: (code, COLOURS[at]) for at, code in enumerate(keys.commonest(codes, 3))}
    _, key = keys.coloured("firm", codes, levels, keys.MISSING)
    assert key.title == "firm (the 3 largest of 3,000)"
    assert [name for name, _ in key.entries] == ["0", "1", "7", "others", "missing"]
