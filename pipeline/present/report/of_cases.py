"""The part of a run's page about its cases: the map, the matrices, profiles and the table."""

from jostle.pipeline.present.report.figures import cases as case_figures
from jostle.pipeline.present.report.figures import matrices, style
from jostle.pipeline.present.report.layout import Block, Item, Part
from jostle.pipeline.present.report.pictures import picture
from jostle.pipeline.present.report.projection import Cases
from jostle.pipeline.present.verdict import details
from jostle.pipeline.present.verdict.page import Grid
from jostle.pipeline.results.stored import Stored
from jostle.storage.store.cube import ORIGINAL

MOST_LISTED = 1_000
MOST_MEANS = 5_000
"""With more pairs of a cluster and a feature, their table is left to the export."""


def cases_part(run: Stored) -> Part:
    cases = Cases(run, ORIGINAL)
    found = cases.found
    blocks = [Block("", [*_maps(cases), *_matrices(run)])]
    if 0 < len(found.clusters) <= style.MOST_CLUSTERS:
        blocks.append(Block.of(details.cluster_pairs(run, ORIGINAL), role="folded"))
    if len(found.clusters) and "feature_mean" in found:
        blocks.append(Block("What sets the clusters apart", _profiles(cases)))
        if found["feature_mean"].size <= MOST_MEANS:
            blocks.append(Block.of(details.features(run, ORIGINAL), role="folded"))
    blocks += [_least_certain(run), Block.of(details.pairs(run)), Block.of(details.consensus(run))]
    return Part("cases", "Cases", blocks)


def _maps(cases: Cases) -> list[Item]:
    found = cases.found
    if (where := cases.map) is None:
        return [
            "There is no map, since the store holds no features that vary. "
            "jostle.plot.cases draws one from coordinates of your own."
        ]
    grey = "Noise is grey. " * bool((found["reference"] < 0).any())
    by_cluster = picture(
        "The cases by cluster", grey + _how_mapped(cases), case_figures.by_cluster, found, where
    )
    by_support = picture(
        "The cases by own support",
        "Own support is the share of a case's companions in the refits that come from its own "
        "cluster. It is not a probability. Dark cases change company, and are drawn on top; grey "
        "ones are noise or were never drawn.",
        case_figures.by_support,
        found,
        where,
    )
    return [*by_cluster, *by_support]


def _how_mapped(cases: Cases) -> str:
    said, total = [], len(cases.found["reference"])
    if cases.varying > 2:
        units = "standardised features" if cases.standardised else "features in their own units"
        said.append(
            f"The first two principal components of the {units}. Clusters that overlap here may "
            "lie apart in other directions."
        )
    if len(cases.rows) < total:
        said.append(
            f"It shows {len(cases.rows):,} of the {total:,} cases: a random choice, and a few "
            "more from small clusters."
        )
    if cases.has_missing:
        said.append("A missing value is drawn at its feature's mean.")
    if len(cases.found.clusters) > style.MOST_CLUSTERS:
        said.append(f"The {style.MOST_CLUSTERS} largest clusters are named.")
    return " ".join(said)


def _matrices(run: Stored) -> list[Item]:
    support = picture(
        "Support",
        "Where the companions of each row's cases come from. A dark cell off the diagonal names "
        "the cluster that it would merge with. What a row lacks of 1 went to noise or failed fits.",
        matrices.support,
        run,
        ORIGINAL,
    )
    coassociation = picture(
        "Co-association",
        "How often refits put together two cases, one from the row's cluster and one from the "
        "column's. Clusters that always came back would give 1 on the diagonal and 0 elsewhere.",
        matrices.coassociation,
        run,
        ORIGINAL,
    )
    return [*support, *coassociation]


def _profiles(cases: Cases) -> list[Item]:
    """A figure for each ten clusters, which is as many as colours can tell apart."""
    places, most = style.shown(cases.found), case_figures.MOST_PROFILES
    panels = [places[first : first + most] for first in range(0, len(places), most)]
    caption = "Each cluster's mean over the refits, with a band that holds the middle 90% of them."
    if len(cases.found["feature"]) > case_figures.MOST_FEATURES:
        caption += " These are the features on which the clusters differ most."
    if len(places) < len(cases.found.clusters):
        caption += f" Only the {len(places)} largest clusters are drawn."
    items: list[Item] = []
    for number, panel in enumerate(panels, 1):
        title = "Feature profiles" + f", {number} of {len(panels)}" * (len(panels) > 1)
        items += picture(title, caption * (number == 1), case_figures.features, cases, panel)
    return items


def _least_certain(run: Stored) -> Block:
    section = details.least_certain(run, ORIGINAL, MOST_LISTED)
    if not section.items:
        return Block.of(section)
    (grid,) = section.items
    assert isinstance(grid, Grid)
    listed, total = len(grid.columns["case"]), len(run.evaluation(ORIGINAL)["reference"])
    which = "All cases" if listed == total else f"{listed:,} of the {total:,} cases"
    words = (
        f"{which}, from the lowest own support up; a printed page has the first 20. Membership is "
        "how strongly the refits place a case in its own cluster, and the last figures are its "
        "variance over all its pairs."
    )
    return Block(section.title, [words, grid], "search", MOST_LISTED)
