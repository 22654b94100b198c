"""A report as the standard library's parser reads it."""

from html.parser import HTMLParser
from pathlib import Path


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.pieces, self.tables, self.open_cell = [], [], [], None
        self.drawn = []  # The text in the figures.
        self.feed(Path(path).read_text(encoding="utf-8"))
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
    def figures(self):
        return [found["aria-label"] for _, found in self.tags if found.get("role") == "img"]

    @property
    def sections(self):
        return [found["id"] for tag, found in self.tags if tag == "section"]
