"""The first sentence: which clusters come back, and which of them a gap sets apart."""

from collections.abc import Iterator

import pandas as pd

from jostle.pipeline.present.verdict.page import named
from jostle.pipeline.results.stored import Stored
from jostle.pipeline.results.tables import judged_by
from jostle.storage.store import ORIGINAL
from jostle.storage.wording import count, listed
from jostle.tasks.statistics.marks import HOLDING, TOO_SMALL, VOID, Marks

NO_CLUSTER = "The reference has no cluster: every case is noise."
ONE_CLUSTER = "The reference has one cluster of all cases, so its recurrence shows no structure."


def is_one_cluster(run: Stored) -> bool:
    """Whether the reference puts every case in the same cluster."""
    stored = run.evaluation(ORIGINAL)
    return len(stored.clusters) == 1 and not (stored["reference"] < 0).any()


def answer(run: Stored, table: pd.DataFrame) -> list[str]:
    """`table` is the input's table "clusters"."""
    if table.empty or is_one_cluster(run):
        return [NO_CLUSTER if table.empty else ONE_CLUSTER]
    judged = table[~table["verdict"].isin([VOID, TOO_SMALL])]
    if judged.empty:
        return [f"None of the {count(len(table), 'cluster')} can be judged from this run."]
    holding = judged["cluster"][judged["verdict"].isin(HOLDING)]
    apart = judged["cluster"][judged["separated"].to_numpy(bool, na_value=False)]
    if len(table) == 1:
        return [f"The only cluster {'comes' if len(holding) else 'does not come'} back."]
    if judged["separated"].isna().all():
        gap = "; whether a gap separates any is not known"
    elif len(apart) == len(table):
        gap = f", {'and' if len(holding) else 'though'} each is separated from the rest by a gap"
    elif len(apart):
        gap = f"; {named(apart)} {'are' if len(apart) > 1 else 'is'} separated by a gap"
    else:
        gap = f", {'but' if len(holding) else 'and'} none is shown to be separated by a gap"
    return [f"{_coming_back(holding, len(table))}{gap}.", *_limits(run, judged)]


def _coming_back(names: "pd.Series[int]", total: int) -> str:
    if len(names) == total:
        return "Both clusters come back" if total == 2 else f"All {total:,} clusters come back"
    if names.empty:
        return f"None of the {total:,} clusters comes back reliably"
    which = f" ({listed(names)})" if len(names) <= 12 else ""
    verb = "come" if len(names) > 1 else "comes"
    return f"{len(names):,} of the {total:,} clusters {verb} back{which}"


def _limits(run: Stored, table: pd.DataFrame) -> Iterator[str]:
    if table["separated"].isna().any():
        yield f"The gap test {_obstacle(run)}."
    if run.root.design.finds_curves and not table["separated"].all():
        yield "The test looks along straight lines, and can miss a gap between curved clusters."


def _obstacle(run: Stored) -> str:
    stored = run.evaluation(ORIGINAL)
    discrete = run.root.design.discrete
    if run.root.study is None:
        return "needs the features, which fits from elsewhere do not have"
    if run.root.design.distances:
        return "needs the features, and the table holds only distances"
    if "gap_p" not in stored:
        return "is newer than this store; raise --resamples to add it"
    if run.share_drawn == 1:
        return "needs cases that a sample leaves out, as a bootstrap does"
    if len(stored.clusters) > MOST_TESTED:
        return f"takes at most {MOST_TESTED} clusters"
    if discrete:
        return f"cannot use discrete features ({listed(discrete, 4)})"
    groups = run.root.design.groups
    if groups:
        return f"counts one case of each group, and {groups:,} groups are too few"
    return "needs about 8 cases in each of two clusters, and continuous values"


def on_scheme(run: Stored) -> Iterator[str]:
    """What the words for recurrence mean under this scheme, unless it is the usual."""
    if run.root.design.resampling_note:
        yield "This scheme keeps the same cases, so it does not show what other cases would give."
    elif (marks := run.marks).words != Marks().words:
        yield (
            f"Samples that hold {run.share_drawn:.0%} of the cases once each flatter recurrence, "
            f"so here stable takes {marks.stable:.2f} and highly stable {marks.highly_stable:.2f}."
        )
    if judged_by(run) == "out_of_bag":
        yield "With noise among the labels, a cluster must reach its mark out of bag too."
