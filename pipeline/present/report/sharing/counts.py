"""Which counts a shared page may give, and what stands in for the others."""

from typing import Any

import numpy as np

from jostle.tasks.arrays import Array, Floats, Ints, Mask

FEWEST_SHOWN = 5
WITHHELD = "withheld"


class Worded(int):
    """A count that can be compared and summed, but is always written as its `words`."""

    words: str

    def __new__(cls, value: int, words: str = WITHHELD) -> "Worded":
        made = super().__new__(cls, value)
        made.words = words
        return made

    def __format__(self, spec: str) -> str:
        return self.words

    def __repr__(self) -> str:
        return self.words


class LowerBound(float):
    """A share that is written as a bound.

    >>> f"{LowerBound(0.968):.2f}"
    'over 0.96'
    """

    def __format__(self, spec: str) -> str:
        return f"over {np.floor(round(100 * self, 6)) / 100:{spec}}"


# It stands for 1 to 4 alike, so that nothing computed from it gives the count away.
FEW = Worded(FEWEST_SHOWN - 1, f"under {FEWEST_SHOWN}")


def is_few(counts: Any) -> Mask:
    return np.asarray((counts > 0) & (counts < FEWEST_SHOWN))


def without_few(counts: Array) -> Array:
    """The counts, with `FEW` for those from 1 to 4.

    >>> without_few(np.array([0, 1, 5])).tolist()
    [0, under 5, 5]
    """
    few = is_few(counts)
    if not few.any():
        return counts
    told = counts.astype(object)
    told[few] = np.array(FEW, dtype=object)
    return told


def hidden_in_row(counts: Ints, hidden: Mask) -> Mask:
    """`hidden`, and the next smallest cells until the row's total no longer gives them away.

    >>> hidden_in_row(np.array([40, 2, 9, 0]), np.array([False, True, False, False])).tolist()
    [False, True, True, False]
    """
    hidden = hidden.copy()
    for place in np.argsort(counts, kind="stable"):
        cells = counts[hidden & (counts > 0)]
        if not len(cells) or (len(cells) > 1 and cells.sum() >= FEWEST_SHOWN):
            break
        hidden[place] |= counts[place] > 0
    return hidden


def hidden_in_table(counts: Ints) -> Mask:
    """The cells from 1 to 4, and enough others that no row's or column's total gives them away."""
    hidden = is_few(counts)
    while True:
        before = hidden.sum()
        for cells, marks in ((counts, hidden), (counts.T, hidden.T)):
            for row in np.flatnonzero(marks.any(axis=1)):
                marks[row] = hidden_in_row(cells[row], marks[row])
        if hidden.sum() == before:
            return hidden


class Means:
    """Tells, from the rows of a group of cases, which columns' means rest on too few of them.

    That is so with few known values, and also if all but a few cases share one value: the mean of
    a flag is then a small count, and that of a rare measurement is nearly the measurement.
    """

    def __init__(self, first_rows: Floats) -> None:
        ranked = np.sort(first_rows, axis=0)
        middle = (~np.isnan(first_rows)).sum(axis=0) // 2
        self._usual = ranked[middle, np.arange(len(middle))]
        self._known = np.zeros(len(middle), dtype=int)
        self._unusual = np.zeros(len(middle), dtype=int)
        self.add(first_rows)

    def add(self, rows: Floats) -> None:
        known = ~np.isnan(rows)
        self._known += known.sum(axis=0)
        self._unusual += (known & (rows != self._usual)).sum(axis=0)

    @property
    def settled(self) -> bool:
        """Whether every mean may be shown, whatever further rows hold."""
        return bool((self._unusual >= FEWEST_SHOWN).all())

    @property
    def withheld(self) -> Mask:
        tied = self._known - self._unusual > 1
        return is_few(self._known) | (is_few(self._unusual) & tied)
