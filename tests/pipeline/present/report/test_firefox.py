"""The page in headless Firefox, driven by WebDriver BiDi, which Firefox speaks itself."""

import io
import json
import os
import shutil
import subprocess
from contextlib import closing
from itertools import count

import pandas as pd
import pytest
from helpers import TRICKS
from pages import ILLEGIBLE

pytestmark = pytest.mark.browser

NO_UPDATES = 'user_pref("services.settings.server", "data:,#remote-settings-dummy/v1");'
READY = """async () => {
  while (!document.querySelector("input")) await new Promise((done) => setTimeout(done, 20));
}"""
SEARCH = """(typed) => {
  const box = Object.assign(document.querySelector("input"), { value: typed });
  box.dispatchEvent(new Event("input"));
  return document.querySelector(".exact td").textContent;
}"""
# The bytes that a button offers, in place of a download.
SAVED = """(name) => new Promise((done) => {
  HTMLAnchorElement.prototype.click = () => {};
  URL.createObjectURL = (blob) => {
    blob.arrayBuffer().then((bytes) => done([...new Uint8Array(bytes).slice(0, 20000)]));
    return "blob:";
  };
  [...document.querySelectorAll("button")].find((each) => each.ariaLabel.includes(name)).click();
})"""
UNFOLDED = """(event) => {
  dispatchEvent(new Event(event));
  return [...document.querySelectorAll("details[open] summary")].map((each) => each.textContent);
}"""
BOX = "(selector) => document.querySelector(selector).getBoundingClientRect()"


class Firefox:
    def __init__(self, socket):
        self.socket, self.numbers, self.logged = socket, count(), []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self.tab = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": next(self.numbers), "method": method, "params": params}))
        while (answer := json.loads(self.socket.recv()))["type"] == "event":
            self.logged.append(answer["params"]["text"])
        assert answer["type"] == "success", answer
        return answer["result"]

    def resize(self, width):
        size = {"width": width, "height": 844}
        self.send("browsingContext.setViewport", context=self.tab, viewport=size)

    def call(self, function, argument=None):
        code = f"(async () => JSON.stringify([await ({function})({json.dumps(argument)})]))()"
        target = {"context": self.tab}
        answer = self.send("script.evaluate", expression=code, target=target, awaitPromise=True)
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])[0]


@pytest.fixture(scope="module")
def firefox(rich_page, tmp_path_factory):
    """With the page open. At the end, nothing may have been logged."""
    import websocket

    program = shutil.which("firefox-esr") or shutil.which("firefox")
    assert program, "These tests need Firefox on the PATH."
    profile = tmp_path_factory.mktemp("firefox")
    (profile / "user.js").write_text(NO_UPDATES)
    environment = os.environ | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}  # Or it ignores that.
    flags = ["--headless", "--offline", "--no-remote", "--remote-debugging-port", "0"]
    line = [program, *flags, "--profile", profile]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            said = next(each for each in process.stderr if "BiDi listening on" in each)
            address = f"{said.split()[-1]}/session"
            socket = websocket.create_connection(address, 60, suppress_origin=True)
            with closing(socket):
                one = Firefox(socket)
                opened = {"context": one.tab, "url": rich_page.as_uri(), "wait": "complete"}
                one.send("browsingContext.navigate", **opened)
                one.call(READY)
                yield one
                assert one.logged == []
        finally:
            process.terminate()


def test_a_case_is_found_and_tables_and_figures_are_saved(firefox, rich):
    assert firefox.call(SEARCH, TRICKS[0]) == TRICKS[0]
    assert firefox.call("() => document.querySelectorAll('.explore circle').length") == 1
    table = pd.read_csv(io.BytesIO(bytes(firefox.call(SAVED, "All clusters in one table"))))
    assert table["size"].tolist() == rich.summary()["size"].tolist()
    assert bytes(firefox.call(SAVED, "forecasts as PNG")).startswith(b"\x89PNG")
    assert b"Cases coloured by cluster" in bytes(firefox.call(SAVED, "The cases as SVG"))


def test_printing_unfolds_the_account_and_not_the_details(firefox):
    unfolded = firefox.call(UNFOLDED, "beforeprint")
    assert ("What ran" in unfolded, "Feature means" in unfolded) == (True, False)
    assert firefox.call(UNFOLDED, "afterprint") == []


def test_the_first_screen_and_every_figure_are_legible_at_both_widths(firefox):
    firefox.call("() => document.querySelectorAll('details').forEach((e) => (e.open = true))")
    for width in (1280, 390):
        firefox.resize(width)
        words, picture = (firefox.call(BOX, each) for each in (".answer", ".overview svg"))
        assert words["right"] <= picture["left"] if width > 390 else words["top"] < picture["top"]
        assert picture["width"] > 300
        assert picture["bottom"] <= 844
        assert firefox.call("() => document.documentElement.scrollWidth") <= width
        assert firefox.call(ILLEGIBLE) == []
