"""In words: a replication, the description of the clusters, and the labels of new cases."""

import shlex
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from jostle.pipeline.present.verdict.answer import answer
from jostle.pipeline.present.verdict.details import sureness
from jostle.pipeline.present.verdict.merging import merging
from jostle.pipeline.present.verdict.page import (
    Grid,
    Section,
    floored,
    named,
    number,
    numbers,
    span,
    spans,
    spelling,
)
from jostle.pipeline.results import tables
from jostle.pipeline.results.contrasts import TELLING
from jostle.pipeline.results.profiles import event_for
from jostle.pipeline.results.replication import ABSENT, DOUBT, REPLICATES, Carried
from jostle.pipeline.results.stored import Stored
from jostle.pipeline.results.voided import is_latent, voided
from jostle.storage.store import ORIGINAL
from jostle.storage.wording import count, listed, some
from jostle.tasks.arrays import Mask
from jostle.tasks.statistics.marks import RECOVERED, SURENESS

MOST_TOLD = 4
STRONG = 0.8
MANY_FEATURES = 200
JOINED = (
    "The first cohort's clusters are merged, so each fresh cluster was joined to the one that "
    "holds most of its cases."
)


def replication(carried: Carried) -> list[Section]:
    table = carried.clusters
    second = carried.second
    fresh = second.evaluation(ORIGINAL).clusters
    columns = {
        "cluster": list(map(str, table.index)),
        "verdict": list(table["verdict"]),
        "match": ["-" if pd.isna(place) else str(fresh[place]) for place in table["match"]],
        "Jaccard": list(map(_index, table["jaccard"])),
        "in refits": list(map(_index, table["refit_jaccard"])),
        "band (5-95%)": spans(table["band_low"], table["band_high"]),
        "size": numbers(table["size"], ","),
        "share": numbers(table["share"], ".0%"),
        "first share": numbers(table["share_before"], ".0%"),
    }
    own = f", into {listed(fresh, 4)}" if len(fresh) else ""
    meaning = (
        f"The second cohort was clustered afresh{own}, and labelled by the first one's model. A "
        f"cluster replicates if its Jaccard index with its match reaches {RECOVERED}, on all cases "
        f"and on average in the refits, and is doubtful from {DOUBT}. Size and share are in the "
        "second cohort."
    )
    if carried.first.root.merged:
        meaning += f" {JOINED}"
    said = " ".join([*merging(carried.first), *replication_answer(carried)])
    alone = " ".join(answer(second, tables.clusters(second, ORIGINAL)))
    grid = Grid(columns, words=("cluster", "verdict", "match"))
    return [
        Section("Replication", [said, grid, " ".join([meaning, *_strength(carried)])]),
        Section("The second cohort by itself", [alone]),
    ]


def _index(value: float) -> str:
    """Never rounded up to a mark that it misses."""
    is_near = any(value < mark <= round(value, 2) for mark in (DOUBT, RECOVERED))
    return floored(value) if is_near else number(value)


def _strength(carried: Carried) -> Iterator[str]:
    strength = np.fmin.reduce(carried.strengths)
    if np.isnan(strength):
        return
    yield (
        f"The prediction strength is {floored(strength)}, that of the weakest fresh cluster; "
        f"{STRONG} is the usual mark."
    )
    if strength >= STRONG and _falls_short(carried).any():
        yield "It asks only whether the first model keeps each fresh cluster together."


def _falls_short(carried: Carried) -> Mask:
    return np.asarray(~carried.clusters["verdict"].isin([REPLICATES, ABSENT]))


def replication_answer(carried: Carried) -> Iterator[str]:
    table = carried.clusters
    cases = count(len(carried.labels), "other case")
    good = table[table["verdict"] == REPLICATES]
    total = len(table)
    if carried.in_both:
        yield (
            f"This is no replication: {carried.in_both:,} of its {len(carried.labels):,} cases are "
            "the first run's own, so the two agree as a matter of course."
        )
        return
    if good.empty:
        yield f"No cluster replicates in the {cases}."
    elif total == 1:
        yield f"The only cluster replicates in the {cases}."
    elif len(good) == total:
        yield f"{'Both' if total == 2 else f'All {total}'} clusters replicate in the {cases}."
    else:
        verb = "replicate" if len(good) > 1 else "replicates"
        yield f"{len(good)} of the {total} clusters {verb} in the {cases} ({listed(good.index)})."
    if carried.undivided:
        yield "All of them fall into one cluster, which shows no structure."
    reasons = list(failures(carried))
    yield from reasons[:MOST_TOLD]
    if len(reasons) > MOST_TOLD:
        rest = table.index[_falls_short(carried)][MOST_TOLD:]
        yield f"{named(rest, capital=True)} {'fall' if len(rest) > 1 else 'falls'} short too."
    absent = table.index[table["verdict"] == ABSENT]
    if len(absent) and good.empty:
        yield f"Hardly any case falls in {named(absent)}; are the features in the same units?"
    elif len(absent):
        yield f"The cohort lacks {named(absent)}: hardly any of its cases falls there."
    if carried.new is not None:
        size = count(carried.first.counted(int((~carried.compared).sum())), "case")
        yield f"It has a new cluster of {size}, which is left out of the comparison."
    joined = good.index[~good["separated"].to_numpy(bool, na_value=False)]
    if len(joined):
        yield (
            f"No gap is shown around {named(joined)} there, and the same slice of a continuum can "
            "come back in any cohort."
        )
    void = good.index.intersection(table.index[voided(carried.first)])
    if len(void):
        yield f"The first run's verdict on {named(void)} is void, and this does not mend it."


def failures(carried: Carried) -> Iterator[str]:
    """What became of each cluster that the second cohort has, and that does not replicate."""
    if not (carried.undivided or carried.in_both):
        for place in np.flatnonzero(_falls_short(carried)).tolist():
            yield _failure(carried, place)


def _failure(carried: Carried, place: int) -> str:
    names = carried.first.evaluation(ORIGINAL).clusters
    cluster = f"cluster {names[place]}"
    if carried.clusters["jaccard"].iloc[place] >= RECOVERED:
        return f"Cluster {names[place]} is found there, but too seldom in the refits."
    counts = carried.whole.shared
    own = counts[place + 1]
    fresh = own.argmax()
    kept = own[fresh] / own.sum()
    # A page to share gives no share from which a withheld count would follow.
    share = (
        "" if np.isnan(carried.shared[place + 1]).any() else f"{np.floor(100 * kept + 1e-9):.0f}%"
    )
    if fresh == 0:
        return f"Clustered afresh, {share or 'the largest part'} of {cluster} is noise."
    match = f"the fresh cluster {carried.second.evaluation(ORIGINAL).clusters[fresh - 1]}"
    others = np.where(np.arange(len(counts)) == place + 1, 0, counts[:, fresh])
    other = others.argmax()
    company = f"cases of cluster {names[other - 1]}" if other else "the first model's noise"
    if others[other] < carried.first.fewest_shown:
        company = "other cases"
    if kept >= RECOVERED:
        return f"Most of {cluster} joins {company} in {match}."
    part = f"its largest part ({share})" if share else "its largest part"
    how = f"joins {company}" if others.sum() >= own[fresh] else "is"
    return f"Cluster {names[place]} comes apart, and {part} {how} in {match}."


def description(run: Stored, table: pd.DataFrame) -> list[Section]:
    """`table` is what `Result.describe` gives."""
    stored = run.evaluation(ORIGINAL)
    first = table[table["cluster"] == stored.clusters[0]]
    columns = {"": [_title(row) for row in first.itertuples()]}
    spellings = {name: spelling(own) for name, own in table.groupby("variable")["median"]}
    for cluster, size in zip(stored.clusters, stored["size"], strict=True):
        rows = table[table["cluster"] == cluster].itertuples()
        columns[f"{cluster} (n = {size:,})"] = [_cell(row, spellings[row.variable]) for row in rows]
    leading = ~first["variable"].duplicated()
    missing = table["missing"].to_numpy().reshape(len(first), -1).sum(axis=1)
    if missing.any():
        columns["missing"] = [
            f"{n:,}" if n and own else "" for n, own in zip(missing, leading, strict=True)
        ]
    words = "Medians with quartiles, or counts with shares of the known values."
    if first["p_value"].notna().any():
        columns["p"] = [_p(p) for p in first["p_value"].where(leading)]
        words += " The p-values take the clusters as given, and are not adjusted."
        if run.root.design.groups:
            words += f" They count {run.root.design.groups:,} subjects (--groups), and not rows."
    if first["clustered_on"].any():
        words += " What made the clusters, or is a function of it, gets no p-value: it must differ."
    notes = list(_notes(run, first))
    apart = [
        (f"Cluster {name}", sets_apart(own)) for name, own in table.groupby("cluster", sort=False)
    ]
    meaning = "Standardised differences from all other cases, with their band over the refits."
    return [
        Section(
            "The clusters described", [*merging(run), Grid(columns, words=("",)), words, *notes]
        ),
        Section("What sets each apart", [meaning, *apart]),
    ]


def _notes(run: Stored, rows: pd.DataFrame) -> Iterator[str]:
    """On what the table does not show, or shows otherwise than a reader might think."""
    names = set(rows["variable"])
    features = run.root.design.features
    shown = len(names.intersection(features))
    if len(features) > MANY_FEATURES and 0 < shown < len(features):
        yield f"This has {shown:,} of the {len(features):,} features; --markers ranks them all."
    if is_latent(run) and shown:
        yield "Each case counts in its likeliest class. --mixture gives the model's probabilities."
    for name in rows["variable"].unique():
        event = event_for(run, name)
        if event:
            flags = shlex.join(["--time", name, "--event", event])
            yield f"If {name} is censored, its medians mislead; use jostle outcome {flags}."


def markers(run: Stored, table: pd.DataFrame, most: int, among: int) -> Section:
    """`table` is what `Result.markers` gives."""
    meaning = (
        f"The highest of {count(among, 'feature')} in each cluster, with the standardised "
        f"difference from all other cases, and the share of refits with it in their top {most}."
    )
    lines = [
        (
            f"Cluster {name}",
            "; ".join(
                f"{r.feature} ({r.difference:.1f}, {r.frequency:.0%})" for r in own.itertuples()
            ),
        )
        for name, own in table.groupby("cluster", sort=False)
    ]
    return Section("Markers", [*merging(run), meaning, *lines])


def parameters(table: pd.DataFrame) -> Grid:
    """`table` is what `Result.mixture` gives. Covariances are left out."""
    shown = table[table["other"].isna() | (table["other"] == table["feature"])]
    kinds = shown["parameter"].replace("covariance", "variance")
    titles = kinds + (" of " + shown["feature"]).fillna("")
    if "level" not in shown:
        columns = {
            "cluster": list(map(str, shown["cluster"])),
            "parameter": list(titles),
            "estimate": numbers(shown["estimate"], ".4g"),
            "band (5-95%)": spans(shown["band_low"], shown["band_high"], ".4g"),
        }
        return Grid(columns, words=("cluster", "parameter"))
    titles = (shown["feature"] + " = " + shown["level"].astype("string")).fillna(titles)
    columns = {"": list(titles[shown["cluster"] == shown["cluster"].iloc[0]])}
    for name, own in shown.groupby("cluster", sort=False):
        specs = np.where(own["parameter"].isin(["weight", "probability"]), ".2f", ".4g")
        rows: Any = zip(own.itertuples(), specs, strict=True)
        columns[f"class {name} (5-95%)"] = [
            f"{row.estimate:{spec}} ({span(row.band_low, row.band_high, spec)})"
            for row, spec in rows
        ]
    return Grid(columns, words=("",))


def sets_apart(rows: pd.DataFrame) -> str:
    """From one cluster's rows. Of a column's levels, the one that it has more of is named."""
    rows = rows[rows["level"].isna() | (rows["difference"] > 0)]
    rows = rows.iloc[np.argsort(-rows["difference"].abs().fillna(0).to_numpy(), kind="stable")]
    telling = rows[rows["difference"].abs() >= TELLING].drop_duplicates("variable").head(MOST_TOLD)
    return "; ".join(map(_difference, telling.itertuples())) or f"No difference reaches {TELLING}."


def _difference(row: Any) -> str:
    if np.isinf(row.difference):
        return f"{_title(row)}, which parts it from all others"
    way = "more often" if pd.notna(row.level) else "higher" if row.difference > 0 else "lower"
    band = span(row.difference_low, row.difference_high, ".1f")
    size = f"{row.difference:.1f}"
    return f"{way} {_title(row)} ({size}{'' if band == f'{size} to {size}' else f'; {band}'})"


def _title(row: Any) -> str:
    return str(row.variable) if pd.isna(row.level) else f"{row.variable} = {row.level}"


def _cell(row: Any, spell: Callable[[float], str]) -> str:
    if not row.cases:
        return "-"
    if pd.notna(row.level):
        return f"{row.count:,} ({row.share:.0%})"
    return f"{spell(row.median)} ({spell(row.q1)} to {spell(row.q3)})"


def _p(value: float) -> str:
    return "" if np.isnan(value) else "<0.001" if value < 0.001 else f"{value:.3f}"


def assignment(run: Stored, table: pd.DataFrame) -> Section:
    """`table` is what `Result.assign` gives."""
    names = run.evaluation(ORIGINAL).clusters
    places = pd.Index(names).get_indexer(pd.Index(table["cluster"]))
    own = table["own_support"].to_numpy()
    shown = np.argsort(np.nan_to_num(own), kind="stable")[:10]
    columns = {
        "case": list(map(str, table["case"].iloc[shown])),
        "cluster": [str(names[at]) if at >= 0 else "none" for at in places[shown]],
        **sureness(run, table.iloc[shown]),
    }
    counts = [f"{(places == at).sum():,} in cluster {name}" for at, name in enumerate(names)]
    counts += [f"{(places < 0).sum():,} in none"] if (places < 0).any() else []
    items: list[str | Grid] = [f"{count(len(table), 'case')}: {', '.join(counts)}."]
    words = table["sureness"].value_counts()
    if len(words):
        said = (f"{words[word]:,} {word}" for word in SURENESS if word in words)
        items.append(
            f"By the chance that a new study would place them alike (the forecast): {listed(said)}."
        )
    outside = table["case"][table["outside"]]
    if len(outside):
        items.append(
            f"Further from every case of the study than any of those is from its nearest, so that "
            f"the label means little: {count(len(outside), 'case')} ({some(outside, 5)})."
        )
    items += ["The least certain:"] if len(table) > len(shown) else []
    return Section(
        "New cases", [*merging(run), *items, Grid(columns, words=("case", "cluster", "how sure"))]
    )
