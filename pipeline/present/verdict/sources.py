"""Where the wobble comes from: the all-pairs decomposition, in plain words."""

from typing import Any

import numpy as np

from jostle.pipeline.present.verdict.page import Grid, Section, number, percent, span
from jostle.pipeline.results import tables
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.storage.wording import count
from jostle.tasks.statistics.marks import BOTH, DATA, NO_WOBBLE, OPTIMISER, UNKNOWN

NO_EVIDENCE = "no clear evidence of a sampling component"
_CAUSES = {
    DATA: "most of the wobble comes from the data",
    OPTIMISER: "most of the wobble comes from the optimiser",
    BOTH: "the data and the optimiser both matter",
    NO_WOBBLE: "there is hardly any wobble",
    UNKNOWN: "its cause is not known",
}
_NO_OBJECTIVE = (
    "These fits have no objective to keep the best start by. The remedy is to pool them, as "
    "--consensus (consensus=True) does."
)


def wobble(
    run: Stored, name: str = ORIGINAL, title: str = "Where the wobble comes from", full: bool = True
) -> Section:
    overall = tables.overall(run, name).iloc[0]
    amount, *reading = _in_pairs(run, overall)
    if not reading:
        return Section(title, [amount])
    items: list[str | Grid] = (
        [amount, _grid(run, overall), *reading] if full else [" ".join([amount, *reading])]
    )
    if run.seed_matters and is_probed(run) and run.study.vary == "model":
        items.append(
            "The preprocessing has a seed, which changes between samples and so counts as sampling "
            'here; --vary pipeline (vary="pipeline") counts it as algorithmic.'
        )
    items += on_starts(run, name, overall)
    if full and overall.partners < run.usable_samples - 1:
        items.append(
            f"To save time, each sample was compared with {overall.partners:.0f} others, which "
            "adds no bias."
        )
    return Section(title, items)


def _in_pairs(run: Stored, overall: Any) -> list[str]:
    """How much the fits disagree and why, from a row of the table "overall"."""
    if np.isnan(overall.total) and np.isnan(overall.algorithmic):
        return ["With one usable fit there is nothing to compare."]
    known = not np.isnan(overall.missed) and overall.total > 0
    return [_disagreement(run, overall), (_with_challengers if known else _reading)(run, overall)]


def amounts(run: Stored) -> list[str]:
    """The shares of the pairs of cases on which fits disagree, in the input."""
    overall = tables.overall(run, ORIGINAL).iloc[0]
    said = _in_pairs(run, overall)
    return said if not np.isnan(overall.missed) and overall.total > 0 else said[:1]


def _with_challengers(run: Stored, overall: Any) -> str:
    single = 2 * overall.total
    known = overall.disagreement_best_known
    said = f"The best-known fits of two samples disagree on {percent(known)}"
    said += f", so {_CAUSES[overall.cause]}."
    if overall.cause == DATA and overall.share_algorithmic > 2 / 3:
        said += " Starts differ too, but the best optimum itself changes with the sample."
    if overall.missed > 0:
        said += f" In {percent(overall.missed)} of the samples every start missed a better solution"
        booked = overall.share_sampling > 0.5 and known < single * 2 / 3
        said += (
            ", which the sampling component cannot tell from the data's doing." if booked else "."
        )
    return said


def on_starts(run: Stored, name: str, overall: Any) -> list[str]:
    """What to do about the optimiser, where that can be told. It follows from the cause."""
    if run.root.starts < 2 or not overall.total > 0 or overall.cause == NO_WOBBLE:
        return []
    if "starts_worth_running" not in overall:
        return [_NO_OBJECTIVE] if overall.cause == OPTIMISER else []
    total = 2 * run.evaluation(name)["best_of_total"]
    worth = int(overall.starts_worth_running)
    every = f"keeping the best of {len(total)} {_fall(total[0], total[-1])}"
    curable = total[0] - overall.disagreement_best_known
    if overall.cause in (OPTIMISER, BOTH) and total[0] - total[-1] < 2 / 3 * curable:
        remedy = (
            "The search is the remedy, and the clusters here rest on it."
            if run.root.search_mode == "adopt"
            else 'The remedy is --search adopt (search="adopt").'
        )
        if run.origin.given:
            remedy = (
                "The remedy is to omit your labels, and adopt the best solution (--search adopt)."
            )
        return [f"More starts are not enough: {every}. {remedy}"]
    if worth > 1:
        more = f"; it is still falling, so try more than {worth}" if worth == len(total) else ""
        return [
            f"It pays to keep the best of {count(worth, 'start')}: that "
            f"{_fall(total[0], total[worth - 1])}{more}."
        ]
    if overall.cause in (OPTIMISER, BOTH):
        return [f"Run several starts: {every}, though it takes more resamples to be sure."]
    return [f"More starts would not clearly help: {every}."]


def _fall(before: float, after: float) -> str:
    """With a digit more, if that is where it falls.

    >>> _fall(0.154, 0.146), _fall(0.15, 0.15)[-6:]
    ('takes the disagreement between samples from 15.4% to 14.6%', 'at 15%')
    """
    for spell in (percent, "{:.1%}".format) if after < before else (percent,):
        if spell(before) != spell(after):
            return f"takes the disagreement between samples from {spell(before)} to {spell(after)}"
    return f"leaves the disagreement between samples at {percent(after)}"


def _disagreement(run: Stored, overall: Any) -> str:
    if np.isnan(overall.algorithmic):
        return (
            f"Fits on two samples disagree on {percent(2 * overall.total)} of the pairs of cases."
        )
    starts = (
        f"Two starts on one sample disagree on {percent(2 * overall.algorithmic)} of the pairs "
        "of cases"
    )
    if not np.isnan(overall.disagreement_all_cases):
        starts += f" (on all cases, {percent(overall.disagreement_all_cases)})"
    if np.isnan(overall.total):
        return f"{starts}."
    return f"{starts}; fits on two samples disagree on {percent(2 * overall.total)}."


def is_probed(run: Stored) -> bool:
    """Whether the optimiser had anything random to vary."""
    return bool(run.root.design.random)


def _grid(run: Stored, overall: Any) -> Grid:
    names = {
        "sampling": "sampling (between samples)",
        "algorithmic": "algorithmic (between starts)",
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
    return Grid(columns, words=("source",), name="variance components")


def _reading(run: Stored, overall: Any) -> str:
    if not is_probed(run):
        if run.seed_matters:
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
    if overall.cause == NO_WOBBLE:
        return "There is hardly any wobble."
    if overall.cause == OPTIMISER:
        doubt = f" There is {NO_EVIDENCE}." if not overall.sampling_low > 0 else ""
        return f"Most of it comes from the optimiser.{doubt}"
    test = "; --search check can tell" if run.root.design.searchable and not run.root.search else ""
    if overall.algorithmic == 0 or overall.share_sampling > 2 / 3:
        how = "always" if overall.algorithmic == 0 else "mostly"
        return (
            f"Starts on one sample {how} agreed. They may agree on a poor optimum, so that does "
            f"not show the data to be the cause{test}."
        )
    doubt = f" There is {NO_EVIDENCE}." if not overall.sampling_low > 0 else ""
    return (
        f"The optimiser has a part in it. Whether the rest is the data's is not known{test}.{doubt}"
    )
