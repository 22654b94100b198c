"""The fixed marks and names that statistics and their wording share."""

import numpy as np

BAND = (0.05, 0.95)
DISSOLVED = 0.5
RECOVERED = 0.75
STABLE = 0.75

# The rough marks of fpc's clusterboot help page, from the top.
WORDS = {0.85: "highly stable", STABLE: "stable", 0.6: "doubtful"}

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


def reaches(recurrence: float, mark: float) -> bool:
    """Whether a mean is at or above a mark. A mean of equal values can round to just below it."""
    return recurrence >= mark - 1e-12


def word_for(recurrence: float) -> str:
    """The word for a recurrence.

    >>> [word_for(value) for value in (0.85, 0.75, 0.6, 0.59)]
    ['highly stable', 'stable', 'doubtful', 'unstable']
    """
    if np.isnan(recurrence):
        return "not measured"
    return next((word for mark, word in WORDS.items() if reaches(recurrence, mark)), "unstable")


def cause_for(remaining: float, challenged: bool) -> str:
    """The cause of the wobble, from the share of it that the best-known fits leave.

    Without challengers a better optimiser might leave less still, so the data cannot be blamed.

    >>> [cause_for(share, True) for share in (0.2, 0.5, 0.8)], cause_for(0.8, False)
    (['optimiser', 'both', 'data'], 'unknown')
    """
    if remaining < 0.4:
        return "optimiser"
    if not challenged or np.isnan(remaining):
        return "unknown"
    return "data" if remaining > 0.6 else "both"
