"""A card for each cluster: what it is, whether it recurs, and whom it trades cases with."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from jostle.pipeline.present.report.figures import style
from jostle.pipeline.present.report.figures.projection import ShownCases, is_coordinate
from jostle.pipeline.present.report.layout import Card, Terms, colour_of
from jostle.pipeline.present.report.sharing.counts import FEWEST_SHOWN, WITHHELD, Means
from jostle.pipeline.present.report.writing.terms import terms
from jostle.pipeline.present.verdict.advice import SLIGHT_TRADE
from jostle.pipeline.present.verdict.clusters import group_cells, verdict_cells
from jostle.pipeline.present.verdict.page import against_marks, percent, span, spelling
from jostle.pipeline.present.verdict.sensitivity import on_cluster
from jostle.pipeline.results.contrasts import TELLING, Contrasts
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.storage.wording import count
from jostle.tasks.arrays import Ints
from jostle.tasks.statistics.marks import DOUBTFUL, FEWEST_CASES, HOLDING, UNSTABLE

MOST_FEATURES = 3
MOST_OTHERS = 2
_LOOKS = dict.fromkeys(HOLDING, "firm") | dict.fromkeys([DOUBTFUL, UNSTABLE], "weak")
_WITH = {"forecast": "at least", "recurrence": "band"}
_IN_THE_KEY = (
    *("verdict", "markers", "set apart by", "forecast", "at least", "recurrence", "band"),
    *("group", "trades with"),
)


def cards(
    run: Stored, table: pd.DataFrame, cases: ShownCases, markers: pd.DataFrame | None
) -> list[Card]:
    stored = cases.stored
    rows: list[Any] = list(table.itertuples())
    verdicts = verdict_cells(run, table)
    traits = _Traits(run, cases, markers)
    made = []
    for place in style.largest(stored["size"]):
        row = rows[place]
        name = str(row.cluster)
        size = count(row.size, "case")
        if row.size < run.fewest_shown:
            made.append(Card(name, colour_of(stored, place), row.verdict, size, []))
            continue
        lines = [*traits.of(row, place)] if row.size >= FEWEST_CASES else []
        lines += _standing(run, row, place)
        # A number in the exports may be a label of the user's that is withheld.
        renamed = run.root.lasting and not (run.fewest_shown and run.origin.given)
        if renamed and str(stored["cluster"][place]) != name:
            lines.append(("In the exports", f"name {name}, cluster {stored['cluster'][place]}"))
        size += f" ({percent(row.size / len(stored['reference']))})"
        look = _LOOKS.get(row.verdict, "unjudged")
        made.append(Card(name, colour_of(stored, place), verdicts[place], size, lines, look))
    return made


def key_to(made: list[Card]) -> Terms:
    leads = {lead.lower() for card in made for lead, _ in card.lines}
    leads |= {"verdict"} | {more for lead, more in _WITH.items() if lead in leads}
    return terms(name for name in _IN_THE_KEY if name in leads)


class _Traits:
    """What the clusters are."""

    def __init__(self, run: Stored, cases: ShownCases, markers: pd.DataFrame | None) -> None:
        others = run.other_columns.iloc[cases.rows] if run.root.columns else pd.DataFrame()
        shown = [name for name in others if _is_worth_telling(run, str(name))]
        asked = cases.places, len(cases.stored.clusters), run.fewest_shown > 0
        self._features = _Worded(cases.frame, *asked)
        self._others = _Worded(others[shown].apply(_as_told), *asked)
        self._known = run.root.questions.purity
        self._markers = markers
        self._has_axes = markers is not None and run.root.design.chosen.embedding

    def of(self, row: Any, place: int) -> Iterator[tuple[str, str]]:
        if self._markers is not None:
            own = self._markers["feature"][self._markers["place"] == place]
            yield "Markers", ", ".join(own) or "none to show"
        if self._features.names and not self._has_axes:
            said = self._features.of(place, MOST_FEATURES)
            yield "Set apart by", said or f"no single feature, by {TELLING} sd or more"
        label = str(self._known), str(getattr(row, "purity_label", ""))
        said = self._others.of(place, MOST_OTHERS, first=label)
        if said:
            yield "Other columns", said


def _as_told(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Two or three whole numbers are codes, as of a status, whose mean says nothing."""
    values = column.dropna().unique()
    if column.dtype.kind in "iuf" and len(values) <= 3 and not (values % 1).any():
        return column.astype("Int64").astype("category")
    return column


def _is_worth_telling(run: Stored, column: str) -> bool:
    """The mean of a map's axis says nothing, and that of a censored time would mislead."""
    from jostle.pipeline.results.profiles import event_for  # It loads SciPy's statistics.

    return not (is_coordinate(column) or event_for(run, column))


def _standing(run: Stored, row: Any, place: int) -> Iterator[tuple[str, str]]:
    if not np.isnan(row.forecast):
        yield "Forecast", f"{against_marks(row.forecast)}, and at least {row.forecast_low:.2f}"
    band = span(row.band_low, row.band_high)
    yield "Recurrence", f"{against_marks(row.recurrence)} (band {band})"
    if len(run.evaluation(ORIGINAL).clusters) > 1:
        yield "Group", group_cells(run)[place]
    trades = row.partner_support >= SLIGHT_TRADE
    partner = f"cluster {row.partner}, for {percent(row.partner_support)} of its cases' companions"
    yield "Trades with", partner if trades else "no other cluster, to within 1%"
    yield from on_cluster(run, row.cluster)


class _Worded(Contrasts):
    def __init__(self, frame: pd.DataFrame, places: Ints, clusters: int, share: bool) -> None:
        super().__init__(frame, places, clusters)
        self.unsaid = np.zeros(self.apart.shape, dtype=bool)
        self.no_figures = np.zeros(len(self.names), dtype=bool)
        if share and self.names:
            self._withhold()

    def _withhold(self) -> None:
        """Figures go for all clusters or for none, since "all other cases" hold each of them."""
        known = np.isfinite(self.values)
        for place in np.flatnonzero(self.members.any(axis=1)):
            own = self.values[self.members[place]]
            self.no_figures |= Means(own).withheld
            halfway = (self.own[place] + self.rest[place]) / 2
            higher = (own > halfway).sum(axis=0)
            lower = (own < halfway).sum(axis=0)
            behind_it = np.where(self.own[place] > self.rest[place], higher, lower)
            others = known.sum(axis=0) - known[self.members[place]].sum(axis=0)
            self.unsaid[place] = np.minimum(behind_it, others) < FEWEST_SHOWN

    def of(self, place: int, most: int, first: tuple[str, str] | None = None) -> str:
        """`first` is a column and its commonest level, which lead if the column is named at all."""
        telling = list(self.telling(place))
        shown = [at for at in telling if not self.unsaid[place, at]][:most]
        if first in self.names and any(self.names[at][0] == first[0] for at in shown):
            commonest = self.names.index(first)
            if self.unsaid[place, commonest]:
                shown = [at for at in shown if self.names[at][0] != first[0]]
            else:
                shown = list(dict.fromkeys([commonest, *shown]))
        return "; ".join(self._words(place, at) for at in shown) or (WITHHELD if telling else "")

    def _words(self, place: int, at: int) -> str:
        name, level = self.names[at]
        own = self.own[place, at]
        rest = self.rest[place, at]
        way = "higher" if own > rest else "lower"
        if self.no_figures[at]:
            often = "more often" if own > rest else "most often"
            return f"{often} {name} = {level}" if level else f"{way} {name}"
        if level:
            return f"{name} = {level} ({own:.0%}, against {abs(rest):.0%})"
        spell = spelling([own, rest])
        return f"{way} {name} ({spell(own)}, against {spell(rest)})"
