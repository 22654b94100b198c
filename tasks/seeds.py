"""Random streams. Each depends on its place in the design and on nothing else."""

from enum import IntEnum

import numpy as np


class Purpose(IntEnum):
    """What a stream is for. The numbers decide every stored result, so they never change."""

    DRAW = 0
    PREPROCESSING = 1
    MODEL = 2
    REFERENCE_PREPROCESSING = 3
    REFERENCE_MODEL = 4
    NULL_DATA = 5
    COMMON_SET = 6
    SEARCH = 7
    LIKELIHOOD_RATIO = 8
    OUTCOME = 9


def generator(seed: int, purpose: Purpose, sample: int = 0, start: int = 0) -> np.random.Generator:
    """The stream for one purpose in one sample."""
    return np.random.default_rng(_sequence(seed, purpose, sample, start))


def random_state(seed: int, purpose: Purpose, sample: int, start: int) -> int:
    """An integer for an estimator's `random_state`."""
    if seed >= 2**32:
        return int(_sequence(seed, purpose, sample, start).generate_state(1)[0])
    # The words that numpy would take twice as long to assemble, for each of a study's fits.
    words = np.array([seed, 0, 0, 0, purpose, sample, start], dtype=np.uint32)
    return int(np.random.SeedSequence(words).generate_state(1)[0])


def _sequence(seed: int, purpose: Purpose, sample: int, start: int) -> np.random.SeedSequence:
    return np.random.SeedSequence(seed, spawn_key=(int(purpose), sample, start))
