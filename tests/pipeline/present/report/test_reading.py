"""What a reader learns from a run's page: each thing where it is true, and nowhere else."""

import re
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, close, in_full, made_up, said
from matplotlib.figure import Figure
from pages import Page

import jostle
from jostle.pipeline.new_data import markers
from jostle.pipeline.present.report.as_numbers import saved_rows
from jostle.pipeline.present.report.figures.overview import overview
from jostle.pipeline.present.report.figures.remedies import more_starts
from jostle.pipeline.present.verdict import cause
from jostle.pipeline.present.verdict.page import Grid
from jostle.pipeline.results.contrasts import Contrasts

BRIEF = {"resamples": 4, "starts": 1, "search": "off"}
TRUTH = np.repeat([0, 1, 2], [40, 35, 30])
POINTS = pd.DataFrame(blobs(apart=12), columns=["a", "b"])


def kmeans(table, k=3, **asked):
    return jostle.run(jostle.Study(jostle.KMeans(k), **BRIEF), table, **asked)


def canvas(width, height):
    return Figure().subplots()


def test_the_picture_has_each_clusters_forecast_in_its_group():
    result = kmeans(POINTS, 4)
    table = result.table("clusters")
    ax = overview(canvas, result._read(), None)
    order = [int(each.get_text().split()[0]) for each in ax.get_yticklabels()]
    dots = ax.collections[1]
    close(dots.get_offsets()[:, 0], table.forecast[order])
    hollow = (dots.get_facecolor() == 1).all(axis=1)
    assert hollow.tolist() == (table.forecast[order] < 0.8).tolist()
    assert 0 < hollow.sum() < 4
    blocks = [
        {order[row] for row in range(4) if 0 < row - block.get_y() < block.get_height()}
        for block in ax.patches
    ]
    assert sorted(map(sorted, blocks)) == sorted(table.groupby("group").cluster.agg(list))
    assert len(blocks) == [each.get_text() for each in ax.texts].count("distinct") == 3


def test_a_cluster_of_a_few_cases_has_no_dot_and_no_group_in_the_picture():
    table = pd.concat([POINTS, pd.DataFrame({"a": [90.0], "b": 90.0})], ignore_index=True)
    run = jostle.run(jostle.Study(jostle.Hierarchical(4), **BRIEF), table)._read()
    ax = overview(canvas, run, None)
    assert np.ma.getmaskarray(ax.collections[1].get_offsets())[:, 0].tolist() == [0, 0, 0, 1]
    assert max(each.get_y() + each.get_height() for each in ax.patches) < 2.5
    assert "too small to judge" in [each.get_text() for each in ax.texts]


def test_the_figure_of_starts_has_the_numbers_of_its_sentence():
    bad = np.random.default_rng(0).random((30, 4)) < 0.3
    labels = np.where(bad[..., None], np.arange(105) % 3, TRUTH)
    result = jostle.from_labels(labels, TRUTH, objective=-1.0 * bad)
    told = re.search(r"best of (\d) starts: that takes .* from (\S+)% to (\S+)%", said(result))
    shares = 100 * more_starts(canvas, result._read()).lines[0].get_ydata()
    close(shares[[0, int(told[1]) - 1]], told.groups()[1:], 0.5)


def test_cards_agree_with_the_table_and_name_the_commonest_label_first(undrawn):
    kinds = np.repeat(["dendritic", "monocyte", "dendritic"], [24, 16, 65])
    acidity = 7.396 + 0.004 * TRUTH + np.random.default_rng(0).normal(0, 1e-4, 105)
    more = {"kind": kinds, "pH": acidity, "time": 9.0 * TRUTH, "status": 1}
    table = jostle.read_table(POINTS.assign(**more), features=["a", "b", "pH"])
    page = undrawn(kmeans(table, purity="kind", keep=["time", "status"]))
    first = page.cards[0][1]
    assert "kind = dendritic (60%, against 100%); kind = monocyte (40%, against 0%)" in first
    assert "lower pH (7.396, against 7.402)" in first
    assert "time" not in first  # It is censored.
    means = [row for row in page.file("feature") if row["feature"] == "pH"]
    close([row["reference"] for row in means], [7.396, 7.4, 7.404], 1e-4)
    for (look, text), row in zip(page.cards, page.table("verdict"), strict=True):
        assert look == "firm"
        assert f"Group {row['group']} " in text


def test_a_status_is_told_by_its_codes_and_not_by_their_mean(undrawn, tmp_path):
    result = kmeans(POINTS.assign(status=2 * (TRUTH == 0)), keep=["status"])
    jostle.write_report(result, tmp_path / "page.html")
    assert "status = 2 (100%, against 0%)" in (tmp_path / "page.html").read_text()


def test_years_and_large_means_are_written_out(undrawn):
    page = undrawn(kmeans(POINTS.assign(year=2010 + 4.5 * TRUTH, pay=31234.0 + TRUTH)))
    means = {row["cluster, feature"]: row["reference"] for row in page.table("cluster, feature")}
    assert [means["0, year"], means["2, year"], means["2, pay"]] == ["2010", "2019", "31,236.0"]


def test_a_sweep_shows_every_setting_and_each_page_names_its_own(undrawn):
    result = jostle.run(jostle.Study(jostle.KMeans(), **BRIEF), POINTS, sweep={"k": [2, 3, 4]})
    page = undrawn(result)
    assert "At k = 3, recommended among 3 settings: All 3 clusters come back" in page.text
    assert len(page.cards) == 3
    assert "jostle report STORE --at k=4" in page.text
    rows = page.file("setting", "most like")
    for k in (2, 3, 4):
        own = [row for row in rows if row["setting"] == str(k)]
        other = result.at(k=k)
        assert [int(row["size"]) for row in own] == other.summary()["size"].tolist()
        shared = pd.crosstab(other["original"].reference.values, TRUTH)
        assert [int(row["most like"]) for row in own] == shared.idxmax(axis=1).tolist()
    assert [row["recommended"] for row in page.file("recommended")] == ["0", "1", "0"]
    for other in (result.at(k=2), result.at(k=4)):
        text = undrawn(other).text
        k = len(other.summary())
        assert f"Among 3 settings, k = 3 is recommended. At k = {k}:" in text
        assert f"{k} clusters at k = {k};" in text
    assert "This setting, k = 4, was one of 3 that were tried." in text
    assert "at k = 4, with clusters merged" in undrawn(other.merged(), share=True).text


def test_names_that_look_like_numbers_or_blanks_are_saved_as_they_are():
    columns = {"cluster": ["1,000", "-", "5%"], "other": ["-", "1 to 2", "a\tb"]}
    rows = saved_rows(Grid(columns | {"x": ["1.2e-05", "-1e+03", "-"]}, list(columns)), 9)
    assert rows[1:] == [["1,000", "-", "0.000012"], ["-", "1 to 2", "-1000"], ["5%", "a\\tb", ""]]


def test_whether_more_cases_would_help_follows_the_cause():
    def told(result):
        return " ".join(cause.on_more_cases(result._read()))

    noise = np.random.default_rng(0).normal(size=(60, 4))
    assert told(jostle.run(jostle.Study(jostle.Hierarchical(4), **BRIEF), noise)).startswith(
        "More cases may help"
    )
    assert "is not known" in told(kmeans(noise, 4))
    assert told(kmeans(POINTS)) == told(made_up(TRUTH)) == ""
    draws = np.random.default_rng(0).multinomial(105, np.full(105, 1 / 105), 12)
    labels = np.random.default_rng(0).integers(0, 3, (12, 2, 105))
    assert "not the first remedy" in told(jostle.from_labels(labels, TRUTH, draws=draws))


def test_starts_that_differ_are_not_said_to_agree():
    rng = np.random.default_rng(0)
    labels = np.where(rng.random((30, 2, 105)) < 0.1, rng.integers(0, 3, (30, 2, 105)), TRUTH)
    for own, words in ((labels, "starts differ, but"), (labels[:, [0, 0]], "starts agree, but")):
        assert words in in_full(jostle.from_labels(own, TRUTH, objective=np.zeros((30, 2))))


def test_an_outcome_is_on_the_page_once_asked_for_while_its_clusters_stand(undrawn, tmp_path):
    frame = POINTS.assign(SECRETDOSE=TRUTH + np.random.default_rng(0).normal(size=105))
    table = jostle.read_table(frame, features=["a", "b"])
    result = kmeans(table, store=tmp_path / "s.zarr")
    assert "outcomes" not in undrawn(result).sections
    for against in (0, 2, 2):
        effects = result.outcome("SECRETDOSE", against=against)
    page = undrawn(tmp_path / "s.zarr")
    assert page.text.count("The mean difference of SECRETDOSE, against cluster") == 2
    (saved,) = (
        rows for head, *rows in page.saved if "mean difference" in head and rows[0][0] == "0"
    )
    close(saved, effects[["cluster", "estimate", "low", "high"]], 0.005)
    assert "SECRETDOSE" not in undrawn(result, share=True).html
    assert "outcomes" not in undrawn(result.merged([[0, 1]])).sections
    first, second = (tmp_path / "s.zarr" / "asked").iterdir()
    first.write_text("{")
    assert undrawn(result).text.count("The mean difference of") == 1
    second.write_text("[]")
    assert "outcomes" not in undrawn(result).sections
    result.outcome("SECRETDOSE")
    study = jostle.Study(jostle.KMeans(3), **BRIEF | {"resamples": 5})
    assert "outcomes" not in undrawn(jostle.run(study, table, store=tmp_path / "s.zarr")).sections


def test_an_outcome_is_given_though_the_store_cannot_keep_it(tmp_path):
    table = jostle.read_table(POINTS.assign(y=np.arange(105.0) % 7), features=["a", "b"])
    result = kmeans(table, store=tmp_path / "s.zarr")
    (tmp_path / "s.zarr" / "asked").write_text("in the way")
    assert len(result.outcome("y")) == 2


def test_the_fit_table_has_a_part_once_tests_are_asked_for(undrawn):
    study = jostle.Study(jostle.GaussianMixture(2), **BRIEF, reference_starts=1)
    assert "fit" not in undrawn(jostle.run(study, POINTS)).sections
    page = undrawn(jostle.run(study, POINTS, lrt=2))
    assert "fit" in page.sections
    assert sum("LRT p" in each[0] for each in page.tables) == 1


def test_cells_are_told_by_their_genes(cli, undrawn, monkeypatch):
    anndata = pytest.importorskip("anndata")
    counts = np.random.default_rng(0).poisson(0.2 + 9.0 * (np.arange(12) // 2 == TRUTH[:, None]))
    counts[:, -1] = np.isin(np.arange(105), range(75, 79))
    names = [*(f"G{at}" for at in range(11)), "RARE"]
    with warnings.catch_warnings(action="ignore"), pd.option_context("future.infer_string", False):
        cells = anndata.AnnData(counts.astype(float), obsm={"X_pca": POINTS.to_numpy()})
        cells.var_names = names
        cells.write_h5ad("c.h5ad")
    line = "run c.h5ad --matrix X_pca --method kmeans -k 3 --resamples 3 --starts 1 --search off"
    monkeypatch.setattr(markers, "_CELLS_AT_ONCE", 500)
    assert cli(line, report=True)[0] == 0

    def genes(page):
        return [re.search("Markers (.*?) Forecast", text)[1].split(", ") for _, text in page.cards]

    found = genes(Page("c.html"))
    assert [set(each[:2]) for each in found] == [{"G0", "G1"}, {"G2", "G3"}, {"G4", "G5"}]
    assert "RARE" in found[2]
    assert "X_pca" not in str(Page("c.html").cards)
    shared = undrawn("c.zarr", share=True)
    assert "RARE" not in shared.html
    assert genes(shared)[0] == found[0]

    monkeypatch.setattr("jostle.pipeline.api.page.LARGEST_FILE", 0)
    page = undrawn("c.zarr")
    assert "higher X_pca_1" in page.cards[1][1]
    assert "To have genes on the cards" in page.text
    table = jostle.open_result("c.zarr").markers(2)
    assert [each[:2] for each in found] == table.groupby("cluster").feature.agg(list).tolist()
    Path("c.h5ad").unlink()
    assert genes(undrawn("c.zarr")) == found


def test_of_many_levels_one_that_marks_a_small_cluster_is_kept():
    codes = np.r_[np.arange(3000) % 300, [300] * 4, np.arange(16)]
    column = pd.Categorical.from_codes(codes, [f"z{at}" for at in range(301)])
    contrasts = Contrasts(pd.DataFrame({"zip": column}), np.repeat([0, 1], [3000, 20]), 2)
    (at,) = contrasts.telling(1)
    assert (contrasts.names[at], len(contrasts.names)) == (("zip", "z300"), 51)
    close([contrasts.own[1, at], contrasts.rest[1, at]], [0.2, 0])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::jostle.JostleWarning")
def test_neither_the_page_nor_its_memory_grows_with_the_levels_of_a_category(undrawn):
    frame = pd.DataFrame(blobs(size=1500), columns=["a", "b"])
    model = jostle.LatentClass(2, max_iter=2, polish=False)
    study = jostle.Study(model, **BRIEF | {"resamples": 2}, reference_starts=1)
    sizes, peaks = [], []
    for levels in (100, 1500):
        table = frame.assign(zip=[f"z{at % levels}" for at in frame.index])
        result = jostle.run(study, jostle.read_table(table, categorical=["zip"]))
        tracemalloc.start()
        try:
            sizes.append(len(undrawn(result).html))
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
    assert sizes[1] < 1.1 * sizes[0]
    assert peaks[1] < peaks[0] + 15e6  # One copy of a column for each level takes 54 MB.
