"""`compare`: two runs, joined by their cases' ids."""

import os
import warnings

from jostle.errors import JostleWarning
from jostle.pipeline.api.result import Result, finished_run
from jostle.pipeline.present.verdict.changes import changes
from jostle.pipeline.present.verdict.page import as_text
from jostle.pipeline.results.comparison import Changes


class Comparison(Changes):
    """What `compare` returns. Print it for the account in words.

    Attributes
    ----------
    added, removed, changed : numpy.ndarray
        The ids of cases that are only in the new run, only in the old, and in both with other
        values.
    differences : list of str
        How the two studies differ. Empty if only the data do.
    """

    def __str__(self) -> str:
        return as_text(changes(self))


def compare(
    old: Result | str | os.PathLike[str], new: Result | str | os.PathLike[str]
) -> Comparison:
    """Tell what became of one run's clusters in another. Cases are joined by id.

    Parameters
    ----------
    old, new : Result, path or URL
        Two finished runs, usually of one study on two releases of a table.

    Raises
    ------
    InputError
        If the runs share no cases, or are on different tables and one has no ids.

    Warns
    -----
    JostleWarning
        If the studies differ, since that may be what changed the clusters.

    Examples
    --------
    >>> import jostle
    >>> from sklearn.datasets import load_iris
    >>> iris = load_iris(as_frame=True).data.rename(index="flower {}".format)
    >>> study = jostle.Study(jostle.KMeans(n_clusters=3), resamples=9)
    >>> old, new = jostle.run(study, iris[::2]), jostle.run(study, iris)
    >>> jostle.compare(old, new).clusters["fate"].tolist()
    ['kept', 'kept', 'kept']
    """
    comparison = Comparison(finished_run(old), finished_run(new))
    if comparison.differences:
        message = f"The two runs are different studies: {'; '.join(comparison.differences)}."
        warnings.warn(message, JostleWarning, stacklevel=2)
    return comparison
