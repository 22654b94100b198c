"""The Jaccard index of overlap tables. It needs no kernel, so a stored run can be read fast."""

from jostle.tasks.arrays import Floats, ratio


def jaccard(tables: Floats) -> Floats:
    """(..., cluster, fit's cluster): shared cases over cases in either. Noise is no cluster."""
    either = tables.sum(axis=-1, keepdims=True) + tables.sum(axis=-2, keepdims=True) - tables
    return ratio(tables, either, otherwise=0)[..., 1:, 1:]
