"""How far the density sags between two clusters that touch.

The cases are placed along the two clusters' discriminant direction, and those in a corridor around
the place of contact are counted, whatever their labels. The corridor is convex, so it cannot put a
valley into a bell, a box or a skewed cloud.

A kernel count near that place is set against the counts on either side, as a signed root deviance.

- Each case is placed by the direction found without it, since one that fits the noise opens a
  valley.
- Only the corridor is counted, with a wall towards each other cluster: seen whole, a curved band is
  thin in the middle, and a third cluster could fill the valley.
- The valley must be under 85% of what tails as heavy as Cauchy's would leave, since a skewed cloud
  sags too.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from jostle.tasks.arrays import Floats, Mask

RIDGE = 0.1
WALL = 0.95
"""A wall leaves at least this share of the two clusters' cases inside."""
TUBE = 2.0
"""Its half width, in standard deviations of the cases at the contact."""
TUBE_AXES = 3
TWO_SPOTS = 0.18
"""Halving an even contact leaves a quarter of its variance. If less is left, it has two parts."""
FEWEST_AT_A_SPOT = 6

# Lengths are shares of the way from one cluster to the other.
BANDWIDTH = 0.125
SHOULDER = 0.5
SLACK = 0.25
"""How far from the contact the valley is looked for."""
SAG = 0.85
"""The valley must be under this share of its shoulders, so that a slight bend never counts."""
NO_VALLEY = -9.0


@dataclass(frozen=True)
class Cloud:
    """The cases of one cluster."""

    members: Mask
    centre: Floats
    scatter: Floats

    @classmethod
    def of(cls, points: Floats, members: Mask) -> "Cloud":
        centre = points[members].mean(axis=0)
        offsets = points[members] - centre
        return cls(members, centre, offsets.T @ offsets)


def valley_score(
    points: Floats, first: Cloud, second: Cloud, others: Sequence[Floats], contact: Mask
) -> float:
    """A signed root deviance, like a z-score. It has no exact null distribution.

    `others` are the centres of the clusters nearby, and `contact` marks the cases of the two that
    have a neighbour in the other.
    """
    own = first.members | second.members
    step = second.centre - first.centre
    scatter = first.scatter + second.scatter
    if not (scatter.trace() > 0 and step.any()):
        return np.nan
    inverse = np.asarray(np.linalg.inv(_with_ridge(scatter, own.sum())), dtype=np.float64)
    direction = inverse @ step / (step @ inverse @ step)

    def sideways(places: Floats) -> Floats:
        offsets = places - first.centre
        return np.asarray(offsets - np.outer(offsets @ direction, step))

    across = sideways(points)
    aside = sideways(np.reshape(others, (-1, len(step))))
    walled = _within_walls(across, own, aside, inverse)

    along = (points - first.centre) @ direction
    along[first.members] = _left_out(points, first, step, inverse)
    along[second.members] = 1 - _left_out(points, second, -step, inverse)
    # With many features, cases that had no part in the direction lie well short of the centres.
    low = np.median(along[first.members])
    high = np.median(along[second.members])
    if not low < high:
        return NO_VALLEY
    along = (along - low) / (high - low)
    places = _main_axes(across, own)
    scores = []
    for spot in _spots(places, own, contact):
        inside = walled & _within_tube(places, spot)
        sides = [spot & each.members for each in (first, second)]
        middle = np.mean([np.median(along[side]) for side in sides if side.any()])
        scores.append(_deepest(along[inside], own[inside], float(middle)))
    return min(scores)


def _with_ridge(scatter: Floats, cases: int) -> Floats:
    """The ridge goes by the median variance.

    The mean would hide groups that lie side by side along a size which all features share.
    """
    variances = np.linalg.eigvalsh(scatter)
    variances = variances[variances > 1e-9 * variances[-1]]
    ridge = (RIDGE + len(scatter) / cases) * variances[(len(variances) - 1) // 2]
    return np.asarray(scatter + ridge * np.eye(len(scatter)))


def _left_out(points: Floats, cloud: Cloud, step: Floats, inverse: Floats) -> Floats:
    """Each member's place on the way to the other cluster, along the direction found without it.

    Otherwise the direction would fit the cases' noise, and so open a valley.
    """
    offsets = points[cloud.members] - cloud.centre
    size = len(offsets)
    from_centre = offsets * size / (size - 1)
    steps = step + offsets / (size - 1)
    # Sherman and Morrison's formula takes the case out of the inverse.
    pulled = offsets @ inverse
    along_case = (pulled * steps).sum(axis=1) * size / (size - 1)
    leverage = (pulled * from_centre).sum(axis=1)
    directions = steps @ inverse + pulled * (along_case / (1 - leverage))[:, None]
    return np.asarray((from_centre * directions).sum(axis=1) / (steps * directions).sum(axis=1))


def _within_walls(across: Floats, own: Mask, aside: Floats, inverse: Floats) -> Mask:
    """A wall runs beside the corridor for each other cluster, half way to it or clear of the pair.

    Without it, a third cluster would fill the valley from afar.
    """
    normals = inverse @ aside.T
    heights = across @ normals
    halfway = (aside.T * normals).sum(axis=0) / 2
    walls = np.maximum(np.quantile(heights[own], WALL, axis=0), halfway)
    return np.asarray((heights <= walls).all(axis=1))


def _main_axes(across: Floats, own: Mask) -> Floats:
    """The cases' places on the axes in which the two clusters are widest."""
    axes = np.linalg.eigh(across[own].T @ across[own])[1][:, ::-1]
    return np.asarray(across @ axes[:, : max(1, min(TUBE_AXES, len(axes) - 1))])


def _spots(places: Floats, own: Mask, contact: Mask) -> list[Mask]:
    """The contact, or its two parts if the clusters touch twice, as the halves of a loop do."""
    widest = places[:, 0]
    beyond = widest > widest[contact].mean()
    smaller, larger = sorted([contact & beyond, contact & ~beyond], key=np.count_nonzero)
    if larger.sum() < 3:
        return [contact]
    if smaller.sum() < FEWEST_AT_A_SPOT:
        return [larger if widest[contact].std() > 1.2 * widest[own].std() else contact]
    within = sum(part.sum() * widest[part].var() for part in (smaller, larger)) / contact.sum()
    return [smaller, larger] if within < TWO_SPOTS * widest[contact].var() else [contact]


def _within_tube(places: Floats, spot: Mask) -> Mask:
    """Seen whole along a straight line, a curved band is thin in the middle."""
    reach = TUBE * places[spot].std(axis=0, ddof=1) + 1e-9 * np.abs(places).max() + 1e-12
    return np.asarray((np.abs(places - places[spot].mean(axis=0)) <= reach).all(axis=1))


def _deepest(along: Floats, own: Mask, middle: float) -> float:
    """The highest score of the places near the `middle`."""
    grid = np.linspace(0.1, 0.9, 33)
    grid = grid[np.abs(grid - middle) <= SLACK]

    def counts(cases: Floats, centres: Floats) -> Floats:
        """Scaled so that their variance is their mean, as that of plain counts is."""
        kernel = np.exp(-0.5 * ((cases[:, None] - centres) / BANDWIDTH) ** 2)
        return np.asarray(np.sqrt(2) * kernel.sum(axis=0) + 1e-3)

    valley = counts(along, grid)  # Other clusters can fill the valley, but are no shoulder.
    left = counts(along[own], grid - SHOULDER)
    right = counts(along[own], grid + SHOULDER)
    # One mode with tails as heavy as Cauchy's stays above this power mean of its shoulders.
    expected = SAG * 4 / (left**-0.5 + right**-0.5) ** 2
    share = left**-0.5 / (left**-0.5 + right**-0.5)
    as_sure_as = 1 / (share**2 / left + (1 - share) ** 2 / right)
    scores = _root_deviance(as_sure_as, valley, expected / (expected + as_sure_as))
    return float(scores.max(initial=NO_VALLEY))


def _root_deviance(shoulders: Floats, valley: Floats, share: Floats) -> Floats:
    """The binomial's, which is positive if the valley has less than its share of both counts."""
    total = shoulders + valley
    half = xlogy(valley, valley / (total * share))
    half += xlogy(shoulders, shoulders / (total * (1 - share)))
    return np.asarray(np.sign(total * share - valley) * np.sqrt(2 * half.clip(0)))
