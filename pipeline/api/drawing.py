"""The figures that need more than a store holds: a model, a table of genes, or an outcome."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from jostle.pipeline.new_data.markers import Candidates, marker_values
from jostle.pipeline.present.report.figures import afterwards, arguments, style
from jostle.pipeline.results.some_cases import choose_rows
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.tasks.arrays import Ints

MOST_CASES = 1_000
MOST_MARKERS = 80


def class_profiles(
    canvas: style.Canvas, run: Stored, table: pd.DataFrame, places: Ints | None = None
) -> Axes:
    """`table` is what `Result.mixture` gives for latent classes."""
    stored = run.evaluation(ORIGINAL)
    places = arguments.places_of(stored, None) if places is None else places
    return afterwards.profiles(canvas, stored, table, places, "Probability in the class")


def heatmap(canvas: style.Canvas, run: Stored, candidates: Candidates, table: pd.DataFrame) -> Axes:
    """`table` is what `Result.markers` gives. Noise is left out."""
    stored = run.evaluation(ORIGINAL)
    each = max(1, MOST_MARKERS // len(stored.clusters))
    table = table.groupby("cluster", sort=False).head(each).drop_duplicates("feature")
    places = stored.places(stored["reference"])[candidates.cases]
    rows = choose_rows(places, MOST_CASES)[0]
    rows = np.sort(rows[places[rows] >= 0])
    values = marker_values(candidates, table, rows)
    return afterwards.markers(canvas, stored, list(table["feature"]), values, places[rows])
