"""The fixed marks and names that statistics and their wording share."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jostle.tasks.arrays import Floats

BAND = (0.05, 0.95)
DISSOLVED = 0.5
RECOVERED = 0.75
FEWEST_CASES = 5
"""Samples draw one or two cases of a smaller cluster, and those can hardly come apart."""
LEVEL = 0.05
"""For the p-value against the null."""

# The evidence for a gap between two clusters, as the store has it, and the score that each takes.
UNTESTED, NO_GAP, LIKELY_APART, CLEARLY_APART = -1, 0, 1, 2
LIKELY_GAP = 1.5
DISTINCT_GAP = 3.0

# The grades of a cluster, a group or a setting.
DISTINCT = "distinct"
LIKELY = "likely"
REPEATABLE = "repeatable"
UNGRADED = "none"

# The verdicts on a cluster. The terminal, the report and the tables all give these words.
HIGHLY_STABLE = "highly stable"
STABLE = "stable"
DOUBTFUL = "doubtful"
UNSTABLE = "unstable"
NOT_MEASURED = "not measured"
TOO_SMALL = "too small to judge"
ONLY_LABELLED = "only labelled"
VOID = "void"
HOLDING = (HIGHLY_STABLE, STABLE)
_WORDS = {0.85: HIGHLY_STABLE, 0.75: STABLE, 0.6: DOUBTFUL}

# The causes of the wobble.
DATA = "data"
OPTIMISER = "optimiser"
BOTH = "both"
UNKNOWN = "unknown"

SOURCES = ("sampling", "algorithmic")
FATES = ("kept", "merged", "split", "dissolved", "shifted")
SCORES = (
    "pair_disagreement",
    "matched_agreement",
    "ari",
    "variation_of_information",
    "noise_fraction",
    "n_clusters",
)


def reaches(recurrence: Any, mark: float) -> Any:
    """Whether a mean is at or above a mark. A mean of equal values can round to just below it."""
    return recurrence >= mark - 1e-12


@dataclass(frozen=True)
class Marks:
    """The recurrence that each word takes under one scheme.

    They are the rough marks of fpc's clusterboot for the bootstrap. A scheme that jostles the
    cases less needs more, so that a word promises the same for a new table.

    >>> [Marks().word(value) for value in (0.85, 0.75, 0.6, 0.59)]
    ['highly stable', 'stable', 'doubtful', 'unstable']
    """

    shortfall: float = 1.0  # How far it falls short of 1, as a share of what the bootstrap would.

    @classmethod
    def of_subsample(cls, share: float) -> "Marks":
        """Its weights vary by (1 - share) / share, and a bootstrap's by 1. The power is fitted."""
        return (
            cls(float(np.clip(((1 - share) / share) ** 0.35, 0.2, 1))) if 0 < share < 1 else cls()
        )

    @property
    def words(self) -> dict[float, str]:
        """From the top."""
        return {round(1 - (1 - mark) * self.shortfall, 2): word for mark, word in _WORDS.items()}

    @property
    def highly_stable(self) -> float:
        return max(self.words)

    @property
    def stable(self) -> float:
        return list(self.words)[1]

    def word(self, recurrence: float) -> str:
        if np.isnan(recurrence):
            return NOT_MEASURED
        reached = (word for mark, word in self.words.items() if reaches(recurrence, mark))
        return next(reached, UNSTABLE)

    def widen(self, jaccard: Floats) -> Floats:
        """What a bootstrap would have given."""
        return (1 - (1 - jaccard) / self.shortfall).clip(0)


def cause_for(remaining: float, challenged: bool) -> str:
    """The cause of the wobble, from the share of it that the best-known fits leave.

    Without challengers a better optimiser might leave less still, so the data cannot be blamed.

    >>> [cause_for(share, True) for share in (0.2, 0.5, 0.8)], cause_for(0.8, False)
    (['optimiser', 'both', 'data'], 'unknown')
    """
    if remaining < 0.4:
        return OPTIMISER
    if not challenged or np.isnan(remaining):
        return UNKNOWN
    return DATA if remaining > 0.6 else BOTH
