"""The consensus matrix's summaries, as ConsensusClusterPlus defines them."""

import numpy as np
import pandas as pd

from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.tasks.arrays import Ints


def chosen_rows(run: Stored) -> Ints:
    """The table's rows that the matrix is of."""
    ids = pd.Index(run.evaluation(ORIGINAL)["case"])
    return np.asarray(ids.get_indexer(pd.Index(run.consensus["case"])))


def consensus(run: Stored) -> pd.DataFrame | None:
    matrix = run.consensus
    if "partition" not in matrix:
        return None
    original = run.evaluation(ORIGINAL)
    columns = {
        "case": matrix["case"],
        "cluster": original.called(original["reference"][chosen_rows(run)]),
        "consensus": matrix["partition"],
    }
    if "order" in matrix:
        columns["position"] = np.argsort(matrix["order"])
        columns |= {f"item_consensus_{at}": v for at, v in enumerate(matrix["item_consensus"].T)}
    return pd.DataFrame(columns)


def consensus_classes(run: Stored) -> pd.DataFrame | None:
    matrix = run.consensus
    if "item_consensus" not in matrix:
        return None
    classes = matrix["partition"]
    items = matrix["item_consensus"]
    rows = [(k, (classes == k).sum(), items[classes == k, k].mean()) for k in range(items.shape[1])]
    return pd.DataFrame(rows, columns=["consensus", "size", "cluster_consensus"])


def area_and_pac(run: Stored | None) -> tuple[float, float]:
    """The area under the CDF, and its rise from 0.1 to 0.9."""
    if run is None or "cdf" not in run.consensus:
        return np.nan, np.nan
    cdf = run.consensus["cdf"]
    return cdf.mean(), cdf[89] - cdf[9]
