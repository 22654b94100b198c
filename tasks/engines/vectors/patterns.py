"""A latent class model's work on patterns of answers. A vector holds four classes of one case.

Rows for the classes are padded to a whole number of vectors, with shares of 0.
"""

from collections.abc import Iterable, Iterator

from jostle.tasks.engines.vectors.simd import (
    Index,
    Indices,
    Memory,
    Offset,
    Register,
    emitted,
    known,
    span,
)

CLASSES = 4


@emitted
def multiply_out(
    patterns: Indices, table: Memory, shares: Memory, posteriors: Memory, densities: Memory
) -> None:
    """Fill posteriors (case, class) and densities (case,) from the chances (pattern, class)."""
    cases = patterns.shape[0]
    for width, groups in _sizes(table, patterns):
        for case in span(0, cases):
            total = Register(0.0, CLASSES)
            for first in _steps(width, CLASSES):
                joint = Register(shares.load(first, CLASSES), CLASSES)
                for group in _steps(groups):
                    row = patterns[case * groups + group]
                    joint.set(joint * table.load(row * width + first, CLASSES))
                posteriors.store(case * width + first, joint)
                total.set(total + joint)
            density = total.sum()
            densities.store(case, density)
            for first in _steps(width, CLASSES):
                at = case * width + first
                posteriors.store(at, posteriors.load(at, CLASSES) / density)


@emitted
def add_masses(
    patterns: Indices, weights: Memory, posteriors: Memory, table: Memory, totals: Memory
) -> None:
    """Add each case's weighted posteriors to its patterns' rows; set totals (class,) to all."""
    cases = patterns.shape[0]
    for width, groups in _sizes(table, patterns):
        for first in _steps(width, CLASSES):
            total = Register(0.0, CLASSES)
            for case in span(0, cases):
                mass = posteriors.load(case * width + first, CLASSES) * weights[case]
                total.set(total + mass)
                for group in _steps(groups):
                    at = patterns[case * groups + group] * width + first
                    table.store(at, table.load(at, CLASSES) + mass)
            totals.store(first, total)


@emitted
def pattern_chances(members: Indices, chances: Memory, table: Memory) -> None:
    """Set each row of table to the product of its members' rows of chances (level, class)."""
    rows, most = members.shape
    width = table.shape[1]
    for first in span(0, width, CLASSES):
        for row in span(0, rows):
            product = Register(1.0, CLASSES)
            for place in span(0, most):
                product.set(
                    product * chances.load(members[row * most + place] * width + first, CLASSES)
                )
            table.store(row * width + first, product)


@emitted
def level_masses(members: Indices, table: Memory, masses: Memory) -> None:
    """Add each row of table to its members' rows of masses (level, class)."""
    rows, most = members.shape
    width = table.shape[1]
    for first in span(0, width, CLASSES):
        for row in span(0, rows):
            mass = table.load(row * width + first, CLASSES)
            for place in span(0, most):
                at = members[row * most + place] * width + first
                masses.store(at, masses.load(at, CLASSES) + mass)


def _sizes(table: Memory, patterns: Indices) -> Iterator[tuple[Offset, Offset]]:
    """A row's width, and the groups of features. Unrolled, the usual ones take half the time."""
    for width in known(table.shape[1], [CLASSES, 2 * CLASSES]):
        for groups in known(patterns.shape[1], [2, 3, 4]):
            yield width, groups


def _steps(stop: Offset, step: int = 1) -> Iterable[Offset]:
    """A loop that is unrolled if its end is known."""
    return span(0, stop, step) if isinstance(stop, Index) else range(0, stop, step)
