"""Recurrence: how well each reference cluster comes back among the drawn cases."""

import numpy as np

from jostle.tasks.arrays import Array, Floats, Mask, known_mean, known_quantiles, known_sd, ratio
from jostle.tasks.statistics.jaccard import jaccard
from jostle.tasks.statistics.marks import BAND, DISSOLVED, RECOVERED
from jostle.tasks.statistics.tally import Compared, Tally, Totals


def best_jaccard(tables: Floats) -> Floats:
    """Overlap tables -> (..., cluster), NaN for a cluster with no case in the table."""
    best = jaccard(tables).max(axis=-1, initial=0)
    return np.where(tables[..., 1:, :].sum(axis=-1) > 0, best, np.nan)


def monte_carlo_error(values: Floats, headline: Mask) -> Floats:
    """(sample, start, cluster) -> the standard error of the mean over headline fits."""
    means = known_mean(np.where(headline[..., None], values, np.nan), axis=1)
    return ratio(known_sd(means), np.sqrt((~np.isnan(means)).sum(axis=0)))


def block(fits: Compared, tally: Tally) -> None:
    tally.keep("best_jaccard", best_jaccard(fits.seen))
    tally.keep("undrawn_jaccard", best_jaccard(fits.whole - fits.seen))


def finish(cube: Totals) -> dict[str, Array]:
    best, headline = cube.rows["best_jaccard"], cube.headline
    values = best[headline]
    counted = (~np.isnan(values)).sum(axis=0)
    undrawn = cube.rows["undrawn_jaccard"]
    # A failed fit scores 0 here too, but only if the others have labels to be scored on.
    scored = ~np.isnan(known_mean(undrawn[cube.chosen]))
    return {
        "out_of_bag": np.where(scored, known_mean(undrawn[headline]), np.nan),
        "out_of_bag_error": np.where(scored, monte_carlo_error(undrawn, headline), np.nan),
        "recurrence": known_mean(values),
        "recurrence_band": known_quantiles(values, BAND),
        "recurrence_error": monte_carlo_error(best, headline),
        "recurrence_without_failures": known_mean(best[cube.chosen]),
        "fits_counted": counted,
        "dissolved": ratio((values <= DISSOLVED).sum(axis=0), counted),
        "recovered": ratio((values > RECOVERED).sum(axis=0), counted),
    }
