"""The diagnostics, worded. Each is said only where it applies, and the gravest first."""

from collections.abc import Iterator

import numpy as np

from jostle.pipeline.present.verdict.page import Section, percent
from jostle.pipeline.results.stored import EvaluationSet, Stored
from jostle.storage.store import ORIGINAL
from jostle.storage.wording import count, some
from jostle.tasks.status import COLLAPSED, DEGENERATE, FAILED

MOST_SHOWN = 3
FEW_SAMPLES = 50
FEW_VALUES = 5
MANY_COLLAPSED = 0.1
UNEQUAL_SPREAD = 2 / 3
# A batch is singled out if it has enough of a cluster to judge, and a clear gap.
ENOUGH_CASES = 10
RECURRENCE_GAP = 0.15
ONE_BATCH = 0.9
_BANDS = (
    "Bands are stability intervals, not confidence intervals, and every figure holds only for "
    "this design."
)


def cautions(run: Stored, full: bool) -> Section:
    """Those that can change the clusters come first, and those about precision last."""
    stored = run.evaluation(ORIGINAL)
    design = run.root.design
    said = [*design.warnings, *_fits(run), *design.cautions]
    if "batch" in stored:
        said += _batches(stored, run.root.questions.batch)
    said += _design(run, stored)
    if full:
        said += [*_scores(stored), _BANDS]
    elif len(said) > MOST_SHOWN + 1:
        said[MOST_SHOWN:] = [f"{len(said) - MOST_SHOWN} lesser ones are in the full verdict."]
    return Section("Cautions", [("-", each) for each in said])


def _fits(run: Stored) -> Iterator[str]:
    root = run.root
    failed = run.counts[FAILED]
    if failed:
        yield (
            f"{count(failed, 'fit')} failed. One that stands for its sample scores 0. The "
            "components leave failed fits out, and are biased if failing depends on the score."
        )
    collapsed = int((run.fits["message"] == COLLAPSED).sum())
    if (
        collapsed >= MANY_COLLAPSED * root.resamples * root.starts
        and run.origin.status != DEGENERATE
    ):
        yield (
            f"A covariance collapsed in {count(collapsed, 'fit')}, as it does when a cluster has "
            "too few different cases for its features, or a feature is tied within it. Their "
            "labels count; try fewer features, fewer clusters or --covariance diag."
        )


def _design(run: Stored, stored: EvaluationSet) -> Iterator[str]:
    resamples = run.root.resamples
    if resamples < FEW_SAMPLES:
        yield (
            f"With {count(resamples, 'resample')}, the figures are rough; raise "
            f"--resamples to {FEW_SAMPLES} or more."
        )
    never = int((stored["times_drawn"] == 0).sum())
    if never:
        never = run.counted(never)
        yield f"No sample drew {count(never, 'case')}, so there is no support for those."
    if run.seed_matters and run.study.vary == "pipeline" and "best_of" in stored:
        yield (
            "Starts are ranked by objectives that were measured after different random "
            "preprocessing, so the best start may only have had the kindest space."
        )


def _scores(stored: EvaluationSet) -> Iterator[str]:
    samples, starts = stored["extreme_start"].shape
    outlying = np.flatnonzero(stored["outlying_sample"])
    if len(outlying):
        yield (
            f"Outlying samples, whose disagreement with the reference is far from the others': "
            f"{some(outlying)}. They weigh heavily in the sampling component."
        )
    if samples >= 20 and (share := stored["spread_in_top_tenth"].item()) > UNEQUAL_SPREAD:
        yield (
            f"A tenth of the samples hold {percent(share)} of the spread between starts, so the "
            "algorithmic component is an average over very unequal samples."
        )
    distinct = stored["distinct_values"]
    coarse = (distinct > 1) & (distinct <= FEW_VALUES) & (stored["score"] != "n_clusters")
    if samples * starts >= 4 * FEW_VALUES and coarse.any():
        yield (
            f"These scores took at most {FEW_VALUES} values, so their intervals are rough: "
            f"{some(stored['score'][coarse])}."
        )


def _batches(stored: EvaluationSet, title: str | None) -> Iterator[str]:
    levels = stored["batch"]
    sizes = stored["batch_size"]

    def pairs(marked: np.ndarray) -> str:
        return some(
            np.argwhere(marked.T),
            6,
            lambda at: f"cluster {stored.clusters[at[0]]} in {levels[at[1]]}",
        )

    enough = sizes >= ENOUGH_CASES
    weaker = enough & (stored["batch_recurrence"] < stored["recurrence"] - RECURRENCE_GAP)
    if (weaker).any():
        yield f"By {title}, recurrence is well below its overall value for {pairs(weaker)}."
    share_of_cases = stored["batch_cases"] / stored["batch_cases"].sum()
    confined = enough & (sizes >= ONE_BATCH * stored["size"]) & (share_of_cases[:, None] <= 0.6)
    if confined.any():
        yield (
            f"Some clusters lie almost wholly in one level of {title}, and may reflect it: "
            f"{pairs(confined)}."
        )
    restless = (stored["batch_total"] > 2 * stored["pair_total"]) & (
        stored["batch_cases"] >= ENOUGH_CASES
    )
    if restless.any():
        yield (
            f"By {title}, cases in {some(levels[restless])} wobble more than twice as much as the "
            "average."
        )
