"""Whether the headline fits fall into distinct solutions, as against one cloud or a continuum.

It looks for groups among up to 200 headline fits, by average linkage on their disagreement over up
to 2,000 cases. It reports them if each has 8% of the fits, each pair lies 1.75 times as far apart
as either is wide, and few fits lie between. With under about 20 fits it misses many.
"""

from functools import lru_cache
from itertools import combinations

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from scipy.special import bdtr

from jostle.tasks.arrays import NO_LABEL, Array, Floats, Ints, Labels
from jostle.tasks.statistics.succession import disagreement, mutual_disagreement
from jostle.tasks.statistics.tally import Slab, Subject, Tally, Totals
from jostle.tasks.status import SAME_SOLUTION, agreement

MOST_CASES = 2_000
LEAST_SHARE = 0.08
MOST_GROUPS = 16
APART = 1.75
"""The least mean disagreement between two groups, over that within the looser one."""
LEVEL = 1e-5


@lru_cache(maxsize=8)
def _some_cases(cases: int) -> Ints:
    return np.random.default_rng(0).permutation(cases)[:MOST_CASES].copy()


def samples(subject: Subject, slab: Slab, tally: Tally) -> None:
    tally.lists["examined"].append(slab.labels[slab.examined][:, _some_cases(len(subject.labels))])


def finish(cube: Totals) -> dict[str, Array]:
    labels, subject = cube.lists["examined"], cube.subject
    if (labels == NO_LABEL).any() or not (groups := modes(labels)):
        return {}
    typical = labels[[members[0] for members in groups]]
    apart = disagreement(
        subject.codes[_some_cases(len(subject.labels))], len(subject.clusters), typical
    )
    return {
        "mode_share": np.array([len(members) / len(labels) for members in groups]),
        "mode_disagreement": apart,
        "mode_clusters": np.array([len(np.unique(each[each >= 0])) for each in typical]),
        "mode_fits": np.asarray(len(labels)),
    }


def modes(labels: Labels) -> list[Ints]:
    """(fit, case) -> the most groups of fits that all lie apart, each with its centre first."""
    if len(labels) < 4 or labels.shape[1] < 2:
        return []
    apart, best = mutual_disagreement(labels), list[Ints]()
    tree = linkage(squareform(apart, checks=False), "average")
    for size in range(2, MOST_GROUPS + 1):
        cut = fcluster(tree, size, "maxclust")
        every = [np.flatnonzero(cut == each) for each in np.unique(cut)]
        large = [each for each in every if len(each) >= max(2, LEAST_SHARE * len(labels))]
        if len(large) <= max(1, len(best)) or sum(map(len, large)) < 0.6 * len(labels):
            continue
        large = [g[np.argsort(apart[np.ix_(g, g)].sum(axis=1), kind="stable")] for g in large]
        if all(_lie_apart(labels, apart, *pair) for pair in combinations(large, 2)):
            best = list(large)
    return sorted(best, key=lambda members: -len(members))


def _lie_apart(labels: Labels, apart: Floats, first: Ints, second: Ints) -> bool:
    """They are far apart for their spread, and few fits lie on the way from one to the other."""
    between = apart[np.ix_(first, second)].mean()
    within = max(apart[np.ix_(g, g)].sum() / len(g) / (len(g) - 1) for g in (first, second))
    if between <= APART * within or agreement(labels[first[0]], labels[second[0]]) >= SAME_SOLUTION:
        return False
    both = np.concatenate([first, second])
    lean = apart[:, first].mean(axis=1) - apart[:, second].mean(axis=1)
    place = (lean - lean[first].mean()) / (lean[second].mean() - lean[first].mean())
    # A third solution is as far from one as from the other, but it is not on the way.
    detour = apart[:, first].mean(axis=1) + apart[:, second].mean(axis=1)
    on_the_way = detour < 1.25 * (between + within)
    middle = int(
        (np.abs(place - 0.5) < 0.2)[on_the_way | np.isin(np.arange(len(apart)), both)].sum()
    )
    # Beside an even spread of all their fits, and beside the thin tail of the larger group.
    if bdtr(middle, len(both), 0.2) < LEVEL and 4 * middle <= min(len(first), len(second)):
        return True
    # Fewer fits leave wider gaps by chance, so theirs must be wider still.
    widest = max(apart[np.ix_(g, g)].max() for g in (first, second))
    gap = apart[np.ix_(first, second)].min()
    return bool(middle == 0 and gap > max(1.5, 320 / len(both) ** 2) * widest)
