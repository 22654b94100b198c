"""Where the wobble comes from: the all-pairs decomposition, in plain words."""

from typing import Any

import numpy as np

from jostle.pipeline.present.verdict.page import Grid, Section, number, percent, span
from jostle.pipeline.results import tables
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.storage.wording import count

NO_EVIDENCE = "no clear evidence of a sampling component"


def wobble(
    run: Stored, name: str = ORIGINAL, title: str = "Where the wobble comes from"
) -> Section:
    overall = tables.overall(run, name).iloc[0]
    amount, *reading = cause(run, overall)
    if not reading:
        return Section(title, [amount])
    items: list[str | Grid] = [amount, _grid(run, overall), *reading]
    if run.root.design.random_preprocessing and is_probed(run) and run.study.vary == "model":
        items.append(
            "The preprocessing has a seed, which changes between samples and so counts as sampling "
            'here; --vary pipeline (vary="pipeline") counts it as algorithmic.'
        )
    items += on_starts(run, name, overall)
    if overall.partners < run.usable_samples - 1:
        items.append(
            f"To save time, each sample was compared with {overall.partners:.0f} others, which "
            "adds no bias."
        )
    return Section(title, items)


def cause(run: Stored, overall: Any) -> list[str]:
    """How much the fits disagree and why, from a row of the table "overall"."""
    if np.isnan(overall.total) and np.isnan(overall.algorithmic):
        return ["With one usable fit there is nothing to compare."]
    return [_disagreement(run, overall), _reading(run, overall)]


def on_starts(run: Stored, name: str, overall: Any) -> list[str]:
    """Whether more starts would help, where that can be told."""
    if "starts_worth_running" in overall and run.root.starts > 1 and overall.total > 0:
        return [_starts(run, name, int(overall.starts_worth_running))]
    return []


def _disagreement(run: Stored, overall: Any) -> str:
    if np.isnan(overall.algorithmic):
        return (
            f"Fits on two samples disagree on {percent(2 * overall.total)} of the pairs of cases."
        )
    starts = (
        f"Two starts on one sample disagree on {percent(2 * overall.algorithmic)} of the pairs "
        "of cases"
    )
    if np.isnan(overall.total):
        return f"{starts}."
    return f"{starts}; fits on two samples disagree on {percent(2 * overall.total)}."


def is_probed(run: Stored) -> bool:
    """Whether the optimiser had anything random to vary."""
    return bool(run.root.design.random)


def _grid(run: Stored, overall: Any) -> Grid:
    names = {
        "sampling": "sampling (the data)",
        "algorithmic": "algorithmic (the optimiser)",
        "total": "total",
    }
    variances = [number(overall[key], ".3g") for key in names]
    if not is_probed(run):
        variances[1] = "not probed"
    columns = {
        "source": list(names.values()),
        "variance": variances,
        "95% interval": [
            span(overall[f"{key}_low"], overall[f"{key}_high"], ".2g") for key in names
        ],
        "share": [
            number(overall.share_sampling, ".0%"),
            number(overall.share_algorithmic, ".0%"),
            "",
        ],
    }
    return Grid(columns, words=("source",))


def _reading(run: Stored, overall: Any) -> str:
    if not is_probed(run):
        if run.root.design.random_preprocessing:
            return (
                "The algorithmic component is not probed. The total includes the preprocessing's "
                'seed, which changes between samples; --vary pipeline (vary="pipeline") '
                "separates it."
            )
        return "The algorithmic component is not probed: nothing in the method is random."
    if np.isnan(overall.algorithmic):
        return (
            "With one start a sample, the data and the optimiser cannot be separated; run two "
            "or more."
        )
    if np.isnan(overall.total):
        return "With one sample, there is no sampling component to estimate."
    if overall.total == 0:
        return "Every fit gave the same partition."
    if overall.algorithmic == 0:
        return "Starts on one sample always agreed, so all of it comes from the data."
    if overall.sampling <= 0 or overall.sampling_low <= 0:
        return f"There is {NO_EVIDENCE}."
    if overall.share_sampling > 2 / 3:
        return "Most of it comes from the data."
    if overall.share_algorithmic > 2 / 3:
        return "Most of it comes from the optimiser."
    return "The data and the optimiser both matter."


def _starts(run: Stored, name: str, worth: int) -> str:
    total = run.evaluation(name)["best_of_total"]
    change = f"from {percent(2 * total[0])} to {percent(2 * total[worth - 1 if worth > 1 else -1])}"
    if worth == 1:
        return (
            f"More starts would not clearly help: keeping the best of {len(total)} takes the "
            f"disagreement between samples {change}."
        )
    more = f"; it is still falling, so try more than {worth}" if worth == len(total) else ""
    return (
        f"It pays to keep the best of {count(worth, 'start')}: that takes the disagreement between "
        f"samples {change}{more}."
    )
