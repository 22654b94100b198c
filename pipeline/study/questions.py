"""Optional statistics. They are answered from the cube, so asking again needs no refit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from jostle.errors import InputError, whole_number
from jostle.pipeline.study.columns import Cases, categories
from jostle.storage.store import fingerprint
from jostle.storage.store.root import QuestionsRecord
from jostle.tasks.arrays import Ints
from jostle.tasks.statistics.consensus import MAX_CASES
from jostle.tasks.statistics.marks import SCORES
from jostle.tasks.statistics.summaries.scores import user_scores
from jostle.tasks.statistics.tally import Asked, Labelled

MAX_BATCHES = 100


@dataclass(frozen=True)
class Questions:
    scores: Mapping[str, Any]
    pairs: Ints | None
    batch: Labelled | None
    known: Labelled | None
    consensus: Ints | None
    lrt: int = 0  # The tables to simulate for each likelihood-ratio test.

    @classmethod
    def of(
        cls,
        cases: Cases,
        *,
        purity: Any = None,
        batch: Any = None,
        pairs: Any = None,
        scores: Any = None,
        consensus: Any = False,
        lrt: Any = 0,
        strata: Any = None,
    ) -> "Questions":
        """Check the user's arguments. Without a batch, a few strata serve as one."""
        return cls(
            _scores(scores),
            None if pairs is None else _pairs(cases, pairs),
            _batch(cases, batch, strata),
            None if purity is None else _known(cases, purity),
            _chosen(cases, consensus),
            whole_number("lrt", lrt, 0, 10_000),
        )

    def asked(self, original: bool) -> Asked:
        """What applies to one evaluation set. Pairs and batches belong to the input table."""
        return (
            Asked(self.scores, self.pairs, self.batch, self.known)
            if original
            else Asked(self.scores)
        )

    def record(self) -> QuestionsRecord:
        """What the store keeps, to word the answers and to know whether it has them."""
        columns = [c and [c.title, fingerprint(c.codes), c.names] for c in (self.batch, self.known)]
        parts = [*columns, fingerprint(self.pairs), fingerprint(self.consensus)]
        batch, purity = (each.title if each else None for each in (self.batch, self.known))
        return QuestionsRecord(
            batch=batch, purity=purity, scores=list(self.scores), fingerprint=fingerprint(parts)
        )


def _scores(scores: Any) -> dict[str, Any]:
    if scores is None:
        return {}
    if not isinstance(scores, Mapping) or not all(map(callable, scores.values())):
        raise InputError('scores must map names to functions, as in {"nmi": function}.')
    for name in scores:
        if not isinstance(name, str) or not name or name in SCORES:
            raise InputError(f"A score cannot be named {name!r}; choose a name of its own.")
    return dict(scores)


def try_scores(questions: Questions, cases: int) -> None:
    """Call the user's scores once, so that a wrong signature shows before the fitting."""
    halves = (np.arange(cases) % 2).astype(np.int32)
    user_scores(questions.scores, halves, halves[None] + 1, halves[None] >= 0)


def _pairs(cases: Cases, pairs: Any) -> Ints | None:
    listed = list(pairs) if np.iterable(pairs) else [pairs]
    if any(np.shape(pair) != (2,) for pair in listed):
        raise InputError('pairs must be a list of pairs of ids, as in [("a", "b")].')
    places = cases.positions([each for pair in listed for each in pair], "pairs").reshape(-1, 2)
    same = places[:, 0] == places[:, 1]
    if same.any():
        raise InputError(f"Case {cases.ids[places[same][0, 0]]} is paired with itself; name two.")
    return places if listed else None


def _batch(cases: Cases, batch: Any, strata: Any) -> Labelled | None:
    if batch is None and strata is None:
        return None
    given, role = (strata, "stratum") if batch is None else (batch, "batch")
    column = cases.complete_column(given, role)
    labelled = Labelled(str(column.name), *categories(column))
    if len(labelled.names) <= MAX_BATCHES:
        return labelled
    if batch is None:
        return None
    raise InputError(
        f"The batch {labelled.title!r} has {len(labelled.names):,} levels, and at most "
        f"{MAX_BATCHES} can be compared; pool them."
    )


def _known(cases: Cases, purity: Any) -> Labelled:
    column = cases.column(purity, "known labels")
    if isinstance(purity, str) and cases.table and column.name in cases.table.features:
        raise InputError(
            f"Purity needs a column that no fit saw, but {column.name!r} is a feature; "
            "take it out of the features."
        )
    return Labelled(str(column.name), *categories(column))


def _chosen(cases: Cases, consensus: Any) -> Ints | None:
    """The positions of the cases for the matrix, in the table's order."""
    if isinstance(consensus, bool | np.bool_ | None):
        if not consensus:
            return None
        chosen: Ints = np.arange(len(cases.ids))
    elif np.ndim(consensus) != 1:
        raise InputError("consensus must be True, a list of ids, or true or false for each case.")
    elif np.asarray(consensus).dtype == bool:
        chosen = np.flatnonzero(cases.column(consensus, "consensus mask"))
    else:
        chosen = np.unique(cases.positions(consensus, "consensus matrix"))
    if len(chosen) > MAX_CASES:
        raise InputError(
            f"A consensus matrix of {len(chosen):,} cases would take "
            f"{4 * len(chosen) ** 2 / 1e9:,.1f} GB; "
            f"choose at most {MAX_CASES:,} of them with --consensus-cases (consensus=ids)."
        )
    if len(chosen) < 2:
        raise InputError("A consensus matrix needs at least two cases; choose more.")
    return chosen
