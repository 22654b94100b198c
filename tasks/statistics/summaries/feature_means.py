"""Each feature's mean in its own units, or its levels' shares, over each matched cluster."""

import numpy as np
from scipy import sparse

from jostle.tasks import arrays
from jostle.tasks.arrays import Array, Floats, Ints, Labels, Values, is_dense, ratio
from jostle.tasks.compiled import kernel
from jostle.tasks.statistics.marks import BAND
from jostle.tasks.statistics.tally import Compared, Subject, Tally, Totals

MAX_FEATURES = 5_000
"""With more, every fit's means would outweigh the cube, and there are none."""
MOST_LEVELS = 50


def cluster_means(values: Values, codes: Labels, width: int) -> Floats:
    """(case, feature) and (fit, case) -> (fit, code, feature), over the cells that are known."""
    if not is_dense(values):
        return _means_by_product(values, codes, width)
    if np.isnan(values.min()):
        return _means_of_known(values, codes, width)
    sums = np.zeros((len(codes), width, values.shape[1]))
    sizes = np.zeros((len(codes), width, 1))
    _sum(np.require(values, requirements=["C", "W"]), codes, sums, sizes)
    return np.asarray(values[0] + ratio(sums, sizes))


def _means_of_known(values: Floats, codes: Labels, width: int) -> Floats:
    """A feature that is all missing, as one of categories is here, costs nothing."""
    means = np.full((len(codes), width, values.shape[1]), np.nan)
    some = ~np.isnan(np.fmin.reduce(values))
    if some.any():
        means[:, :, some] = _means_by_product(values[:, some], codes, width)
    return means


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


def indicators(values: Floats, level_feature: Ints, places: Ints) -> Floats:
    """(case, place): 1 where the case has that level, and NaN where it lacks the feature."""
    codes = values[:, owners := level_feature[places]]
    return np.where(np.isnan(codes), np.nan, codes == places - level_feature.searchsorted(owners))


def _categories(level_feature: Ints) -> Ints:
    return np.flatnonzero(np.bincount(level_feature)[level_feature] <= MOST_LEVELS)


def _averaged(subject: Subject) -> dict[str, Values]:
    """The columns to average, by the prefix of their variables. Codes have no mean."""
    if (values := subject.values) is None or (owners := subject.level_feature) is None:
        return {} if values is None else {"feature": values}
    measured = {"feature": np.where(np.isin(np.arange(values.shape[1]), owners), np.nan, values)}
    shown = _categories(owners)
    return measured | ({"category": indicators(values, owners, shown)} if len(shown) else {})


def block(fits: Compared, tally: Tally) -> None:
    for prefix, values in _averaged(fits.subject).items():
        means = cluster_means(values, fits.codes, fits.whole.shape[2])
        means[:, 0] = np.nan  # For a cluster with no match.
        matched = np.take_along_axis(means, fits.matches[..., None], axis=1)
        tally.keep(f"{prefix}_means", matched, fits.usable)


def _ranges(values: Values) -> Floats:
    if is_dense(values):
        return np.asarray(np.fmax.reduce(values) - np.fmin.reduce(values))
    return np.asarray((values.nanmax(axis=0) - values.nanmin(axis=0)).toarray().ravel())


def finish(cube: Totals) -> dict[str, Array]:
    subject, done = cube.subject, dict[str, Array]()
    for prefix, values in _averaged(subject).items():
        own = cluster_means(values, subject.codes[None], len(subject.clusters) + 1)
        refits = cube.rows[f"{prefix}_means"][cube.chosen]
        done |= cube.components(f"{prefix}_means", prefix, _ranges(values)) | {
            f"{prefix}_reference": own[0, 1:],
            f"{prefix}_mean": arrays.known_mean(refits),
            f"{prefix}_band": arrays.known_quantiles(refits, BAND),
        }
    if subject.level_feature is not None and "category_mean" in done:
        done["category"] = _categories(subject.level_feature)
    return done
