"""The page in headless Chromium."""

import shutil

import numpy as np
import pytest
from helpers import TRICKS, made_up

import jostle

pytestmark = pytest.mark.browser

# The text of figures that is cut off by its figure's edge, or lies on other text.
ILLEGIBLE = """() => [...document.querySelectorAll("svg")].flatMap((svg) => {
  const frame = svg.getBoundingClientRect();
  const texts = [...svg.querySelectorAll("text")]
    .map((t) => [t.textContent, t.getBoundingClientRect()]);
  const shared = (a, b, low, high) => Math.min(a[high], b[high]) - Math.max(a[low], b[low]);
  const meet = (a, b) => shared(a, b, "left", "right") > 3 && shared(a, b, "top", "bottom") > 3;
  const out = (a) => a.left < frame.left - 1 || a.right > frame.right + 1
    || a.top < frame.top - 1 || a.bottom > frame.bottom + 1;
  return texts.filter(([, a], at) => out(a) || texts.slice(0, at).some(([, b]) => meet(a, b)))
    .map(([text]) => `${svg.parentNode.ariaLabel}: ${text}`);
})"""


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
    assert [each for each in events if not each.startswith("data:")] == files


def test_the_search_finds_ids_and_clusters(rich, rich_page, visit):
    page = visit(rich_page)
    box, rows = (
        page.get_by_role("searchbox"),
        page.locator(".search tbody tr:visible td:first-child"),
    )
    assert rows.count() == 149
    box.fill("F12")
    assert sorted(rows.all_inner_texts()) == [f"f12{at}" for at in range(10)]
    assert page.locator("output").inner_text() == "10 of the 149 listed"
    box.fill("<script")
    assert rows.all_inner_texts() == [TRICKS[0]]
    box.fill("1")
    assert rows.count() == rich.summary()["size"][1]
    box.fill("")
    assert rows.count() == 149


def test_it_prints(rich_page, visit):
    page = visit(rich_page, width=680)  # A4 within its margins.
    page.emulate_media(media="print")
    assert page.locator(".search tbody tr:visible").count() == 20
    assert page.evaluate("document.documentElement.scrollWidth") <= 680
    assert page.pdf().startswith(b"%PDF")


@pytest.mark.parametrize("clusters", [None, 1, 60])
def test_no_text_overlaps_or_is_cut_off_on_a_desktop_or_a_phone(
    rich_page, visit, tmp_path, clusters
):
    path = tmp_path / "page.html" if clusters else rich_page
    if clusters:
        jostle.write_report(made_up(np.arange(1800) % clusters), path)
    for width in (1200, 375):
        page = visit(path, width)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(ILLEGIBLE) == []
