"""What is awkward in a table for the method at hand, and what the verdict says of it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from jostle.errors import InputError
from jostle.pipeline.study.inputs import Inputs
from jostle.storage.store import ORIGINAL, fingerprint
from jostle.storage.wording import some
from jostle.tasks.arrays import Floats, Values, is_dense, known_sd
from jostle.tasks.fitting.traits import Traits
from jostle.tasks.statistics.summaries import feature_means
from jostle.tasks.ties import discrete_features

UNEQUAL_UNITS = 100
MAX_COVARIANCE_FEATURES = 2_000
# Up to here, fits that are bound to collapse are quick, and are counted like any others.
FEW_FEATURES = 100


def distinct_cases(values: Values) -> int:
    """A missing cell equals another missing cell."""
    if is_dense(values):
        return len(np.unique(np.nan_to_num(values, nan=np.inf), axis=0))
    rows = map(slice, values.indptr[:-1], values.indptr[1:])
    return len({(values.indices[row].tobytes(), values.data[row].tobytes()) for row in rows})


def check_width(traits: Traits, cases: int, features: int) -> None:
    """Refuse hours of work on covariance matrices that the cases cannot fill."""
    features = _clustered(traits, features)
    too_many = features > MAX_COVARIANCE_FEATURES or features > max(cases, FEW_FEATURES)
    if too_many and traits.covariance_matrices:
        raise InputError(
            f"{features:,} features are too many for full covariances, which need more cases "
            f"than features (there are {cases:,}) and take at most {MAX_COVARIANCE_FEATURES:,}; "
            "use fewer features or their principal components (--pca), --covariance diag, or "
            "--method "
            "kmeans."
        )


def _clustered(traits: Traits, features: int) -> int:
    """How many of the table's own features reach the model. 0 if a step mixes them."""
    return features if traits.keeps_width else min(features, traits.most_features or 0)


def data_cautions(traits: Traits, inputs: Inputs) -> list[str]:
    values = inputs.values[ORIGINAL]
    names = inputs.table.features
    if inputs.table.distances:
        return []
    said = [*_counters(inputs), *_shape(traits, values)]
    if is_dense(values) and not traits.picks_features:
        with np.errstate(over="ignore", invalid="ignore"):
            said += _columns(traits, values, names)
    return said


def discrete_names(inputs: Inputs) -> list[str]:
    if inputs.is_sparse or inputs.table.distances:
        return []
    coded = np.isin(features := inputs.table.features, list(inputs.levels))
    return list(compress(features, coded | discrete_features(inputs.values[ORIGINAL])))


def _counters(inputs: Inputs) -> Iterator[str]:
    """Every column of an array is a feature, whatever it looks like."""
    table = inputs.table
    matrix = inputs.table.content.matrix
    if matrix is not None and table.asked is None and not matrix.named:
        for name, looks in list(matrix.counters().items())[:3]:
            if name in table.features:
                yield f"The feature {name} {looks}; if it is one, take it out of the array."


def _shape(traits: Traits, values: Values) -> Iterator[str]:
    cases, features = values.shape
    if features > cases and traits.keeps_width:
        yield (
            f"There are more features ({features:,}) than cases ({cases:,}), so distances vary "
            "little and full covariances collapse; --top-features or --pca may help."
        )
    if cases > (traits.most_pairwise or cases):
        yield (
            f"A start that has more than {traits.most_pairwise:,} different cases finds its "
            "medoids among a random choice of that many, as CLARA does, which adds to the "
            "optimiser's wobble; --set max_cases changes that."
        )
    if features > feature_means.MAX_FEATURES:
        yield f"There are no feature means for over {feature_means.MAX_FEATURES:,} features."
    if traits.misled_by_repeats and (repeats := cases - distinct_cases(values)):
        yield (
            f"Cases that repeat another in every feature: {repeats:,}. This method takes repeats "
            "for dense spots, and may make clusters of them."
        )


def _columns(traits: Traits, values: Floats, names: Sequence[str]) -> Iterator[str]:
    varies = np.fmax.reduce(values) > np.fmin.reduce(values)
    singular = traits.keeps_width and traits.covariance_matrices
    collapse = ", and they make full covariances collapse" if singular else ""
    if not varies.all():
        constant = some(np.flatnonzero(~varies), 6, lambda at: names[at])
        yield f"Constant features tell no cases apart{collapse}; leave out {constant}."
    twins = _twins(values, np.flatnonzero(varies).tolist())
    if twins:
        pairs = some(twins, 6, lambda pair: f"{names[pair[1]]} (same as {names[pair[0]]})")
        yield f"Identical features count twice{collapse}; leave out {pairs}."
    if varies.any() and traits.keeps_units and not traits.scales_itself:
        spread = np.where(varies, known_sd(values), np.nan)
        wide = int(np.nanargmax(spread))
        narrow = int(np.nanargmin(spread))
        if spread[wide] >= UNEQUAL_UNITS * spread[narrow] > 0:
            yield (
                f"The features are not scaled, and {names[wide]} spreads "
                f"{spread[wide] / spread[narrow]:,.0f} times as far as {names[narrow]}, so the "
                "widest all but decide the distances; standardise them unless that is meant."
            )


def _twins(values: Floats, columns: list[int]) -> list[tuple[int, int]]:
    """(first, later) for each column that equals an earlier one."""
    # Columns whose first cells differ need not be compared, or copied out of a row-major table.
    heads = [values[:64, at].tobytes() for at in columns]
    times = Counter(heads)
    first = dict[str, int]()
    pairs = []
    for at, head in zip(columns, heads, strict=True):
        if times[head] > 1 and (twin := first.setdefault(fingerprint(values[:, at]), at)) != at:
            pairs.append((twin, at))
    return pairs
