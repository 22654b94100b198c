"""The mean of every feature, in its original units, over each matched cluster."""

import numpy as np
from scipy import sparse

from jostle.tasks import arrays
from jostle.tasks.arrays import Array, Floats, Labels, Values, is_dense, ratio
from jostle.tasks.compiled import kernel
from jostle.tasks.statistics.marks import BAND
from jostle.tasks.statistics.tally import Compared, Tally, Totals

MAX_FEATURES = 5_000
"""With more, every fit's means would outweigh the cube, and there are none."""


def cluster_means(values: Values, codes: Labels, width: int) -> Floats:
    """(case, feature) and (fit, case) -> (fit, code, feature), over the cells that are known."""
    if not is_dense(values) or np.isnan(values.min()):
        return _means_by_product(values, codes, width)
    sums = np.zeros((len(codes), width, values.shape[1]))
    sizes = np.zeros((len(codes), width, 1))
    _sum(values, codes, sums, sizes)
    return np.asarray(values[0] + ratio(sums, sizes))


def _means_by_product(values: Values, codes: Labels, width: int) -> Floats:
    """For sparse values, which stay so, and for those with missing cells."""
    known, absent = values.copy(), values.copy()
    cells, marks = (each if is_dense(values) else each.data for each in (known, absent))
    marks[...] = np.isnan(cells)
    cells[marks > 0] = 0
    means, cases = np.empty((len(codes), width, values.shape[1])), np.arange(codes.shape[1])
    for fit, own in enumerate(codes):
        members = sparse.csr_matrix((np.ones(len(own)), (own, cases)), (width, len(own)))
        sums, gaps = (
            members @ each if is_dense(each) else (members @ each).toarray()
            for each in (known, absent)
        )
        means[fit] = ratio(sums, np.bincount(own, minlength=width)[:, None] - gaps)
    return means


@kernel()
def _sum(values: Floats, codes: Labels, sums: Floats, sizes: Floats) -> None:
    """Sums of offsets from the first case, which keep their digits far from the origin."""
    offset = np.empty(values.shape[1])
    for case in range(codes.shape[1]):
        for feature in range(len(offset)):
            offset[feature] = values[case, feature] - values[0, feature]
        for fit in range(codes.shape[0]):
            code = codes[fit, case]
            sizes[fit, code, 0] += 1
            for feature in range(len(offset)):
                sums[fit, code, feature] += offset[feature]


def block(fits: Compared, tally: Tally) -> None:
    if (values := fits.subject.values) is not None:
        means = cluster_means(values, fits.codes, fits.whole.shape[2])
        means[:, 0] = np.nan  # For a cluster with no match.
        matched = np.take_along_axis(means, fits.matches[..., None], axis=1)
        tally.keep("feature_means", matched, fits.usable)


def _ranges(values: Values) -> Floats:
    if is_dense(values):
        return np.asarray(np.fmax.reduce(values) - np.fmin.reduce(values))
    return np.asarray((values.nanmax(axis=0) - values.nanmin(axis=0)).toarray().ravel())


def finish(cube: Totals) -> dict[str, Array]:
    if (subject := cube.subject).values is None:
        return {}
    own = cluster_means(subject.values, subject.codes[None], len(subject.clusters) + 1)
    refits = cube.rows["feature_means"][cube.chosen]
    return cube.components("feature_means", "feature", _ranges(subject.values)) | {
        "feature_reference": own[0, 1:],
        "feature_mean": arrays.known_mean(refits),
        "feature_band": arrays.known_quantiles(refits, BAND),
    }
