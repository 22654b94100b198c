"""The parts of the manual that come from the code. Run this file to write them again."""

import json
import textwrap

from columns import TABLES
from helpers import ROOT
from typer.main import get_command

from jostle.pipeline.cli.commands import app
from jostle.pipeline.cli.flags import _OFF
from jostle.pipeline.present.report.writing.references import REFERENCES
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
        "Each has its meaning in its attribute `description`, and optional ones appear only\n"
        "where they apply. Ids are int64, uint64 or text, whichever holds them exactly.\n"
    )
    for group, variables in GROUPS.items():
        by_dims = {}
        for name, variable in variables.items():
            by_dims.setdefault(", ".join(variable.dims), []).append(f"`{name}`")
        yield f"### `{group}`\n"
        yield table(["Variable", "Dimensions"], [(", ".join(v), k) for k, v in by_dims.items()])


def every_option():
    def row(option):
        takes, default = option.about.takes or "|".join(option.choices), option.field.default
        shown = "" if default in (None, [], {}) else f"`{json.dumps(default)}`"
        flags = f"`{f'{option.flag} {takes}'.strip()}`"
        flags += f", `{option.off_flag}`" if option.about.off else ""
        return f"`{option.name}`", flags, shown, option.about.help

    yield "## Every option\n"
    yield table(["Key", "Flag", "Default", "Meaning"], map(row, options().values()))
    yield "## Every command's flags\n"
    keyed = {name.replace(".", "__") for name in options()}
    told = set()
    for name, command in get_command(app).commands.items():
        flags = [each for each in command.params if each.param_type_name == "option"]
        own = [
            (f"`{f.opts[0]}`", f.help)
            for f in flags
            if f.name.removesuffix(_OFF) not in keyed and (f.opts[0], f.help) not in told
        ]
        told |= {(f.opts[0], f.help) for f in flags}
        yield f"### `jostle {name}`\n"
        yield f"{command.help}\n"
        if own:
            yield table(["Flag", "Meaning"], own)
        rest = [f"`{f.opts[0]}`" for f in flags if f"`{f.opts[0]}`" not in dict(own)]
        if name == "init":
            yield "It takes every option in the table above.\n"
        elif rest:
            yield textwrap.fill(f"As above: {', '.join(rest)}.", 100, break_on_hyphens=False) + "\n"


def columns():
    yield "## Every table\n"
    for name, (row, components, meanings) in TABLES.items():
        yield f"### `{name}`\n"
        yield f"A row for each {row}{', with the components' if components else ''}.\n"
        rows = ((f"`{names.replace(', ', '`, `')}`", text) for names, text in meanings.items())
        yield table(["Column", "Meaning"], rows)


def bibliography():
    yield "## Works\n"
    yield "".join(f"- {each}\n" for each in REFERENCES.values())


PAGES = {
    "docs/store.md": store,
    "docs/options.md": every_option,
    "docs/columns.md": columns,
    "docs/bibliography.md": bibliography,
}


def current(page):
    """The page, with all from the first generated heading on made anew."""
    parts = list(PAGES[page]())
    return (ROOT / page).read_text().partition(parts[0])[0] + "\n".join(parts)


if __name__ == "__main__":
    for name in PAGES:
        (ROOT / name).write_text(current(name))
