"""A sweep's settings side by side, and their clusters from one setting to the next."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from jostle.errors import InputError
from jostle.pipeline.results import choice, groups, tables
from jostle.pipeline.results.choice import shared_cases
from jostle.pipeline.results.consensus import area_and_pac
from jostle.pipeline.results.stored import Stored, remembered
from jostle.storage.store import ORIGINAL
from jostle.storage.store.description import value_name
from jostle.storage.wording import some
from jostle.tasks.arrays import known_mean, known_quantiles
from jostle.tasks.statistics.jaccard import jaccard
from jostle.tasks.statistics.marks import (
    BAND,
    DOUBTFUL,
    HIGHLY_STABLE,
    NOT_MEASURED,
    RECOVERED,
    RECURS,
    STABLE,
    TOO_SMALL,
    UNSTABLE,
    VOID,
)
from jostle.tasks.statistics.significance import p_adjusted

_WORST_FIRST = (VOID, TOO_SMALL, NOT_MEASURED, UNSTABLE, DOUBTFUL, RECURS, STABLE, HIGHLY_STABLE)


def at(run: Stored, wanted: Mapping[str, Any]) -> Stored:
    """The run of the one setting that has these values."""
    run.check_complete()
    record = run.sweep_record
    if not record or not record.parameter:
        raise InputError("This run has no settings to choose among; run it with --sweep (sweep=).")
    if not record.stores:
        raise InputError(
            "This sweep is from before settings were kept; add a value to it, or raise the "
            "resamples, and run it again."
        )
    titles = list(dict.fromkeys(title for each in record.values for title in each))
    unknown = [title for title in wanted if title not in titles]
    if unknown:
        raise InputError(f"{unknown[0]} was not swept; choose by {some(titles)}.")
    names = {title: value_name(value) for title, value in wanted.items()}
    matches = [
        place
        for place, own in enumerate(record.values)
        if all(_same(own[title], name) for title, name in names.items() if title in own)
    ]
    matches = [each for each in matches if names.keys() <= record.values[each].keys()] or [
        each for each in matches if names.keys() & record.values[each].keys()
    ]
    if len(matches) != 1:
        among = "; ".join(
            title_of(run, each) for each in (matches or range(len(record.values)))[:12]
        )
        raise InputError(
            f"{'Several settings fit' if matches else 'No setting fits'}; choose {among}."
        )
    found = run.settings[matches[0]]
    if found is None:
        raise InputError(f"That setting's fit failed with {run.sweep['message'][matches[0], 0]}")
    return found


def _same(name: str, other: str) -> bool:
    return name == other or _number(name) == _number(other)


def _number(name: str) -> float:
    try:
        return float(name)
    except ValueError:
        return np.nan


def title_of(run: Stored, place: int) -> str:
    """A setting in a sentence."""
    record = run.grid
    bare = record.parameter == "method" or ", " in record.parameter
    return record.settings[place] if bare else f"{record.parameter} = {record.settings[place]}"


@remembered
def clusters_by_setting(run: Stored) -> list[pd.DataFrame | None]:
    return [tables.clusters(r, ORIGINAL) if r else None for r in run.settings]


def chains(run: Stored) -> dict[tuple[str, str], list[int]]:
    """The settings that differ only in one number, by that parameter and what they share."""
    found = defaultdict(list)
    for place, values in enumerate(run.sweep_record.values if run.sweep_record else ()):
        numbers = [title for title, name in values.items() if not np.isnan(_number(name))]
        axis = next((each for each in ("k", "resolution", *numbers[::-1]) if each in numbers), "")
        rest = (v if t == "method" else f"{t} = {v}" for t, v in values.items() if t != axis)
        if run.settings[place] is not None:
            found[axis, ", ".join(rest) if axis else ""].append(place)
    return dict(found)


def _weakest(table: pd.DataFrame | None) -> str:
    words = set(() if table is None else table["verdict"])
    return next((each for each in _WORST_FIRST if each in words), "")


@remembered
def sweep(run: Stored) -> pd.DataFrame | None:
    record = run.sweep_record
    if not record:
        return None
    trials = run.sweep
    observed = ("n_clusters", "recurrence", "recurrence_error", "lowest_recurrence", "message")
    columns: dict[str, Any] = {"setting": trials["setting"]}
    columns |= {key: trials[key][:, 0] for key in observed}
    columns |= tables.spread("fits_", trials["status"], trials["fit_counts"].sum(axis=1))
    null = trials["recurrence"][:, 1:].T
    if null.size:
        columns |= {"null_sets": (~np.isnan(null)).sum(axis=0), "null_recurrence": known_mean(null)}
        columns |= tables.spread("null_", ("low", "high"), known_quantiles(null, BAND))
        columns |= {"p_value": trials["p_value"], "p_adjusted": p_adjusted(trials["recurrence"])}
    if record.parameter and record.stores:
        columns |= _of_settings(run) | _of_consensus(run)
        for title in record.parameter.split(", "):
            columns.setdefault(title, _column([each.get(title) for each in record.values]))
    return pd.DataFrame(columns)


def _column(names: list[str | None]) -> Any:
    column = pd.Series(names, dtype="string")
    numbers = pd.to_numeric(column, errors="coerce")
    return numbers if numbers.count() == column.count() else column


def _of_settings(run: Stored) -> dict[str, Any]:
    offers = choice.offers(run)
    places = np.arange(len(run.settings))
    each = clusters_by_setting(run)
    known = [
        None if t is None or t["separated"].isna().all() else t["separated"].sum() for t in each
    ]
    return {
        "weakest_verdict": list(map(_weakest, each)),
        "separated": pd.array(known, dtype="Int64"),
        "cause": [tables.cause(own, ORIGINAL)["cause"] if own else "" for own in run.settings],
        "bic": run.sweep["bic"],
        "silhouette": run.sweep["silhouette"],
        "ambiguous_pairs": run.sweep["ambiguous"],
        "holds": [each.contender.shows_structure for each in offers],
        "recommended": places == choice.recommendation(run).best,
        "groups": pd.array(list(map(_groups, run.settings)), dtype="Int64"),
        "grade": [each.grade for each in offers],
        "agreement": choice.agreement_with_best(run),
        "lowest_forecast": [np.nan if t is None else t["forecast"].min() for t in each],
    }


def _groups(run: Stored | None) -> int | None:
    """Unknown if some pairs are untested, since those might join any."""
    if run is None or groups.NOT_TESTED in groups.group_grades(run):
        return None
    return len(groups.groups_of(run))


def _of_consensus(run: Stored) -> dict[str, Any]:
    area, pac = np.array(list(map(area_and_pac, run.settings))).T
    if np.isnan(area).all():
        return {}
    delta = np.full(len(area), np.nan)
    for (axis, _), chain in chains(run).items():
        if axis and (chain := [each for each in chain if run.sweep["n_clusters"][each, 0] > 1]):
            delta[chain] = np.r_[area[chain[0]], np.diff(area[chain]) / area[chain[:-1]]]
    return {"pac": pac, "area": area, "delta_area": delta}


def consensus_cdf(run: Stored) -> pd.DataFrame | None:
    names = run.sweep_record.settings if run.sweep_record else []
    runs = dict(zip(names, run.settings, strict=False)) or {"": run}
    parts = [
        pd.DataFrame(
            {"setting": name, "index": np.arange(1, 101) / 100, "cdf": own.consensus["cdf"]}
        )
        for name, own in runs.items()
        if own is not None and "cdf" in own.consensus
    ]
    return pd.concat(parts, ignore_index=True) if parts else None


@remembered
def tree(run: Stored) -> pd.DataFrame | None:
    """A row for each cluster of each setting."""
    if not (run.sweep_record and run.sweep_record.parameter):
        return None
    pairs = (zip(c[1:], c, strict=False) for (axis, _), c in chains(run).items() if axis)
    before = {place: last for each in pairs for place, last in each}
    parts = []
    fitted = [place for place, each in enumerate(run.settings) if each is not None]
    for place, table in enumerate(clusters_by_setting(run)):
        if table is None or table.empty:
            continue
        part = table[["cluster", "size", "recurrence", "verdict", "separated", "forecast"]].copy()
        part.insert(0, "setting", run.sweep_record.settings[place])
        if place in before and (shared := shared_cases(run, place, before[place])[1:]).shape[1] > 1:
            part["parent"] = shared[:, 1:].argmax(axis=1)
            part["from_parent"] = shared[:, 1:].max(axis=1) / shared.sum(axis=1).clip(1)
        kept = (jaccard(shared_cases(run, place, each)).max(axis=1, initial=0) for each in fitted)
        found = np.array(list(kept)).T > RECOVERED
        names = np.array(run.sweep_record.settings)[fitted]
        parts.append(
            part.assign(persists=found.sum(axis=1), found_at=["; ".join(names[f]) for f in found])
        )
    if not parts:
        return None
    table = pd.concat(parts, ignore_index=True)
    order = [*table.columns[:6], "parent", "from_parent", "persists", "found_at", "forecast"]
    return table.reindex(columns=order).astype({"parent": "Int64"})
