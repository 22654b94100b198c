"""One self-contained HTML page for a run or a comparison. matplotlib loads only to draw one."""

import os
from typing import TYPE_CHECKING

from jostle.errors import InputError
from jostle.pipeline.api.result import Result
from jostle.pipeline.present.report.layout import render
from jostle.pipeline.present.report.saving import check_target, save
from jostle.pipeline.results.stored import Stored
from jostle.storage.store.store import Store

if TYPE_CHECKING:
    from jostle.pipeline.api.compare import Comparison


def run_page(run: Stored, title: str | None = None) -> str:
    """The page of a finished run. Its heading names `title`, or else the table's file."""
    from jostle.pipeline.present.report import of_run

    run.check_complete()
    return render(of_run.page(run, title))


def comparison_page(
    comparison: "Comparison", max_drop: float | None = None, title: str | None = None
) -> str:
    """The page of a comparison, with its alarms if there is a `max_drop`."""
    from jostle.pipeline.present.report import of_comparison

    return render(of_comparison.page(comparison, max_drop, title))


def finished_run(result: Result | str | os.PathLike[str]) -> Stored:
    """A view of a result, or of the store at a path or URL."""
    if not isinstance(result, Result | str | os.PathLike):
        raise InputError(f"Give a Result or a store's path, not a {type(result).__name__}.")
    run = result._read() if isinstance(result, Result) else Stored(Store(result))
    run.check_complete()
    return run


def write_report(
    result: "Result | Comparison | str | os.PathLike[str]", path: str | os.PathLike[str]
) -> None:
    """Write one HTML page that works offline and prints well.

    A run's page has the verdict, the figures, the least certain cases and a methods paragraph.
    A comparison's has the flow of cases between clusters. Nothing is fitted.

    Parameters
    ----------
    result : Result, Comparison, path or URL
        A finished run or its store, or what `compare` returned.
    path : path
        The file to write. It appears whole or not at all. An earlier jostle report there is
        replaced, and no other file is.

    Raises
    ------
    InputError
        If the run is unfinished, or `path` cannot be written or holds something else.

    See Also
    --------
    jostle.plot : Each figure on matplotlib axes.

    Examples
    --------
    >>> import jostle, pathlib, tempfile
    >>> result = jostle.from_labels([[[0, 0, 1, 1]], [[1, 1, 0, 0]]], ["a", "a", "b", "b"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     jostle.write_report(result, page := pathlib.Path(folder, "report.html"))
    ...     "Both clusters hold." in page.read_text(encoding="utf-8")
    True
    """
    from jostle.pipeline.api.compare import Comparison  # It loads numba, which a notebook need not.

    check_target(path)
    if isinstance(result, Comparison):
        save(comparison_page(result), path)
    else:
        save(run_page(finished_run(result)), path)
