"""Print sections on standard output."""

import shlex
import shutil
import sys
from collections.abc import Sequence

import typer

from jostle.pipeline.cli.subject import UNNAMED, Which
from jostle.pipeline.present.verdict import verdict
from jostle.pipeline.present.verdict.choice import subject_words
from jostle.pipeline.present.verdict.page import WIDTH, Section, as_text, printable
from jostle.pipeline.results.stored import Stored


def print_sections(sections: Sequence[Section]) -> None:
    width = (
        min(WIDTH, max(40, shutil.get_terminal_size().columns)) if sys.stdout.isatty() else WIDTH
    )
    text = as_text(sections, width, lambda title: typer.style(title, bold=True))
    encoding = sys.stdout.encoding or "utf-8"
    typer.echo(text.encode(encoding, "backslashreplace").decode(encoding))


def print_verdict(run: Stored, full: bool, store: str | None, which: Which = UNNAMED) -> None:
    """`store` is as the user typed it."""
    sections = verdict(run.as_known(), full)
    if store is not None and run.root.complete and not full:
        where = shlex.quote(store)
        commands = (
            f"jostle show {where}{which.flags} --full; jostle export {where} DIR{which.flags}"
        )
        sections.append(Section("More", [commands]))
    print_sections(sections)


def say_choice(run: Stored) -> None:
    """For a command whose output does not show that it is about the setting which a sweep chose."""
    if run.among:
        print(printable(f"This is about {subject_words(run)}."), file=sys.stderr)
