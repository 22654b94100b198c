"""The page of one run, in the order in which a reader asks."""

from pathlib import PurePath

import pandas as pd

from jostle.pipeline.present.report.figures import clusters as of_clusters
from jostle.pipeline.present.report.figures import matrices
from jostle.pipeline.present.report.figures import models as model_figures
from jostle.pipeline.present.report.figures import sources as source_figures
from jostle.pipeline.present.report.layout import Item, Page, Panel, Part, Picture, cluster_colours
from jostle.pipeline.present.report.methods import LIMITS, methods
from jostle.pipeline.present.report.of_cases import cases_part
from jostle.pipeline.present.report.of_settings import consensus_part, settings_part
from jostle.pipeline.present.report.pictures import captioned, picture
from jostle.pipeline.present.report.summary import summary
from jostle.pipeline.present.verdict import (
    cautions,
    clusters,
    design,
    details,
    models,
    solutions,
    sources,
)
from jostle.pipeline.present.verdict.advice import advice
from jostle.pipeline.results import tables
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL, fingerprint
from jostle.storage.wording import count, some

MOST_SCORES = 12
MOST_SETS_DRAWN = 6


def page(run: Stored, title: str | None) -> Page:
    table, root = tables.clusters(run, ORIGINAL), run.root
    parts = [
        Part("verdict", "Verdict", [summary(run, table), _what_ran(run)]),
        settings_part(run),
        Part("clusters", "Clusters", _clusters(run, table)),
        Part("solutions", "Solutions", _solutions(run)),
        Part("sources", "Sources", _sources(run)),
        cases_part(run),
        consensus_part(run),
        Part("models", "Models", _models(run, table)),
        Part("sets", "Other sets", _other_sets(run)),
        Part("methods", "Methods", _methods(run)),
    ]
    subject = title or PurePath(root.design.source or "").name
    sizes = [
        count(len(run.evaluation(ORIGINAL)["reference"]), "case"),
        count(len(table), "cluster"),
        f"{count(root.resamples, 'sample')} \N{MULTIPLICATION SIGN} {count(root.starts, 'start')}",
    ]
    heading = f"Cluster stability: {subject}" if subject else "Cluster stability"
    colours, study = cluster_colours(table["cluster"]), fingerprint(root.fingerprints.as_json())
    return Page(heading, ", ".join(sizes), parts, colours, study)


def _what_ran(run: Stored) -> Panel:
    standing = (
        "Every start counts as a headline fit."
        if run.headline.all()
        else f"Each {_one_fit(run)} is its headline fit, which stands for it in recurrence."
    )
    words = (
        "A case is a row of the table, a sample is one resample of the cases, and a start is one "
        f"fit on a sample. The reference is the partition under study. {standing}"
    )
    return Panel.of(design.what_ran(run), ("Terms", words))


def _one_fit(run: Stored) -> str:
    """What a headline fit is, in words that need no definition."""
    if run.root.search_mode == "adopt" and run.root.challenged:
        return "sample's best-known fit"
    return "fit" if run.fits["headline"].all() else "sample's best start"


def _solutions(run: Stored) -> list[Panel]:
    section, table = solutions.solutions(run, full=False), tables.solutions(run)
    if table is None:
        return [Panel.of(section)]
    words = (
        "A solution is a distinct optimum on all cases. A challenger is a fit on a sample that "
        "starts from one. A sample's best-known fit is the best of its starts and challengers."
    )
    every = Panel("Every solution", [words, solutions.grid(run, table)], "folded")
    return [Panel("" if section.title == "Solutions" else section.title, section.items), every]


def _recurrence(run: Stored, name: str) -> list[Picture]:
    caption = (
        "How well refits find each cluster again, from 0 to 1. The dot is the mean, and the band "
        "holds the middle 90% of the refits. A cluster comes back if its dot reaches "
        f"{run.marks.stable:.2f}"
    )
    caption += ", and does so out of bag." if tables.judged_by(run, name) == "out_of_bag" else "."
    if not clusters.is_clustered(name):
        caption = "How alike the fits label these cases: the mean, and the middle 90% of the fits."
        return picture(
            f"Agreement{clusters.in_set(name)}", caption, of_clusters.recurrence, run, name
        )
    return picture(f"Recurrence{clusters.in_set(name)}", caption, of_clusters.recurrence, run, name)


def _clusters(run: Stored, table: pd.DataFrame) -> list[Panel]:
    fit = _one_fit(run)
    first = _recurrence(run, ORIGINAL)
    first += captioned("Matched Jaccard", of_clusters.matched_jaccard, run, ORIGINAL, fit=fit)
    second = captioned("Matched agreement", of_clusters.matched_agreement, run, ORIGINAL, fit=fit)
    second += captioned("Recurrence against purity", of_clusters.purity, run, ORIGINAL)
    blocks = [
        Panel("", [*first, *clusters.cluster_table(run, ORIGINAL, table).items, _COLUMNS, *second]),
        Panel.of(advice(run, table, full=True)),
    ]
    if len(table):
        blocks.append(Panel.of(details.cluster_components(run, table), role="folded"))
    if len(table) and "chosen_k" not in run.fits:
        blocks.append(Panel.of(details.fates(table), _FATES, role="folded"))
    return blocks


def _sources(run: Stored) -> list[Panel]:
    meaning = (
        "Take any two cases and ask whether a fit puts them together. The variance of that "
        "answer, averaged over all pairs, has a sampling component (between samples) and an "
        "algorithmic one (between starts). An optimum that every start misses counts as sampling."
    )
    wobble, stored = sources.wobble(run), run.evaluation(ORIGINAL)
    moves = stored["pair_total"] > 0 or stored["pair_variance"][1] > 0
    pictures = [*_components(run), *_variance_maps(run)] if moves else []
    return [
        Panel(wobble.title, [meaning, *wobble.items, *pictures]),
        Panel.of(details.starts(run, ORIGINAL), role="folded"),
        Panel("Every fit against the reference", _raw_scores(run)),
        Panel.of(details.batches(run)),
        Panel("Diagnostics and cautions", cautions.cautions(run, full=True).items),
    ]


def _components(run: Stored) -> list[Picture]:
    return captioned(
        "Variance components", source_figures.components, run, ORIGINAL, None
    ) + captioned("The best of m starts", source_figures.starts, run, ORIGINAL)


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


def _raw_scores(run: Stored) -> list[Item]:
    stored = run.evaluation(ORIGINAL)
    varies = stored["distinct_values"] > 1
    drawn, same = stored["score"][varies][:MOST_SCORES], stored["score"][~varies]
    items: list[Item] = []
    if len(drawn) and run.root.starts > 1:
        items.append(
            "Spread among the starts on one sample comes from the optimiser. Where sample means "
            "differ by more than that explains, the samples lead the starts to different fits."
        )
    for score in drawn:
        title = source_figures.SCORE_NAMES.get(score, score)
        caption = _SCORE_MEANINGS.get(score, "Your own score.")
        items += picture(title, caption, source_figures.scores, run, ORIGINAL, score)
    if len(beyond := stored["score"][varies][MOST_SCORES:]):
        items.append(f"Not drawn, for lack of room: {some(beyond)}.")
    if len(same):
        items.append(f"Not drawn, since they took a single value: {some(same)}.")
    return [*items, *details.scores(run, ORIGINAL, full=True).items]


def _models(run: Stored, table: pd.DataFrame) -> list[Panel]:
    selection = captioned("The criterion on all cases", model_figures.selection, run)
    if "chosen_k" in run.fits:
        selection += picture("Fates", _FATES, matrices.fates, run, ORIGINAL)
    return [Panel.of(models.selection(run), *selection)]


def _other_sets(run: Stored) -> list[Panel]:
    blocks = []
    for place, name in enumerate(name for name in run.root.sets if name != ORIGINAL):
        drawn = _recurrence(run, name) if place < MOST_SETS_DRAWN else []
        table, where = tables.clusters(run, name), clusters.in_set(name)
        blocks += [
            Panel.of(clusters.cluster_table(run, name, table), *drawn),
            Panel.of(sources.wobble(run, name, f"Where the wobble comes from{where}")),
            Panel(f"Scores{where}", details.scores(run, name, full=True).items, "folded"),
        ]
    return blocks


def _methods(run: Stored) -> list[Panel]:
    return [Panel("", [methods(run)], "methods"), Panel("What stability does not show", [LIMITS])]


_COLUMNS = (
    "Out of bag is recurrence among the cases that a sample left out. A cluster is separated if "
    "those cases thin out between it and every other. Real groups can overlap, so a gap that is "
    "not shown is no proof of a continuum."
)
_FATES = (
    "A refit keeps a cluster if their Jaccard index is above 0.75. Otherwise the cluster has "
    "merged with another, split into parts, dissolved (0.5 or less) or shifted."
)
_SCORE_MEANINGS = {
    "pair_disagreement": "The share of case pairs that one partition joins and the other parts.",
    "matched_agreement": "The share of cases that agree once clusters are paired.",
    "ari": "1 is the same partition, and 0 is chance.",
    "variation_of_information": "In nats; 0 is the same partition.",
    "noise_fraction": "The share of cases that the fit calls noise.",
    "n_clusters": "How many clusters the fit found.",
}
