"""Signs that two variance components do not tell the whole story of the scores."""

import numpy as np

from jostle.tasks.arrays import Array, Floats, Mask, known_mean, known_quantiles, ratio
from jostle.tasks.statistics.tally import Totals
from jostle.tasks.statistics.variance.components import Samples

ROBUST_SDS = 3.5
SMALLEST_GAP = 0.01
"""Where nearly all fits agree, the robust sd is 0; a gap under 1% of the pairs is still no news."""


def finish(cube: Totals) -> dict[str, Array]:
    scores = cube.of_starts("scores")
    disagreement = scores[..., 0]
    means = known_mean(disagreement, axis=1)
    medians = known_quantiles(disagreement.T, (0.5,))
    within = np.sort(Samples.of(disagreement).within[~np.isnan(means)])
    widest = within[-max(1, len(within) // 10) :]
    flat = scores.reshape(-1, scores.shape[2]).T
    return {
        "outlying_sample": _far(means - known_quantiles(means[:, None], (0.5,))[0]),
        "extreme_start": _far(disagreement - medians),
        "spread_in_top_tenth": ratio(widest.sum(), within.sum()),
        "distinct_values": np.array([len(np.unique(s[~np.isnan(s)].round(12))) for s in flat]),
    }


def _far(offsets: Floats) -> Mask:
    """Which offsets from a median are large, by the median absolute offset."""
    typical = known_quantiles(np.abs(offsets).reshape(-1, 1), (0.5,)).item()
    return np.asarray(np.abs(offsets) > max(ROBUST_SDS * 1.4826 * typical, SMALLEST_GAP))
