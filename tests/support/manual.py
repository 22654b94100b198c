"""The parts of the manual that come from the code. Run this file to write them again."""

import json

from helpers import ROOT

from jostle.pipeline.settings.options import options
from jostle.storage.store.root import Root
from jostle.storage.store.variables import GROUPS


def table(head, rows):
    lines = [head, ["---"] * len(head), *([cell.replace("|", r"\|") for cell in r] for r in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def store():
    fields = [(f"`{name}`", field.description) for name, field in Root.model_fields.items()]
    yield "## Root attributes\n"
    yield table(["Attribute", "Meaning"], fields)
    yield "## Variables\n"
    yield (
        "Optional ones appear only where they apply. `ids` is int64, uint64 or text, whichever "
        "holds the ids\nexactly.\n"
    )
    for group, variables in GROUPS.items():
        rows = [(f"`{k}`", ", ".join(v.dims), v.dtype, v.meaning) for k, v in variables.items()]
        yield f"### `{group}`\n"
        yield table(["Variable", "Dimensions", "Type", "Meaning"], rows)


def every_option():
    def row(option):
        takes, default = option.about.takes or "|".join(option.choices), option.field.default
        shown = "" if default in (None, [], {}) else f"`{json.dumps(default)}`"
        return f"`{option.name}`", f"`{f'{option.flag} {takes}'.strip()}`", shown, option.about.help

    yield "## Every option\n"
    yield table(["Key", "Flag", "Default", "Meaning"], map(row, options().values()))


PAGES = {"docs/store.md": store, "docs/options.md": every_option}


def current(page):
    """The page, with all from the first generated heading on made anew."""
    parts = list(PAGES[page]())
    return (ROOT / page).read_text().partition(parts[0])[0] + "\n".join(parts)


if __name__ == "__main__":
    for name in PAGES:
        (ROOT / name).write_text(current(name))
