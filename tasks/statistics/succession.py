"""What became of one reference's clusters in another, on the cases that both have."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from jostle.tasks.arrays import Floats, Ints, Labels, Mask, pairs_among, ratio
from jostle.tasks.statistics.jaccard import jaccard
from jostle.tasks.statistics.marks import FATES
from jostle.tasks.statistics.matching import by_first_case, match, matched_jaccard
from jostle.tasks.statistics.overlap import encode, overlap
from jostle.tasks.statistics.summaries.fates import NO_FATE, fates
from jostle.tasks.statistics.summaries.scores import standard_scores
from jostle.tasks.statistics.variance.disagreement import Profiles


@dataclass(frozen=True)
class Succession:
    """Clusters are given by code: 0 is noise or none."""

    table: Floats  # (old code, new code): shared cases.
    fates: list[str]
    matches: Ints
    jaccard: Floats

    @classmethod
    def of(cls, old: Labels, new: Labels, shape: tuple[int, int]) -> "Succession":
        everyone = np.ones((1, len(old)), dtype=bool)
        tables = overlap(old, new[None], shape, everyone)
        # Matching goes by first cases, so that neither numbering decides a tie.
        codes, behind = encode(new[None] - 1)
        ordered = overlap(old, codes, (shape[0], behind.shape[1]), everyone)
        matches = behind[0, match(ordered, by_first_case(old))[0]] + 1
        # A cluster whose cases have all gone has a Jaccard index of 0.
        words = ["dissolved" if code == NO_FATE else FATES[code] for code in fates(tables)[0]]
        return cls(
            tables[0], words, matches, np.nan_to_num(matched_jaccard(tables, matches[None])[0])
        )

    @cached_property
    def _all_jaccard(self) -> Floats:
        return jaccard(self.table)

    def heirs(self, cluster: int) -> Ints:
        """The places of the new clusters that carry on the old one at that place."""
        cells, fate = self.table[cluster + 1, 1:], self.fates[cluster]
        if fate == "split":
            return np.flatnonzero(2 * cells > self.table[:, 1:].sum(axis=0))
        if fate == "dissolved":
            return np.zeros(0, dtype=int)
        return np.array([(cells if fate == "merged" else self._all_jaccard[cluster]).argmax()])

    def moved(self, old: Labels, new: Labels) -> Mask:
        """Which cases are not in their old cluster's match, or not noise as they were."""
        return np.asarray(np.append(0, np.where(self.matches > 0, self.matches, -1))[old] != new)


def disagreement(reference: Labels, clusters: int, labels: Labels) -> Floats:
    """(fit,): the share of pairs on which (fit, case) labels disagree with reference codes."""
    codes, behind = encode(labels)
    tables = overlap(reference, codes, (clusters + 1, behind.shape[1]), np.ones(codes.shape, bool))
    return standard_scores(tables, np.zeros((len(codes), clusters), dtype=int))[:, 0]


def mutual_disagreement(labels: Labels) -> Floats:
    """(fit, case) -> (fit, fit): the share of pairs of cases on which two fits disagree."""
    profiles = Profiles.of(encode(labels)[0], np.zeros(labels.shape[1], dtype=np.int32))
    pairs, apart = np.triu_indices(len(labels), 1), np.zeros((len(labels),) * 2)
    apart[pairs] = profiles.disagreements(np.column_stack(pairs), 0)[0]
    return ratio(apart + apart.T, pairs_among(labels.shape[1]), otherwise=0)


def standard_errors(estimates: Floats, bounds: Floats, samples: int) -> Floats:
    """Back from the symmetric intervals of (sampling, algorithmic, total) in an older store."""
    widths = bounds[:, 1] - bounds[:, 0]
    widths[1] = estimates[1] * np.log(ratio(bounds[1, 1], bounds[1, 0]))
    return np.asarray(np.where(estimates == 0, 0, widths) / (2 * stdtrit(samples - 1, 0.975)))
