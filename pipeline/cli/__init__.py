"""The command line. Commands import what they need when they run, so that --help is quick."""

import sys
import warnings
from typing import Any

from jostle.errors import FitError, InputError
from jostle.pipeline.cli.commands import app


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0 if done, 1 if the run failed, 2 for bad input, and 3 for a missed threshold."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            app(arguments, prog_name="jostle")
    except (InputError, OSError, MemoryError) as error:
        _say(f"Error: {str(error) or 'Out of memory; use fewer workers.'}")
        sys.exit(2 if isinstance(error, InputError) and not isinstance(error, FitError) else 1)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _say(f"Warning: {message}")


def _say(line: str) -> None:
    from jostle.pipeline.present.verdict.page import printable

    print(printable(line), file=sys.stderr)
