"""The page in headless Chromium."""

import io
import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from helpers import TRICKS, blobs, made_up
from matplotlib.colors import to_rgb
from matplotlib.image import imread
from pages import ILLEGIBLE

import jostle
from jostle.pipeline.present.report import explorer, of_cases
from jostle.pipeline.present.report.layout import COLOURS, MOST_COLOURS, NOISE_COLOUR, colour

pytestmark = pytest.mark.browser

OVERVIEW = "Clusters, groups and forecasts"

CARDS = """(all) => all.map((each) =>
  [each.querySelector("h3").textContent.slice(8), getComputedStyle(each).borderTopColor])"""
# The name and colour of each bar on the right of the flow.
NEW_BARS = """(plot) => {
  const middle = (box) => (box.top + box.bottom) / 2;
  const frame = plot.firstChild.getBoundingClientRect();
  const right = (each) => each.getBoundingClientRect().left > (frame.left + frame.right) / 2;
  const bars = [...plot.querySelectorAll("path")].filter(right);
  const names = [...plot.querySelectorAll("text")].filter(right);
  return names.filter((each) => each.textContent.includes("(n")).map((name) => {
    const at = middle(name.getBoundingClientRect());
    const bar = bars.find((each) => Math.abs(middle(each.getBoundingClientRect()) - at) < 6);
    return [name.textContent.split(" ")[0], getComputedStyle(bar).fill];
  });
}"""
# The name under which each table's button would save it.
FILE_NAMES = """() => {
  const names = [];
  const click = HTMLAnchorElement.prototype.click;
  HTMLAnchorElement.prototype.click = function () { names.push(this.download); };
  document.querySelectorAll("p.save button").forEach((each) => each.click());
  HTMLAnchorElement.prototype.click = click;
  return names;
}"""


def expect(locator):
    from playwright import sync_api

    return sync_api.expect(locator)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "These tests need Chromium on the PATH."
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program) as one,
    ):
        yield one


@pytest.fixture
def visit(browser):
    """Opens a file, and at the end checks that nothing was logged or fetched."""
    events, files = [], []
    with browser.new_context(offline=True) as context:

        def open_file(path, width=1200):
            page = context.new_page()
            page.set_viewport_size({"width": width, "height": 800})
            for kind in ("console", "pageerror", "dialog"):
                page.on(kind, lambda event: events.append(str(event)))
            page.on("request", lambda request: events.append(request.url))
            files.append(path.as_uri())
            page.goto(path.as_uri())
            return page

        yield open_file
    assert [each for each in events if not each.startswith(("data:", "blob:"))] == files


@pytest.fixture(scope="module")
def twelve(tmp_path_factory):
    """Twelve clusters among 60 features, each marked by its own, with noise and many cases."""
    rng, labels = np.random.default_rng(0), np.r_[np.arange(3000) % 12, [-1] * 20]
    values = rng.normal(size=(3020, 60)) + 5 * (labels[:, None] * 5 == np.arange(60))
    ids = pd.Index([*map(str, range(3019, 0, -1)), "dropped"], name="star")
    frame = pd.DataFrame(values, ids).add_prefix("g").assign(site=np.resize(["n", "s"], 3020))
    frame["dose"] = np.resize([7.396, 7.404, np.nan], 3020)
    frame["ward"] = np.resize([*(f"w{at}" for at in range(30)), None], 3020)
    frame.iloc[-1, 0] = np.nan
    study = jostle.Study(jostle.KMeans(12), resamples=4, starts=2, search="off")
    kept = ["site", "dose", "ward"]
    result = jostle.run(study, frame, reference=labels, missing="drop", keep=kept)
    jostle.write_report(result, path := tmp_path_factory.mktemp("twelve") / "page.html")
    return result, path


def found(page, typed):
    page.get_by_role("searchbox").fill(typed)
    return [row.split("\t") for row in page.locator(".found tr").all_inner_texts()[1:]]


def saved(page, name):
    with page.expect_download() as download:
        page.get_by_role("button", name=name).first.click()
    return download.value.path().read_bytes()


def test_any_case_is_found_and_an_exact_id_comes_first(twelve, visit):
    result, path = twelve
    page, cases = visit(path), result.table("cases").set_index("case")
    for case in ("3019", "1500", "30"):
        own = cases.loc[case]
        assert found(page, case)[0][:3] == [
            case,
            f"{own.cluster:.0f}",
            f"{100 * own.forecast // 1 / 100:.2f}",
        ]
    assert found(page, "3")[0][:2] == ["3", "noise"]
    matching = cases.index.str.contains("3").sum()
    assert page.inner_text("output").startswith(f"{matching:,} of the 3,019 cases have")
    assert "The first has exactly that id." in page.inner_text("output")
    assert page.locator(".exact td").first.inner_text() == "3"
    assert len(found(page, "0")) == 20
    assert "None has exactly that id." in page.inner_text("output")
    assert page.locator(".exact").count() == 0
    rows = pd.read_csv(io.BytesIO(saved(page, "found as CSV")), dtype=str)
    assert sorted(rows.case) == sorted(cases.index[cases.index.str.contains("0")])
    assert found(page, "nonsense") == []
    assert page.get_by_role("button", name="found as CSV").count() == 0
    assert page.inner_text("output") == "None of the 3,019 cases has “nonsense” in the id."
    found(page, "dropped")
    assert "left out for missing values" in page.inner_text("output")


def test_past_its_size_the_page_says_that_a_case_may_be_elsewhere(visit, tmp_path, monkeypatch):
    for module in (explorer, of_cases):
        monkeypatch.setattr(module, "MOST_FOUND", 10)
    jostle.write_report(made_up(np.arange(30) % 3), tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    assert "This page holds 10 of the 30 cases" in page.inner_text("main")
    found(page, "77")
    assert page.inner_text("output").endswith("It may be among the others.")


def test_every_cluster_has_its_card_its_colour_and_its_feature(twelve, visit):
    page = visit(twelve[1])
    cards = page.locator("article")
    for cluster, text in enumerate(cards.all_inner_texts()):
        assert f"higher g{5 * cluster} " in text
    inks = cards.evaluate_all("(all) => all.map((each) => each.style.borderTopColor)")
    assert len(set(inks)) == cards.count() == 12
    means = page.locator("details", has_text="Feature means")
    assert means.locator("tbody tr").count() == 12 * 60
    assert {f"g{5 * at}" for at in range(12)} <= set(means.locator("text").all_text_contents())


def test_the_map_can_be_explored_by_pointer_and_by_keyboard(twelve, visit):
    page, paths = visit(twelve[1]), "(all) => all.map((each) => each.getAttribute('stroke'))"
    expect(dots := page.locator(".dots path")).to_have_count(13)
    assert dots.first.evaluate("(path) => getComputedStyle(path).strokeLinecap") == "round"
    page.get_by_label("Show").focus()
    page.keyboard.press("ArrowDown")
    assert dots.evaluate_all(paths) == ["#ececec", COLOURS[0]]
    found(page, "3019")
    page.locator(".explore circle").hover(force=True)
    assert page.inner_text(".pointed").startswith("case 3019, cluster 0, forecast")
    page.get_by_label("Show").select_option("")
    page.get_by_label("Colour by").select_option(label="site")
    assert (dots.count(), page.locator(".explore text").all_text_contents()[-2:]) == (2, ["n", "s"])
    page.get_by_label("Colour by").select_option(label="forecast")
    assert COLOURS[0] not in dots.evaluate_all(paths)
    for column, key in (
        ("dose", ["7.396", "7.404", "missing"]),
        ("ward", ["17 others", "missing"]),
    ):
        page.get_by_label("Colour by").select_option(label=column)
        drawn = ElementTree.fromstring(saved(page, "Save The cases as SVG"))
        texts = [each.text for each in drawn.findall("{*}text") if each.text]
        assert texts[0] == f"Cases coloured by {column}"
        assert "k-means, K = 12" in texts[1]
        assert texts[-len(key) :] == key
        keyed = {each.get("fill") for each in drawn.findall("{*}rect")}
        assert NOISE_COLOUR in set(dots.evaluate_all(paths)) <= keyed
        assert not set(dots.evaluate_all(paths)) & set(map(colour, range(MOST_COLOURS)))


def test_figures_and_tables_are_saved_with_text_as_text(rich, rich_page, visit, tmp_path):
    page = visit(rich_page)
    assert found(page, "<script")[0][0] == TRICKS[0]
    found(page, "")
    assert page.locator("figure button").count() == 2 * page.locator("figure").count()
    for title in (OVERVIEW, "The cases"):
        drawing = ElementTree.fromstring(saved(page, f"Save {title} as SVG"))
        assert drawing.tag == "{http://www.w3.org/2000/svg}svg"
        image = imread(io.BytesIO(saved(page, f"Save {title} as PNG")))
        assert (np.abs(image[..., :3] - to_rgb(COLOURS[0])).max(axis=2) < 0.02).sum() > 50
    cases = pd.read_csv(io.BytesIO(saved(page, "Save the cases as CSV")))
    assert cases.case.str.removeprefix("'").tolist() == rich.table("cases").case.tolist()
    names = page.evaluate(FILE_NAMES)
    assert len(set(names)) == len(names) == page.locator("table:has(tbody)").count() > 10
    jostle.write_report(made_up(np.repeat(["=1+1", 'a,"b"'], 10)), tmp_path / "page.html")
    (page := visit(tmp_path / "page.html")).get_by_text("All clusters in one table").click()
    table = pd.read_csv(io.BytesIO(saved(page, "Save the table in All clusters")))
    assert (table.cluster.tolist(), table["size"].tolist()) == (["'=1+1", 'a,"b"'], [10, 10])


def test_it_prints_the_account_and_what_was_unfolded_and_says_what_was_searched(rich_page, visit):
    page = visit(rich_page, width=680)  # A4 within its margins.
    found(page, "f12")
    page.get_by_text("Scores of the fits").click()
    page.emulate_media(media="print")
    expect(page.get_by_role("cell", name="pair_disagreement").first).to_be_visible()
    expect(page.locator("details", has_text="Feature profiles")).to_be_hidden()
    expect(page.get_by_text("Terms", exact=True)).to_be_visible()
    expect(page.get_by_text("10 of the 149 cases have “f12” in the id.")).to_be_visible()
    assert page.locator("button:visible").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 680
    assert 3 < len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 10


def test_a_figure_has_the_numbers_and_marks_of_its_text(rich, rich_page, visit):
    page = visit(rich_page)
    drawn = page.get_by_role("img", name="Disagreement").locator("text").all_text_contents()
    told = re.findall(r"disagree on ([\d.]+%)", page.inner_text("#cause"))
    assert len(told) >= 2
    assert set(told) <= set(drawn)
    marks = page.get_by_role("img", name=OVERVIEW, exact=True).locator("text")
    assert "stable ≥ 0.8" in marks.all_text_contents()


def test_the_first_screen_has_the_answer_and_its_picture_and_each_cause_its_figure(
    rich_page, visit
):
    page = visit(rich_page)
    for words, plot in ((".answer", ".overview svg"), (".beside > p", ".beside svg")):
        text, figure = (page.locator(each).first.bounding_box() for each in (words, plot))
        assert text["x"] + text["width"] <= figure["x"]
        assert figure["y"] <= text["y"] + text["height"] <= figure["y"] + figure["height"]
    page.set_viewport_size({"width": 390, "height": 844})
    for each in (".answer", ".overview svg", ".opening .verdict dd"):
        box = page.locator(each).first.bounding_box()
        assert box["x"] + box["width"] <= 390
        assert box["y"] + box["height"] <= 844
    assert page.locator(".opening .verdict dt").first.inner_text() == "What to do"


def test_a_weak_card_looks_unlike_a_firm_one_and_a_long_id_keeps_to_its_line(visit, tmp_path):
    ids = [f"AAAGCCTGGCTAAC-{at}-of-a-long-batch" for at in range(105)]
    study = jostle.Study(jostle.KMeans(4), resamples=4, starts=1, search="off")
    result = jostle.run(study, pd.DataFrame(blobs(apart=12), ids, ["a", "b"]))
    jostle.write_report(result, tmp_path / "page.html")
    page = visit(tmp_path / "page.html", 390)
    looks = """(all) => all.map((each) => [getComputedStyle(each).borderTopStyle,
      getComputedStyle(each.querySelector("b")).backgroundColor])"""
    firm, weak = ["solid", "rgb(34, 34, 34)"], ["dashed", "rgb(255, 255, 255)"]
    expected = [firm if each >= 0.8 else weak for each in result.summary().forecast]
    assert page.locator("article").evaluate_all(looks) == expected
    assert 0 < expected.count(firm) < 4
    assert found(page, ids[3])[0][0] == ids[3]
    assert page.locator(".exact td").first.bounding_box()["height"] < 35


def test_a_phone_shows_each_verdict_keeps_row_names_and_has_room_for_a_finger(rich_page, visit):
    page = visit(rich_page, 375)
    page.get_by_text("All clusters in one table").click()
    table = page.locator("#settings .table").first
    assert table.evaluate("(own) => (own.scrollLeft = 300, own.scrollLeft)") == 300
    assert table.locator("td").first.bounding_box()["x"] == table.bounding_box()["x"]
    heights = "(all) => all.map((each) => each.getBoundingClientRect().height)"
    assert min(page.locator(":is(button, summary, select):visible").evaluate_all(heights)) >= 40
    for each in page.locator("article b, #clusters td:nth-child(2)").all():
        box = each.bounding_box()
        assert "stable" in each.inner_text() or each.inner_text() == "doubtful"
        assert box["x"] + box["width"] <= 375


def test_it_reads_without_scripts(browser, rich_page):
    with browser.new_context(offline=True, java_script_enabled=False) as context:
        (page := context.new_page()).goto(rich_page.as_uri())
        expect(page.get_by_role("img", name="The cases")).to_be_visible()
        assert page.locator("button, input").count() == 0
        page.get_by_text("The least certain cases").press("Enter")
        expect(page.get_by_role("columnheader", name="most support from")).to_be_visible()


def test_a_history_with_a_merge_and_a_split_keeps_names_and_colours(cli, visit, tmp_path):
    rng = np.random.default_rng(0)
    part = np.repeat(range(5), [45, 40, 60, 50, 70])  # 0 and 1 split, 2 and 3 merge, 4 stays.
    places = {"r1": [0, 0, 20, 40, 60], "r2": [0, 10, 30, 30, 60]}
    for name, own in places.items():
        x = np.take(own, part) + rng.normal(size=len(part))
        x[-1] = x[-1] if name == "r1" else 30
        frame = pd.DataFrame({"id": [f"c{at}" for at in range(len(x))], "x": x})
        frame.assign(y=rng.normal(size=len(x))).to_csv(f"{name}.csv", index=False)
    Path("s.toml").write_text(
        '[data]\npath = "r*.csv"\nid = "id"\n[method]\nname = "kmeans"\nk = 4\nscale = false\n'
        "[design]\nresamples = 6\n[thresholds]\nsettle_seconds = 0\n"
    )
    cli("refresh s.toml")
    (folder,) = (each.parent for each in tmp_path.glob("s-releases/*/comparison.html"))
    report, comparison = visit(folder / "report.html"), visit(folder / "comparison.html")
    cards = dict(report.locator("article").evaluate_all(CARDS))
    assert dict(comparison.get_by_role("img", name="Where the cases").evaluate(NEW_BARS)) == cards
    assert "The old clusters C and D merged. The old cluster A split." in comparison.inner_text(
        ".verdict"
    )
    moved = comparison.locator(".block", has_text="Who moved").locator("tbody tr").all_inner_texts()
    assert moved[0].split("\t")[::3] == ["c264", "alone"]
    assert len(moved) == len(json.loads((folder / "comparison.json").read_text())["moved"]) > 40
    cli(f"export {folder}/run.zarr tables")
    exported = pd.read_csv("tables/clusters.csv")
    assert exported.name.tolist() == list(cards)
    assert f"name B, cluster {exported.cluster[exported.name == 'B'].item()}" in report.inner_text(
        "main"
    )


@pytest.mark.parametrize("clusters", [None, 1, 60])
def test_no_text_overlaps_or_is_cut_off_on_a_desktop_or_a_phone(
    rich_page, visit, tmp_path, clusters
):
    path = tmp_path / "page.html" if clusters else rich_page
    if clusters:
        jostle.write_report(made_up(np.arange(1800) % clusters), path)
    for width in (1200, 375):
        page = visit(path, width)
        page.get_by_role("searchbox").wait_for()
        page.locator("details").evaluate_all("(all) => all.forEach((each) => (each.open = true))")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(ILLEGIBLE) == []
