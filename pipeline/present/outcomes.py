"""In words: the effects on an outcome, and what they are effects between."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jostle.pipeline.present.verdict.merging import merging
from jostle.pipeline.present.verdict.page import Grid, Section, numbers
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.storage.wording import count, listed


def subject(outcome: str | None, adjust: Sequence[str]) -> str:
    """What follows the measure's name. There is no `outcome` if covariates predict the class."""
    about = "of being in each cluster, for one unit more of a covariate"
    about = about if outcome is None else f"of {outcome}"
    return about + (f", adjusted for {', '.join(adjust)}" if adjust else "")


def effects(
    run: Stored, table: pd.DataFrame, about: str, cases: int, by_design: bool, obstacle: str
) -> Section:
    """`table` is what `Result.outcome` gives, and `about` names the columns."""
    stored = run.evaluation(ORIGINAL)
    against = next(name for name in stored.clusters if name not in set(table["cluster"]))
    measure = table["measure"].iloc[0]
    lead = f"The {measure} {about}, against cluster {against}, with its 95% interval."
    everyone = len(stored["reference"])
    if cases < everyone:
        lead += f" It rests on {cases:,} of {count(everyone, 'case')}; the rest lack a value."
    columns = {"cluster": list(map(str, table["cluster"]))}
    for name in (each for each in ("variable", "level") if each in table):
        if table[name].notna().any():
            columns[name] = list(table[name].fillna(""))
    names = list(columns)
    is_latent = bool((table["between"] == "classes").all())
    if is_latent:
        columns["between the classes"] = _cells(table, "estimate", "low", "high", "no claim")
    title = "as assigned" if is_latent else measure
    columns[title] = _cells(
        table, "assigned", "assigned_low", "assigned_high", "cannot be estimated"
    )
    meaning = " ".join(_meaning(run, table, is_latent, by_design, obstacle))
    grid = Grid(columns, list(columns), name=f"{measure} {about}", saved=Grid(columns, names))
    return Section("Outcome", [*merging(run), lead, grid, meaning])


def _cells(table: pd.DataFrame, estimate: str, low: str, high: str, absent: str) -> list[str]:
    def spell(value: float) -> str:
        return f"{value:,.0f}" if 1_000 <= abs(value) < 1e9 else f"{value:#.3g}".rstrip(".")

    def cell(value: float, least: float, most: float) -> str:
        if np.isnan(value):
            return absent
        bounds = "no interval" if np.isnan(least) else f"{spell(least)} to {spell(most)}"
        return f"{spell(value)} ({bounds})"

    return list(map(cell, table[estimate], table[low], table[high]))


def _meaning(
    run: Stored, table: pd.DataFrame, is_latent: bool, by_design: bool, obstacle: str
) -> Iterator[str]:
    if is_latent and table["estimate"].notna().any():
        yield (
            "The effect between the classes is corrected for misclassification inside every refit "
            "(BCH weights)."
        )
    if is_latent:
        if obstacle:
            yield f"Where nothing is claimed of the classes, it is because {obstacle}."
        yield "As assigned, it is only between these clusters, with their labels taken as known."
    else:
        yield "The effect is between these clusters as assigned, not between any types behind them."
        if obstacle:
            yield f"It is not corrected for misclassification, since {obstacle}."
    if by_design:
        design = run.root.design
        honoured = {
            "subjects": design.groups,
            "strata": run.store.has("inputs", "strata"),
            "weights": design.chosen.weights == "survey",
        }
        yield f"The intervals allow for the {listed(name for name, on in honoured.items() if on)}."


def survival(curves: pd.DataFrame) -> Section:
    """`curves` is what `Result.survival` gives."""
    rows: list[Any] = []
    for cluster, own in curves.groupby("cluster", sort=False):
        median = own["time"][own["survival"] <= 0.5 + 1e-12].min()
        rows.append((cluster, own["at_risk"].iloc[0], own["events"].sum(), median))
    names, cases, events, medians = zip(*rows, strict=True)
    columns = {
        "cluster": list(map(str, names)),
        "cases": numbers(cases, ","),
        "events": numbers(events, ","),
        "median time": ["not reached" if pd.isna(each) else f"{each:,.6g}" for each in medians],
    }
    return Section("Kaplan-Meier, as assigned", [Grid(columns, words=("cluster",))])
