"""A report as the standard library's parser reads it, and a check for a browser to run."""

import re
from html import unescape
from html.parser import HTMLParser
from pathlib import Path

# The text of figures that is cut off by its figure's edge, or lies on other text.
ILLEGIBLE = """() => [...document.querySelectorAll("svg")].flatMap((svg) => {
  const frame = svg.getBoundingClientRect();
  const box = (text) => {  // Firefox pads the getBoundingClientRect of text.
    const { x, y, width, height } = text.getBBox();
    const [a, b] = [[x, y], [x + width, y + height]]
      .map((corner) => new DOMPoint(...corner).matrixTransform(text.getScreenCTM()));
    return new DOMRect(a.x, a.y, b.x - a.x, b.y - a.y);
  };
  const texts = [...svg.querySelectorAll("text")].map((t) => [t.textContent, box(t)]);
  const shared = (a, b, low, high) => Math.min(a[high], b[high]) - Math.max(a[low], b[low]);
  const meet = (a, b) => shared(a, b, "left", "right") > 3 && shared(a, b, "top", "bottom") > 3;
  const out = (a) => a.left < frame.left - 1 || a.right > frame.right + 1
    || a.top < frame.top - 1 || a.bottom > frame.bottom + 1;
  return texts.filter(([, a], at) => out(a) || texts.slice(0, at).some(([, b]) => meet(a, b)))
    .map(([text]) => `${svg.parentNode.ariaLabel}: ${text}`);
})"""


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.pieces, self.tables, self.open_cell = [], [], [], None
        self.drawn = []  # The text in the figures.
        self.html = Path(path).read_text(encoding="utf-8")
        self.feed(self.html)
        self.text = " ".join(" ".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])
        elif tag in ("td", "th"):
            self.open_cell = []

    def handle_endtag(self, tag):
        if tag in ("td", "th"):
            self.tables[-1][-1].append("".join(self.open_cell))
            self.open_cell = None

    def handle_data(self, data):
        if self.cdata_elem is None:  # Not a script or a style sheet.
            self.pieces.append(data)
        if self.lasttag == "text":
            self.drawn.append(data)
        if self.open_cell is not None:
            self.open_cell.append(data)

    def table(self, *titles):
        """The rows of the first table with these columns."""
        head, *rows = next(each for each in self.tables if set(titles) <= set(each[0]))
        return [dict(zip(head, row, strict=True)) for row in rows]

    @property
    def saved(self):
        """The rows of each table's file, with the titles first."""
        texts = (found["data-rows"] for _, found in self.tags if "data-rows" in found)
        return [[row.split("\t") for row in text.split("\n")] for text in texts]

    def file(self, *titles):
        """The same as `table`, of the first file with these columns."""
        head, *rows = next(each for each in self.saved if set(titles) <= set(each[0]))
        return [dict(zip(head, row, strict=True)) for row in rows]

    @property
    def cards(self):
        """Each one's class and text."""
        found = re.findall(r'<article class="(\w+)"[^>]*>(.*?)</article>', self.html, re.S)
        return [
            (look, " ".join(unescape(re.sub("<.*?>", " ", own)).split())) for look, own in found
        ]

    @property
    def figures(self):
        return [found["aria-label"] for _, found in self.tags if found.get("role") == "img"]

    @property
    def sections(self):
        return [found["id"] for tag, found in self.tags if tag == "section"]
