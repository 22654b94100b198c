"""Each reference cluster against its one-to-one match, and each case's membership."""

import numpy as np

from jostle.tasks.arrays import Array, ratio
from jostle.tasks.statistics import marks, matching
from jostle.tasks.statistics.overlap import add_rows
from jostle.tasks.statistics.tally import Compared, Tally, Totals


def block(fits: Compared, tally: Tally) -> None:
    pairing = fits.whole, fits.matches
    tally.keep("matched_jaccard", matching.matched_jaccard(*pairing), fits.usable)
    share = ratio(fits.labelled.sum(axis=1, keepdims=True), fits.codes.shape[1])
    tally.keep("matched_size", ratio(matching.matched_sizes(*pairing), share), fits.usable)
    tally.keep("unmatched", matching.unmatched_clusters(*pairing), fits.usable)
    chosen = np.flatnonzero(fits.headline & fits.usable)
    membership = tally.running("membership", fits.codes.shape[1], fits.matches.shape[1])
    tally.add("times_labelled", fits.labelled[chosen].sum(axis=0))
    if fits.posteriors is None:
        hits = matching.label_membership(fits.matches[chosen], fits.whole.shape[2])
        add_rows(membership, hits, fits.codes[chosen], fits.labelled[chosen])
        return
    for fit in chosen.tolist():
        matching.add_posteriors(
            membership, fits.posteriors(fit), fits.behind[fit, fits.matches[fit]]
        )


def finish(cube: Totals) -> dict[str, Array]:
    return cube.components("matched_jaccard", "jaccard") | {
        "other": cube.subject.clusters,
        "source": np.array(marks.SOURCES),
        "quantile": np.array(marks.BAND),
        "bound": np.array(["low", "high"]),
        "statistic": np.array(["mean", "sd", "min", "max"]),
        "size": cube.subject.sizes,
        "jaccard_summary": matching.describe(cube.rows["matched_jaccard"], cube.chosen),
        "size_summary": matching.describe(cube.rows["matched_size"], cube.chosen),
        "membership": ratio(cube.sums["membership"], cube.sums["times_labelled"][:, None]),
    }
