"""The page of one run, in the order in which a reader asks."""

from pathlib import PurePath

import pandas as pd

from jostle.pipeline.present.report.figures import clusters as cluster_figures
from jostle.pipeline.present.report.figures import matrices
from jostle.pipeline.present.report.figures import models as model_figures
from jostle.pipeline.present.report.figures import sources as source_figures
from jostle.pipeline.present.report.layout import Block, Item, Page, Part, Picture, cluster_colours
from jostle.pipeline.present.report.methods import LIMITS, methods
from jostle.pipeline.present.report.of_cases import cases_part
from jostle.pipeline.present.report.pictures import picture
from jostle.pipeline.present.report.summary import summary
from jostle.pipeline.present.verdict import cautions, clusters, design, details, models, sources
from jostle.pipeline.results import tables
from jostle.pipeline.results.stored import Stored
from jostle.storage.store.cube import ORIGINAL
from jostle.storage.store.provenance import fingerprint
from jostle.storage.wording import count, some

MOST_SCORES = 12
MOST_SETS_DRAWN = 6


def page(run: Stored, title: str | None) -> Page:
    table, root = tables.clusters(run, ORIGINAL), run.root
    parts = [
        Part("verdict", "Verdict", [summary(run, table), _what_ran(run)]),
        Part("clusters", "Clusters", _clusters(run, table)),
        Part("sources", "Sources", _sources(run)),
        cases_part(run),
        Part("models", "Models", _models(run, table)),
        Part("sets", "Other sets", _other_sets(run)),
        Part("methods", "Methods", _methods(run)),
    ]
    subject = title or PurePath(root["design"].get("source") or "").name
    sizes = [
        count(len(run.evaluation(ORIGINAL)["reference"]), "case"),
        count(len(table), "cluster"),
        f"{count(root['resamples'], 'sample')} \N{MULTIPLICATION SIGN} "
        f"{count(root['starts'], 'start')}",
    ]
    heading = f"Cluster stability: {subject}" if subject else "Cluster stability"
    colours, study = cluster_colours(table["cluster"]), fingerprint(root["fingerprints"])
    return Page(heading, ", ".join(sizes), parts, colours, study)


def _what_ran(run: Stored) -> Block:
    standing = (
        "Every start counts as a headline fit."
        if run.fits["headline"].all()
        else "Each sample's best start is its headline fit, which stands for it in recurrence."
    )
    words = (
        "A case is a row of the table, a sample is one resample of the cases, and a start is one "
        f"fit on a sample. The reference is the partition under study. {standing}"
    )
    return Block.of(design.what_ran(run), ("Terms", words))


def _one_fit(run: Stored) -> str:
    """What a headline fit is, in words that need no definition."""
    return "fit" if run.fits["headline"].all() else "sample's best start"


def _recurrence(run: Stored, name: str) -> list[Picture]:
    return picture(
        f"Recurrence{clusters.in_set(name)}",
        "How well refits find each cluster again, from 0 to 1. The dot is the mean, and the band "
        "holds the middle 90% of the refits. A cluster holds if its dot is at 0.75 or above.",
        cluster_figures.recurrence,
        run,
        name,
    )


def _clusters(run: Stored, table: pd.DataFrame) -> list[Block]:
    first = _recurrence(run, ORIGINAL) + picture(
        "Matched Jaccard",
        "A stricter score: it counts every case, and pairs clusters one to one. There is a dot "
        f"for each {_one_fit(run)}, and a line at their mean.",
        cluster_figures.matched_jaccard,
        run,
        ORIGINAL,
    )
    second = picture(
        "Matched agreement",
        f"The share of all cases that each {_one_fit(run)} places as the reference does.",
        cluster_figures.matched_agreement,
        run,
        ORIGINAL,
    ) + picture(
        "Recurrence against purity",
        "Purity is the share of a cluster that has its commonest known label, which no fit saw. "
        "A cluster at the lower right comes back reliably, yet mixes labels.",
        cluster_figures.purity,
        run,
        ORIGINAL,
    )
    blocks = [
        Block("", [*first, *clusters.cluster_table(run, ORIGINAL, table).items, *second]),
        Block.of(clusters.advice(run, table)),
    ]
    if len(table):
        blocks.append(Block.of(details.cluster_components(run, table), role="folded"))
    if len(table) and "chosen_k" not in run.fits:
        blocks.append(Block.of(details.fates(table), _FATES, role="folded"))
    return blocks


def _sources(run: Stored) -> list[Block]:
    meaning = (
        "Take any two cases and ask whether a fit puts them together. The variance of that "
        "answer, averaged over all pairs, has a sampling component (the data) and an algorithmic "
        "one (the optimiser)."
    )
    wobble, found = sources.wobble(run), run.evaluation(ORIGINAL)
    moves = found["pair_total"] > 0 or found["pair_variance"][1] > 0
    pictures = [*_components(run), *_variance_maps(run)] if moves else []
    return [
        Block(wobble.title, [meaning, *wobble.items, *pictures]),
        Block.of(details.starts(run, ORIGINAL), role="folded"),
        Block("Every fit against the reference", _raw_scores(run)),
        Block.of(details.batches(run)),
        Block("Diagnostics and cautions", cautions.cautions(run).items),
    ]


def _components(run: Stored) -> list[Picture]:
    return picture(
        "Variance components",
        "Estimates with 95% intervals, which measure the Monte Carlo error for this data set.",
        source_figures.components,
        run,
        ORIGINAL,
        None,
    ) + picture(
        "The best of m starts",
        "What would remain if each sample kept the best of m starts. More starts help only as far "
        "as the total falls. It can be split for m up to half the starts that were run.",
        source_figures.starts,
        run,
        ORIGINAL,
    )


def _variance_maps(run: Stored) -> list[Picture]:
    def draw(source: str, caption: str) -> list[Picture]:
        title = f"{source.capitalize()} variance by cluster"
        return picture(title, caption, matrices.cluster_variance, run, ORIGINAL, source)

    reading = (
        "A dark cell on the diagonal is a cluster that splits; one off it is two clusters that "
        "trade cases."
    )
    both = draw("sampling", f"Where the data move the fits. {reading}") + draw(
        "algorithmic", "Where the optimiser moves them, on the same scale."
    )
    return both or draw("total", f"Where the fits move. {reading}")


def _raw_scores(run: Stored) -> list[Item]:
    found = run.evaluation(ORIGINAL)
    varies = found["distinct_values"] > 1
    drawn, same = found["score"][varies][:MOST_SCORES], found["score"][~varies]
    items: list[Item] = [
        "Spread among the starts on one sample comes from the optimiser. Where sample means differ "
        "by more than that explains, the data are the cause."
    ] * bool(len(drawn) and run.root["starts"] > 1)
    for score in drawn:
        title = source_figures.SCORE_NAMES.get(score, score)
        caption = _SCORE_MEANINGS.get(score, "Your own score.")
        items += picture(title, caption, source_figures.scores, run, ORIGINAL, score)
    if len(beyond := found["score"][varies][MOST_SCORES:]):
        items.append(f"Not drawn, for lack of room: {some(beyond)}.")
    if len(same):
        items.append(f"Not drawn, since they took a single value: {some(same)}.")
    return [*items, *details.scores(run, ORIGINAL, full=True).items]


def _models(run: Stored, table: pd.DataFrame) -> list[Block]:
    selection = picture(
        "The criterion on all cases",
        "A line for each covariance family. Degenerate models are left out.",
        model_figures.selection,
        run,
    )
    if "chosen_k" in run.fits:
        selection += picture("Fates", _FATES, matrices.fates, run, ORIGINAL)
    swept = run.has_sweep and run.root["sweep"]["parameter"]
    caption = (
        "The mean is weighted by cluster size, and has its 95% Monte Carlo interval."
        + " The shading holds the middle 90% of the null data sets." * bool(models.on_null(run))
        if swept
        else "A square for each data set drawn from one Gaussian, which has no clusters."
    )
    title = "Recurrence over the sweep" if swept else "Recurrence against the null"
    return [
        Block.of(models.selection(run), *selection),
        Block.of(models.sweep(run), *picture(title, caption, model_figures.sweep, run)),
    ]


def _other_sets(run: Stored) -> list[Block]:
    blocks = []
    for place, name in enumerate(name for name in run.root["sets"] if name != ORIGINAL):
        drawn = _recurrence(run, name) if place < MOST_SETS_DRAWN else []
        table, where = tables.clusters(run, name), clusters.in_set(name)
        blocks += [
            Block.of(clusters.cluster_table(run, name, table), *drawn),
            Block.of(sources.wobble(run, name, f"Where the wobble comes from{where}")),
            Block(f"Scores{where}", details.scores(run, name, full=True).items, "folded"),
        ]
    return blocks


def _methods(run: Stored) -> list[Block]:
    return [
        Block("", [methods(run)], "methods"),
        Block("What stability does not show", [LIMITS]),
    ]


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
