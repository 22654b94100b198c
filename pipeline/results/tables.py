"""The stored summaries as tidy tables, for `Result.table`, exports and the terminal alike."""

from typing import Any

import numpy as np
import pandas as pd

from jostle.pipeline.results import forecast, groups
from jostle.pipeline.results.stored import EvaluationSet, Group, Stored
from jostle.pipeline.results.voided import voided
from jostle.storage.store import COMMON, ORIGINAL
from jostle.storage.store.variables import CHALLENGERS, STATISTICS
from jostle.tasks.arrays import Array, known_mean, ratio
from jostle.tasks.statistics.marks import (
    FEWEST_CASES,
    HOLDING,
    NO_WOBBLE,
    NOT_MEASURED,
    ONLY_LABELLED,
    REPEATABLE,
    SOURCES,
    TOO_SMALL,
    UNGRADED,
    VOID,
    cause_for,
    word_for,
)

STILL = 0.005
"""If single starts disagree on a smaller share of the pairs, no cause is named."""

_FORECASTS = ("forecast", "forecast_low", "forecast_error")
_OF_FITS = ("status", "headline", "objective", "n_iter", "message", "chosen_k", "chosen_family")


def combinations(**axes: Array) -> dict[str, Array]:
    """Columns that list every combination, with the last axis changing fastest."""
    places = np.indices([len(values) for values in axes.values()]).reshape(len(axes), -1)
    return {name: values[at] for (name, values), at in zip(axes.items(), places, strict=True)}


def spread(prefix: str, names: Any, values: Array) -> dict[str, Array]:
    """A column for each place on the last axis."""
    return {f"{prefix}{name}": values[..., place].ravel() for place, name in enumerate(names)}


def _declared(stored: EvaluationSet, table: str) -> dict[str, Array]:
    """The columns that statistics add to a table, where the store has them."""
    names = (name for each in STATISTICS.values() for name in each.columns.get(table, ()))
    return {name: stored[name].ravel() for name in names if name in stored}


def variances(stored: EvaluationSet, prefix: str) -> dict[str, Array]:
    """A column for each component, and one for their total."""
    return spread("", SOURCES, stored[f"{prefix}_variance"]) | {
        "total": stored[f"{prefix}_total"].ravel()
    }


def _components(stored: EvaluationSet, prefix: str) -> dict[str, Array]:
    """Estimates and intervals, and standard deviations and shares where they exist."""
    variance = stored[f"{prefix}_variance"]
    bounds = stored[f"{prefix}_variance_interval"]
    total = stored[f"{prefix}_total"]
    parts = {source: (variance[..., i], bounds[..., i, :]) for i, source in enumerate(SOURCES)}
    columns = {}
    for name, (estimate, interval) in (
        parts | {"total": (total, stored[f"{prefix}_total_interval"])}
    ).items():
        columns[name] = estimate.ravel()
        columns |= spread(f"{name}_", ("low", "high"), interval)
        columns[f"{name}_sd"] = np.sqrt(np.where(estimate >= 0, estimate, np.nan)).ravel()
    shares = np.where(variance[..., :1] >= 0, ratio(variance, total[..., None]), np.nan)
    columns |= spread("share_", SOURCES, shares)
    if f"{prefix}_reml" in stored:
        columns |= spread("reml_", SOURCES, stored[f"{prefix}_reml"])
    return columns


def clusters(run: Stored, name: str) -> pd.DataFrame:
    stored = run.evaluation(name)
    support = stored["cluster_support"]
    others = np.nan_to_num(np.where(np.eye(len(support)), 0, support))
    partner = others.argmax(axis=1) if len(others) else np.zeros(0, dtype=int)
    traded = others.max(axis=1, initial=0)
    judged = _judged(run, name)
    columns: dict[str, Any] = {
        "cluster": stored.clusters,
        **({"clusters": run.root.merged.names} if run.root.merged else {}),
        "size": stored["size"],
        "recurrence": stored["recurrence"],
        **spread("band_", ("low", "high"), stored["recurrence_band"]),
        "verdict": judged["verdict"],
        "matched_jaccard": stored["jaccard_summary"][:, 0],
        **spread("matched_jaccard_", ("sd", "min", "max"), stored["jaccard_summary"][:, 1:]),
        **spread("matched_size_", ("mean", "sd", "min", "max"), stored["size_summary"]),
    }
    of_recurrence = ("recurrence_error", "recurrence_without_failures", "fits_counted")
    columns |= {key: stored[key] for key in (*of_recurrence, "dissolved", "recovered")}
    columns |= {
        "own_support": np.diagonal(support),
        "unresolved": 1 - support.sum(axis=1),
        "partner": pd.Series(stored.clusters[partner]).convert_dtypes().where(traded > 0),
        "partner_support": traded,
        "coassociation": np.diagonal(stored["coassociation"]),
        **spread("fate_", stored["outcome"], stored["fate_share"]),
        **{f"jaccard_{key}": value for key, value in _components(stored, "jaccard").items()},
    }
    columns["out_of_bag"] = judged["out_of_bag"]
    columns |= _declared(stored, "clusters") | _separation(run, name, columns["verdict"]) | judged
    return pd.DataFrame(columns | _lasting(run, np.arange(len(support))))


def _lasting(run: Stored, places: Array) -> dict[str, Any]:
    names = np.array([*(name for name, _ in run.root.lasting), None], dtype=object)
    return {"name": pd.array(names[places], dtype="string")} if run.root.lasting else {}


def is_clustered(name: str) -> bool:
    """Whether the fits saw the cases of this evaluation set."""
    return name in (ORIGINAL, COMMON)


def _judged(run: Stored, name: str) -> dict[str, Any]:
    """Each cluster's verdict, and the figures behind it."""
    stored = run.evaluation(name)
    blank = np.full(len(stored.clusters), np.nan)
    columns = dict.fromkeys(_FORECASTS, blank) | {"out_of_bag": blank}
    if not is_clustered(name):
        words = [ONLY_LABELLED if size else NOT_MEASURED for size in stored["size"]]
        return columns | {"verdict": words}
    columns |= forecast.of_clusters(run, name)
    # Where every case is scored, two are enough to come apart.
    fewest = FEWEST_CASES if name == ORIGINAL and run.share_drawn < 1 else 2
    fewest = max(fewest, run.fewest_shown)
    is_forecast = forecast.has_forecast(run)
    scores = columns["forecast"] if is_forecast else stored["recurrence"]
    words = [
        TOO_SMALL if 0 < size < fewest else VOID if void else word_for(score, is_forecast)
        for size, score, void in zip(stored["size"], scores, voided(run), strict=True)
    ]
    barred = np.isin(words, [TOO_SMALL, VOID])
    columns |= {key: np.where(barred, np.nan, columns[key]) for key in _FORECASTS}
    return columns | {"verdict": words}


def _separation(run: Stored, name: str, verdicts: list[str]) -> dict[str, Any]:
    """Gaps are tested on the input's cases, and say nothing of another set's."""
    grades = groups.group_grades(run)
    numbers = groups.group_numbers(run)
    alone = groups.separated(run)
    otherwise = [
        REPEATABLE if word in HOLDING and len(numbers) > 1 else UNGRADED for word in verdicts
    ]
    is_graded = alone.to_numpy(bool, na_value=False) & (np.array(verdicts) != VOID)
    columns = {
        "separated": alone,
        "no_gap_to": groups.no_gap_to(run),
        "group": pd.Series(numbers, dtype="Int64").where(alone.notna()),
        "grade": pd.Series(
            np.where(is_graded, np.array(grades)[numbers], otherwise), dtype="string"
        ),
    }
    return {key: each.where(np.full(len(each), name == ORIGINAL)) for key, each in columns.items()}


def cases(run: Stored, name: str) -> pd.DataFrame:
    stored = run.evaluation(name)
    return pd.DataFrame(
        {
            "case": stored["case"],
            "cluster": stored.called(stored["reference"]),
            **{key: stored[key] for key in ("own_support", "unresolved", "times_drawn")},
            **{f"variance_{key}": value for key, value in variances(stored, "case").items()},
            **spread("support_", stored.clusters, stored["support"]),
            **spread("membership_", stored.clusters, stored["membership"]),
            **_declared(stored, "cases"),
            **forecast.of_cases(run, stored["own_support"]),
            **_lasting(run, stored.places(stored["reference"])),
        }
    )


def fits(run: Stored, name: str) -> pd.DataFrame:
    stored = run.evaluation(name)
    columns = combinations(sample=run.fits["sample"], start=run.fits["start"])
    columns |= {key: run.fits[key].ravel() for key in _OF_FITS if key in run.fits}
    columns |= {
        "unmatched": stored["unmatched"].ravel(),
        "outlying_sample": stored["outlying_sample"].repeat(run.root.starts),
        "extreme_start": stored["extreme_start"].ravel(),
        **spread("best_jaccard_", stored.clusters, stored["best_jaccard"]),
        **spread("matched_jaccard_", stored.clusters, stored["matched_jaccard"]),
    }
    scores = spread("", stored["score"], np.moveaxis(stored["scores"], 0, 2))
    return pd.DataFrame(
        columns | {f"score_{k}" if k in columns else k: v for k, v in scores.items()}
    )


def overall(run: Stored, name: str) -> pd.DataFrame:
    stored = run.evaluation(name)
    unmatched = run.of_headline_fits("unmatched", name)
    successful = ~np.isnan(unmatched)
    row: dict[str, Any] = {
        "cases": len(stored["reference"]),
        "noise": (stored["reference"] < 0).sum(),
        "successful_headline_fits": successful.sum(),
        "mean_unmatched": unmatched[successful].mean(),
        **spread("count_", ("low", "high"), stored["count_interval"]),
        **{
            key: stored[key].item()
            for key in ("within", "between", "contrast", "partners", "spread_in_top_tenth")
        },
        **_components(stored, "pair"),
    }
    row |= _declared(stored, "overall")
    if name == ORIGINAL and "ambiguous" in run.consensus:
        row["ambiguous_pairs"] = run.consensus["ambiguous"].item()
    return pd.DataFrame(row | cause(run, name))


def cause(run: Stored, name: str) -> dict[str, Any]:
    """What a better optimiser would leave of the disagreement between single starts."""
    stored = run.evaluation(name)
    single = 2 * stored["pair_total"].item()
    challenged = "missed_sample" in stored
    known = np.nan
    if challenged:
        known = stored["disagreement_best_known"].item()
    elif "best_of" in stored:
        known = 2 * stored["best_of_total"][-1]
    # Without an objective, a better optimiser is one whose starts agree.
    left = 2 * stored["pair_variance"][0] if np.isnan(known) else known
    remaining = float(ratio(left, single))
    return {
        "missed": stored["missed_sample"].mean() if challenged else np.nan,
        "disagreement_best_known": known,
        "cause": NO_WOBBLE if single < STILL else cause_for(remaining, challenged),
        "share_optimiser": float(np.clip(1 - remaining, 0, 1)),
        "disagreement_all_cases": np.nan
        if run.origin.disagreement is None
        else run.origin.disagreement,
    }


def challengers(run: Stored, name: str) -> pd.DataFrame | None:
    if not run.root.challenged:
        return None
    names = run.evaluation(name)
    own = Group(run.store, CHALLENGERS + "fits")
    stored = Group(run.store, CHALLENGERS + names.path)
    columns = combinations(sample=own["sample"], solution=np.flatnonzero(run.search["challenger"]))
    columns |= {key: own[key].ravel() for key in _OF_FITS if key in own}
    columns |= spread("best_jaccard_", names.clusters, stored["best_jaccard"])
    return pd.DataFrame(columns | {"pair_disagreement": stored["scores"][0].ravel()})


def refit_solutions(run: Stored, name: str) -> pd.DataFrame | None:
    stored = run.evaluation(name)
    if "mode_share" not in stored:
        return None
    columns = {key: stored[f"mode_{key}"] for key in ("share", "disagreement", "clusters")}
    return pd.DataFrame(columns).assign(fits=stored["mode_fits"].item())


def solutions(run: Stored) -> pd.DataFrame | None:
    if not run.root.search or run.root.merged:
        return None
    search = run.search
    cases = len(run.search["plain_labels"])
    columns = {key: search[key] for key in ("solution", "k", "family", "objective")}
    columns["log_likelihood"] = np.where(
        search["family"] != "", cases * search["objective"], np.nan
    )
    if run.criterion:
        columns["criterion"] = -search["merit"]
    columns |= {k: search[k] for k in ("reached", "disagreement", "suspect", "plain", "challenger")}
    columns |= spread("size_", range(search["size"].shape[1]), search["size"])
    return pd.DataFrame(
        columns | spread("fate_", run.evaluation(ORIGINAL).clusters, search["fate"])
    )


def scores(run: Stored, name: str) -> pd.DataFrame:
    stored = run.evaluation(name)
    columns = {
        "score": stored["score"],
        **spread("", stored["statistic"], stored["score_summary"]),
    }
    return pd.DataFrame(
        columns | {"distinct_values": stored["distinct_values"]} | _components(stored, "score")
    )


def cluster_pairs(run: Stored, name: str) -> pd.DataFrame:
    stored = run.evaluation(name)
    columns = combinations(cluster=stored.clusters, other=stored.clusters)
    columns |= {
        "support": stored["cluster_support"].ravel(),
        "coassociation": stored["coassociation"].ravel(),
    }
    gaps: dict[str, Any] = {"gap_p": stored["gap_p"].ravel()} if "gap_p" in stored else {}
    if name == ORIGINAL:
        others = ~np.eye(len(stored.clusters), dtype=bool).ravel()
        words = pd.Series(groups.apart(run).ravel()).map(groups.PAIR_WORDS).astype("string")
        gaps |= {
            "gap": words.where(others),
            "gap_score": np.where(others, groups.scores(run).ravel(), np.nan),
        }
    return pd.DataFrame(
        columns | variances(stored, "cluster") | gaps | _declared(stored, "cluster_pairs")
    )


def features(run: Stored, name: str) -> pd.DataFrame | None:
    stored = run.evaluation(name)
    if "feature_mean" not in stored:
        return None
    means = _profile(stored, "feature", stored["feature"])
    if "level" not in stored:
        return means
    coded = stored["feature"][stored["level_feature"]]
    parts = [means[~means["feature"].isin(coded)]]
    if "category" in stored:
        shares = _profile(stored, "category", coded[stored["category"]])
        parts.append(
            shares.assign(level=np.resize(stored["level"][stored["category"]], len(shares)))
        )
    table = pd.concat(parts, ignore_index=True).reindex(
        columns=["cluster", "feature", "level", *means.columns[2:]]
    )
    place = {"cluster": pd.Index(stored.clusters), "feature": pd.Index(stored["feature"])}
    order = np.lexsort(
        [place[by].get_indexer(pd.Index(table[by])) for by in ("feature", "cluster")]
    )
    return table.iloc[order].reset_index(drop=True)


def _profile(stored: EvaluationSet, prefix: str, features: Array) -> pd.DataFrame:
    """Means of features, or shares of their levels."""
    columns = combinations(cluster=stored.clusters, feature=features)
    columns |= {key: stored[f"{prefix}_{key}"].ravel() for key in ("reference", "mean")}
    columns |= spread("band_", ("low", "high"), stored[f"{prefix}_band"])
    return pd.DataFrame(columns | _components(stored, prefix))


def starts(run: Stored, name: str) -> pd.DataFrame | None:
    stored = run.evaluation(name)
    if "best_of" not in stored:
        return None
    columns = {"starts": stored["best_of"], "total": stored["best_of_total"]}
    columns |= spread("", SOURCES, stored["best_of_variance"])
    gain = stored["best_of_total"][0] - stored["best_of_total"]
    return pd.DataFrame(columns | {"gain": gain, "gain_margin": stored["best_of_gain_margin"]})


def pairs(run: Stored, name: str) -> pd.DataFrame | None:
    stored = run.evaluation(name)
    if "together" not in stored:
        return None
    columns = {"first": stored["pair_first"], "second": stored["pair_second"]}
    columns["coassociation"] = stored["pair_coassociation"]
    columns["together"] = known_mean(stored["together"].reshape(-1, len(stored["pair_first"])))
    return pd.DataFrame(columns | _components(stored, "together"))


def batches(run: Stored, name: str) -> pd.DataFrame | None:
    stored = run.evaluation(name)
    if "batch" not in stored:
        return None
    columns = {"batch": stored["batch"], "cases": stored["batch_cases"]}
    columns |= variances(stored, "batch")
    columns |= spread("size_", stored.clusters, stored["batch_size"])
    return pd.DataFrame(
        columns | spread("recurrence_", stored.clusters, stored["batch_recurrence"])
    )
