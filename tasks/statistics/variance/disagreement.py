"""Count the pairs of cases on which two fits disagree, without listing the pairs."""

from dataclasses import dataclass

import numpy as np

from jostle.tasks.arrays import Array, Floats, Ints, Labels, pairs_among
from jostle.tasks.compiled import kernel

CASES_AT_ONCE = 2**18


@dataclass(frozen=True)
class Profiles:
    """Cases that the reference and all of some fits treat alike, each kind kept once."""

    codes: Labels  # (fit, profile), with profiles sorted by reference code.
    reference: Labels
    sizes: Floats
    of_case: Ints

    @classmethod
    def of(cls, codes: Ints, reference: Labels) -> "Profiles":
        """`codes` are (fit, case), of any integer type."""
        first = _models(codes, reference)
        model = np.flatnonzero(first == np.arange(len(first)))
        model = model[np.argsort(reference[model], kind="stable")]
        place = np.empty(len(first), np.int32)
        place[model] = np.arange(len(model))
        sizes = np.bincount(of_case := place[first]).astype(np.float64)
        return cls(_columns(codes, model), reference[model], sizes, of_case)

    @property
    def cases(self) -> int:
        return len(self.of_case)

    def disagreements(self, pairs: Ints, clusters: int) -> tuple[Floats, Floats, Floats]:
        """Count the case pairs that one fit joins and the other parts, for (pair, 2) of fits.

        Returns the count for each pair of fits, and over all of them the count for each case
        and for each (cluster, other). All are whole numbers, so agreement gives exactly 0.
        """
        fits = np.arange(len(self.codes))
        uses = np.bincount(pairs.ravel(), minlength=len(fits))
        listed = np.concatenate([np.column_stack([fits, fits]), pairs]).astype(np.int64, order="C")
        times = np.concatenate([uses, np.full(len(pairs), -2.0)])
        cases, blocks = np.zeros(len(self.sizes)), np.zeros((clusters + 1, clusters + 1))
        codes = self.codes, int(self.codes.max()) + 1
        joined = _joined(*codes, self.reference, self.sizes, listed, times, cases, blocks)
        counts = joined[pairs[:, 0]] + joined[pairs[:, 1]] - 2 * joined[len(fits) :]
        return counts, cases[self.of_case], (blocks + np.triu(blocks, 1).T)[1:, 1:]


class PartialProfiles:
    """The same for samples' (rank, case) codes in which -1 is no label.

    Two samples are compared on the cases that both label, and the counts are scaled up to all.
    """

    def __init__(self, codes: list[Ints], usable: Ints, reference: Labels) -> None:
        self.codes, self.reference, self.cases = codes, reference, len(reference)
        self.labelled = [(own[:n] >= 0).all(axis=0) for own, n in zip(codes, usable, strict=True)]

    def disagreements(self, pairs: Ints, clusters: int) -> tuple[Floats, Floats, Floats]:
        counts, cases, blocks = (
            np.zeros(len(pairs)),
            np.zeros(self.cases),
            np.zeros((clusters,) * 2),
        )
        samples, ranks = np.divmod(pairs, starts := len(self.codes[0]))
        links, link_of = np.unique(samples, axis=0, return_inverse=True)
        for link, (first, second) in enumerate(links):
            if (both := self.labelled[first] & self.labelled[second]).sum() < 2:
                continue
            own, scale = link_of == link, pairs_among(self.cases) / pairs_among(both.sum())
            codes = np.vstack([self.codes[first], self.codes[second]]).compress(both, axis=1)
            profiles = Profiles.of(codes.clip(0), self.reference[both])
            of_pair, of_case, of_block = profiles.disagreements(ranks[own] + [0, starts], clusters)
            counts[own] = scale * of_pair
            cases[both] += scale * of_case
            blocks += scale * of_block
        return counts, cases, blocks


def _models(codes: Ints, reference: Labels) -> Ints:
    """What `_first_alike` gives. Many cases go to it in parts, and then those parts' models."""
    first = np.empty(len(reference), np.int64)
    for start in range(0, len(first), CASES_AT_ONCE):
        part = slice(start, start + CASES_AT_ONCE)
        own = np.require(codes[:, part], np.int32, ["C", "W"])
        first[part] = start + _first_alike(own, reference[part])
    if len(first) <= CASES_AT_ONCE:
        return first
    models = np.flatnonzero(first == np.arange(len(first)))
    first[models] = models[_first_alike(_columns(codes, models), reference[models])]
    return first[first]


def _columns(codes: Ints, cases: Ints) -> Labels:
    return codes.take(cases, axis=1).astype(np.int32, copy=False)


@kernel()
def _first_alike(codes: Labels, reference: Labels) -> Array:
    """For each case, the first case with the same reference code and the same column."""
    cases = len(reference)
    digest = reference.astype(np.uint64)
    for fit in range(len(codes)):
        for case in range(cases):
            digest[case] = (digest[case] + np.uint64(codes[fit, case])) * np.uint64(0x9E3779B1)
    bits = int(np.log2(cases)) + 2
    slots = np.full(1 << bits, -1, dtype=np.int64)
    first = np.empty(cases, dtype=np.int64)
    for case in range(cases):
        slot = np.int64(digest[case] * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - bits))
        while slots[slot] >= 0:
            other = slots[slot]
            alike = digest[other] == digest[case] and reference[other] == reference[case]
            fit = 0
            while alike and fit < len(codes):
                alike = codes[fit, other] == codes[fit, case]
                fit += 1
            if alike:
                break
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot] = case
        first[case] = slots[slot]
    return first


@kernel(no_cpython_wrapper=True)
def _by_code(codes: Labels, order: Array, ends: Array) -> None:
    """A stable counting sort: the profiles with code k end at `order[ends[k]]`."""
    ends.fill(0)
    for code in codes:
        ends[code] += 1
    position = 0
    for code in range(len(ends)):
        position, ends[code] = position + ends[code], position
    for profile in range(len(codes)):
        order[ends[codes[profile]]] = profile
        ends[codes[profile]] += 1


@kernel(no_cpython_wrapper=True)
def _find_runs(
    codes: Labels, reference: Labels, sizes: Floats, order: Array, counts: Ints, run_ends: Ints
) -> None:
    """For each place in `order`: its cases, and the end of its run of one code and reference."""
    end = len(order)
    for place in range(len(order) - 1, -1, -1):
        profile, following = order[place], order[end - 1]
        if codes[profile] != codes[following] or reference[profile] != reference[following]:
            end = place + 1
        counts[place], run_ends[place] = sizes[profile], end


@kernel(inline="always")
def _split(
    codes: Labels, order: Array, counts: Ints, first: int, end: int, part: Ints, met: Array
) -> int:
    """Count a run's cases by code into `part`, and list in `met` the codes. Gives their number.

    Nothing branches on a code, and unsigned places spare numba's check for negative ones.
    """
    kinds = np.uint64(0)
    for place in range(np.uint64(first), np.uint64(end)):
        code = met[kinds] = np.uint32(codes[order[place]])
        kinds += np.uint64(part[code] == 0)
        part[code] += counts[place]
    return int(kinds)


@kernel()
def _joined(
    codes: Labels,
    width: int,
    reference: Labels,
    sizes: Floats,
    pairs: Array,
    times: Floats,
    cases: Floats,
    blocks: Floats,
) -> Floats:
    """For each pair of fits, the case pairs that both join. Add them, `times` over, to the rest.

    One cluster of the first fit is taken at a time and split by the second fit, so no table of
    clusters by clusters is built and thousands of them cost no more than a few.
    """
    profiles = codes.shape[1]
    order, ends = np.empty(profiles, np.uint32), np.empty(width, np.int64)
    counts, run_ends = np.empty(profiles, np.int64), np.empty(profiles, np.int64)
    part, met = np.zeros(width, np.int64), np.empty(width + 1, np.uint32)
    cell, gain, latest = np.zeros(width), np.zeros(width), np.full(width, -1)
    # A piece is the part of a cell in one reference cluster; each points to the cell's previous.
    size, owner = np.empty(profiles), np.empty(profiles, np.int64)
    home, before = np.empty(profiles, np.int64), np.empty(profiles, np.int64)
    joined = np.zeros(len(pairs))
    for pair in range(len(pairs)):
        if pair == 0 or pairs[pair, 0] != pairs[pair - 1, 0]:
            _by_code(codes[pairs[pair, 0]], order, ends)
            _find_runs(codes[pairs[pair, 0]], reference, sizes, order, counts, run_ends)
        second, weight = codes[pairs[pair, 1]], times[pair]
        for cluster in range(1, width):
            pieces, first = 0, ends[cluster - 1]
            while first < ends[cluster]:
                own = reference[order[first]]
                for code in met[: _split(second, order, counts, first, run_ends[first], part, met)]:
                    if code > 0:
                        size[pieces], home[pieces], before[pieces] = part[code], own, latest[code]
                        owner[pieces], latest[code] = code, pieces
                        cell[code] += part[code]
                        pieces += 1
                    part[code] = 0
                first = run_ends[first]
            for piece in range(pieces):
                gain[owner[piece]] = weight * (cell[owner[piece]] - 1)
                pairs_inside = size[piece] * (size[piece] - 1) / 2
                blocks[home[piece], home[piece]] += weight * pairs_inside
                joined[pair] += pairs_inside
                other = before[piece]
                while other >= 0:
                    blocks[home[other], home[piece]] += weight * size[piece] * size[other]
                    joined[pair] += size[piece] * size[other]
                    other = before[other]
            for place in range(np.uint64(ends[cluster - 1]), np.uint64(ends[cluster])):
                cases[order[place]] += gain[np.uint32(second[order[place]])]
            for piece in range(pieces):
                cell[owner[piece]], latest[owner[piece]] = 0, -1
    return joined
