"""Piles of cells at one value far from the others, which may be a code for a missing value."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jostle.pipeline.study.checks.mistakes.doubt import Doubt, as_written, typed
from jostle.storage.tables.cohort import Cohort
from jostle.storage.wording import listed, some
from jostle.tasks.arrays import Floats, Mask

_USUAL = re.compile(r"-?(9+(\.9+)?|9+[5-8]|([678])\3+|32767|32768|65535|[\d.]+e\+[23]\d)")
_FAR = 0.75  # Of the range of the other values.
_FEWEST = 3
_MOST_CODES = 3
_MOST_CELLS = 2_000_000  # A larger table is judged on evenly spaced rows.
_WIDE = 200


class Pile(NamedTuple):
    feature: str
    times: int
    sure: bool  # Whether this column alone shows it to be a code.


def far_piles(table: Cohort) -> Iterator[Doubt]:
    values = table.numbers
    vouched = table.content.as_written
    found: dict[float, list[Pile]] = {}
    step = max(1, min(values.size // _MOST_CELLS, len(values) // 5_000))
    part = values[::step]
    for at in np.flatnonzero(_may_have_pile(values, part)):
        name = table.features[at]
        if name not in table.levels and table.chosen[name] not in vouched:
            column = values[:, at]
            ends = [np.nanmin(column), np.nanmax(column)]
            for code, sure in _codes(np.append(part[:, at], ends) if step > 1 else column):
                found.setdefault(code, []).append(Pile(name, int((column == code).sum()), sure))
    piles = {}
    options = []
    for code, own in found.items():
        ordinary = _ordinary_in(part, code) - {table.features.index(each.feature) for each in own}
        if len(ordinary) > 3 * len(own) and (len(ordinary) > 20 or not _is_usual(code)):
            continue  # A ceiling or a count, which a few columns reach by a leap.
        if code == 0 and any(4 * each.times > len(table) for each in own):
            continue  # So many zeros are an amount that most often is none.
        if _is_usual(code) or len(table.features) <= _WIDE:
            piles[code] = own
            where = [f"{each.feature}=" for each in own] if ordinary or code == 0 else [""]
            options += [prefix + repr(code).removesuffix(".0") for prefix in where]
    if not piles:
        return
    places = listed(
        f"{code:.7g} in {some((f'{each.feature} ({each.times:,})' for each in own), 4)}"
        for code, own in piles.items()
    )
    given = (table.content.reading or {}).get("missing_values", [])
    names = list(dict.fromkeys(each.feature for own in piles.values() for each in own))
    remedy = f"--missing-values {typed([*given, *options])} (missing_values= in read_table)"
    if not len(table.missing[0]):
        remedy += ", with --missing drop or impute"
    yield Doubt(
        f"Some cells lie at one value far from all others: {places}. If that is a code for a "
        f"missing value, give {remedy}. If the values are real, give "
        f"{as_written([*sorted(vouched), *names])}.",
        stops=any(_is_code(code, own, len(table)) for code, own in piles.items()),
    )


def _is_usual(code: float) -> bool:
    return _USUAL.fullmatch(f"{code:.7g}") is not None


def _is_code(code: float, piles: list[Pile], cases: int) -> bool:
    """A zero, a fraction or the value of most cases may well be real, or a limit of detection."""
    if any(each.sure for each in piles):
        return True
    few = all(2 * each.times < cases for each in piles)
    return len(piles) > 1 and code != 0 and code % 1 == 0 and few


def _may_have_pile(values: Floats, part: Floats) -> Mask:
    """Which features have a tie at an end, or a large value there. This spares sorting the rest."""
    marked = np.zeros(values.shape[1], dtype=bool)
    for ends in (np.fmin.reduce(values), np.fmax.reduce(values)):
        marked |= (part == ends).sum(axis=0) > 1
        large = np.flatnonzero(np.abs(ends) >= 9)
        usual = [end for end in np.unique(ends[large]) if _is_usual(end)]
        marked |= np.isin(ends, usual)
    return marked


def _codes(column: Floats) -> Iterator[tuple[float, bool]]:
    """The values at each end that a wide gap parts from the rest, and whether each is sure."""
    distinct, times = np.unique(column[np.isfinite(column)], return_counts=True)
    if _ends_in_refusals(distinct, times):
        yield from ((code, True) for code in distinct[distinct > 5].tolist())
        times = times[distinct <= 5]
        distinct = distinct[distinct <= 5]
    for order in (slice(None), slice(None, None, -1)):
        own = distinct[order]
        counts = times[order]
        for size in range(min(_MOST_CODES, len(own) - 2), 0, -1):
            rest = own[size:]
            rest = rest[~np.isin(rest, [each for each in rest[-_MOST_CODES:] if _is_large(each)])]
            pairs = list(zip(own[:size].tolist(), counts[:size].tolist(), strict=True))
            judged = [_judged(code, number, rest, size) for code, number in pairs]
            if len(rest) > 1 and None not in judged:
                yield from zip(own[:size].tolist(), map(bool, judged), strict=True)
                break


def _ends_in_refusals(distinct: Floats, times: NDArray[np.intp]) -> bool:
    """Whether a short scale is followed by a survey's 7, 8 and 9, which hide each other's gap."""
    high = distinct > 5
    scale = distinct[~high & (distinct >= 0)]
    if distinct[high].tolist() not in ([7, 9], [8, 9], [7, 8, 9]) or len(scale) < 2:
        return False
    steps = scale[0] in (0, 1) and (np.diff(scale) == 1).all()
    return bool(steps and times[high].sum() >= 2 * _FEWEST)


def _is_large(code: float) -> bool:
    """A code at the other end would hide the range of the real values."""
    return abs(code) >= 99 and _is_usual(code)


def _judged(code: float, times: int, rest: Floats, codes: int) -> bool | None:
    """None if it is no pile, and else whether it is surely a code."""
    if len(rest) < 2:
        return None
    nearest = np.abs(rest - code).min()
    if nearest < 1.9 * np.median(np.abs(np.diff(rest))):  # It is the next step, as a year is.
        return None
    gap = nearest / np.ptp(rest)
    impossible = code < 0 <= rest.min() and code % 1 == 0  # As a negative amount is.
    if _is_usual(code) and gap >= _FAR and (times >= _FEWEST or abs(code) >= 99):
        return times >= _FEWEST or bool(gap > 5 and "99" in f"{code:.7g}")
    if times < _FEWEST:
        return None
    if impossible and gap >= _FAR:
        return len(rest) > 2
    if impossible and rest.min() > 0 and len(rest) > 2:
        return False
    # Among few values, a far one is as likely a dose or a level of the design.
    if gap < _FAR or len(rest) < 10 or codes > 1:
        return None
    return bool(gap >= 3 and times >= 5 and code != 0 and code % 1 == 0)


def _ordinary_in(values: Floats, code: float) -> set[int]:
    """The features in which the code occurs among the other values, or close to them."""
    ordinary = set()
    for at in np.flatnonzero((values == code).any(axis=0)):
        column = values[:, at]
        rest = column[(column != code) & np.isfinite(column)]
        if len(rest) and not (code < 0 <= rest.min()):
            inside = rest.min() < code < rest.max()
            if inside or np.abs(rest - code).min() < _FAR * np.ptp(rest):
                ordinary.add(int(at))
    return ordinary
