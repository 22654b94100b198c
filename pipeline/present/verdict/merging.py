"""Which clusters were merged, for a run that is the merge of another."""

from collections.abc import Iterator

from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.storage.wording import listed, some

MOST_LISTED = 30


def merging(run: Stored) -> Iterator[str]:
    """One sentence, or none for a run as it was fitted."""
    record = run.root.merged
    if record is None:
        return
    clusters = run.evaluation(ORIGINAL).clusters
    merges = [
        name if str(cluster) == name else f"{name} (now {cluster})"
        for cluster, name, group in zip(clusters, record.names, record.groups, strict=True)
        if len(group) > 1
    ]
    renumbered = "" if _keeps_names(run) else ", and all were numbered again by size"
    yield f"Clusters {listed(merges)} were merged{renumbered}."


def account(run: Stored) -> Iterator[tuple[str, str]]:
    """The part of "What ran"."""
    record = run.root.merged
    if record is None:
        return
    words = f"{len(record.labels):,} clusters into {len(record.groups):,}"
    if not _keeps_names(run):
        now = (f"{number} was {name}" for number, name in enumerate(record.names))
        words += f" ({some(now, MOST_LISTED)})"
    words += "; each refit's clusters were joined to match, so a split does not lower recurrence"
    if record.left_out:
        words += f"; the store holds too little to give {listed(record.left_out)} again"
    yield "Merged", words


def _keeps_names(run: Stored) -> bool:
    return "name" in run.whole.evaluation(ORIGINAL)
