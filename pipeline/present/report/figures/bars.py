"""The bars above a consensus matrix, each in colours of its own."""

from collections.abc import Sequence
from typing import Any

from jostle.errors import InputError
from jostle.pipeline.present.report.figures import keys, style
from jostle.pipeline.present.report.figures.keys import Key
from jostle.pipeline.present.report.layout import colour_of
from jostle.pipeline.results.consensus import chosen_rows
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.storage.wording import some
from jostle.tasks.arrays import Floats, Ints

MOST_COLUMNS = 2
DEEPEST = "#1f3552"
"""The matrix's colour at 1."""


def bars(run: Stored, shown: Ints, columns: Sequence[str] | None) -> list[tuple[str, Floats, Key]]:
    """The name, stripes and key of each, from the top. `shown` are places in the matrix."""
    rows = chosen_rows(run)[shown]
    stored = run.evaluation(ORIGINAL)
    places = stored.places(stored["reference"][rows])
    clusters = {
        place: (stored.clusters[place], colour_of(stored, place))
        for place in keys.commonest(places, keys.MOST_CLUSTERS).tolist()
    }
    taken = [DEEPEST, *(ink for _, ink in clusters.values())]

    def bar(name: str, codes: Ints, names: Any, most: int, blank: tuple[str, str]) -> Any:
        named = keys.commonest(codes, most).tolist()
        inks = keys.spare_colours(taken, len(named))
        taken.extend(inks)
        levels = {code: (names[code], ink) for code, ink in zip(named, inks, strict=True)}
        return name, *keys.coloured(name, codes, levels, blank)

    # The columns choose first, so that a level keeps its colour from one setting to the next.
    every = [
        bar(
            style.short(name),
            column.cat.codes.to_numpy(int)[rows],
            column.cat.categories,
            keys.MOST_LEVELS,
            keys.MISSING,
        )
        for name, column in _columns(run, columns).items()
    ]
    every.append(("Cluster", *keys.coloured("Cluster", places, clusters)))
    classes = run.consensus["partition"][shown]
    numbers = range(classes.max() + 1)
    return [*every, bar("Consensus class", classes, numbers, keys.MOST_CLUSTERS, keys.NOISE)]


def _columns(run: Stored, columns: Sequence[str] | None) -> dict[str, Any]:
    every = run.categories()
    if columns is None:
        few = (name for name in every if len(every[name].cat.categories) <= keys.MOST_LEVELS)
        columns = list(few)[:MOST_COLUMNS]
    unknown = [name for name in columns if name not in every]
    if unknown:
        raise InputError(
            f"The run has no categories {unknown[0]!r}; it has {some(every) or 'none'}."
        )
    return {name: every[name] for name in columns}
