"""The headline fits one by one, and their labels in the reference's numbering."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jostle.pipeline.results.stored import EvaluationSet, Stored
from jostle.storage.store import ORIGINAL
from jostle.storage.store.root import Choice
from jostle.tasks.arrays import NO_LABEL, NOISE, Ints, Labels
from jostle.tasks.statistics import matching
from jostle.tasks.statistics.overlap import encode, overlap

UNMATCHED = "unmatched"


@dataclass(frozen=True)
class HeadlineFit:
    sample: int
    start: int
    challenger: bool
    labels: Labels  # As fitted, for the table's cases.
    parameters: str = ""
    choice: Choice | None = None

    def matches(self, stored: EvaluationSet) -> Ints:
        """Its own label for each reference cluster, or -1 where it has no match."""
        reference = stored.codes
        (codes, behind) = encode(self.labels[None])
        shape = len(stored.clusters) + 1, behind.shape[1]
        table = overlap(reference, codes, shape, self.labels[None] != NO_LABEL)
        return np.asarray(behind[0, matching.match(table, stored.order)[0]])

    def aligned(self, stored: EvaluationSet) -> Labels:
        """Each case's cluster by its place. Unmatched clusters come after; below 0 as it was."""
        matches = self.matches(stored)
        ids = np.unique(self.labels[self.labels >= 0])
        places = np.empty(len(ids) + 1, dtype=np.int32)
        places[ids.searchsorted(matches[matches >= 0])] = np.flatnonzero(matches >= 0)
        spare = np.flatnonzero(~np.isin(ids, matches))
        places[spare] = len(matches) + np.arange(len(spare))
        return np.where(self.labels < 0, self.labels, places[ids.searchsorted(self.labels)])


def headline_fits(run: Stored, with_parameters: bool = False) -> Iterator[HeadlineFit]:
    """Those that did not fail, by sample."""
    cube = run.cube
    for rows in cube.blocks():
        labels = cube.labels(rows)
        texts = np.full(labels.shape[:2], "")
        if with_parameters and run.root.parameters:
            texts = cube.read("fits", "parameters", rows)
        selects = "chosen_k" in run.fits
        sizes = cube.read("fits", "chosen_k", rows) if selects else None
        families = cube.read("fits", "chosen_family", rows) if selects else None
        for row, column in np.argwhere(run.counted_fits[rows]).tolist():
            choice = None
            if sizes is not None and families is not None:
                choice = Choice(k=int(sizes[row, column]), family=families[row, column])
            yield HeadlineFit(
                sample=rows.start + row,
                start=cube.place("fits", column)[1],
                challenger=column >= cube.starts,
                labels=labels[row, column],
                parameters=str(texts[row, column]),
                choice=choice,
            )


def aligned_labels(run: Stored) -> pd.DataFrame:
    stored = run.evaluation(ORIGINAL)
    columns = {}
    several = run.headline.sum(axis=1).max() > 1
    for fit in headline_fits(run):
        places = fit.aligned(stored)
        if stored.clusters.dtype == object:
            names = np.array([*stored.clusters, UNMATCHED, None], dtype=object)
            column = pd.array(names[np.clip(places, NOISE, len(names) - 2)], dtype="string")
        else:
            spare = stored["cluster"].max(initial=-1) + 1 + np.arange(places.max() + 1)
            numbers = np.r_[stored["cluster"], spare, NO_LABEL, NOISE][places].astype(np.int32)
            column = pd.arrays.IntegerArray(numbers, places == NO_LABEL)  # type: ignore[assignment]
        columns[f"sample_{fit.sample}" + (f"_start_{fit.start}" if several else "")] = column
    return pd.DataFrame(columns, index=pd.Index(stored["case"], name="case"))
