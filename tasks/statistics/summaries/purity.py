"""Purity: how far each reference cluster agrees with a label that no fit saw."""

import numpy as np

from jostle.tasks.arrays import Array, Ints, Labels, ratio


def purity(reference: Labels, clusters: int, known: Ints, names: list[str]) -> dict[str, Array]:
    """Reference codes, and `known` places in `names`, where -1 is a case without a label."""
    labelled, top = np.zeros(clusters, dtype=np.int64), np.zeros(clusters, dtype=np.int64)
    commonest = np.full(clusters, "", dtype=object)
    for cluster in range(clusters):
        counts = np.bincount(known[(reference == cluster + 1) & (known >= 0)])
        if len(counts):
            labelled[cluster], top[cluster] = counts.sum(), counts.max()
            commonest[cluster] = names[counts.argmax()]
    return {"purity": ratio(top, labelled), "purity_label": commonest, "purity_cases": labelled}
