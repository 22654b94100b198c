"""Finish a tally of the whole cube into the variables that the store keeps."""

import numpy as np

from jostle.tasks.arrays import (
    Array,
    Floats,
    Ints,
    Labels,
    Mask,
    known_mean,
    known_quantiles,
    ratio,
)
from jostle.tasks.statistics.marks import BAND, SCORES
from jostle.tasks.statistics.matching import describe
from jostle.tasks.statistics.summaries.coassociation import summarise_coassociation
from jostle.tasks.statistics.summaries.diagnostics import diagnose
from jostle.tasks.statistics.summaries.fates import fate_shares
from jostle.tasks.statistics.summaries.feature_means import cluster_means
from jostle.tasks.statistics.summaries.recurrence import summarise_recurrence
from jostle.tasks.statistics.summaries.support import summarise_support
from jostle.tasks.statistics.tally import Subject, Tally, by_fit
from jostle.tasks.statistics.variance.components import decompose
from jostle.tasks.statistics.variance.reml import reml

# The prefix of the variables that hold each quantity's variance components.
_DECOMPOSED = {
    "scores": "score",
    "matched_jaccard": "jaccard",
    "feature_means": "feature",
    "together": "together",
}


def summarise(tally: Tally, subject: Subject, headline: Mask, usable: Mask) -> dict[str, Array]:
    """Everything but the all-pairs decomposition."""
    out = {name: by_fit(pieces, headline.shape) for name, pieces in tally.rows.items()}
    sums, reference, chosen = tally.sums, subject.codes, headline & usable
    for name, prefix in _DECOMPOSED.items():
        if name in out:
            out |= _components(out[name], prefix)
    out |= summarise_recurrence(out["best_jaccard"], headline, usable)
    out |= summarise_support(sums["company"], sums["times_drawn"], reference)
    out |= summarise_coassociation(sums["pooled_pairs"])
    out |= diagnose(out["scores"])
    out |= {
        "size": cluster_sizes(subject),
        "membership": ratio(sums["membership"], chosen.sum()),
        "score_summary": describe(out["scores"], chosen),
        "jaccard_summary": describe(out["matched_jaccard"], chosen),
        "size_summary": describe(out.pop("matched_size"), chosen),
        "fate_share": fate_shares(out["fate"][chosen]),
        "count_interval": count_interval(out["scores"][chosen][:, SCORES.index("n_clusters")]),
    }
    if subject.values is not None:
        means = cluster_means(subject.values, reference[None], len(subject.clusters) + 1)
        out["feature_reference"] = means[0, 1:]
        out["feature_mean"] = known_mean(out["feature_means"][chosen])
        out["feature_band"] = known_quantiles(out["feature_means"][chosen], BAND)
    if "together" in out:
        out["pair_coassociation"] = known_mean(out.pop("together_if_drawn")[chosen])
    if "batch_jaccard" in sums:
        out["batch_recurrence"] = ratio(*sums["batch_jaccard"])
    return out


def cluster_sizes(subject: Subject) -> Ints:
    return np.bincount(subject.codes, minlength=len(subject.clusters) + 1)[1:]


def count_interval(counts: Floats) -> Floats:
    """The band of the number of clusters, rounded outward."""
    low, high = known_quantiles(counts[:, None], BAND)[0].round(9)
    return np.array([np.floor(low), np.ceil(high)])


def summarise_batches(
    batch: Ints, reference: Labels, clusters: int, pairs: dict[str, Array]
) -> dict[str, Array]:
    """Each batch's part of each cluster, and the mean of its cases' components."""
    members = [batch == level for level in range(batch.max() + 1)]
    sizes = [np.bincount(reference[inside], minlength=clusters + 1)[1:] for inside in members]
    return {
        "batch_cases": np.bincount(batch),
        "batch_size": np.array(sizes),
        **{
            f"batch_{part}": np.array(
                [known_mean(pairs[f"case_{part}"][inside]) for inside in members]
            )
            for part in ("variance", "total")
        },
    }


def _components(values: Floats, prefix: str) -> dict[str, Array]:
    whole, bounds = decompose(values)
    return {
        f"{prefix}_variance": whole.by_source(),
        f"{prefix}_variance_interval": bounds[..., :2, :],
        f"{prefix}_total": whole.total,
        f"{prefix}_total_interval": bounds[..., 2, :],
        f"{prefix}_reml": reml(values)[..., :2],
    }
