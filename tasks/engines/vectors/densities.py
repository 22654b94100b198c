"""Vector code for the E-step on one tile: Gaussian log densities, and posteriors from them."""

import math

from jostle.tasks.engines.vectors.simd import (
    CHAINS,
    WIDE,
    Memory,
    Offset,
    Operand,
    Register,
    Vector,
    branches,
    emitted,
    fma,
    if_less,
    span,
)
from jostle.tasks.engines.vectors.tiles import TILE

_ROWS = 5  # Rows of a factor that are applied together, so that one load serves five products.
_LN2_HIGH = 0.693145751953125  # Short enough for its whole multiples to be exact.
_LN2_LOW = 1.4286068203094173e-06
_ROUNDER = 1.5 * 2.0**52  # Adding it rounds to a whole number, which lands in the lowest bits.


@emitted
def full_log_density(
    tile: Memory, mean: Memory, factor: Memory, constant: Vector, centred: Memory, out: Memory
) -> None:
    """Set out (TILE,) to constant - |factor (x - mean)|^2 / 2, for a lower triangular factor.

    tile is (d, TILE), mean (d,), factor (d, d), and centred is room for d * WIDE values.
    """
    d = mean.shape[0]
    for case in span(0, TILE, WIDE):
        total = Register(0.0, WIDE)

        for count in branches(d % _ROWS, range(1, _ROWS)):
            _whiten(tile, case, mean, factor, centred, 0, count, total)
        for row in span(d % _ROWS, d, _ROWS):
            _whiten(tile, case, mean, factor, centred, row, _ROWS, total)
        out.store(case, fma(total, -0.5, constant))


def _whiten(
    tile: Memory,
    case: Offset,
    mean: Memory,
    factor: Memory,
    centred: Memory,
    row: Offset,
    count: int,
    total: Register,
) -> None:
    """Apply `count` rows of the factor to WIDE cases, and add the squares to total.

    The triangle comes first: it centres these features for the rows below, and starts the sums
    while most registers are still free.
    """
    d, z = mean.shape[0], []
    for j in range(count):
        x = tile.load((row + j) * TILE + case, WIDE) - mean[row + j]
        centred.store((row + j) * WIDE, x)
        if j == 0:
            z = [Register(factor[(row + i) * d + row] * x, WIDE) for i in range(count)]
            continue
        for i in range(j, count):
            z[i].add_product(factor[(row + i) * d + row + j], x)
    for column in span(0, row):
        x = centred.load(column * WIDE, WIDE)
        for i in range(count):
            z[i].add_product(factor[(row + i) * d + column], x)
    for value in z:
        total.add_product(value, value)


@emitted
def diagonal_log_density(
    tile: Memory, mean: Memory, factor: Memory, constant: Vector, out: Memory
) -> None:
    """Do as `full_log_density` does, for a diagonal factor (1, d)."""
    for case in span(0, TILE, WIDE):
        total = Register(0.0, WIDE)
        for j in span(0, mean.shape[0]):
            z = (tile.load(j * TILE + case, WIDE) - mean[j]) * factor[j]
            total.add_product(z, z)
        out.store(case, fma(total, -0.5, constant))


@emitted
def normalise(joint: Memory, weights: Memory, floor: Vector, log_density: Memory) -> None:
    """Turn log joint densities (K, TILE) into posteriors times weights (TILE,), in place.

    A term under exp(floor) of a case's largest counts as zero. log_density (TILE,) receives the
    log of each case's sum.
    """
    n_components = joint.shape[0]
    for case in span(0, TILE, CHAINS):
        largest, total = Register(-math.inf, CHAINS), Register(0.0, CHAINS)
        for k in span(0, n_components):
            value = joint.load(k * TILE + case, CHAINS)
            largest.set(if_less(largest, value, value, largest))
        for k in span(0, n_components):
            gap = joint.load(k * TILE + case, CHAINS) - largest
            term = if_less(gap, floor, 0.0, _exp(gap))
            joint.store(k * TILE + case, term)
            total.set(total + term)
        scale = weights.load(case, CHAINS) / total
        log_density.store(case, largest + _log(total))
        for k in span(0, n_components):
            joint.store(k * TILE + case, joint.load(k * TILE + case, CHAINS) * scale)


@emitted
def first_largest(joint: Memory, which: Memory) -> None:
    """Set which (TILE,) to the first row of joint (K, TILE) that holds each column's largest."""
    for case in span(0, TILE, WIDE):
        largest, best, number = Register(-math.inf, WIDE), Register(0.0, WIDE), Register(0.0, 1)
        for k in span(0, joint.shape[0]):
            value = joint.load(k * TILE + case, WIDE)
            best.set(if_less(largest, value, number, best))
            largest.set(if_less(largest, value, value, largest))
            number.set(number + 1.0)
        which.store(case, best)


@emitted
def to_logarithms(chances: Memory) -> None:
    """Replace chances (TILE,), each from 1e-300 to 1, by their logarithms."""
    for case in span(0, TILE, CHAINS):
        inverse = Register(1.0, CHAINS) / chances.load(case, CHAINS)
        chances.store(case, _log(inverse) * -1.0)


def _exp(x: Vector) -> Vector:
    """Return exp(x) for -700 <= x <= 0, as 2^n exp(r) with |r| <= log(2) / 2."""
    rounded = fma(x, 1 / math.log(2), _ROUNDER)
    n = rounded - _ROUNDER
    r = fma(n, -_LN2_LOW, fma(n, -_LN2_HIGH, x))
    series = _polynomial(r, [1 / math.factorial(i) for i in range(13)])
    return series.bits("add", rounded.bits("shl", 52))


def _log(x: Vector) -> Vector:
    """Return log(x) for x >= 1, as n log(2) + 2 artanh((m - 1) / (m + 1)) with x = 2^n m."""
    exponent = x.bits("sub", math.sqrt(0.5)).bits("lshr", 52)
    m = x.bits("sub", exponent.bits("shl", 52))
    n = exponent.bits("add", _ROUNDER) - _ROUNDER
    s = (m - 1.0) / (m + 1.0)
    return fma(n, math.log(2), s * _polynomial(s * s, [2 / (2 * i + 1) for i in range(10)]))


def _polynomial(x: Vector, coefficients: list[float]) -> Vector:
    """Evaluate by Horner's rule; the constant term comes first."""
    *lower, highest = coefficients
    value: Operand = highest
    for coefficient in reversed(lower[1:]):
        value = fma(value, x, coefficient)
    return fma(value, x, lower[0])
