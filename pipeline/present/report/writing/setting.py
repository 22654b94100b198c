"""Which setting and method a page is about, in a few words."""

import re
from typing import NamedTuple

from jostle.pipeline.present.report.writing.steps import in_prose
from jostle.pipeline.results import sweeps
from jostle.pipeline.results.choice import place_of, recommendation
from jostle.pipeline.results.stored import Stored

_CITATION = re.compile(r" \([^()]* \d{4}\)")


class Picked(NamedTuple):
    """One setting of a sweep."""

    swept: Stored
    place: int

    @property
    def title(self) -> str:
        return sweeps.title_of(self.swept, self.place)


def picked(run: Stored) -> Picked | None:
    """Whether the sweep chose it, the study named it, or --at did. None without a sweep."""
    if run.swept.sweep_record and run.swept.grid.parameter:
        return Picked(run.swept, place_of(run))
    store = run.whole.unmerged.store
    study = store.parent or store
    swept = Stored(study) if study is not run.store else run
    if not (swept.sweep_record and swept.grid.parameter):
        return None
    if study is store:
        return Picked(swept, place_of(swept))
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
    of_all = f"of {len(record.settings)} settings"
    made = recommendation(own.swept) if record.stores else None
    if run.origin.given or run.study.reselect:
        return ""
    if made is None or made.best is None:
        return f"{at}, one {of_all}:"
    word = "recommended" if made.shows_structure else "most repeatable"
    if made.best == own.place:
        return f"{at}, the {word} {of_all}:"
    return f"The {word} {of_all} is {sweeps.title_of(own.swept, made.best)}. {at}:"


def method_words(run: Stored) -> str:
    """The step that clusters, and the setting, for a figure that stands alone."""
    if run.root.study is None:
        return "Fits made outside jostle"
    words = _CITATION.sub("", in_prose(run.study.steps[-1], "", ()))
    words = re.sub(r"^(a|the) ", "", words.partition(", on a graph")[0])
    choice = run.root.choice
    if choice:
        words = f"{words.partition(' with ')[0]}, K = {choice.k} by {run.criterion}"
    words = words if words.startswith("k-") else words[:1].upper() + words[1:]
    setting = setting_words(run)
    return f"{words} (setting: {setting})" if setting else words
