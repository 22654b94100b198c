"""What makes a cluster's recurrence no finding, however high it is. The verdict leads with it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from jostle.pipeline.present.verdict.page import Section, named
from jostle.pipeline.results.stored import Stored
from jostle.pipeline.results.voided import (
    defining_features,
    identifiable_classes,
    is_cell,
    is_latent,
    is_unidentified,
    method_differs,
    unreproduced,
)
from jostle.storage.store import ORIGINAL
from jostle.storage.wording import count, listed
from jostle.tasks.statistics.marks import TOO_SMALL
from jostle.tasks.status import COLLAPSED, DEGENERATE

MOST_SPELT_OUT = 4
_MIXED = "a method for mixed data, such as latent classes (--method lca)"


def voids(run: Stored, table: pd.DataFrame) -> Section:
    """`table` is the input's table "clusters"."""
    said = [
        *_other_method(run),
        *_embedding(run),
        *_unidentified(run),
        *_degenerate(run),
        *_cells(run),
        *_remedy(run),
        *_small(table),
    ]
    return Section("Read this first", said)


def _other_method(run: Stored) -> Iterator[str]:
    check = run.root.reproduction
    if check is None:
        return
    if method_differs(run):
        if run.root.design.chosen.method:
            lead = "None of the methods that jostle tried reproduces your labels. The closest"
        else:
            lead = "The method does not reproduce your labels. It"
        model = run.study.steps[-1]
        own = len(run.unmerged.evaluation(ORIGINAL).clusters)
        k = model.get("n_clusters", model.get("n_components"))
        if isinstance(k, int) and k != own:
            lead += f" has K = {k} where they have {own}, and"
        yield (
            f"{lead} matches their clusters with a mean Jaccard index of {check.jaccard:.2f} when "
            "fitted to all cases. Its refits are of another clustering, so there is no verdict on "
            "whether yours would come back."
        )
    elif check.lost:
        lost = run.evaluation(ORIGINAL).clusters[unreproduced(run)]
        yield (
            f"The method reproduces your labels but for {named(lost)}, which it does not give even "
            "on all cases, and so cannot judge."
        )


def _unidentified(run: Stored) -> Iterator[str]:
    if is_unidentified(run):
        most = identifiable_classes(run)
        yield (
            f"The model is not identified: these features allow at most {most} "
            f"{'class' if most == 1 else 'classes'}. With more, there are more parameters than "
            "patterns of answers, and many different models fit equally well. Ask for fewer "
            "classes, or add features."
        )


def _embedding(run: Stored) -> Iterator[str]:
    if run.root.design.scaled_embedding:
        yield (
            "The features look like principal components, and were standardised. That gives the "
            "last of them as much weight as the first, and can hide real clusters. Run again with "
            "--no-scale, or without the scaler, into another folder, unless that is meant."
        )


def _degenerate(run: Stored) -> Iterator[str]:
    if run.origin.status == DEGENERATE:
        fits = count(run.root.resamples * run.root.starts, "refit")
        yield (
            f"The reference fit is degenerate ({run.origin.message}), and so are "
            f"{run.counts[DEGENERATE]:,} of the {fits}. No figure below is evidence of groups."
        )


def _cells(run: Stored) -> Iterator[str]:
    stored = run.evaluation(ORIGINAL)
    features = run.root.design.features
    places = np.flatnonzero(is_cell(run))

    def spelt_out(place: int) -> str:
        columns = np.flatnonzero(defining_features(run)[place]).tolist()
        tied = stored["tied_value"][place]
        values = (f"{features[at]} = {stored.spelt(at, tied[at])}" for at in columns)
        return f"cluster {stored.clusters[place]} is the cases with {listed(values)}"

    if len(places):
        more = len(places) - MOST_SPELT_OUT
        parts = [*map(spelt_out, places[:MOST_SPELT_OUT]), *[f"{more:,} more alike"] * (more > 0)]
        yield (
            f"To within 5%, {'; '.join(parts)}. Such a cluster comes back because the columns do, "
            "and says no more than they do."
        )


def _remedy(run: Stored) -> Iterator[str]:
    stored = run.evaluation(ORIGINAL)
    design = run.root.design
    columns = defining_features(run)[is_cell(run)].any(axis=0)
    collapsed = run.origin.message == COLLAPSED
    if collapsed and "tied_value" in stored:
        columns |= ~np.isnan(stored["tied_value"]).all(axis=0)
    names = [design.features[at] for at in np.flatnonzero(columns)]
    if names and is_latent(run):
        yield f"A class holds just one value of {listed(names, 6)}. Try fewer classes."
    elif names and set(design.features) <= set(design.discrete):
        yield "Every feature is discrete, which suits latent class analysis (--method lca)."
    elif names and not collapsed and design.kinds:
        yield (
            f"A cluster holds just one value of {listed(names, 6)}: beside numbers, a category "
            "weighs heavily. Leave it out, or compare --method pam with --method lca."
        )
    elif names:
        others = [name for name in design.discrete if name not in names]
        also = f", and perhaps {listed(others, 6)}" if others else ""
        yield (
            f"A cluster holds just one value of {listed(names, 6)}. Leave out "
            f"{'those' if len(names) > 1 else 'that'}{also} (see --features), or use {_MIXED}."
        )
    elif collapsed:
        yield (
            "That happens if a cluster has too few different cases for its features, or one "
            "feature follows from others. Try fewer features, fewer clusters or --method kmeans."
        )
    elif run.origin.status == DEGENERATE:
        yield "Ask for fewer clusters."


def _small(table: pd.DataFrame) -> Iterator[str]:
    small = table[table["verdict"] == TOO_SMALL]
    if len(small):
        one = len(small) == 1
        most = small["size"].max()
        sizes = f"{'at most ' if small['size'].min() < most else ''}{count(most, 'case')}"
        yield (
            f"{named(small['cluster'], capital=True)} {'is' if one else 'are'} too small to judge, "
            f"with {sizes}{'' if one else ' each'}: so few can hardly come apart. "
            f"{'It' if one else 'They'} may be outlying, or a sign of too many clusters."
        )
