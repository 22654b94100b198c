"""The clusters whose recurrence is no finding, however high or low it is."""

from math import prod

import numpy as np

from jostle.pipeline.results.groups import separated
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.tasks.arrays import Mask
from jostle.tasks.status import DEGENERATE


def voided(run: Stored) -> Mask:
    """For each cluster of the reference. The tables give these the verdict "void"."""
    whole_run = run.origin.status == DEGENERATE or is_unidentified(run)
    return is_cell(run) | unreproduced(run) | whole_run


def defining_features(run: Stored) -> Mask:
    stored = run.evaluation(ORIGINAL)
    none = np.zeros((len(stored.clusters), len(run.root.design.features)), dtype=bool)
    return np.asarray(stored.get("defining", none))


def is_cell(run: Stored) -> Mask:
    """A gap in the other features shows a group, even if a discrete one happens to match it."""
    defining = defining_features(run)
    if is_latent(run):  # Its classes are meant to be patterns of answers.
        return np.zeros(len(defining), dtype=bool)
    discrete = np.isin(run.root.design.features, run.root.design.discrete)
    excused = separated(run).to_numpy(bool, na_value=False) & ~defining[:, ~discrete].any(axis=1)
    return np.asarray(defining.any(axis=1) & ~excused)


def method_differs(run: Stored) -> bool:
    """Whether the reference is the user's labels, and the method gives another clustering."""
    check = run.root.reproduction
    return check is not None and not check.reproduced


def unreproduced(run: Stored) -> Mask:
    """The clusters of the user's labels that the method does not give even on all cases."""
    places = np.arange(len(run.evaluation(ORIGINAL).clusters))
    check = run.root.reproduction
    return np.isin(places, check.lost if check else []) | method_differs(run)


def is_latent(run: Stored) -> bool:
    return run.root.study is not None and run.study.steps[-1]["class"] == "jostle.LatentClass"


def identifiable_classes(run: Stored) -> int | None:
    """The most latent classes that have no more parameters than the table has free cells.

    None for another method, or if a feature is continuous.
    """
    design = run.root.design
    if not is_latent(run) or len(design.steps) > 1 or set(design.kinds) != set(design.features):
        return None
    levels = np.bincount(run.evaluation(ORIGINAL)["level_feature"]).tolist()
    return int(prod(levels) // (1 + sum(each - 1 for each in levels)))


def is_unidentified(run: Stored) -> bool:
    most = identifiable_classes(run)
    if most is None:
        return False
    asked = run.root.choice.k if run.root.choice else run.study.steps[-1]["n_components"]
    return isinstance(asked, int) and asked > most
