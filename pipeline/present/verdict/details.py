"""The answers to optional questions, and the tables that only the full verdict has."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from jostle.pipeline.present.verdict.clusters import in_set
from jostle.pipeline.present.verdict.page import (
    Grid,
    Section,
    floored,
    number,
    numbers,
    percent,
    spans,
    spelling,
)
from jostle.pipeline.present.verdict.sources import is_probed, wobble
from jostle.pipeline.results import forecast, tables
from jostle.pipeline.results.consensus import consensus as consensus_table
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.storage.wording import count
from jostle.tasks.statistics.marks import FATES, SCORES, SOURCES
from jostle.tasks.status import FAILED

LEAST_CERTAIN = 10


def sections(run: Stored, name: str, clusters: pd.DataFrame, full: bool) -> list[Section]:
    original = name == ORIGINAL
    listed = []
    if full and not original:
        listed.append(wobble(run, name))
    if len(clusters) and (full or (original and "chosen_k" in run.fits)):
        listed.append(fates(clusters))
    if full or original:
        listed.append(scores(run, name, full))
    if full and len(clusters):
        listed += [
            cluster_components(run, clusters),
            cluster_pairs(run, name),
            least_certain(run, name),
        ]
        listed += [features(run, name), starts(run, name)]
    if original:
        listed += [pairs(run), batches(run), consensus(run)]
    return [Section(each.title + in_set(name), each.items) for each in listed]


def _text(column: "pd.Series[str]") -> list[str]:
    return ["noise" if pd.isna(value) else str(value) for value in column]


def _variances(table: pd.DataFrame) -> dict[str, list[str]]:
    """The two components, or the total where they cannot be told apart."""
    parts = SOURCES if table["algorithmic"].notna().any() else ("total",)
    return {part: numbers(table[part], ".2g") for part in parts}


def _unbalanced(run: Stored) -> bool:
    usable = (run.fits["status"] != FAILED).sum(axis=1)
    return len(set(usable[usable > 0])) > 1


def _components(run: Stored, table: pd.DataFrame, prefix: str = "") -> dict[str, Sequence[str]]:
    """Columns for the two components, or the total where they cannot be told apart."""
    separate = table[f"{prefix}algorithmic"].notna().any()
    columns: dict[str, Sequence[str]] = {}
    for source in SOURCES if separate else ("total",):
        low, high = (table[f"{prefix}{source}_{end}"] for end in ("low", "high"))
        estimates = numbers(table[f"{prefix}{source}"], ".2g")
        columns[f"{source} (95% interval)"] = [
            estimate if interval == "-" else f"{estimate} ({interval})"
            for estimate, interval in zip(estimates, spans(low, high, ".2g"), strict=True)
        ]
    if not is_probed(run):
        columns["algorithmic"] = ["not probed"] * len(table)
    if separate and (_unbalanced(run) or (table[f"{prefix}sampling"] < 0).any()):
        both = zip(*(numbers(table[f"{prefix}reml_{s}"], ".2g") for s in SOURCES), strict=True)
        columns["by REML"] = [", ".join(pair) for pair in both]
    return columns


def _with_components(columns: dict[str, Sequence[str]], name: str = "") -> Grid:
    """The first column is the only one of words."""
    grid = Grid(columns, words=list(columns)[:1], name=name)
    pairs = [cell.split(", ") for cell in columns.get("by REML", ())]
    apart = {f"{each} by REML": [pair[at] for pair in pairs] for at, each in enumerate(SOURCES)}
    return grid.saved_as("by REML", apart)


def scores(run: Stored, name: str, full: bool) -> Section:
    """Unless full, only the user's."""
    table = tables.scores(run, name)
    if not full:
        table = table[~table["score"].isin(SCORES)]
    if table.empty:
        return Section("")
    columns = {"score": _text(table["score"]), "mean": numbers(table["mean"], ".3g")}
    items: list[str | Grid] = [_with_components({**columns, **_components(run, table)}, "scores")]
    items.append(
        "Means are over the fits that stand for their samples, and components over all starts."
    )
    if (table["sampling"] < 0).any():
        items.append("A negative estimate means no clear evidence of a sampling component.")
    return Section("Scores against the reference", items)


def fates(clusters: pd.DataFrame) -> Section:
    columns = {"cluster": _text(clusters["cluster"])}
    columns |= {fate: numbers(clusters[f"fate_{fate}"], ".0%") for fate in FATES}
    return Section("Fates", [Grid(columns, words=("cluster",))])


def cluster_components(run: Stored, clusters: pd.DataFrame) -> Section:
    names = {"cluster": _text(clusters["cluster"])}
    recurrence = {
        "fits": numbers(clusters["fits_counted"], ","),
        "error": numbers(clusters["recurrence_error"], ".3f"),
        "0.5 or less": numbers(clusters["dissolved"], ".0%"),
        "over 0.75": numbers(clusters["recovered"], ".0%"),
        "matched Jaccard": numbers(clusters["matched_jaccard"]),
        "its range": spans(clusters["matched_jaccard_min"], clusters["matched_jaccard_max"]),
        "matched size": spans(clusters["matched_size_min"], clusters["matched_size_max"], ",.0f"),
    }
    return Section(
        "Each cluster in detail",
        [
            "Recurrence has a Monte Carlo error, and shares of refits that score low and high.",
            Grid(names | recurrence, words=("cluster",), name="recurrence in detail"),
            "The variance of its matched Jaccard index:",
            _with_components(
                {**names, **_components(run, clusters, "jaccard_")}, "Jaccard variance"
            ),
        ],
    )


def cluster_pairs(run: Stored, name: str) -> Section:
    stored = run.evaluation(name)
    overall = tables.overall(run, name).iloc[0]
    size = len(stored.clusters)
    table = tables.cluster_pairs(run, name)
    table["back"] = stored["cluster_support"].T.ravel()
    table = table[np.triu(np.ones((size, size), dtype=bool)).ravel()]
    table = table.sort_values("coassociation", ascending=False, kind="stable")
    columns = {
        "cluster": _text(table["cluster"]),
        "other": _text(table["other"]),
        "co-association": numbers(table["coassociation"], ".3f"),
        "support": numbers(table["support"], ".3f"),
        "support back": numbers(table["back"], ".3f"),
        **({"gap": list(table["gap"].fillna("-"))} if "gap" in table else {}),
        **_variances(table),
    }
    pooled = ", ".join(
        f"{key} {number(overall[key], '.3f')}" for key in ("within", "between", "contrast")
    )
    return Section(
        "Pairs of clusters",
        [f"Co-association: {pooled}.", Grid(columns, words=("cluster", "other", "gap"))],
    )


def least_certain(run: Stored, name: str, most: int = LEAST_CERTAIN) -> Section:
    stored = run.evaluation(name)
    order = np.argsort(stored["own_support"], kind="stable")[:most]
    order = order[~np.isnan(stored["own_support"][order])]
    if not len(order):
        return Section("")
    own = np.searchsorted(stored["cluster"], stored["reference"][order])
    company = stored["own_support"][order]
    ids, support = (run.store.read(stored.path, each, order) for each in ("case", "support"))
    columns = {
        "case": list(map(str, ids)),
        "cluster": list(map(str, stored.clusters[own])),
        **sureness(run, pd.DataFrame({"own_support": company} | forecast.of_cases(run, company))),
        "most support from": [
            str(stored.clusters[row.argmax()]) if row.any() else "-" for row in support
        ],
        **_variances(pd.DataFrame(tables.variances(stored, "case")).iloc[order]),
    }
    words = ("case", "cluster", "how sure", "most support from")
    return Section("The least certain cases", [Grid(columns, words)])


def sureness(run: Stored, known: pd.DataFrame) -> dict[str, list[str]]:
    """The columns that say how sure some cases' clusters are, from their rows in a table."""
    if not forecast.has_forecast(run):
        return {"own support": numbers(known["own_support"])}
    return {
        "forecast": list(map(floored, known["forecast"])),
        "how sure": list(known["sureness"].fillna("-")),
    }


def features(run: Stored, name: str) -> Section:
    return Section("") if (table := tables.features(run, name)) is None else feature_means(table)


def feature_means(table: pd.DataFrame) -> Section:
    parts = SOURCES if table["algorithmic"].notna().any() else ("total",)
    names = table["feature"]
    coded = "level" in table
    if coded:
        names = names + (" = " + table["level"].astype("string")).fillna("")
    spell = {name: spelling(own, 4) for name, own in table["reference"].groupby(names)}

    def spelt(column: str) -> list[str]:
        return [spell[name](value) for name, value in zip(names, table[column], strict=True)]

    columns = {
        "cluster, feature": [f"{c}, {f}" for c, f in zip(table["cluster"], names, strict=True)],
        "reference": spelt("reference"),
        "refits": spelt("mean"),
        "band (5-95%)": [
            low if low == "-" else f"{low} to {high}"
            for low, high in zip(spelt("band_low"), spelt("band_high"), strict=True)
        ],
        **{f"{key} sd": numbers(table[f"{key}_sd"], ".2g") for key in parts},
    }
    title = "Feature means, and shares of levels" if coded else "Feature means"
    keys = [key for key in ("cluster", "feature", "level") if key in table]
    apart = {key: list(table[key].astype("string").fillna("")) for key in keys}
    grid = Grid(columns, words=("cluster, feature",))
    return Section(title, [grid.saved_as("cluster, feature", apart, keys)])


def starts(run: Stored, name: str) -> Section:
    table = tables.starts(run, name)
    if table is None or len(table) < 2:
        return Section("")
    columns = {"m": numbers(table["starts"], "d")}
    columns |= {key: numbers(table[key], ".3g") for key in ("total", *SOURCES)}
    return Section("The best of m starts", [Grid(columns, name="best of m starts")])


def pairs(run: Stored) -> Section:
    table = tables.pairs(run, ORIGINAL)
    if table is None:
        return Section("")
    columns = {
        "pair": [f"{a}, {b}" for a, b in zip(table["first"], table["second"], strict=True)],
        "co-association": numbers(table["coassociation"]),
    }
    apart = {key: list(map(str, table[key])) for key in ("first", "second")}
    grid = _with_components({**columns, **_components(run, table)})
    return Section("Named pairs", [grid.saved_as("pair", apart, list(apart))])


def batches(run: Stored) -> Section:
    stored = run.evaluation(ORIGINAL)
    if "batch" not in stored:
        return Section("")
    columns = {"level": list(stored["batch"]), "cases": numbers(stored["batch_cases"], ",")}
    columns |= _variances(pd.DataFrame(tables.variances(stored, "batch")))
    apart = dict(columns)
    for place, cluster in enumerate(stored.clusters[:20]):
        values = stored["batch_recurrence"][:, place]
        sizes = stored["batch_size"][:, place]
        columns[f"cluster {cluster}"] = [
            f"{number(value)} ({size:,})" if size else "-"
            for value, size in zip(values, sizes, strict=True)
        ]
        apart[f"recurrence of {cluster}"] = numbers(values)
        apart[f"size of {cluster}"] = [f"{size:,}" if size else "-" for size in sizes]
    grid = Grid(columns, words=("level",), saved=Grid(apart, words=("level",)))
    note = (
        "Each cluster's column gives its recurrence, and its size, among that level's cases alone."
    )
    return Section(f"By {run.root.questions.batch}", [grid, note])


def consensus(run: Stored) -> Section:
    table = consensus_table(run)
    if table is None:
        return Section("")
    sizes = list(map(run.counted, np.bincount(table["consensus"] + 1)))
    ambiguous = run.consensus["ambiguous"].item()
    noise = f", and leaves {sizes[0]:,} as noise" if sizes[0] else ""
    return Section(
        "Consensus",
        [
            f"Among {count(len(table), 'case')}, "
            f"{'none' if np.isnan(ambiguous) else percent(ambiguous)} of the pairs are "
            "ambiguous (co-association between 0.1 and 0.9). The consensus partition has "
            f"{count(len(sizes) - 1, 'cluster')} ({', '.join(f'{size:,}' for size in sizes[1:21])} "
            f"cases){noise}."
        ],
    )
