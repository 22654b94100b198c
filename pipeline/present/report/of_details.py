"""What few readers of a run's page need, folded."""

from dataclasses import replace

import numpy as np
import pandas as pd

from jostle.pipeline.present.report.figures import cases as case_figures
from jostle.pipeline.present.report.figures import clusters as of_clusters
from jostle.pipeline.present.report.figures import matrices, style
from jostle.pipeline.present.report.figures.projection import ShownCases
from jostle.pipeline.present.report.layout import Item, Panel, Picture
from jostle.pipeline.present.report.of_asked import fit_panels
from jostle.pipeline.present.report.pictures import captioned, picture
from jostle.pipeline.present.report.writing.terms import explained
from jostle.pipeline.present.verdict import (
    cautions,
    clusters,
    design,
    details,
    solutions,
    sources,
)
from jostle.pipeline.present.verdict.advice import weaknesses
from jostle.pipeline.present.verdict.page import Section
from jostle.pipeline.results import tables
from jostle.pipeline.results.forecast import has_forecast
from jostle.pipeline.results.models import simulated_tables
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.tasks.arrays import Ints

MOST_SETS_DRAWN = 6
MOST_LEVELS = 20
MOST_MEANS = 3_000
"""With more rows in the table of feature means, each cluster keeps its most telling ones."""
_WITHHELD_MEANS = (
    "A mean or share that rests on a few cases has no row. The refits' figures are left out for a "
    "cluster if a few cases could be told from them."
)
_WITHHELD_BATCHES = "Small levels are left out, and so are the cases of small clusters."


def folded_details(run: Stored, table: pd.DataFrame, cases: ShownCases) -> list[Panel]:
    stored = cases.stored
    places = style.largest(stored["size"])
    places = places[stored["size"][places] >= run.fewest_shown]
    recurring = _recurrence(run, ORIGINAL) if has_forecast(run) else []
    printed = [
        _what_ran(run),
        Panel("Diagnostics and cautions", cautions.cautions(run, full=True).items),
        Panel("Why some clusters are weak", weaknesses(run, table)),
        *([] if simulated_tables(run) else fit_panels(run)),
        _batches(run),
        *map(explained, _other_sets(run)),
    ]
    unprinted = [
        explained(_features(run, cases, places), reference="its mean or share on all cases"),
        explained(Panel("Clusters against each other", _pairs(run))),
        Panel("Each cluster in the refits", [*recurring, *_in_refits(run, table)]),
        explained(Panel("Variance components", _components(run, table))),
        explained(Panel("Scores of the fits", details.scores(run, ORIGINAL, full=True).items)),
        explained(_every_solution(run)),
    ]
    return [
        *(replace(each, role="folded") for each in printed),
        *(replace(each, role="folded", printed=False) for each in unprinted),
    ]


def one_fit(run: Stored) -> str:
    """What a headline fit is, in words that need no definition."""
    if run.root.search_mode == "adopt" and run.root.challenged:
        return "sample's best-known fit"
    return "fit" if run.fits["headline"].all() else "sample's best start"


def _what_ran(run: Stored) -> Panel:
    standing = (
        "Every start counts in recurrence."
        if run.headline.all()
        else f"Each {one_fit(run)} stands for it in recurrence."
    )
    words = (
        "A case is a row of the table, a sample is one resample of the cases, and a start is one "
        f"fit on a sample. The reference is the partition under study. {standing}"
    )
    return Panel.of(design.what_ran(run), ("Terms", words))


def _features(run: Stored, cases: ShownCases, places: Ints) -> Panel:
    if not (len(places) and "feature_mean" in cases.stored):
        return Panel("", [])
    most = case_figures.MOST_PROFILES
    items = list[Item]()
    drawn = places[~np.isnan(cases.stored["feature_mean"][places]).all(axis=1)]
    if not len(drawn) and "category" in cases.stored and not run.fewest_shown:
        drawn = places
    panels = [drawn[first : first + most] for first in range(0, len(drawn), most)]
    caption = "Each cluster's mean over the refits, with a band that holds the middle 90% of them."
    if len(cases.stored["feature"]) > case_figures.MOST_FEATURES:
        caption += " These include each cluster's most telling features."
    for number, panel in enumerate(panels, 1):
        title = "Feature profiles" + (f", {number} of {len(panels)}" if len(panels) > 1 else "")
        items += picture(title, caption * (number == 1), case_figures.features, cases, panel)
    every = tables.features(run, ORIGINAL)
    assert every is not None
    shown = every[every["cluster"].isin(cases.stored.clusters[places])]
    if run.fewest_shown:
        shown = shown[shown["reference"].notna()]
        items.append(_WITHHELD_MEANS)
    if "level" in shown:
        ranks = shown.groupby(["cluster", "feature"])["reference"].rank("first", ascending=False)
        if (ranks > MOST_LEVELS).any():
            shown = shown[~(ranks > MOST_LEVELS)]
            items.append(f"Of a feature with more levels, each cluster's {MOST_LEVELS} commonest.")
    if len(shown) > MOST_MEANS:
        each = MOST_MEANS // len(places)
        names = cases.stored["feature"][case_figures.by_strength(cases)[places, :each]]
        pairs = zip(
            cases.stored.clusters[places].repeat(names.shape[1]), names.ravel(), strict=True
        )
        shown = shown[pd.MultiIndex.from_frame(shown[["cluster", "feature"]]).isin(list(pairs))]
        items.append(f"Each cluster's {each:,} most telling features; jostle export has them all.")
    section = details.feature_means(shown)
    return Panel(section.title, [*items, *section.items], most_rows=len(shown))


def _batches(run: Stored) -> Panel:
    section = details.batches(run)
    return Panel.of(section, *([_WITHHELD_BATCHES] if section.items and run.fewest_shown else []))


def _pairs(run: Stored) -> list[Item]:
    few = 1 < len(run.evaluation(ORIGINAL).clusters) <= style.MOST_CLUSTERS
    return [
        *captioned("Support", matrices.support, run, ORIGINAL),
        *captioned("Co-association", matrices.coassociation, run, ORIGINAL),
        *(details.cluster_pairs(run, ORIGINAL).items if few else ()),
    ]


def _in_refits(run: Stored, table: pd.DataFrame) -> list[Item]:
    if table.empty:
        return []
    return [
        *captioned("Matched Jaccard", of_clusters.matched_jaccard, run, ORIGINAL, fit=one_fit(run)),
        *captioned("Recurrence against purity", of_clusters.purity, run, ORIGINAL),
        *captioned("Fates", matrices.fates, run, ORIGINAL),
    ]


def _titled(section: Section) -> list[Item]:
    return [f"{section.title}:", *section.items] if section.items else []


def _components(run: Stored, table: pd.DataFrame) -> list[Item]:
    meaning = (
        "Take any two cases and ask whether a fit puts them together. The variance of that "
        "answer, averaged over all pairs, has a sampling component (between samples) and an "
        "algorithmic one (between starts). Twice a variance is a share of pairs on which two fits "
        "disagree. An optimum that every start misses counts as sampling."
    )
    stored = run.evaluation(ORIGINAL)
    moves = stored["pair_total"] > 0 or stored["pair_variance"][1] > 0
    return [
        meaning,
        *sources.wobble(run).items,
        *(_variance_maps(run) if moves else ()),
        *(_titled(details.cluster_components(run, table)) if len(table) else ()),
        *_titled(details.starts(run, ORIGINAL)),
    ]


def _variance_maps(run: Stored) -> list[Picture]:
    def draw(source: str, caption: str) -> list[Picture]:
        title = f"{source.capitalize()} variance by cluster"
        return picture(title, caption, matrices.cluster_variance, run, ORIGINAL, source)

    reading = (
        "A dark cell on the diagonal is a cluster that splits; one off it is two clusters that "
        "trade cases."
    )
    both = draw("sampling", f"Where fits differ between samples. {reading}") + draw(
        "algorithmic", "Where they differ between starts, on the same scale."
    )
    return both or draw("total", f"Where the fits move. {reading}")


def _every_solution(run: Stored) -> Panel:
    table = tables.solutions(run)
    if table is None:
        return Panel("", [])
    words = (
        "A challenger is a fit on a sample that starts from a solution. A sample's best-known fit "
        "is the best of its starts and challengers."
    )
    return Panel("Every solution", [words, solutions.grid(run, table)])


def _other_sets(run: Stored) -> list[Panel]:
    panels = []
    for place, name in enumerate(name for name in run.root.sets if name != ORIGINAL):
        drawn = coming_back(run, name) if place < MOST_SETS_DRAWN else []
        more = [*_titled(sources.wobble(run, name)), *details.scores(run, name, full=True).items]
        section = clusters.cluster_table(run, name, tables.clusters(run, name))
        panels.append(Panel.of(section, *drawn, *more))
    return panels


def coming_back(run: Stored, name: str) -> list[Picture]:
    """The figure that the words go by."""
    where = clusters.in_set(name)
    if not tables.is_clustered(name):
        caption = "How alike the fits label these cases: the mean, and the middle 90% of the fits."
        return picture(f"Agreement{where}", caption, of_clusters.recurrence, run, name)
    if not has_forecast(run):
        return _recurrence(run, name)
    caption = (
        "How well a new study of this size would find each cluster, from 0 to 1. The dot is the "
        "forecast. The bar runs down to a bound that holds about nine times in ten."
    )
    return picture(f"Forecast{where}", caption, of_clusters.forecast, run, name)


def _recurrence(run: Stored, name: str) -> list[Picture]:
    caption = (
        "How well refits find each cluster again, from 0 to 1. The dot is the mean, and the band "
        "holds the middle 90% of the refits."
    )
    return picture(f"Recurrence{clusters.in_set(name)}", caption, of_clusters.recurrence, run, name)
