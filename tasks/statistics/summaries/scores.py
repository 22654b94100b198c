"""Scores of a whole fit against the reference. A noise case is a cluster of its own."""

from collections.abc import Mapping

import numpy as np

from jostle.errors import InputError, raise_if_accident
from jostle.tasks.arrays import (
    Array,
    Floats,
    Ints,
    Labels,
    Mask,
    known_quantiles,
    pairs_among,
    ratio,
)
from jostle.tasks.statistics.marks import BAND, SCORES
from jostle.tasks.statistics.matching import describe, matched_agreement
from jostle.tasks.statistics.tally import Compared, Score, Tally, Totals


def standard_scores(tables: Floats, matches: Ints) -> Floats:
    """Overlap tables -> (fit, score), in the order of SCORES."""
    rows, columns = tables.sum(axis=2), tables.sum(axis=1)
    cases = rows.sum(axis=1)
    every = pairs_among(cases)
    joined = pairs_among(rows[:, 1:]).sum(axis=1), pairs_among(columns[:, 1:]).sum(axis=1)
    both = pairs_among(tables[:, 1:, 1:]).sum(axis=(1, 2))
    only = joined[0] - both, joined[1] - both
    neither = every - both - only[0] - only[1]
    chance = joined[0] * (every - joined[1]) + joined[1] * (every - joined[0])
    scores = {
        "pair_disagreement": ratio(only[0] + only[1], every),
        "matched_agreement": matched_agreement(tables, matches),
        "ari": ratio(2 * (both * neither - only[0] * only[1]), chance, otherwise=1),
        "variation_of_information": _information(tables, rows, columns) / cases,
        "noise_fraction": columns[:, 0] / cases,
        "n_clusters": np.count_nonzero(columns[:, 1:], axis=1),
    }
    return np.stack([scores[name] for name in SCORES], axis=1)


def _information(tables: Floats, rows: Floats, columns: Floats) -> Floats:
    """The sum over cases of log(own cluster / shared part), from both sides."""
    cell, row, column = (np.log(np.maximum(part, 1)) for part in (tables, rows, columns))
    cell[:, 0] = cell[:, :, 0] = row[:, 0] = column[:, 0] = 0
    return np.asarray((tables * (row[:, :, None] + column[:, None] - 2 * cell)).sum(axis=(1, 2)))


def user_scores(
    functions: Mapping[str, Score], reference: Labels, codes: Labels, labelled: Mask
) -> Floats:
    """(fit, score) from the user's functions of (reference, labels), where -1 is noise."""
    out = np.empty((len(codes), len(functions)))
    for column, (name, function) in enumerate(functions.items()):
        try:
            out[:, column] = [
                float(function(reference[cases], fit[cases] - 1))
                for fit, cases in zip(codes, labelled, strict=True)
            ]
        except Exception as error:
            raise_if_accident(error)
            raise InputError(
                f"The score {name!r} raised {type(error).__name__}: {error}. It must take two "
                "label arrays, the reference's and a fit's, and return a number."
            ) from error
    return np.where(np.isfinite(out), out, np.nan)


def block(fits: Compared, tally: Tally) -> None:
    functions, usable = fits.subject.asked.scores, fits.usable
    own = np.empty((len(usable), len(functions)))
    if functions:
        own[usable] = user_scores(
            functions, fits.subject.labels, fits.codes[usable], fits.labelled[usable]
        )
    tally.keep("scores", np.hstack([standard_scores(fits.whole, fits.matches), own]), usable)


def finish(cube: Totals) -> dict[str, Array]:
    scores = cube.rows["scores"]
    cases = len(cube.subject.labels)
    spans = {"ari": 1.5, "variation_of_information": np.log(cases), "n_clusters": cases}
    span = [*(spans.get(name, 1) for name in SCORES), *[np.inf] * len(cube.subject.asked.scores)]
    return cube.components("scores", "score", np.array(span)) | {
        "score": np.array([*SCORES, *cube.subject.asked.scores], dtype=object),
        "scores": np.moveaxis(scores, 2, 0),
        "score_summary": describe(scores, cube.chosen),
        "count_interval": count_interval(scores[cube.chosen][:, SCORES.index("n_clusters")]),
    }


def count_interval(counts: Floats) -> Floats:
    """The band of the number of clusters, rounded outward."""
    low, high = known_quantiles(counts[:, None], BAND)[0].round(9)
    return np.array([np.floor(low), np.ceil(high)])
