"""`write_report`: the HTML page of a run or a comparison."""

import os

from jostle.errors import InputError
from jostle.pipeline.api.compare import Comparison
from jostle.pipeline.api.page import report_of
from jostle.pipeline.api.replicate import Replication
from jostle.pipeline.api.result import Result, finished_run
from jostle.pipeline.present.report import comparison_page, replication_page
from jostle.pipeline.present.report.saving import check_target, save


def write_report(
    result: Result | Comparison | Replication | str | os.PathLike[str],
    path: str | os.PathLike[str],
    *,
    share: bool = False,
) -> None:
    """Write one HTML page that works offline and prints well.

    A run's page has the verdict, a card for each cluster, a map of the cases and the methods.
    A comparison's has the flow of cases between clusters. Nothing is fitted.

    Parameters
    ----------
    result : Result, Comparison, Replication, path or URL
        A finished run or its store, or what `compare` or `replicate` returned.
    path : path
        The file to write. It appears whole or not at all. An earlier jostle report there is
        replaced, and no other file is.
    share : bool, default False
        Leave out all ids, and every name and figure that rests on fewer than five cases. A
        comparison's page cannot.

    Raises
    ------
    InputError
        If the run is unfinished, `path` cannot be written or holds something else, or a
        comparison is to be shared.

    See Also
    --------
    jostle.plot : Each figure on matplotlib axes.

    Examples
    --------
    >>> import jostle, pathlib, tempfile
    >>> result = jostle.from_labels([[[0, 0, 1, 1]], [[1, 1, 0, 0]]], ["a", "a", "b", "b"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     jostle.write_report(result, page := pathlib.Path(folder, "report.html"))
    ...     "Both clusters recur" in page.read_text(encoding="utf-8")
    True
    """
    check_target(path)
    if isinstance(result, Comparison):
        if share:
            raise InputError("A comparison's page lists cases; share each run's page instead.")
        save(comparison_page(result), path)
    elif isinstance(result, Replication):
        save(replication_page(result._carried, share), path)
    else:
        save(report_of(finished_run(result), share=share), path)
