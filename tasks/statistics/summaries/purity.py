"""Purity: how far each reference cluster agrees with a label that no fit saw."""

import numpy as np

from jostle.tasks.arrays import Array, ratio
from jostle.tasks.statistics.tally import Totals


def finish(cube: Totals) -> dict[str, Array]:
    if not (known := cube.subject.asked.known):
        return {}
    reference, clusters = cube.subject.codes, len(cube.subject.clusters)
    labelled, top = np.zeros(clusters, dtype=np.int64), np.zeros(clusters, dtype=np.int64)
    commonest = np.full(clusters, "", dtype=object)
    for cluster in range(clusters):
        counts = np.bincount(known.codes[(reference == cluster + 1) & (known.codes >= 0)])
        if len(counts):
            labelled[cluster], top[cluster] = counts.sum(), counts.max()
            commonest[cluster] = known.names[counts.argmax()]
    return {"purity": ratio(top, labelled), "purity_label": commonest, "purity_cases": labelled}
