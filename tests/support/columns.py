"""What each exported column means, for the manual. A test holds it against a real export."""

_FIT = {
    "status": "ok, unconverged, degenerate or failed",
    "headline": "Whether it stands for its sample",
    "objective": "Its training objective; higher is better",
    "n_iter": "Its iterations",
    "message": "Why it is not ok",
    "chosen_k, chosen_family": "With `--reselect`, the model that it chose",
    "best_jaccard_*": "Each reference cluster's best Jaccard index, among the drawn cases",
}
_BAND = "The middle 90% of the refits"
_LASTING = "In a history of releases, the cluster's lasting name"

# Each table's row, whether it has the components, and its columns.
TABLES = {
    "clusters": ("cluster", True, {
        "cluster, size": "Its label, and its cases",
        "clusters": "In a [merged result](afterwards.md#merging-clusters), those it holds, as 1+5",
        "name": _LASTING,
        "recurrence, recurrence_error": "Its mean best Jaccard index, and the Monte Carlo error",
        "band_low, band_high": _BAND,
        "out_of_bag": "Recurrence among the cases that a sample left out",
        "forecast": "Its expected Jaccard index in [a new study](how-it-works.md#the-forecast)",
        "forecast_low, forecast_error": "A lower bound for that index, and the Monte Carlo error",
        "verdict": "The word for its forecast, or [void](results.md#read-this-first)",
        "group, grade": "Its [group and that group's grade](how-it-works.md#the-gap-test)",
        "separated, no_gap_to": "Whether it is alone in its group, or else its closest in that",
        "recurrence_without_failures, fits_counted": "Without failed fits; and the fits that count",
        "dissolved, recovered": "The share of refits with an index of at most 0.5, and over 0.75",
        "matched_jaccard, matched_jaccard_*": "With its one-to-one match: mean, sd and range",
        "matched_size_*": "The size of that match",
        "own_support, unresolved": "Its cases' support from itself, and from noise or failed fits",
        "partner, partner_support": "The other cluster that gives the most support, and how much",
        "coassociation": "How often two of its cases are together",
        "fate_*": "The share of refits that keep, merge, split, dissolve or shift it",
        "purity, purity_label, purity_cases": "Its commonest known label's share, name and base",
    }),
    "groups": ("group", False, {
        "group, clusters, size": "Its number by size, its clusters as 1+5, and its cases",
        "grade": "Its weakest gap to another group: distinct, likely, untested, or none if alone",
    }),
    "cases": ("case", False, {
        "case, cluster": "Its id, and its reference label",
        "name": _LASTING,
        "forecast": "The [chance](how-it-works.md#the-forecast) that a new study places it alike",
        "sureness": "sure, fairly sure or unsure",
        "own_support, support_*": "The share of its companions from its own, and each, cluster",
        "unresolved": "The share from noise or failed fits",
        "membership_*": "How strongly the refits place it in each cluster",
        "times_drawn": "The headline fits that drew it",
        "variance_*": "The components of its being with each other case",
    }),
    "fits": ("sample and start", False, {
        "sample, start": "Their numbers, from 0",
        **_FIT,
        "matched_jaccard_*": "The same with the one-to-one match, on all cases",
        "unmatched": "Its clusters that match none of the reference's",
        "outlying_sample, extreme_start": "Whether the sample, or the start, is far from the rest",
        "pair_disagreement, matched_agreement, ari, variation_of_information, noise_fraction, "
        "n_clusters": "Its scores; see [the statistics](statistics.md). Your own follow",
    }),
    "overall": ("evaluation set", True, {
        "cases, noise": "All cases, and those in no cluster",
        "successful_headline_fits, mean_unmatched": "Their number, and their unmatched clusters",
        "count_low, count_high": "The range of the number of clusters that they found",
        "within, between, contrast": "Co-association within and between clusters; the difference",
        "partners": "The other samples that each was compared with",
        "spread_in_top_tenth": "The share of the variance that a tenth of the samples carry",
        "starts_worth_running": "The starts that get nine tenths of what more starts can",
        "ambiguous_pairs": "With `--consensus`, the share of pairs between 0.1 and 0.9",
        "missed": "The share of samples in which every start missed a better solution",
        "disagreement_best_known": "Between the best-known fits of two samples",
        "disagreement_all_cases": "Between two starts on all cases",
        "cause": "data, optimiser, both, unknown, or none if hardly anything wobbles",
        "share_optimiser": "The share of single starts' wobble that the best-known fits remove",
    }),
    "scores": ("score", True, {
        "score": "Its name",
        "mean, sd, min, max, distinct_values": "Over the fits",
    }),
    "cluster_pairs": ("pair of clusters", True, {
        "cluster, other": "Their labels",
        "gap": "The evidence for a gap: distinct, likely, none or untested",
        "gap_score": "[Its score](how-it-works.md#the-gap-test), and infinity if they do not touch",
        "support": "What the first one's cases get from the other",
        "coassociation": "How often a case of each is together",
    }),
    "features": ("cluster and feature", True, {
        "cluster, feature, level": "For a category, there is a row for each level",
        "reference, mean": "The mean or share in the reference, and over the matched refits",
        "band_low, band_high": _BAND,
    }),
    "starts": ("number of starts", True, {
        "starts": "How many the best is kept of",
        "gain, gain_margin": "How far the total falls from one start, and its 95% margin",
    }),
    "pairs": ("pair named by `--pair`", True, {
        "first, second": "Their ids",
        "coassociation, together": "Among headline fits that drew both, and among all fits",
    }),
    "batches": ("batch or stratum", True, {
        "batch, cases": "Its name and size",
        "size_*, recurrence_*": "Of each cluster, among its cases alone",
    }),
    "solutions": ("solution", False, {
        "solution, k, family": "Its rank from 0, and its model",
        "objective, log_likelihood, criterion": "The objective, its sum over cases, and BIC or ICL",
        "reached": "The searches that ended at it",
        "disagreement": "The share of pairs on which it differs from the reference",
        "suspect": "Whether it may owe its objective to a few cases",
        "plain, challenger": "Whether plain starts lead to it; whether samples are fitted from it",
        "size_*, fate_*": "Its clusters' sizes, and what becomes of each reference cluster",
    }),
    "challengers": ("sample and solution", False, {
        "sample, solution": "Their numbers. A headline challenger overrules the start in `fits`",
        **_FIT,
        "pair_disagreement": "With the reference",
    }),
    "refit_solutions": ("kind of refit", False, {
        "share, fits": "Its share of the headline fits, and how many were examined",
        "disagreement, clusters": "With the reference; and its number of clusters",
    }),
    "models": ("K and covariance family", False, {
        "k, family, degenerate": "The model, and whether its best start was degenerate",
        "criterion, plain_criterion": "BIC or ICL, after and before the search",
        "wins": "With `--reselect`, the samples that chose it",
        "log_likelihood, parameters, aic, bic, adjusted_bic": (
            "See [the fit table](afterwards.md#the-mixture-and-its-fit)"
        ),
        "entropy, smallest, lrt_p": "The same, for the reference's family",
        "setting": "In a sweep that selects no model, the setting",
    }),
    "sweep": ("setting", False, {
        "setting": "Its name. Each swept parameter has a column too",
        "n_clusters, message": "Its reference's clusters, or why the fit failed",
        "recurrence, recurrence_error": "The mean by cluster size, and its Monte Carlo error",
        "lowest_forecast, lowest_recurrence, weakest_verdict": "Of its weakest cluster",
        "separated, cause, bic": "See [the table](results.md#a-sweeps-table)",
        "silhouette, ambiguous_pairs": "See [the table](results.md#a-sweeps-table)",
        "groups, grade": "How many groups it has; distinct, likely, repeatable or none",
        "holds, recommended": "Whether it shows groups, and whether the rule names it",
        "agreement": "The adjusted Rand index of its groups, or clusters, with the named setting's",
        "fits_*": "The refits with each status, with those of null data",
        "null_sets, null_recurrence, null_low, null_high": "Their number, mean and middle 90%",
        "p_value, p_adjusted": "Against the null, and allowing for the number of settings",
        "pac, area, delta_area": "With `--consensus`, from the CDF",
    }),
    "agreement": ("pair of settings", False, {
        "setting, other, ari": "Their names, and the adjusted Rand index of their references",
    }),
    "tree": ("cluster of a setting", False, {
        "setting, cluster, size, forecast, recurrence, verdict, separated": "As in its `clusters`",
        "parent, from_parent": "The cluster one step coarser that gives it most cases; its share",
        "persists, found_at": "How many settings have it too, and which",
    }),
    "sensitivity": ("[choice](afterwards.md#your-own-choices) and cluster", False, {
        "choice, cluster, jaccard": "The cluster's best Jaccard index in that alternative",
        "survives": "Whether that is 0.75 or more, or within its band; missing if it is not judged",
        "fate, partner": "What becomes of it, and the other cluster with most cases in its match",
        "disagreement": "The share of pairs of cases on which the alternative and the study differ",
    }),
    "dependence": ("feature and cluster", False, {
        "feature, choice": "The feature, and the choice that leaves it out, alone or in a block",
        "cluster, jaccard, depends": "As in `sensitivity`; it depends if it does not survive",
    }),
    "consensus": ("chosen case", False, {
        "case, cluster, consensus": "Its id, its reference label, and its consensus class",
        "position": "Its place in the heatmap",
        "item_consensus_*": "Its mean consensus with the other cases of each class",
    }),
    "consensus_classes": ("consensus class", False, {
        "consensus, size": "Its number and its cases",
        "cluster_consensus": "The mean consensus of its pairs",
    }),
    "consensus_cdf": ("setting and hundredth", False, {
        "setting, index, cdf": "The share of pairs with at most that consensus",
    }),
    "consensus_matrix": ("case, of at most 2,000", False, {
        "case, with_*": "Its consensus with each other case. Only exported",
    }),
    "aligned_labels": ("case", False, {
        "case, sample_*": "Its label in each headline fit, as `result.aligned_labels()` gives it",
    }),
    "design": ('line of "What ran"', False, {
        "part, account": "What the figures hold for. Only exported",
    }),
}  # fmt: skip
