"""The analysis beyond one model: selection, and the null reference."""

import numpy as np

from jostle.pipeline.present.verdict.page import Grid, Section, model_words, numbers, spans
from jostle.pipeline.results import models, sweeps, tables
from jostle.pipeline.results.choice import place_of
from jostle.pipeline.results.stored import Stored
from jostle.pipeline.results.voided import voided
from jostle.storage.store import ORIGINAL
from jostle.storage.wording import count, listed
from jostle.tasks.statistics.marks import LEVEL
from jostle.tasks.status import STATUSES

NULL_WORDS = {
    "unimodal": "with each feature's skew and tails but one mode",
    "gaussian": "from one Gaussian with the table's mean and covariance",
}


def selection(run: Stored) -> Section:
    table = models.selection(run)
    if table is None:
        return Section("")
    criterion = run.criterion
    items: list[str | Grid] = []
    choice = run.origin.choice
    if choice:
        held = "" if "wins" in table else "; the refits hold that fixed"
        searched = ", after a search of the leading ones" if "plain_criterion" in table else ""
        items.append(
            f"On all cases, {criterion} chose {model_words(choice.k, choice.family)} "
            f"among {count(int(table['criterion'].notna().sum()), 'model')}{searched}{held}."
        )
        low = table["k"].min()
        high = table["k"].max()
        if low < high and choice.k > 1 and choice.k in (low, high):
            items.append("That K is at the edge of the range; try a wider one.")
    if "wins" in table:
        won = table[table["wins"] > 0].sort_values("wins", ascending=False, kind="stable")
        items.append(f"The selection by {criterion} was repeated in every sample:")
        columns = {
            "K": numbers(won["k"], "d"),
            "family": list(won["family"]),
            "samples won": numbers(won["wins"], ","),
            "share": numbers(won["wins"] / won["wins"].sum(), ".0%"),
        }
        items.append(Grid(columns, words=("family",)))
        unmatched = tables.overall(run, ORIGINAL)["mean_unmatched"].item()
        items.append(f"Clusters that match none of the reference's: {unmatched:.2f} a sample.")
    return Section("Model selection", items)


def fit_table(run: Stored) -> Section:
    """Of the reference's covariance family. The exports have the others."""
    table = models.models(run)
    if table is None or "bic" not in table:
        return Section("")
    table = table[table["smallest"].notna()]
    by_setting = "setting" in table and table["k"].duplicated().any()
    columns = {
        "setting" if by_setting else "K": list(map(str, table["setting" if by_setting else "k"])),
        "log-likelihood": numbers(table["log_likelihood"], ",.2f"),
        "parameters": numbers(table["parameters"], ","),
        "AIC": numbers(table["aic"], ",.1f"),
        "BIC": numbers(table["bic"], ",.1f"),
        "adjusted BIC": numbers(table["adjusted_bic"], ",.1f"),
        "entropy": numbers(table["entropy"]),
        "smallest": numbers(
            table["smallest"].where(table["smallest"] * _cases(run) >= run.fewest_shown), ".1%"
        ),
    }
    words = "Lower criteria are better. The smallest class counts each case in its likeliest."
    if run.root.design.rescales:
        words += " The likelihood is of the features before scaling."
    tables_drawn = models.simulated_tables(run)
    if tables_drawn:
        columns["LRT p"] = numbers(table["lrt_p"], ".3f")
        words += (
            f" Each p is against one class fewer, from {count(tables_drawn, 'simulated table')}."
        )
    degenerate = table["k"][table["degenerate"]]
    if len(degenerate):
        words += f" The fit is degenerate at K = {listed(degenerate)}, so its figures mean little."
    return Section("Fit", [Grid(columns, words=("setting",)), words])


def _cases(run: Stored) -> int:
    return len(run.evaluation(ORIGINAL)["reference"])


def null(run: Stored) -> Section:
    """With a sweep, its table has the figures."""
    table = sweeps.sweep(run.swept)
    if table is None or not run.swept.grid.nulls:
        return Section("")
    if run.swept.grid.parameter:
        return Section("Null reference", on_null(run))
    columns = {
        "clusters": numbers(table["n_clusters"], "d"),
        "mean recurrence": numbers(table["recurrence"], ".3f"),
        "error": numbers(table["recurrence_error"], ".3f"),
        "weakest": numbers(table["lowest_recurrence"]),
        "null": numbers(table["null_recurrence"], ".3f"),
        "null band": spans(table["null_low"], table["null_high"]),
        "p": numbers(table["p_value"], ".3f"),
    }
    counts = ", ".join(f"{table[f'fits_{word}'].sum():,} {word}" for word in STATUSES)
    items: list[str | Grid] = [
        Grid(columns),
        f"The mean is weighted by cluster size. Fits: {counts}.",
        *(f"The fit failed: {message}" for message in table["message"] if message),
        *on_null(run),
    ]
    if run.origin.given or run.study.reselect:
        items.append(
            "Each data set fits a reference of its own and holds its model fixed, unlike the "
            "clusters above."
        )
    return Section("Null reference", items)


def on_null(run: Stored) -> list[str]:
    """How the setting in question fares against the null, if that was run."""
    table = sweeps.sweep(run.swept)
    if table is None or "p_value" not in table:
        return []
    trials = run.swept.grid
    row = table.iloc[place_of(run)]
    where = f" at {sweeps.title_of(run.swept, place_of(run))}" if trials.parameter else ""
    sets = int(row["null_sets"])
    p = row["p_adjusted"]
    if np.isnan(p):
        return [f"There is no comparison with the null{where}, since the reference fits failed."]
    null = f"{count(sets, 'data set')} {NULL_WORDS[trials.null_model]}"
    shown = f"{'adjusted ' if trials.parameter else ''}p = {p:.2g}"
    more = f"The clusters{where} recur more than those of {null}"
    if p > max(LEVEL, 1 / (1 + sets)):
        return [
            f"The clusters{where} do not clearly recur more than those of {null} ({shown}), so "
            "their stability is no evidence of structure."
        ]
    if voided(run).any():
        return [f"{more}, but that is no evidence of groups while the verdict is void."]
    if p > LEVEL:
        return [f"{more}, but {shown}; it takes 19 to reach {LEVEL}."]
    if trials.null_model == "gaussian":
        return [
            f"{more} ({shown}), so the table is unlike one Gaussian. Skew or heavy tails alone can "
            "do that; --null-model unimodal allows for them."
        ]
    return [f"{more} ({shown}), so skew and heavy tails do not explain them."]
