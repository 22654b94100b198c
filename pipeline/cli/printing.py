"""Print sections on standard output."""

import shlex
import shutil
import sys
from collections.abc import Sequence

import typer

from jostle.pipeline.present.verdict import verdict
from jostle.pipeline.present.verdict.page import WIDTH, Section, as_text
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import Store


def print_sections(sections: Sequence[Section]) -> None:
    width = (
        min(WIDTH, max(40, shutil.get_terminal_size().columns)) if sys.stdout.isatty() else WIDTH
    )
    text = as_text(sections, width, lambda title: typer.style(title, bold=True))
    encoding = sys.stdout.encoding or "utf-8"
    typer.echo(text.encode(encoding, "backslashreplace").decode(encoding))


def print_verdict(store: Store, full: bool) -> None:
    run = Stored(store)
    sections = verdict(run, full)
    if store.location is not None and run.root.complete and not full:
        where = shlex.quote(store.given)
        commands = f"jostle show {where} --full; jostle export {where} DIR"
        sections.append(Section("More", [commands]))
    print_sections(sections)
