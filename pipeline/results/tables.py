"""The stored summaries as tidy tables, for `Result.table`, exports and the terminal alike."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from jostle.pipeline.results.stored import EvaluationSet, Stored
from jostle.storage.store.cube import ORIGINAL
from jostle.tasks.arrays import Array, known_mean, known_quantiles, ratio
from jostle.tasks.statistics.marks import BAND, SOURCES, word_for


def _grid(**axes: Array) -> dict[str, Array]:
    """Columns that list every combination, with the last axis changing fastest."""
    places = np.indices([len(values) for values in axes.values()]).reshape(len(axes), -1)
    return {name: values[at] for (name, values), at in zip(axes.items(), places, strict=True)}


def _spread(prefix: str, names: Any, values: Array) -> dict[str, Array]:
    """A column for each place on the last axis."""
    return {f"{prefix}{name}": values[..., place].ravel() for place, name in enumerate(names)}


def variances(found: EvaluationSet, prefix: str) -> dict[str, Array]:
    """A column for each component, and one for their total."""
    return _spread("", SOURCES, found[f"{prefix}_variance"]) | {
        "total": found[f"{prefix}_total"].ravel()
    }


def _components(found: EvaluationSet, prefix: str) -> dict[str, Array]:
    """Estimates and intervals, and standard deviations and shares where they exist."""
    variance, bounds = found[f"{prefix}_variance"], found[f"{prefix}_variance_interval"]
    total = found[f"{prefix}_total"]
    parts = {source: (variance[..., i], bounds[..., i, :]) for i, source in enumerate(SOURCES)}
    columns = {}
    for name, (estimate, interval) in (
        parts | {"total": (total, found[f"{prefix}_total_interval"])}
    ).items():
        columns[name] = estimate.ravel()
        columns |= _spread(f"{name}_", ("low", "high"), interval)
        columns[f"{name}_sd"] = np.sqrt(np.where(estimate >= 0, estimate, np.nan)).ravel()
    shares = np.where(variance[..., :1] >= 0, ratio(variance, total[..., None]), np.nan)
    columns |= _spread("share_", SOURCES, shares)
    if f"{prefix}_reml" in found:
        columns |= _spread("reml_", SOURCES, found[f"{prefix}_reml"])
    return columns


def clusters(run: Stored, name: str) -> pd.DataFrame:
    found = run.evaluation(name)
    support = found["cluster_support"]
    others = np.nan_to_num(np.where(np.eye(len(support)), 0, support))
    partner = others.argmax(axis=1) if len(others) else np.zeros(0, dtype=int)
    traded = others.max(axis=1, initial=0)
    columns: dict[str, Any] = {
        "cluster": found.clusters,
        "size": found["size"],
        "recurrence": found["recurrence"],
        **_spread("band_", ("low", "high"), found["recurrence_band"]),
        "verdict": [word_for(value) for value in found["recurrence"]],
        "matched_jaccard": found["jaccard_summary"][:, 0],
        **_spread("matched_jaccard_", ("sd", "min", "max"), found["jaccard_summary"][:, 1:]),
        **_spread("matched_size_", ("mean", "sd", "min", "max"), found["size_summary"]),
    }
    for variable in (
        "recurrence_error",
        "recurrence_without_failures",
        "fits_counted",
        "dissolved",
        "recovered",
    ):
        columns[variable] = found[variable]
    columns |= {
        "own_support": np.diagonal(support),
        "unresolved": 1 - support.sum(axis=1),
        "partner": pd.Series(found.clusters[partner]).convert_dtypes().where(traded > 0),
        "partner_support": traded,
        "coassociation": np.diagonal(found["coassociation"]),
        **_spread("fate_", found["outcome"], found["fate_share"]),
        **{f"jaccard_{key}": value for key, value in _components(found, "jaccard").items()},
    }
    if "purity" in found:
        columns |= {key: found[key] for key in ("purity", "purity_label", "purity_cases")}
    return pd.DataFrame(columns)


def cases(run: Stored, name: str) -> pd.DataFrame:
    found = run.evaluation(name)
    return pd.DataFrame(
        {
            "case": found["case"],
            "cluster": found.called(found["reference"]),
            **{key: found[key] for key in ("own_support", "unresolved", "times_drawn")},
            **{f"variance_{key}": value for key, value in variances(found, "case").items()},
            **_spread("support_", found.clusters, found["support"]),
            **_spread("membership_", found.clusters, found["membership"]),
        }
    )


def fits(run: Stored, name: str) -> pd.DataFrame:
    found = run.evaluation(name)
    kept = ("status", "headline", "objective", "n_iter", "message", "chosen_k", "chosen_family")
    columns = _grid(sample=run.fits["sample"], start=run.fits["start"])
    columns |= {key: run.fits[key].ravel() for key in kept if key in run.fits}
    columns |= {
        "unmatched": found["unmatched"].ravel(),
        "outlying_sample": found["outlying_sample"].repeat(run.root["starts"]),
        "extreme_start": found["extreme_start"].ravel(),
        **_spread("best_jaccard_", found.clusters, found["best_jaccard"]),
        **_spread("matched_jaccard_", found.clusters, found["matched_jaccard"]),
    }
    scores = _spread("", found["score"], np.moveaxis(found["scores"], 0, 2))
    return pd.DataFrame(
        columns | {f"score_{k}" if k in columns else k: v for k, v in scores.items()}
    )


def overall(run: Stored, name: str) -> pd.DataFrame:
    found = run.evaluation(name)
    successful = run.fits["headline"] & ~np.isnan(found["unmatched"])
    row: dict[str, Any] = {
        "cases": len(found["reference"]),
        "noise": (found["reference"] < 0).sum(),
        "successful_headline_fits": successful.sum(),
        "mean_unmatched": found["unmatched"][successful].mean(),
        **_spread("count_", ("low", "high"), found["count_interval"]),
        **{
            key: found[key].item()
            for key in ("within", "between", "contrast", "partners", "spread_in_top_tenth")
        },
        **_components(found, "pair"),
    }
    if "starts_worth_running" in found:
        row["starts_worth_running"] = found["starts_worth_running"].item()
    if name == ORIGINAL and "ambiguous" in run.consensus:
        row["ambiguous_pairs"] = run.consensus["ambiguous"].item()
    return pd.DataFrame(row)


def scores(run: Stored, name: str) -> pd.DataFrame:
    found = run.evaluation(name)
    columns = {"score": found["score"], **_spread("", found["statistic"], found["score_summary"])}
    return pd.DataFrame(
        columns | {"distinct_values": found["distinct_values"]} | _components(found, "score")
    )


def cluster_pairs(run: Stored, name: str) -> pd.DataFrame:
    found = run.evaluation(name)
    columns = _grid(cluster=found.clusters, other=found.clusters)
    columns |= {
        "support": found["cluster_support"].ravel(),
        "coassociation": found["coassociation"].ravel(),
    }
    return pd.DataFrame(columns | variances(found, "cluster"))


def features(run: Stored, name: str) -> pd.DataFrame | None:
    if "feature_mean" not in (found := run.evaluation(name)):
        return None
    columns = _grid(cluster=found.clusters, feature=found["feature"])
    columns |= {
        "reference": found["feature_reference"].ravel(),
        "mean": found["feature_mean"].ravel(),
    }
    columns |= _spread("band_", ("low", "high"), found["feature_band"])
    return pd.DataFrame(columns | _components(found, "feature"))


def starts(run: Stored, name: str) -> pd.DataFrame | None:
    if "best_of" not in (found := run.evaluation(name)):
        return None
    columns = {"starts": found["best_of"], "total": found["best_of_total"]}
    columns |= _spread("", SOURCES, found["best_of_variance"])
    gain = found["best_of_total"][0] - found["best_of_total"]
    return pd.DataFrame(columns | {"gain": gain, "gain_margin": found["best_of_gain_margin"]})


def pairs(run: Stored, name: str) -> pd.DataFrame | None:
    if "together" not in (found := run.evaluation(name)):
        return None
    columns = {"first": found["pair_first"], "second": found["pair_second"]}
    columns["coassociation"] = found["pair_coassociation"]
    columns["together"] = known_mean(found["together"].reshape(-1, len(found["pair_first"])))
    return pd.DataFrame(columns | _components(found, "together"))


def batches(run: Stored, name: str) -> pd.DataFrame | None:
    if "batch" not in (found := run.evaluation(name)):
        return None
    columns = {"batch": found["batch"], "cases": found["batch_cases"]}
    columns |= variances(found, "batch")
    columns |= _spread("size_", found.clusters, found["batch_size"])
    return pd.DataFrame(columns | _spread("recurrence_", found.clusters, found["batch_recurrence"]))


def models(run: Stored) -> pd.DataFrame | None:
    """The reference's table of criteria, and under reselection how often each model won."""
    parts = []
    if "criterion" in (found := run.reference):
        columns = _grid(k=found["k"], family=found["family"])
        columns |= {key: found[key].ravel() for key in ("criterion", "degenerate")}
        parts.append(pd.DataFrame(columns).set_index(["k", "family"]))
    if "chosen_k" in run.fits:
        won = run.fits["headline"] & (run.fits["chosen_k"] > 0)
        winners = pd.DataFrame(
            {"k": run.fits["chosen_k"][won], "family": run.fits["chosen_family"][won]}
        )
        parts.append(winners.value_counts().to_frame("wins"))
    if not parts:
        return None
    table = pd.concat(parts, axis=1).sort_index().reset_index()
    return table.fillna({"wins": 0}).astype({"wins": int}) if "wins" in table else table


def sweep(run: Stored) -> pd.DataFrame | None:
    if not run.has_sweep:
        return None
    found = run.sweep
    observed = ("n_clusters", "recurrence", "recurrence_error", "lowest_recurrence", "message")
    columns = {"setting": found["setting"], **{key: found[key][:, 0] for key in observed}}
    columns |= _spread("fits_", found["status"], found["fit_counts"].sum(axis=1))
    if (null := found["recurrence"][:, 1:].T).size:
        columns |= {"null_sets": (~np.isnan(null)).sum(axis=0), "null_recurrence": known_mean(null)}
        columns |= _spread("null_", ("low", "high"), known_quantiles(null, BAND))
        columns["p_value"] = found["p_value"]
    return pd.DataFrame(columns)


def consensus(run: Stored) -> pd.DataFrame | None:
    if "partition" not in (found := run.consensus):
        return None
    original = run.evaluation(ORIGINAL)
    reference = original["reference"][
        pd.Index(original["case"]).get_indexer(pd.Index(found["case"]))
    ]
    return pd.DataFrame(
        {
            "case": found["case"],
            "cluster": original.called(reference),
            "consensus": found["partition"],
        }
    )


OF_SET: dict[str, Callable[[Stored, str], pd.DataFrame | None]] = {
    each.__name__: each
    for each in (
        clusters,
        cases,
        fits,
        overall,
        scores,
        cluster_pairs,
        features,
        starts,
        pairs,
        batches,
    )
}
OF_RUN: dict[str, Callable[[Stored], pd.DataFrame | None]] = {
    each.__name__: each for each in (models, sweep, consensus)
}
