"""A card for each cluster: what it is, whether it recurs, and whom it trades cases with."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from jostle.pipeline.present.new_data import TELLING
from jostle.pipeline.present.report.figures import style
from jostle.pipeline.present.report.figures.projection import ShownCases, is_coordinate
from jostle.pipeline.present.report.layout import Card, colour_of
from jostle.pipeline.present.report.sharing.counts import FEWEST_SHOWN, WITHHELD, Means
from jostle.pipeline.present.verdict.advice import SLIGHT_TRADE
from jostle.pipeline.present.verdict.clusters import group_cells, recurrence_words
from jostle.pipeline.present.verdict.page import percent, span
from jostle.pipeline.results.profiles import difference
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.storage.wording import count
from jostle.tasks.arrays import Floats, Ints, Mask, ratio
from jostle.tasks.statistics.marks import FEWEST_CASES

MOST_FEATURES = 3
MOST_OTHERS = 2


def cards(run: Stored, table: pd.DataFrame, cases: ShownCases) -> list[Card]:
    stored = cases.stored
    rows = list(table.itertuples())
    places = stored.places(stored["reference"][cases.rows])
    others = run.other_columns.iloc[cases.rows] if run.root.columns else pd.DataFrame()
    others = others[[name for name in others if not is_coordinate(str(name))]]
    share = run.fewest_shown > 0
    apart = {
        "Set apart by": _Contrasts(cases.frame, places, len(rows), MOST_FEATURES, share),
        "Other columns": _Contrasts(others, places, len(rows), MOST_OTHERS, share),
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
        made.append(Card(str(row.cluster), colour_of(stored, place), row.verdict, size, lines))
    return made


def _standing(run: Stored, row: Any, place: int) -> Iterator[tuple[str, str]]:
    band = span(row.band_low, row.band_high)
    yield "Recurrence", f"{recurrence_words(row.recurrence, run.marks)} ({band})"
    if len(run.evaluation(ORIGINAL).clusters) > 1:
        yield "Group", group_cells(run)[place]
    trades = row.partner_support >= SLIGHT_TRADE
    partner = f"{row.partner}, which gives {percent(row.partner_support)} of its cases' companions"
    yield "Trades with", partner if trades else "no other cluster, to within 1%"


class _Contrasts:
    """Each cluster against all other cases, on every number and every level of some columns."""

    def __init__(
        self, frame: pd.DataFrame, places: Ints, clusters: int, most: int, share: bool
    ) -> None:
        numbers = frame.select_dtypes(exclude="category")
        kinds = frame.select_dtypes("category")
        self.most = most
        self.names = [(str(name), "") for name in numbers]
        blocks = [numbers.to_numpy(np.float64).reshape(len(places), -1) if numbers.size else None]
        for name, column in kinds.items():
            codes = column.cat.codes.to_numpy()[:, None]
            levels = column.cat.categories
            blocks.append(np.where(codes < 0, np.nan, codes == np.arange(len(levels))))
            self.names += [(str(name), str(level)) for level in levels]
        if not self.names:
            return
        values = np.hstack([each for each in blocks if each is not None])
        members = 1.0 * (np.r_[:clusters, -1][:, None] == places)
        known = np.isfinite(values)
        centre = ratio(np.where(known, values, 0).sum(axis=0), known.sum(axis=0), 0)
        centred = np.where(known, values - centre, 0)
        n = members @ known
        total = members @ centred
        is_level = np.array([bool(level) for _, level in self.names])
        self.apart: Floats = difference(n, total, members @ centred**2, is_level)
        self.own, self.rest = (
            ratio(s, m) + centre for s, m in ((total, n), (total.sum(0) - total, n.sum(0) - n))
        )
        self.apart[(self.apart < 0) & is_level] = 0  # It is named by the level that it has.
        self.unsaid = np.zeros(self.apart.shape, dtype=bool)
        self.no_figures = np.zeros(len(self.names), dtype=bool)
        if share:
            self._withhold(values, members > 0)

    def _withhold(self, values: Floats, members: Mask) -> None:
        """Figures go for all clusters or for none, since "all other cases" hold each of them."""
        known = np.isfinite(values)
        for place in np.flatnonzero(members.any(axis=1)):
            own = values[members[place]]
            self.no_figures |= Means(own).withheld
            halfway = (self.own[place] + self.rest[place]) / 2
            higher = (own > halfway).sum(axis=0)
            lower = (own < halfway).sum(axis=0)
            behind_it = np.where(self.own[place] > self.rest[place], higher, lower)
            others = known.sum(axis=0) - known[members[place]].sum(axis=0)
            self.unsaid[place] = np.minimum(behind_it, others) < FEWEST_SHOWN

    def of(self, place: int) -> str:
        if not self.names:
            return ""
        sizes = np.nan_to_num(np.abs(self.apart[place]))
        said = dict[str, str]()
        for at in np.argsort(-sizes, kind="stable")[: 20 * self.most]:
            (name, level) = self.names[at]
            own = self.own[place, at]
            rest = self.rest[place, at]
            if sizes[at] < TELLING or len(said) == self.most:
                break
            way = "higher" if own > rest else "lower"
            if self.unsaid[place, at]:
                continue
            if self.no_figures[at]:
                said.setdefault(name, f"more often {name} = {level}" if level else f"{way} {name}")
            elif level:
                said.setdefault(name, f"{name} = {level} ({own:.0%}, against {abs(rest):.0%})")
            else:
                said.setdefault(name, f"{way} {name} ({_short(own)}, against {_short(rest)})")
        return "; ".join(said.values()) or (WITHHELD if sizes.max() >= TELLING else "")


def _short(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.3g}"
