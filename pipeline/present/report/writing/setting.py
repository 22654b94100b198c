"""Which setting and method a page is about, in a few words."""

from typing import NamedTuple

from jostle.pipeline.results import sweeps
from jostle.pipeline.results.choice import place_of, recommendation
from jostle.pipeline.results.stored import Stored, remembered
from jostle.storage.wording import count


class Picked(NamedTuple):
    """One setting of a sweep."""

    swept: Stored
    place: int

    @property
    def title(self) -> str:
        return sweeps.title_of(self.swept, self.place)


@remembered
def picked(run: Stored) -> Picked | None:
    """Whether the sweep chose it, the study named it, or --at did. None without a sweep."""
    if run.swept.sweep_record and run.swept.grid.parameter:
        is_apart = run.origin.given or run.study.reselect  # Each setting has fits of its own.
        return None if is_apart else Picked(run.swept, place_of(run))
    store = run.whole.unmerged.store
    study = store.parent or store
    swept = Stored(study) if study is not run.store else run
    if not (swept.sweep_record and swept.grid.parameter):
        return None
    if study is store:
        return picked(swept)
    keys = swept.grid.stores
    return Picked(swept, keys.index(store.key)) if store.key in keys else None


def setting_words(run: Stored) -> str:
    """Empty without a sweep."""
    own = picked(run)
    if own is None:
        return ""
    merged = ", with its groups merged" if run.among else ", with clusters merged"
    return own.title + (merged if run.root.merged else "")


def among_settings(run: Stored) -> str:
    """To stand before the answer."""
    own = picked(run)
    if own is None:
        return ""
    record = own.swept.grid
    at = f"At {setting_words(run)}"
    every = count(len(record.settings), "setting")
    made = recommendation(own.swept) if record.stores else None
    if made is None or made.best is None:
        return f"{at}, one of {every}:"
    word = "recommended" if made.shows_structure else "most repeatable"
    if made.best == own.place:
        return f"{at}, {word} among {every}:"
    return f"Among {every}, {sweeps.title_of(own.swept, made.best)} is {word}. {at}:"
