"""A card for each cluster: what it is, whether it recurs, and whom it trades cases with."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from jostle.pipeline.present.report.figures import style
from jostle.pipeline.present.report.figures.projection import ShownCases, is_coordinate
from jostle.pipeline.present.report.layout import Card, colour_of
from jostle.pipeline.present.report.sharing.counts import FEWEST_SHOWN, WITHHELD, Means
from jostle.pipeline.present.verdict.advice import SLIGHT_TRADE
from jostle.pipeline.present.verdict.clusters import group_cells, verdict_cells
from jostle.pipeline.present.verdict.page import against_marks, percent, span, spelling
from jostle.pipeline.present.verdict.sensitivity import on_cluster
from jostle.pipeline.results.contrasts import TELLING, Contrasts
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.storage.wording import count
from jostle.tasks.arrays import Ints
from jostle.tasks.statistics.marks import FEWEST_CASES

MOST_FEATURES = 3
MOST_OTHERS = 2


def cards(run: Stored, table: pd.DataFrame, cases: ShownCases) -> list[Card]:
    stored = cases.stored
    rows = list(table.itertuples())
    places = cases.places
    verdicts = verdict_cells(run, table)
    others = run.other_columns.iloc[cases.rows] if run.root.columns else pd.DataFrame()
    others = others[[name for name in others if not is_coordinate(str(name))]]
    share = run.fewest_shown > 0
    apart = {
        "Set apart by": _Worded(cases.frame, places, len(rows), MOST_FEATURES, share),
        "Other columns": _Worded(others, places, len(rows), MOST_OTHERS, share),
    }
    made = []
    for place in style.largest(stored["size"]):
        row: Any = rows[place]
        size = count(row.size, "case")
        if row.size < run.fewest_shown:
            made.append(Card(str(row.cluster), colour_of(stored, place), row.verdict, size, []))
            continue
        lines = [*_standing(run, row, place)]
        for title, contrasts in apart.items():
            said = contrasts.of(place) if row.size >= FEWEST_CASES else ""
            if said or (title == "Set apart by" and contrasts.names and row.size >= FEWEST_CASES):
                lines.append((title, said or f"no single feature, by {TELLING} sd or more"))
        # A number in the exports may be a label of the user's that is withheld.
        renamed = run.root.lasting and not (share and run.origin.given)
        if renamed and str(stored["cluster"][place]) != str(row.cluster):
            lines.append(
                ("In the exports", f"name {row.cluster}, cluster {stored['cluster'][place]}")
            )
        size += f" ({percent(row.size / len(stored['reference']))})"
        made.append(Card(str(row.cluster), colour_of(stored, place), verdicts[place], size, lines))
    return made


def _standing(run: Stored, row: Any, place: int) -> Iterator[tuple[str, str]]:
    if not np.isnan(row.forecast):
        yield "Forecast", f"{against_marks(row.forecast)}, and at least {row.forecast_low:.2f}"
    band = span(row.band_low, row.band_high)
    yield "Recurrence", f"{against_marks(row.recurrence)} ({band})"
    if len(run.evaluation(ORIGINAL).clusters) > 1:
        yield "Group", group_cells(run)[place]
    trades = row.partner_support >= SLIGHT_TRADE
    partner = f"{row.partner}, which gives {percent(row.partner_support)} of its cases' companions"
    yield "Trades with", partner if trades else "no other cluster, to within 1%"
    yield from on_cluster(run, row.cluster)


class _Worded(Contrasts):
    def __init__(
        self, frame: pd.DataFrame, places: Ints, clusters: int, most: int, share: bool
    ) -> None:
        super().__init__(frame, places, clusters)
        self.most = most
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

    def of(self, place: int) -> str:
        telling = list(self.telling(place))
        shown = [at for at in telling if not self.unsaid[place, at]][: self.most]
        return "; ".join(self._words(place, at) for at in shown) or (WITHHELD if telling else "")

    def _words(self, place: int, at: int) -> str:
        name, level = self.names[at]
        own = self.own[place, at]
        rest = self.rest[place, at]
        way = "higher" if own > rest else "lower"
        if self.no_figures[at]:
            return f"more often {name} = {level}" if level else f"{way} {name}"
        if level:
            return f"{name} = {level} ({own:.0%}, against {abs(rest):.0%})"
        spell = spelling([own, rest])
        return f"{way} {name} ({spell(own)}, against {spell(rest)})"
