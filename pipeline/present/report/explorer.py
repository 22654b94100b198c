"""The data behind the page's map and its look-up of cases, packed small."""

import base64
import gzip
import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from jostle.pipeline.present.report.figures import cases as case_figures
from jostle.pipeline.present.report.figures import style, subject
from jostle.pipeline.present.report.figures.projection import Map, ShownCases, is_coordinate
from jostle.pipeline.present.report.layout import NOISE_COLOUR, Explorer, colour_of
from jostle.pipeline.present.verdict.page import printable, spelling
from jostle.pipeline.results import forecast, sweeps
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.tasks.arrays import Floats, Ints
from jostle.tasks.statistics.marks import SURENESS

MOST_FOUND = 100_000
"""Of more cases, the page holds those on its map and the least certain."""
MOST_COLOURINGS = 30
# A column's colours are none of the clusters', and its levels are drawn as squares.
_LEVELS = (
    *("#7b3294", "#a6d854", "#e7298a", "#8c6d31", "#00c5b5", "#f4a6a0", "#55606e"),
    *("#b8a9ff", "#9e0142", "#4d7300", "#e6c78a", "#ff2a1a", "#a5e6f0", "#1a1aff"),
)
_AMOUNTS = (
    *("#d9e86b", "#b5dc6e", "#8fce74", "#6cbe7c", "#4cad82", "#319a84"),
    *("#1f8681", "#1b7179", "#1d5c6c", "#1f485b", "#1e3547"),
)


def explorer(run: Stored, cases: ShownCases, where: Map | None) -> Explorer:
    stored = cases.stored
    support = stored["own_support"]
    mapped = np.zeros(0, int) if where is None else where.rows
    doubt = np.nan_to_num(support, nan=2)
    doubt[mapped] = -1
    rows = np.sort(np.argsort(doubt, kind="stable")[:MOST_FOUND])
    places = stored.places(stored["reference"][rows])
    other = run.store.read(stored.path, "support", rows)
    at = np.arange(len(rows))
    blank = np.full((len(rows), 1), np.nan)
    other = np.nan_to_num(np.hstack([other, blank]))
    other[at, places] = 0
    is_forecast = forecast.has_forecast(run)
    sure = forecast.of_cases(run, support[rows])["forecast"] if is_forecast else support[rows]
    data = {
        "total": len(support),
        "dropped": [printable(str(each)) for each in stored.get("dropped", ())[:MOST_FOUND]],
        "names": [printable(str(name)) for name in stored.clusters],
        "colours": [colour_of(stored, place) for place in range(len(stored.clusters))],
        "grey": NOISE_COLOUR,
        "ramp": case_figures.ramp(),
        "id": [printable(str(each)) for each in stored["case"][rows].tolist()],
        "cluster": places.tolist(),
        "figure": "forecast" if is_forecast else "own support",
        "sure": _hundredths(np.floor(100 * sure + 1e-9) / 100),
        "words": [[word, round(100 * mark)] for word, mark in SURENESS.items() if is_forecast],
        "next": np.where(other.max(axis=1) >= 0.005, other.argmax(axis=1), -1).tolist(),
        "map": where and _map(run, cases, where, rows),
    }
    packed = gzip.compress(json.dumps(data, separators=(",", ":")).encode(), 6, mtime=0)
    return Explorer(base64.b64encode(packed).decode())


def _hundredths(shares: Floats) -> list[int]:
    """-1 where there is none."""
    return np.nan_to_num(100 * shares, nan=-1).round().astype(int).tolist()  # type: ignore[no-any-return]


def _map(run: Stored, cases: ShownCases, where: Map, rows: Ints) -> dict[str, Any]:
    spread = np.ptp(where.points, axis=0)
    points = (where.points - where.points.min(axis=0)) / np.where(spread > 0, spread, 1)
    labelled, centres = case_figures.middles(cases.stored, points, where.rows)
    others = run.other_columns.iloc[where.rows] if run.root.columns else pd.DataFrame()
    columns = [each for each in others.items() if not is_coordinate(str(each[0]))]
    columns = [*columns[: MOST_COLOURINGS * 2 // 3], *cases.frame[: len(where.rows)].items()]
    colourings = (_colouring(str(name), column) for name, column in columns[:MOST_COLOURINGS])
    return {
        "case": rows.searchsorted(where.rows).tolist(),
        "x": (1000 * points[:, 0]).round().astype(int).tolist(),
        "y": (1000 * points[:, 1]).round().astype(int).tolist(),
        "titles": [style.short(each, 60) for each in where.titles],
        "labels": [[int(p), *(1000 * c).tolist()] for p, c in zip(labelled, centres, strict=True)],
        "colourings": [*filter(None, colourings), *_of_settings(run, where.rows)],
        "inks": _LEVELS,
        "ramp": _AMOUNTS,
        "method": subject.of_run(run),
    }


def _colouring(name: str, column: "pd.Series[Any]") -> dict[str, Any] | None:
    """Codes of its levels, or hundredths of the way between two ends that outliers do not set."""
    if column.nunique() < 2:
        return None
    about = {"name": style.short(name, 40)}
    if isinstance(column.dtype, pd.CategoricalDtype):
        return about | _levels(column.cat.codes.to_numpy(), column.cat.categories, "missing")
    values = column.replace([np.inf, -np.inf], np.nan)
    low, high = (
        values.quantile([0.01, 0.99]) if values.nunique() > 20 else values.agg(["min", "max"])
    )
    if not high > low:
        return None
    shares = ((values - low) / (high - low)).clip(0, 1).to_numpy()
    spell = spelling([low, high])
    ends = [
        "≤ " * bool(values.min() < low) + spell(low),
        "≥ " * bool(values.max() > high) + spell(high),
    ]
    return about | {"ends": ends, "values": _hundredths(shares), "none": "missing"}


def _levels(codes: Ints, names: Any, none: str) -> dict[str, Any]:
    """Where there are more levels than colours, the rarest share the last. `none` names -1."""
    counts = np.bincount(codes[codes >= 0], minlength=len(names))
    present = int(np.count_nonzero(counts))
    kept = style.largest(counts, present if present <= len(_LEVELS) else len(_LEVELS) - 1)
    levels = [style.short(each, 40) for each in names[kept]]
    levels += [f"{present - len(kept):,} others"] * bool(present > len(kept))
    places = np.full(len(names) + 1, len(kept))
    places[kept] = range(len(kept))
    places[-1] = -1
    return {"levels": levels, "values": places[codes].tolist(), "none": none}


def _of_settings(run: Stored, rows: Ints) -> Iterator[dict[str, Any]]:
    every = run.swept.settings
    for place, own in enumerate(every[:MOST_COLOURINGS] if len(every) > 1 else ()):
        if own is not None:
            stored = own.evaluation(ORIGINAL)
            name = f"the clusters at {style.short(sweeps.title_of(run.swept, place), 40)}"
            levels = _levels(stored.places(stored["reference"][rows]), stored.clusters, "noise")
            yield {"name": name, "method": subject.of_run(own)} | levels
