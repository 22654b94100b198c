"""The fixed marks and names that statistics and their wording share."""

from typing import Any

import numpy as np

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
RECURS = "recurs"
"""Without a forecast, it stands for both words that would promise something of a new study."""
HOLDING = (HIGHLY_STABLE, STABLE, RECURS)

# The forecast that each word takes. From 0.8, most clusters truly reach RECOVERED.
MARKS = {HIGHLY_STABLE: 0.9, STABLE: 0.8, DOUBTFUL: 0.6}

# How sure a case's cluster is, by the case's forecast.
SURENESS = {"sure": 0.9, "fairly sure": 0.7, "unsure": 0.0}

# The causes of the wobble.
DATA = "data"
OPTIMISER = "optimiser"
BOTH = "both"
UNKNOWN = "unknown"
NO_WOBBLE = "none"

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


def reaches(value: Any, mark: Any) -> Any:
    """Whether a mean is at or above a mark. A mean of equal values can round to just below it."""
    return value >= mark - 1e-12


def word_for(value: float, is_forecast: bool = True) -> str:
    """The verdict on a cluster with this forecast, or else this recurrence.

    >>> [word_for(value) for value in (0.9, 0.8, 0.6, 0.59)], word_for(0.9, is_forecast=False)
    (['highly stable', 'stable', 'doubtful', 'unstable'], 'recurs')
    """
    if np.isnan(value):
        return NOT_MEASURED
    word = next((word for word, mark in MARKS.items() if reaches(value, mark)), UNSTABLE)
    return RECURS if word in HOLDING and not is_forecast else word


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
