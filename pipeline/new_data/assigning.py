"""Label new cases by the reference and by every headline fit."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from jostle.errors import InputError, JostleWarning
from jostle.pipeline.new_data.columns import with_features_fixed
from jostle.pipeline.new_data.fits import Restored, StoredFits
from jostle.pipeline.results import forecast
from jostle.pipeline.results.aligned import HeadlineFit
from jostle.pipeline.results.stored import EvaluationSet
from jostle.pipeline.results.tables import spread
from jostle.pipeline.study.checks.steps import check_cells
from jostle.storage.store import ORIGINAL
from jostle.storage.tables.cohort import Cohort
from jostle.storage.wording import count, some
from jostle.tasks.arrays import (
    NOISE,
    Floats,
    Ints,
    Labels,
    Mask,
    Values,
    is_dense,
    known_mean,
    known_quantiles,
    known_sd,
    rows_of,
)
from jostle.tasks.engines.pairwise.metrics import Metric
from jostle.tasks.fitting.recipe import REFERENCE
from jostle.tasks.fitting.traits import traits
from jostle.tasks.fitting.traits.steps import is_simple_imputer, is_transform, option_of
from jostle.tasks.statistics.joining import joined
from jostle.tasks.statistics.overlap import encode, overlap
from jostle.tasks.statistics.summaries.support import company

MOST_KNOWN = 20_000
"""New cases are held against at most this many of the study's."""


@with_features_fixed()
def label_by_reference(fits: StoredFits, table: Cohort) -> tuple[Cohort, Labels]:
    """The cases that can be labelled, and their labels in the reference's numbering."""
    check_cells(fits.recipe, table, fits.form.values(table))
    if len(table.missing[0]):
        try:
            return table, _numbered(fits, fits.reference([fits.form.values(table)]))
        except InputError:
            if (fits.run.root.design.missing or {}).get("rule") != "drop":
                table.refuse_missing(
                    "the study's method takes none, so fill them in or remove those rows"
                )
        lacking = table.ids[np.unique(table.missing[0])]
        if len(lacking) == len(table):
            table.refuse_missing("the study dropped such cases, so fill them in")
        said = f"Left out for missing values, as in the study: {count(len(lacking), 'case')}"
        warnings.warn(f"{said} ({some(lacking, 5)}).", JostleWarning, stacklevel=4)
        table = table.complete_cases()
    return table, _numbered(fits, fits.reference([fits.form.values(table)]))


def reference_numbers(fits: StoredFits, reference: Restored, width: int = 0) -> Labels:
    """By the fit's own label, with noise last. What no case of the study has comes after all."""
    own = reference.labels[0]
    width = max(width, *(int(each.max()) + 1 for each in reference.labels))
    numbers = np.full(width + 1, NOISE, dtype=np.int32)
    pairs, times = np.unique(np.c_[own, fits.labels][own >= 0], axis=0, return_counts=True)
    for label, number in pairs[np.argsort(times)]:
        numbers[label] = number
    unused = np.setdiff1d(np.arange(width), own)
    numbers[unused] = fits.labels.max() + 1 + np.arange(len(unused))
    return fits.as_merged(numbers)


def _numbered(fits: StoredFits, reference: Restored) -> Labels:
    return reference_numbers(fits, reference)[reference.labels[1]]


def assign(fits: StoredFits, data: Any) -> pd.DataFrame:
    stored = fits.subject.evaluation(ORIGINAL)
    table, labels = label_by_reference(fits, fits.form.align(data))
    values = fits.form.values(table)
    total = np.zeros((len(table), len(stored.clusters)))
    places = stored.places_of_new(labels)
    support = np.zeros(len(table))
    used = 0
    for fit, made in fits.refits([values]):
        drawn = fits.run.cube.drawn(slice(fit.sample, fit.sample + 1))[0]
        if fits.subject.root.merged:
            fit, made = _joined(stored, fit, made, drawn)
        matches = fit.matches(stored)
        used = used + 1
        support += _own_support(stored, fit, drawn, made.labels[1], places)
        if made.posteriors:
            total += np.where(matches >= 0, made.posteriors[1][:, matches], 0)
        else:
            total += (made.labels[1][:, None] == matches) & (matches >= 0)
    columns = {"case": table.ids, "cluster": stored.called(labels)}
    columns |= spread("membership_", stored.clusters, total / used)
    far = outside(fits, values)
    own = np.where(places < 0, np.nan, support / used)
    columns |= {"outside": far, "own_support": own}
    # The fits agree on a case that is far from all, though none has any ground for it.
    return pd.DataFrame(columns | forecast.of_cases(fits.subject, np.where(far, np.nan, own)))


def _own_support(
    stored: EvaluationSet, fit: HeadlineFit, drawn: Mask, labels: Labels, places: Ints
) -> Floats:
    """The share of each new case's drawn companions in a refit that are of its own cluster."""
    codes, behind = encode(np.concatenate([fit.labels, labels])[None])
    of_study, of_new = np.split(codes, [len(fit.labels)], axis=1)
    shape = len(stored.clusters) + 1, behind.shape[1]
    shares = company(overlap(stored.codes, of_study, shape, drawn[None]))[0]
    return np.asarray(shares[of_new[0], places + 1])


def _joined(
    stored: EvaluationSet, fit: HeadlineFit, made: Restored, drawn: Mask
) -> tuple[HeadlineFit, Restored]:
    """A refit as a merged run has it: with its clusters joined, and without posteriors."""
    both = np.concatenate([fit.labels, made.labels[1]])
    both = joined(both, stored["reference"], drawn, len(stored.clusters))
    labels = np.split(both, [len(fit.labels)])
    return replace(fit, labels=labels[0]), replace(made, labels=labels, posteriors=[])


def outside(fits: StoredFits, new: Values) -> Mask:
    """Whether a case is further from every study case than any of those is from its nearest."""
    if fits.form.distances:
        own = np.where(fits.values > 0, fits.values, np.inf).min(axis=1)
        return np.asarray(new.min(axis=1) > own.max())
    rows = np.random.default_rng(0).permutation(fits.values.shape[0])[:MOST_KNOWN]
    known, new = _as_clustered(fits, rows_of(fits.values, rows), new)
    if not is_dense(known):
        return _beyond_nearest(known, new)
    by_gower = np.isnan(new).any(axis=1) | bool(fits.form.levels)
    far = np.zeros(len(new), dtype=bool)
    if by_gower.any():
        # A case of the study that lacks a feature would be near to any value of it.
        known = np.where(np.isnan(known), known_quantiles(known, (0.5,)).ravel(), known)
        unordered = fits.form.levels.keys() - set(fits.form.ordinal)
        nominal = np.isin(fits.form.features, list(unordered))
        gower = Metric.of("gower", known, nominal)
        usual = np.nanmax(_nearest(gower, known, known, 1))
        far[by_gower] = _nearest(gower, new[by_gower], known, 0) > usual
    if not by_gower.all():
        unit = known_sd(known) if fits.run.root.design.rescales else np.ones(known.shape[1])
        centre = known_mean(known)
        unit = np.where(unit > 0, unit, 1)
        known, whole = (np.nan_to_num((each - centre) / unit) for each in (known, new[~by_gower]))
        far[~by_gower] = _beyond_nearest(known, whole)
    return far


def _as_clustered(fits: StoredFits, known: Values, new: Values) -> tuple[Values, Values]:
    """On the study's own scale and, unless it has categories, in the features that it keeps."""
    options = ("transform",) if fits.form.levels else ("transform", "top_features")
    for step in fits.recipe.fresh_preprocessing(REFERENCE, 0):
        # Ranks and clipping would bring a far case in.
        if (is_transform(step) and step.kind in ("rank", "clip")) or is_simple_imputer(step):
            continue
        has_missing = np.isnan(known.sum() + new.sum())
        if option_of(step) not in options or (has_missing and not traits([step]).takes_missing):
            break
        known = step.fit_transform(known)
        new = step.transform(new)
    return known, new


def _beyond_nearest(known: Values, new: Values) -> Mask:
    search = NearestNeighbors(n_neighbors=1).fit(known)
    return np.asarray(search.kneighbors(new)[0][:, 0] > search.kneighbors()[0].max())


def _nearest(metric: Metric, cases: Floats, known: Floats, rank: int) -> Floats:
    blocks = (metric.between(cases[at : at + 200], known) for at in range(0, len(cases), 200))
    return np.concatenate([np.partition(each, rank, axis=1)[:, rank] for each in blocks])
