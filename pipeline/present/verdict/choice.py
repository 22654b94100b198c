"""Which setting of a sweep to take, and the table that the advice rests on."""

import shlex
from collections.abc import Iterator

import pandas as pd

from jostle.pipeline.present.verdict.page import Grid, Section, number, numbers, percent
from jostle.pipeline.results import sweeps
from jostle.pipeline.results.stored import Stored
from jostle.storage.wording import count, listed
from jostle.tasks.statistics.choosing import LEVEL, Recommendation
from jostle.tasks.statistics.marks import TOO_SMALL, VOID
from jostle.tasks.status import OK, STATUSES

RULE = (
    "The rule: the most clusters that all come back and are all separated; failing that, the most "
    "that are all highly stable and beat the null."
)


def choice(run: Stored, full: bool) -> Section:
    table = sweeps.sweep(run)
    if table is None or not run.sweep_record or not run.sweep_record.parameter:
        return Section("")
    items: list[str | Grid] = [" ".join(advice_on_settings(run)), _grid(run, table, full)]
    items += [RULE] if run.sweep_record.stores else []
    if any(table[f"fits_{word}"].any() for word in STATUSES if word != OK):
        counts = ", ".join(f"{table[f'fits_{word}'].sum():,} {word}" for word in STATUSES)
        items.append(f"Fits: {counts}.")
    for place, message in enumerate(table["message"]):
        items += [f"The fit failed at {sweeps.title_of(run, place)}: {message}"] if message else []
    return Section(
        f"Choosing {listed(run.sweep_record.parameter.split(', '))}", [*items, whose(run)]
    )


def whose(run: Stored) -> str:
    """Which setting the rest of a verdict is about."""
    record = run.grid
    own = record.settings.index(record.own)
    if run.origin.given or run.study.reselect:
        said = (
            "Each setting fits a reference of its own and holds its model fixed, unlike the rest."
        )
    else:
        said = f"The rest is about {sweeps.title_of(run, own)}."
    best = sweeps.recommendation(run).best if record.stores else None
    if best is None or not record.stores[best]:
        return said
    flags = " ".join(f"--at {shlex.quote(f'{k}={v}')}" for k, v in record.values[best].items())
    return f"{said} For the recommended setting, add {flags} to show, report or export."


def advice_on_settings(run: Stored) -> Iterator[str]:
    if not run.sweep_record or not run.sweep_record.parameter:
        return
    if not run.sweep_record.stores:
        yield "This sweep kept no clusters to choose by; add a value to it, or raise --resamples."
    elif (made := sweeps.recommendation(run)).best is None:
        yield from _none(run, made)
    else:
        yield from _recommended(run, made, made.best)


def _named(run: Stored, places: list[int]) -> str:
    names = [sweeps.title_of(run, each) for each in places]
    return "; ".join(names) if any(", " in each for each in names) else listed(names)


def _recommended(run: Stored, made: Recommendation, best: int) -> Iterator[str]:
    table = sweeps.sweep(run)
    assert table is not None
    sizes = table["n_clusters"]
    lead = f"Recommended: {_named(run, [best])}. Its {sizes[best]} clusters"
    if made.by_gaps:
        yield f"{lead} all come back, and a gap separates each."
    else:
        yield (
            f"{lead} are all highly stable, and recur more than those of data without clusters "
            f"(adjusted p = {table['p_adjusted'][best]:.2g}). Not all are shown to be separated."
        )
    if made.ties:
        clusters = "the same clusters" if made.alike else "clusters that are not all the same"
        yield f"Within the Monte Carlo error it ties, with {clusters}: {_named(run, made.ties)}."
    if made.coarser:
        yield f"They nest in coarser clusters that hold too: {_named(run, made.coarser)}."
    # Of each number of clusters, the setting that recurs best.
    finer = {sizes[each]: each for each in made.repeatable[::-1] if sizes[each] > sizes[best]}
    if finer:
        yield (
            f"Finer clusters all come back too ({_named(run, [*finer.values()][:4])}), but not all "
            "are shown to be separated: they may be groups that overlap, or slices of one."
        )
    # BIC compares only fits to the same features, so it is read along one range of K.
    along = [c for (axis, _), c in sweeps.chains(run).items() if axis == "k"]
    along = [c for c in sorted(along, key=lambda c: best not in c) if table["bic"][c].count() > 1]
    if along and sizes[lowest := along[0][table["bic"][along[0]].argmin()]] != sizes[best]:
        yield f"BIC prefers {_named(run, [lowest])} to the other values of k."
    chain = next((c for (axis, _), c in sweeps.chains(run).items() if axis and best in c), None)
    if chain and len(chain) > 1 and sizes[best] == sizes[chain].max():
        yield "No finer setting was tried; try a wider range."


def _none(run: Stored, made: Recommendation) -> Iterator[str]:
    table = sweeps.sweep(run)
    assert table is not None
    yield "Recommended: none."
    if not made.repeatable:
        yield "No setting has two or more clusters that all come back."
        return
    tested = table["separated"][made.repeatable].notna().any()
    yield (
        f"The most clusters that all come back are at {_named(run, made.repeatable[:1])}, but data "
        "without clusters can give that too, and "
        + ("no such setting has a gap around each." if tested else "gaps cannot be tested here.")
    )
    nulls = run.sweep_record.nulls if run.sweep_record else 0
    if nulls >= 1 / LEVEL - 1:
        yield "Nor does a highly stable one beat the null."
    elif not run.root.design.distances:
        have = f" ({count(nulls, 'data set')} cannot reach {LEVEL})" if nulls else ""
        yield f"--null 19 can show structure where groups overlap{have}."


def _grid(run: Stored, table: pd.DataFrame, full: bool) -> Grid:
    title = "setting" if ", " in run.grid.parameter else run.grid.parameter
    names = table["setting"]
    if "recommended" in table:
        names = names.mask(table["recommended"], names + " *")
    columns = {
        title: list(names),
        "clusters": numbers(table["n_clusters"], "d"),
        "recurrence": numbers(table["recurrence"], ".3f"),
        "weakest": numbers(table["lowest_recurrence"]),
    }
    if "weakest_verdict" in table:
        barred = table["weakest_verdict"].isin([VOID, TOO_SMALL])
        columns["weakest"] = list(table["weakest_verdict"].where(barred, columns["weakest"]))
    if full:
        columns["error"] = numbers(table["recurrence_error"], ".3f")
    optional = {
        "separated": ("separated", lambda value: number(value, "d")),
        "cause": ("cause", str),
        "bic": ("BIC", lambda value: number(value, ",.0f")),
        "silhouette": ("silhouette", number),
        "ambiguous_pairs": ("ambiguous", lambda value: "-" if pd.isna(value) else percent(value)),
        "p_adjusted": ("adjusted p", lambda value: number(value, ".3f")),
    }
    if full:
        optional |= {
            "null_recurrence": ("null", lambda value: number(value, ".3f")),
        }
    for name, (heading, spell) in optional.items():
        if name in table and table[name].notna().any():
            columns[heading] = list(map(spell, table[name].astype(object)))
    return Grid(columns, words=(title, "cause"))


def persistence(run: Stored) -> Section:
    """The clusters of the recommended setting, or else the study's own, in the other settings."""
    table = sweeps.tree(run)
    if table is None or not run.sweep_record:
        return Section("")
    names = run.sweep_record.settings
    best = sweeps.recommendation(run).best
    place = names.index(run.sweep_record.own) if best is None else best
    own = table[(table["setting"] == names[place]) & (table["size"] >= run.fewest_shown)]
    if own.empty:
        return Section("")
    columns = {
        "its cluster": list(map(str, own["cluster"])),
        "size": numbers(own["size"], ","),
        "recurrence": numbers(own["recurrence"]),
        "verdict": list(own["verdict"]),
        "settings": [f"{each} of {len(names)}" for each in own["persists"]],
        "found at": list(own["found_at"]),
    }
    words = (
        "A setting has a cluster if one of its own shares over 0.75 with it, by Jaccard's index."
    )
    title = f"Where the clusters of {sweeps.title_of(run, place)} persist"
    return Section(title, [words, Grid(columns, words=("its cluster", "verdict", "found at"))])
