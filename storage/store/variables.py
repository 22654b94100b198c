"""Every variable of the store: this table drives creation, checks and the docs page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

CHALLENGERS = "challengers/"
"""A second cube, with the groups of the first, in which `start` counts the challengers."""

RESUMED = ("refits", "sweep")
"""The stages that go on from what they have stored. Any other begins with none of its variables."""


@dataclass(frozen=True)
class Variable:
    """`unwritten` is a value that no fit gives, so that a lost chunk cannot pass for data."""

    dims: tuple[str, ...]
    dtype: str
    meaning: str
    stage: str  # The one that writes it.
    unwritten: Any = None

    @property
    def fill(self) -> Any:
        if self.unwritten is not None:
            return self.unwritten
        return {"str": "", "bool": False, "float32": np.nan, "float64": np.nan}.get(self.dtype, 0)

    def blank(self, sizes: Mapping[str, int]) -> NDArray[Any]:
        """An array in memory with nothing written."""
        dtype = object if self.dtype == "str" else self.dtype
        return np.full([sizes[dim] for dim in self.dims], self.fill, dtype)

    def lacks(self, values: NDArray[Any]) -> bool:
        """Whether any of the values is the mark for "unwritten"."""
        mark = self.unwritten
        if mark is None:
            return False
        return bool((np.isnan(values) if mark != mark else values == mark).any())


def _table(stage: str, *rows: tuple[Any, ...]) -> dict[str, Variable]:
    return {
        name: Variable(tuple(dims.split()), dtype, meaning, stage, *unwritten)
        for name, dims, dtype, meaning, *unwritten in rows
    }


class Statistic:
    """Its variables, and by table those that become columns after the table's own."""

    def __init__(self, *rows: tuple[Any, ...], **columns: tuple[str, ...]) -> None:
        self.variables = _table("summaries", *rows)
        self.columns = columns


def _components(prefix: str, dims: str, of: str) -> list[tuple[str, ...]]:
    rows = [
        ("variance", "source", f"Variance components of {of}; negative estimates are kept"),
        ("variance_interval", "source bound", "Their 95% intervals; NaN where there is none"),
        ("total", "", "Their sum, or with one start the variance between samples"),
        ("total_interval", "bound", "Its 95% interval"),
        ("reml", "source", "The components by REML, never negative"),
    ]
    return [(f"{prefix}_{name}", f"{dims} {more}", F, text) for name, more, text in rows]


F = "float64"
INT = "int32"
IDS = "ids"  # Whichever of int64, uint64 and text holds the user's ids exactly.
_LOST = int(np.iinfo(np.int32).min)

_CASE = ("case", "case", IDS, "The user's ids exactly, or row positions from 0")
_SAMPLE = ("sample", "sample", "int64", "Sample number, from 0")
_START = ("start", "start", "int64", "Start number, from 0")

_PARAMETERS = "Of jostle's engines, unless large: base64 of each float64 array's rank, shape, cells"

# fmt: off
FITS = _table("inputs", _CASE) | _table(
    "refits", _SAMPLE, _START,
    ("draws", "sample case", INT, "How many times the sample drew the case", -1),
    ("status", "sample start", "str", "ok, unconverged, degenerate or failed; written last", ""),
    ("objective", "sample start", F, "Training objective, higher is better; NaN if none", -np.inf),
    ("n_iter", "sample start", INT, "Iterations; 0 if the estimator does not say", -1),
    ("message", "sample start", "str", "Why the fit is not ok"),
    ("parameters", "sample start", "str", _PARAMETERS),
    ("chosen_k", "sample start", INT, "With reselection, the K that won; 0 if failed", -1),
    ("chosen_family", "sample start", "str", "With reselection, the covariance family that won"),
) | _table(
    "summaries",
    ("headline", "sample start", "bool", "Whether it stands for its sample; challengers overrule"),
)

INPUTS = _table(
    "inputs",
    ("strata", "case", INT, "Stratum, numbered by first case", -1),
    ("groups", "case", INT, "Group, numbered by first case", -1),
    ("common", "case", "int8", "1 if the case is in every sample", -1),
    ("errors", "case feature", F, "Standard error of each cell", np.nan),
)

REFERENCE = _table(
    "reference", _START,
    ("status", "start", "str", "How each start on all cases ended"),
    ("objective", "start", F, "Its training objective"),
    ("message", "start", "str", "Why it is not ok"),
    ("parameters", "start", "str", "As in fits"),
    ("k", "k", "int64", "With selection, the numbers of components tried"),
    ("family", "family", "str", "With selection, the covariance families tried"),
    ("criterion", "k family", F, "BIC or ICL of the model's best start; lower is better"),
    ("degenerate", "k family", "bool", "Whether even that start was degenerate"),
)

SET = _table(
    "inputs", _CASE,
    ("feature", "feature", "str", "Feature name"),
    ("values", "case feature", F, "The features before preprocessing; NaN if missing", np.inf),
    ("sparse_values", "entry", F, "In place of values: the cells that are not 0, by case", np.inf),
    ("sparse_features", "entry", INT, "The position of each one's feature", -1),
    ("sparse_counts", "case", INT, "How many of them each case has", -1),
    ("distances", "case partner", F, "In place of features: to each case of the table", np.inf),
    ("level", "level", "str", "The levels of features that are codes, each feature's from code 0"),
    ("level_feature", "level", INT, "The position of each one's feature", -1),
    ("dropped", "dropped", IDS, "The ids of the cases left out for missing values"),
) | _table(
    "reference",
    ("cluster", "cluster", "int64", "The reference's labels, without noise"),
    ("name", "cluster", "str", "The user's text for each label, if the labels were text"),
    ("reference", "case", INT, "Reference label; -1 is noise", _LOST),
) | _table(
    "refits", _SAMPLE, _START,
    ("labels", "sample start case", INT, "Label as fitted; -1 is noise, -2 no label", _LOST),
    ("posteriors", "sample start case component", "float32", "As fitted; NaN if failed", -1.0),
)

# Each is a module of tasks/statistics/summaries, and is finished in this order.
STATISTICS: dict[str, Statistic] = {}
STATISTICS["matched"] = Statistic(
    ("other", "other", "int64", "The reference's labels again"),
    ("source", "source", "str", "sampling and algorithmic"),
    ("quantile", "quantile", F, "0.05 and 0.95"),
    ("bound", "bound", "str", "low and high"),
    ("statistic", "statistic", "str", "mean, sd, min and max"),
    ("size", "cluster", "int64", "Cases in the reference cluster"),
    ("matched_jaccard", "sample start cluster", F, "Jaccard index with the match, on all cases"),
    ("jaccard_summary", "cluster statistic", F, "matched_jaccard over successful headline fits"),
    ("size_summary", "cluster statistic", F, "Size of the match over the same fits"),
    ("unmatched", "sample start", F, "The fit's clusters that match none of the reference's"),
    ("membership", "case cluster", F, "Mean posterior, or label without them, after matching"),
    *_components("jaccard", "cluster", "matched_jaccard"),
)
STATISTICS["recurrence"] = Statistic(
    ("best_jaccard", "sample start cluster", F, "Best Jaccard index among drawn cases"),
    ("recurrence", "cluster", F, "Mean of best_jaccard over headline fits"),
    ("recurrence_band", "cluster quantile", F, "Its stability interval"),
    ("recurrence_error", "cluster", F, "Its Monte Carlo standard error"),
    ("recurrence_without_failures", "cluster", F, "The mean over headline fits that did not fail"),
    ("fits_counted", "cluster", "int64", "Headline fits that drew a member"),
    ("dissolved", "cluster", F, "Share of them at or under 0.5"),
    ("recovered", "cluster", F, "Share of them over 0.75"),
    ("out_of_bag", "cluster", F, "Recurrence among the cases that the samples did not draw"),
    ("out_of_bag_error", "cluster", F, "Its Monte Carlo standard error"),
)
STATISTICS["fates"] = Statistic(
    ("outcome", "outcome", "str", "The fates: kept, merged, split, dissolved and shifted"),
    ("fate", "sample start cluster", "int8", "Place in outcome; -1 if there is none"),
    ("fate_share", "cluster outcome", F, "Share of successful headline fits with each fate"),
)
STATISTICS["scores"] = Statistic(
    ("score", "score", "str", "The standard scores, then the user's"),
    ("scores", "score sample start", F, "The fit against the reference; NaN if failed"),
    ("score_summary", "score statistic", F, "scores over successful headline fits"),
    ("count_interval", "bound", F, "Band of the number of clusters, rounded outward"),
    *_components("score", "score", "each score"),
)
STATISTICS["diagnostics"] = Statistic(
    ("outlying_sample", "sample", "bool", "Mean pair_disagreement far from the other samples'"),
    ("extreme_start", "sample start", "bool", "pair_disagreement far from its sample's median"),
    ("spread_in_top_tenth", "", F, "Share of the spread within samples in the widest tenth"),
    ("distinct_values", "score", "int64", "How many different values the score took"),
)
STATISTICS["support"] = Statistic(
    ("support", "case cluster", F, "Mean share of the case's company from each cluster"),
    ("unresolved", "case", F, "What is left of 1: noise and failed fits"),
    ("own_support", "case", F, "Support for the case's own cluster; NaN for noise"),
    ("times_drawn", "case", "int64", "Headline fits that drew the case"),
    ("cluster_support", "cluster other", F, "Mean support for other over the cluster's cases"),
)
STATISTICS["coassociation"] = Statistic(
    ("coassociation", "cluster other", F, "Pooled share of pairs that are together"),
    ("within", "", F, "coassociation pooled over the diagonal"),
    ("between", "", F, "coassociation pooled over the other blocks"),
    ("contrast", "", F, "within less between"),
    ("pair_first", "pair", IDS, "One case of each named pair"),
    ("pair_second", "pair", IDS, "The other"),
    ("together", "sample start pair", F, "1 if the fit puts the pair together; NaN if failed"),
    ("pair_coassociation", "pair", F, "Co-association of the pair"),
    *_components("together", "pair", "together"),
)
STATISTICS["feature_means"] = Statistic(
    ("feature_means", "sample start cluster feature", F, "Mean of the match, in original units"),
    ("feature_reference", "cluster feature", F, "Mean of the reference cluster"),
    ("feature_mean", "cluster feature", F, "Mean of feature_means over successful headline fits"),
    ("feature_band", "cluster feature quantile", F, "Its stability interval"),
    *_components("feature", "cluster feature", "feature_means"),
    ("category", "category", "int64", "The place in level, for features with at most 50 levels"),
    ("category_reference", "cluster category", F, "Its share of the reference cluster"),
    ("category_mean", "cluster category", F, "Its mean share of the match in headline fits"),
    ("category_band", "cluster category quantile", F, "Its stability interval"),
    *_components("category", "cluster category", "that share"),
)
STATISTICS["pair_variance"] = Statistic(
    ("case_variance", "case source", F, "pair_variance over the partners of one case"),
    ("cluster_variance", "cluster other source", F, "pair_variance over pairs from two clusters"),
    ("case_total", "case", F, "pair_total over the partners of one case"),
    ("cluster_total", "cluster other", F, "pair_total over pairs from two clusters"),
    ("pair_variance_error", "source", F, "Jackknife standard errors of pair_variance"),
    ("pair_total_error", "", F, "That of pair_total"),
    ("partners", "", "int64", "How many other samples each sample was compared with"),
    ("best_of", "best_of", "int64", "m, the number of starts of which the best is kept"),
    ("best_of_total", "best_of", F, "pair_total for the best of m starts"),
    ("best_of_variance", "best_of source", F, "Its components; NaN where 2m exceeds the starts"),
    ("best_of_gain_margin", "best_of", F, "95% margin of the fall from one start to m"),
    ("starts_worth_running", "", "int64", "The fewest starts that get nearly all of that fall"),
    *_components("pair", "", "together-or-not, averaged over all pairs of cases")[:-1],
    overall=("starts_worth_running",),
)
STATISTICS["purity"] = Statistic(
    ("purity", "cluster", F, "Share of labelled members with the commonest known label"),
    ("purity_label", "cluster", "str", "That label"),
    ("purity_cases", "cluster", "int64", "Members that have a known label"),
    clusters=("purity", "purity_label", "purity_cases"),
)
STATISTICS["batches"] = Statistic(
    ("batch", "batch", "str", "Batch or stratum"),
    ("batch_cases", "batch", "int64", "Cases in the batch"),
    ("batch_size", "batch cluster", "int64", "Cases of the cluster in the batch"),
    ("batch_recurrence", "batch cluster", F, "Recurrence among the batch's cases alone"),
    ("batch_variance", "batch source", F, "Mean of case_variance over the batch"),
    ("batch_total", "batch", F, "Mean of case_total over the batch"),
)
STATISTICS["best_known"] = Statistic(
    ("missed_sample", "sample", "bool", "Whether a challenger found a better, other solution"),
    ("disagreement_best_known", "", F, "Mean pair disagreement between samples' best-known fits"),
    ("plain_recurrence", "plain_cluster", F, "Of the plain reference, in the best starts"),
    ("known_recurrence", "known_cluster", F, "Of the reference, in the best-known fits"),
    ("best_recurrence", "best_cluster", F, "Of the best solution, in the best-known fits"),
)
STATISTICS["modes"] = Statistic(
    ("mode_share", "mode", F, "If headline fits fall into distinct solutions, each one's share"),
    ("mode_disagreement", "mode", F, "Pair disagreement of its central fit with the reference"),
    ("mode_clusters", "mode", "int64", "The clusters of that fit"),
    ("mode_fits", "", "int64", "How many headline fits were examined"),
)
SET |= {name: variable for each in STATISTICS.values() for name, variable in each.variables.items()}

SET |= _table(
    "evidence",
    ("gap", "cluster other", F, "The gap's score; inf if they do not touch, NaN if untested"),
    ("apart", "cluster other", "int8", "-1 untested, 0 no gap shown, 1 likely, 2 distinct"),
    ("untested", "", "str", "Why some pairs are untested"),
    ("bic_gain", "", F, "Latent classes of categories: the BIC of one class fewer, less its own"),
    ("ordered", "", "bool", "Whether those classes' profiles lie in one order"),
    ("gap_p", "cluster other", F, "In format 2, in place of those: the p-value of a dip test"),
    ("tied_value", "cluster feature", F, "The value that 95% of the members share; NaN if none"),
    ("defining", "cluster feature", "bool", "Whether it is one of a few that pick the cluster out"),
    ("seed_matters", "", "bool", "Whether another seed changes the preprocessing"),
)

SEARCH = _table(
    "reference",
    ("solution", "solution", "int64", "From 0, the best; suspects come last"),
    ("k", "solution", INT, "Its number of components"),
    ("family", "solution", "str", "Its covariance family, or latent; empty for k-means"),
    ("objective", "solution", F, "Mean log-likelihood, or minus the inertia"),
    ("parameters", "solution", "str", "As in fits, for the one that is adopted"),
    ("merit", "solution", F, "The objective again, or with selection minus the criterion"),
    ("reached", "solution", INT, "The searches that ended at it, with the plain starts as one"),
    ("suspect", "solution", "bool", "Whether it may owe its objective to a few cases"),
    ("weak", "solution", INT, "Its tiny or nearly flat components"),
    ("plain", "solution", "bool", "Whether the plain starts, or the user's labels, lead to it"),
    ("challenger", "solution", "bool", "Whether every sample is fitted from it, in this order"),
    ("labels", "solution case", INT, "Its labels, by falling size", _LOST),
    ("size", "solution component", "int64", "The cases with each label"),
    ("disagreement", "solution", F, "Its pair disagreement with the reference"),
    ("fate", "solution cluster", "str", "What becomes of each reference cluster in it"),
    ("searched", "tried_k tried_family", F, "With selection, each model's criterion if searched"),
    ("rival_k", "rival", INT, "With selection, each other searched K of the chosen family"),
    ("rival_labels", "rival case", "int16", "The labels of its best solution", -2),
    ("plain_labels", "case", INT, "The reference as it is without a search", _LOST),
)

CONSENSUS = _table(
    "consensus", _CASE,
    ("partner", "partner", IDS, "The chosen cases again"),
    ("coassociation", "case partner", "float32", "Co-association; NaN if never counted", -1.0),
    ("partition", "case", INT, "Consensus partition, by falling size; -1 is noise", _LOST),
    ("ambiguous", "", F, "Share of counted pairs strictly between 0.1 and 0.9"),
    ("order", "case", "int64", "The cases' positions as the partition's tree has them; noise last"),
    ("cdf", "hundredth", F, "Share of pairs with at most 0.01, 0.02 and so on; NaN counts as 0"),
    ("item_consensus", "case class", F, "Mean co-association with the other cases of each class"),
)

COLUMNS = _table(
    "columns",
    ("column", "column", "str", "A column of the table that is no feature"),
    ("value", "column case", F, "Numbers, or codes that count its levels from 0; NaN if missing"),
    ("level", "level", "str", "The levels of the columns that are codes"),
    ("level_column", "level", "int64", "The column of each"),
)

SWEEP = _table(
    "sweep",
    ("setting", "setting", "str", "The swept value, or a grid's values; empty without a sweep"),
    ("dataset", "dataset", "int64", "0 is the observed table; the others are null data"),
    ("status", "status", "str", "The four fit statuses"),
    ("recurrence", "setting dataset", F, "Size-weighted mean recurrence; 0 without clusters"),
    ("recurrence_error", "setting dataset", F, "Its Monte Carlo standard error"),
    ("lowest_recurrence", "setting dataset", F, "Recurrence of the weakest cluster"),
    ("fit_counts", "setting dataset status", "int64", "Refits with each status"),
    ("message", "setting dataset", "str", "Why the reference failed, if it did"),
    ("n_clusters", "setting dataset", INT, "Clusters in the reference; written last", -1),
    ("p_value", "setting", F, "(1 + null data sets at least as high) / (1 + their number)"),
    ("bic", "setting", F, "Of a mixture's reference; lower is better"),
    ("silhouette", "setting", F, "The reference's mean silhouette, on at most 2,000 cases"),
    ("ambiguous", "setting", F, "As in the consensus, on at most 1,000 cases and 200 fits"),
)

MODELS = _table(
    "models",
    ("k", "k", "int64", "The numbers of classes that were fitted, in the reference's family"),
    ("log_likelihood", "k", F, "In the features' units before any scaler"),
    ("entropy", "k", F, "1 if every case's class is certain, and 0 if none is"),
    ("smallest", "k", F, "The least share of the cases for which a class is the likeliest"),
    ("degenerate", "k", "bool", "Whether that fit is degenerate"),
    ("lrt_p", "k", F, "Of the bootstrap likelihood-ratio test against one class fewer"),
    ("model_k", "model", "int64", "The K of each model, in any family"),
    ("model_family", "model", "str", "Its covariance family, or latent"),
    ("parameters", "model", "int64", "Its free parameters"),
    ("cases", "", F, "The n of the criteria"),
    ("gain", "", F, "What undoing the scaler adds to a log-likelihood"),
)

CHOICES = _table(
    "choices",
    ("choice", "choice", "str", "What an alternative changes; empty if that is nothing"),
    ("key", "choice", "str", "Its folder among the settings"),
    ("asked", "choice", "bool", "Whether the user named it"),
    ("message", "choice", "str", "Why its fit failed, if it did"),
    ("samples", "choice", INT, "On how many of the study's samples it was refitted", -1),
    ("disagreement", "choice", F, "Mean pair disagreement with the study's fit on the same sample"),
    ("jaccard", "choice cluster", F, "Best Jaccard index in its reference, on all cases"),
    ("fate", "choice cluster", "str", "What becomes of the cluster there"),
    ("partner", "choice cluster", INT, "The other cluster with most cases in its match, or -1"),
    ("omitted", "omission", INT, "The position of a feature that is left out", -1),
    ("omitted_by", "omission", INT, "The position of the choice that leaves it out", -1),
)
# fmt: on

GROUPS = {
    "fits": FITS,
    "sets/<name>": SET,
    "reference": REFERENCE,
    "search": SEARCH,
    "inputs": INPUTS,
    "columns": COLUMNS,
    "consensus": CONSENSUS,
    "sweep": SWEEP,
    "models": MODELS,
    "choices": CHOICES,
}


def variables_of(group: str) -> dict[str, Variable]:
    group = group.removeprefix(CHALLENGERS)
    return GROUPS["sets/<name>" if group.startswith("sets/") else group]


def groups_for(sets: Sequence[str]) -> list[str]:
    """Every group that a store with these evaluation sets may have."""
    of_sets = [f"sets/{name}" for name in sets]
    others = [group for group in GROUPS if group != "sets/<name>"]
    return [*others, *of_sets, *(CHALLENGERS + group for group in ("fits", *of_sets))]
