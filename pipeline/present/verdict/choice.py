"""Which setting of a sweep to take, and the table that the advice rests on."""

import shlex
from collections import Counter
from collections.abc import Iterator

import pandas as pd

from jostle.pipeline.present.verdict.answer import verbs
from jostle.pipeline.present.verdict.page import (
    Grid,
    Section,
    against_marks,
    number,
    numbers,
    percent,
)
from jostle.pipeline.results import forecast, groups, sweeps
from jostle.pipeline.results.choice import offers, place_of, recommendation
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.storage.wording import listed
from jostle.tasks.statistics.marks import DISTINCT, LIKELY, REPEATABLE, TOO_SMALL, VOID
from jostle.tasks.status import FAILED, STATUSES

RULE = (
    "The rule: the most groups with gaps between them, less a charge for clusters that do not come "
    "back; without any gap, the setting whose weakest cluster comes back best."
)
MOST_LEVELS = 3
MOST_SETTINGS = 9
FEW_SETTINGS = 5


def choice(run: Stored, full: bool, closing: str = "") -> Section:
    """`closing` takes the place of the words on which setting the rest is about."""
    swept = run.swept
    table = sweeps.sweep(swept)
    if table is None or not swept.grid.parameter:
        return Section("")
    rows = table.index if full else _worth_showing(swept, table)
    items: list[str | Grid] = [
        " ".join(advice_on_settings(run)),
        _grid(swept, table.loc[rows], full),
    ]
    if len(rows) < len(table):
        items.append(f"--full lists all {len(table)} settings.")
    items += [RULE] if full and swept.grid.stores else []
    notable = STATUSES[1:] if full else [FAILED]
    if any(table[f"fits_{word}"].any() for word in notable):
        counts = ", ".join(f"{table[f'fits_{word}'].sum():,} {word}" for word in STATUSES)
        items.append(f"Fits: {counts}.")
    for place, message in enumerate(table["message"]):
        if message:
            items.append(f"The fit failed at {sweeps.title_of(swept, place)}: {message}")
    items.append(closing or whose(run))
    return Section(f"Choosing {listed(swept.grid.parameter.split(', '))}", items)


def _worth_showing(run: Stored, table: pd.DataFrame) -> "pd.Index[int]":
    """Of a long sweep: the settings that the advice names, the study's own, and the next best."""
    if len(table) <= MOST_SETTINGS or not run.grid.stores:
        return table.index
    made = recommendation(run)
    named = {*made.ranked[:1], *made.coarser[:MOST_LEVELS], *made.finer[:MOST_LEVELS]}
    if run.grid.fixed:
        named.add(place_of(run))
    others = [each for each in made.ranked if each not in named]
    shown = [*named, *others[: max(0, FEW_SETTINGS - len(named))]]
    return table.index[sorted(shown)] if shown else table.index


def subject_words(run: Stored) -> str:
    """The setting that a verdict is about."""
    merged = ", with its groups merged" if run.root.merged else ""
    return sweeps.title_of(run.swept, place_of(run)) + merged


def at_flags(swept: Stored, place: int) -> str:
    """What picks a setting on the command line."""
    values = swept.grid.values[place].items()
    return " ".join(f"--at {shlex.quote(f'{name}={value}')}" for name, value in values)


def whose(run: Stored) -> str:
    swept = run.swept
    said = f"The rest is about {subject_words(run)}."
    if run.among:
        return f"{said} For another setting, add --at NAME=VALUE."
    if run.origin.given or run.study.reselect:
        said = (
            "Each setting fits a reference of its own and holds its model fixed, unlike the rest."
        )
    best = recommendation(swept).best
    if best is None:
        return said
    offer = offers(swept)[best]
    is_merged = offer.contender.parts < len(offer.parts)
    flags = [at_flags(swept, best)] * bool(swept.grid.stores[best]) + ["--merged"] * is_merged
    if not flags:
        return said
    return f"{said} For the one named above, add {' '.join(flags)} to show, report or export."


def advice_on_settings(run: Stored) -> Iterator[str]:
    run = run.swept
    if not run.sweep_record or not run.sweep_record.parameter:
        return
    if not run.sweep_record.stores:
        yield "This sweep kept no clusters to choose by; add a value to it, or raise --resamples."
        return
    made = recommendation(run)
    if made.best is None:
        yield "No setting divides the cases into two or more clusters."
        return
    own = run.settings[made.best]
    assert own is not None
    if made.shows_structure:
        yield from _recommended(own, sweeps.title_of(run, made.best))
    else:
        yield from _most_repeatable(run, own, made.best)
    holding = "coming back" if forecast.has_forecast(run) else "recurring"
    for kind, places in (("Coarser", made.coarser), ("Finer", made.finer)):
        levels = [_level(run, place) for place in places[:MOST_LEVELS]]
        if levels:
            yield f"{kind}, and {holding} too: {'; '.join(levels)}."
    yield from _doubts(run, made.best, made.shows_structure)


def _recommended(own: Stored, title: str) -> Iterator[str]:
    stored = own.evaluation(ORIGINAL)
    clusters = len(stored.clusters)
    if groups.is_merely_ordered(own):
        yield f"Recommended: {title}, whose {clusters} classes BIC prefers to fewer."
        yield f"They are no proof of groups, since {groups.why_untested(own)}."
        return
    grades = Counter(groups.group_grades(own))
    total = grades.total()
    kinds = [grade for grade in (DISTINCT, LIKELY, groups.NOT_TESTED) if grades[grade]]
    if len(kinds) == 1:
        found = f"{total} {kinds[0]} groups"
    else:
        found = f"{total} groups ({listed(f'{grades[kind]} {kind}' for kind in kinds)})"
    lead = "with" if total == clusters else f"whose {clusters} clusters form"
    yield f"Recommended: {title}, {lead} {found}."
    if "ordered" in stored and not stored["ordered"]:
        yield "BIC prefers these classes to fewer, and their profiles differ in more than level."


def _most_repeatable(run: Stored, own: Stored, best: int) -> Iterator[str]:
    if any(each and groups.is_tested(each) for each in run.settings):
        yield "No setting shows a gap between its clusters."
    else:
        yield f"No groups are shown: gaps could not be tested, since {groups.why_untested(own)}."
    lead = f"The most repeatable division is {sweeps.title_of(run, best)}"
    if offers(run)[best].grade == REPEATABLE:
        clusters = len(offers(run)[best].parts)
        yield f"{lead}: its {clusters} clusters {verbs(run)[0]}, and that is all."
    else:
        yield f"{lead}, and even its clusters do not all {verbs(run)[0]}."


def _level(run: Stored, place: int) -> str:
    offer = offers(run)[place]
    noun = "clusters" if offer.grade == REPEATABLE else "groups"
    return f"{offer.contender.parts} {offer.grade} {noun} at {sweeps.title_of(run, place)}"


def _doubts(run: Stored, best: int, shows_structure: bool) -> Iterator[str]:
    table = sweeps.sweep(run)
    assert table is not None
    sizes = table["n_clusters"]
    # BIC compares only fits to the same features, so it is read along one range of K.
    along = [c for (axis, _), c in sweeps.chains(run).items() if axis == "k"]
    along = [c for c in sorted(along, key=lambda c: best not in c) if table["bic"][c].count() > 1]
    lowest = along[0][table["bic"][along[0]].argmin()] if along else best
    if sizes[lowest] != sizes[best]:
        yield f"BIC prefers {sweeps.title_of(run, lowest)}."
    chain = next((c for (axis, _), c in sweeps.chains(run).items() if axis and best in c), [])
    is_finest = len(chain) > 1 and offers(run)[best].contender.parts >= sizes[chain].max()
    if shows_structure and is_finest:
        yield "No finer setting was tried; try a wider range."


def _grid(run: Stored, table: pd.DataFrame, full: bool) -> Grid:
    title = "setting" if ", " in run.grid.parameter else run.grid.parameter
    names = table["setting"]
    if "recommended" in table:
        names = names.mask(table["recommended"], names + " *")
    columns = {
        title: list(names),
        "clusters": numbers(table["n_clusters"], "d"),
    }
    score = forecast.judged_by(run) if "lowest_forecast" in table else "recurrence"
    weakest = table[f"lowest_{score}"].map(against_marks)
    if "weakest_verdict" in table:
        words = table["weakest_verdict"]
        weakest = words.where(words.isin([VOID, TOO_SMALL]), weakest)
    columns[f"lowest {score}"] = list(weakest)
    if full:
        columns["recurrence"] = numbers(table["recurrence"], ".3f")
        columns["error"] = numbers(table["recurrence_error"], ".3f")
    optional = {
        "groups": ("groups", lambda value: number(value, "d")),
        "grade": ("grade", str),
        "agreement": ("ARI with *", number),
        "bic": ("BIC", lambda value: number(value, ",.0f")),
        "silhouette": ("silhouette", number),
        "p_adjusted": ("adjusted p", lambda value: number(value, ".3f")),
    }
    if full:
        optional |= {
            "cause": ("cause", str),
            "ambiguous_pairs": (
                "ambiguous",
                lambda value: "-" if pd.isna(value) else percent(value),
            ),
            "null_recurrence": ("null", lambda value: number(value, ".3f")),
        }
    for name, (heading, spell) in optional.items():
        if name in table and table[name].notna().any():
            columns[heading] = list(map(spell, table[name].astype(object)))
    grid = Grid(columns, words=(title, "grade", "cause"), name="settings")
    if "recommended" not in table:
        return grid
    marks = numbers(table["recommended"].astype(int), "d")
    return grid.saved_as(title, {title: list(table["setting"]), "recommended": marks}, [title])


def persistence(run: Stored) -> Section:
    """The clusters of the recommended setting, or else the study's own, in the other settings."""
    run = run.swept
    table = sweeps.tree(run)
    if table is None or not run.sweep_record:
        return Section("")
    names = run.sweep_record.settings
    best = recommendation(run).best
    place = names.index(run.sweep_record.own) if best is None else best
    own = table[(table["setting"] == names[place]) & (table["size"] >= run.fewest_shown)]
    if own.empty:
        return Section("")
    columns = {
        "its cluster": list(map(str, own["cluster"])),
        "size": numbers(own["size"], ","),
        forecast.judged_by(run): list(map(against_marks, own[forecast.judged_by(run)])),
        "verdict": list(own["verdict"]),
        "settings": [f"{each} of {len(names)}" for each in own["persists"]],
        "found at": list(own["found_at"]),
    }
    words = (
        "A setting has a cluster if one of its own shares over 0.75 with it, by Jaccard's index."
    )
    title = f"Where the clusters of {sweeps.title_of(run, place)} persist"
    grid = Grid(columns, words=("its cluster", "verdict", "found at"), name="persistence")
    counts = {"settings": numbers(own["persists"], "d"), "of": [str(len(names))] * len(own)}
    return Section(title, [words, grid.saved_as("settings", counts)])
