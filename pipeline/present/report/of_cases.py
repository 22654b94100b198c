"""The part of a run's page about its cases: the map, the matrices, profiles and the table."""

from jostle.pipeline.present.report.figures import cases as case_figures
from jostle.pipeline.present.report.figures import matrices, style
from jostle.pipeline.present.report.layout import Item, Panel, Part
from jostle.pipeline.present.report.pictures import captioned, picture
from jostle.pipeline.present.report.projection import ShownCases
from jostle.pipeline.present.verdict import details
from jostle.pipeline.present.verdict.page import Grid
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL

MOST_LISTED = 1_000
MOST_MEANS = 5_000
"""With more pairs of a cluster and a feature, their table is left to the export."""


def cases_part(run: Stored) -> Part:
    cases = ShownCases(run, ORIGINAL)
    stored = cases.stored
    blocks = [Panel("", [*_maps(cases), *_matrices(run)])]
    if 0 < len(stored.clusters) <= style.MOST_CLUSTERS:
        blocks.append(Panel.of(details.cluster_pairs(run, ORIGINAL), role="folded"))
    if len(stored.clusters) and "feature_mean" in stored:
        blocks.append(Panel("What sets the clusters apart", _profiles(cases)))
        if stored["feature_mean"].size <= MOST_MEANS:
            blocks.append(Panel.of(details.features(run, ORIGINAL), role="folded"))
    blocks += [_least_certain(run), Panel.of(details.pairs(run))]
    return Part("cases", "Cases", blocks)


def _maps(cases: ShownCases) -> list[Item]:
    stored = cases.stored
    if (where := cases.map) is None:
        return [
            "There is no map, since the store holds no features that vary. "
            "jostle.plot.cases draws one from coordinates of your own."
        ]
    grey = "Noise is grey. " if (stored["reference"] < 0).any() else ""
    by_cluster = picture(
        "The cases by cluster", grey + _how_mapped(cases), case_figures.by_cluster, stored, where
    )
    by_support = captioned("The cases by own support", case_figures.by_support, stored, where)
    return [*by_cluster, *by_support]


def _how_mapped(cases: ShownCases) -> str:
    said, total = [], len(cases.stored["reference"])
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
    if len(cases.stored.clusters) > style.MOST_CLUSTERS:
        said.append(f"The {style.MOST_CLUSTERS} largest clusters are named.")
    return " ".join(said)


def _matrices(run: Stored) -> list[Item]:
    support = captioned("Support", matrices.support, run, ORIGINAL)
    coassociation = captioned("Co-association", matrices.coassociation, run, ORIGINAL)
    return [*support, *coassociation]


def _profiles(cases: ShownCases) -> list[Item]:
    """A figure for each ten clusters, which is as many as colours can tell apart."""
    places, most = style.shown(cases.stored), case_figures.MOST_PROFILES
    panels = [places[first : first + most] for first in range(0, len(places), most)]
    caption = "Each cluster's mean over the refits, with a band that holds the middle 90% of them."
    if len(cases.stored["feature"]) > case_figures.MOST_FEATURES:
        caption += " These are the features on which the clusters differ most."
    if len(places) < len(cases.stored.clusters):
        caption += f" Only the {len(places)} largest clusters are drawn."
    items: list[Item] = []
    for number, panel in enumerate(panels, 1):
        title = "Feature profiles" + (f", {number} of {len(panels)}" if len(panels) > 1 else "")
        items += picture(title, caption * (number == 1), case_figures.features, cases, panel)
    return items


def _least_certain(run: Stored) -> Panel:
    section = details.least_certain(run, ORIGINAL, MOST_LISTED)
    if not section.items:
        return Panel.of(section)
    (grid,) = section.items
    assert isinstance(grid, Grid)
    listed, total = len(grid.columns["case"]), len(run.evaluation(ORIGINAL)["reference"])
    which = "All cases" if listed == total else f"{listed:,} of the {total:,} cases"
    words = (
        f"{which}, from the lowest own support up; a printed page has the first 20. Membership is "
        "how strongly the refits place a case in its own cluster, and the last figures are its "
        "variance over all its pairs."
    )
    return Panel(section.title, [words, grid], "search", MOST_LISTED)
