"""Which clusters to merge: from the user's words to groups of places, and to new labels."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jostle.errors import InputError
from jostle.pipeline.results.groups import groups_of, is_tested
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.storage.wording import repeated, some
from jostle.tasks.arrays import Labels

_BY_HAND = "name the merges, as in --merge 1+5,2+6 or merged([[1, 5], [2, 6]])"


def groups_to_merge(run: Stored, merges: Any = None) -> list[list[int]]:
    """Every cluster's place, by group: the run's own groups, or `merges` of its labels."""
    run.check_complete()
    labels = _labels(run)
    if merges is not None:
        return _named_groups(labels, merges)
    groups = groups_of(run)
    if len(labels) < 2:
        return groups
    if not is_tested(run):
        raise InputError(f"No gap could be tested in this run, so it has no groups; {_BY_HAND}.")
    if len(groups) == 1:
        raise InputError(
            f"No gap is shown between any clusters, so merging would leave one; {_BY_HAND}."
        )
    return groups


def _labels(run: Stored) -> list[str]:
    return list(map(str, run.evaluation(ORIGINAL).clusters))


def _is_collection(value: Any) -> bool:
    return np.iterable(value) and not isinstance(value, str | bytes | Mapping)


def _named_groups(labels: list[str], merges: Any) -> list[list[int]]:
    merges = list(merges) if _is_collection(merges) else [merges]
    if not all(map(_is_collection, merges)):
        raise InputError("Give a list of labels for each merge, as in merged([[1, 5], [2, 6]]).")
    merges = [list(map(str, merge)) for merge in merges]
    named = [label for merge in merges for label in merge]
    for label in named:
        if label not in labels:
            raise _no_cluster(label, labels)
    if repeated(named):
        raise InputError(f"A cluster can be in only one merge; name {repeated(named)} once.")
    groups = [[labels.index(label) for label in merge] for merge in merges if merge]
    groups += [[place] for place, label in enumerate(labels) if label not in named]
    if len(groups) == 1 < len(labels):
        raise InputError("That merges all the clusters into one; leave at least two.")
    return groups


def _no_cluster(label: str, labels: list[str]) -> InputError:
    return InputError(f"There is no cluster {label!r} to merge; choose among {some(labels, 30)}.")


def read_merges(run: Stored, text: str) -> list[list[str]]:
    """The labels in "1+5,2+6". They are looked for whole, since one such as CD4+ has a sign."""
    run.check_complete()
    labels = _labels(run)
    longest_first = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
    label_and_sign = re.compile(rf"\s*({longest_first})\s*([+,])")
    merges: list[list[str]] = [[]]
    rest = f"{text},"
    while rest:
        found = label_and_sign.match(rest)
        if found is None:
            raise _no_cluster(re.split("[+,]", rest)[0].strip(), labels)
        merges[-1].append(found[1])
        if found[2] == ",":
            merges.append([])
        rest = rest[found.end() :]
    merges.pop()
    if min(map(len, merges), default=0) < 2:
        raise InputError("--merge joins two or more clusters by +, as in --merge 1+5,2+6.")
    return merges


def merged_labels(unmerged: Stored, groups: Sequence[Sequence[int]], labels: Labels) -> Labels:
    """Labels of the unmerged reference as the places of their groups. Noise stays noise.

    A model may have components that hold no case of the study. They still come after all others.
    """
    stored = unmerged.evaluation(ORIGINAL)
    numbers = np.zeros(len(stored.clusters) + 1, dtype=np.int32)
    for number, places in enumerate(groups):
        numbers[list(places)] = number
    past_last = labels - stored["cluster"][-1] - 1
    new = np.where(past_last >= 0, len(groups) + past_last, numbers[stored.places(labels)])
    return np.where(labels < 0, labels, new).astype(np.int32)
