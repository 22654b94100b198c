"""What the page's terms mean, to be said beside the table, the cards or the text that has them."""

from collections.abc import Iterable
from dataclasses import replace

from jostle.pipeline.present.report.layout import Item, Panel, Terms
from jostle.pipeline.present.verdict.page import Grid
from jostle.tasks.statistics.marks import DOUBTFUL, HIGHLY_STABLE, MARKS, STABLE

_OVERLAP = "overlap (Jaccard index, from 0 to 1)"
MEANINGS = {
    # Of a cluster.
    "forecast": f"the {_OVERLAP} expected between a cluster and its match in a new study of this "
    "size",
    "at least": "a lower bound for that overlap, which holds about nine times in ten",
    "recurrence": f"the mean {_OVERLAP} with the refits, which share cases with your table",
    "band": "the middle 90% of the refits",
    "verdict": f"highly stable from {MARKS[HIGHLY_STABLE]}, stable from {MARKS[STABLE]}, doubtful "
    f"from {MARKS[DOUBTFUL]}, and unstable below. Without a forecast it goes by recurrence, and "
    "“recurs” stands for the first two. Of two words, more resamples might give the second",
    "group": "clusters with no gap between them, joined as in 1+5. The gaps around a group make it "
    "distinct or, if they are weaker, likely. Real groups can overlap, so a gap that is not shown "
    "is no proof of a continuum",
    "trades with": "the cluster whose cases the refits most often put with this one's",
    "set apart by": "its mean or share, against that of all other cases",
    "markers": "the features that are highest in it, against all other cases",
    "out of bag": "the same as recurrence, among the cases that a sample left out",
    "agreement": "how alike the fits label these cases",
    "without failed fits": "recurrence without the fits that failed, which otherwise score 0",
    "purity": "the share of a cluster that has its commonest known label",
    "was": "the clusters that were merged into it",
    # Of a setting.
    "*": "the setting that the verdict names",
    "lowest forecast": "that of the setting's weakest cluster",
    "lowest recurrence": "that of the setting's weakest cluster",
    "weakest": "the lowest recurrence of any cluster",
    "error": "the standard error of recurrence, which more resamples would shrink",
    "groups": "how many are left once clusters with no gap between them are joined",
    "grade": "distinct or likely, by the weakest gap between groups; repeatable, if the clusters "
    "only come back",
    "ARI with *": "how like the groups, or else the clusters, of the setting marked * they are: 1 "
    "if the same, 0 if by chance",
    "BIC": "lower is better, among mixtures on the same features",
    "silhouette": "higher is better, up to 1",
    "cause": "why its fits disagree: the data, the optimiser or both; none if they hardly do",
    "ambiguous": "the pairs of cases that between 10% and 90% of the refits put together",
    "null": "the mean recurrence in data without clusters",
    "null band": "the middle 90% of those data sets",
    "adjusted p": "against data without clusters, allowing for the number of settings",
    "most like": "the cluster of this page that it overlaps most",
    # Of a solution.
    "solution": "an optimum of the method on all cases. That of the plain starts is where they "
    "lead with no search, and a suspect one may owe its score to a few cases",
    "reached": "how many searches ended there. Each model has searches of its own",
    "disagreement": "the pairs of cases that it and the reference treat differently",
    # Of the fits.
    "sample": "one resample of the cases",
    "start": "one fit on a sample, from a random beginning",
    "refit": "the fit that stands for a sample",
    "reference": "the clusters under study, on all cases",
    "wobble": "how much the fits disagree. The optimiser's part would go if every fit found its "
    "sample's best solution, and the data's part would stay",
    "best-known fit": "the best of a sample's starts, and of its fits from the search's solutions",
    "sampling": "the variance between samples",
    "algorithmic": "the variance between starts on one sample",
    "by REML": "the same two by restricted maximum likelihood, which keeps them from falling "
    "below 0",
    "co-association": "how often refits put two cases together",
    "support": "the share of the first cluster's companions in the refits that come from the other",
    "gap": "the evidence for a gap between the two: distinct, likely, none or untested",
    "most support from": "the cluster that gives most of its companions in the refits",
    "matched Jaccard": "the overlap over all cases, with clusters paired one to one",
    "m": "the starts of which the best is kept",
    "entropy": "how clearly the cases are classed, from 0 to 1",
}


def terms(names: Iterable[str]) -> Terms:
    return Terms([(name, MEANINGS[name]) for name in names])


def explained(panel: Panel, **otherwise: str) -> Panel:
    """With the meaning of each table's titles below it, once. `otherwise` has other meanings."""
    meanings = MEANINGS | otherwise
    said = {name for each in panel.items if isinstance(each, Terms) for name, _ in each.meanings}
    items: list[Item] = []
    for item in panel.items:
        items.append(item)
        if not isinstance(item, Grid):
            continue
        names = [title.partition(" (")[0] for title in item.columns]
        names = ["*"] * ("ARI with *" in names) + names
        new = [name for name in dict.fromkeys(names) if meanings.get(name) and name not in said]
        said.update(new)
        items += [Terms([(name, meanings[name]) for name in new])] if new else []
    return replace(panel, items=items)
