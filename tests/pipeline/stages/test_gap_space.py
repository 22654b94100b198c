"""Gaps in each kind of table, where there are groups and where there are none."""

import numpy as np
import pandas as pd
import pytest
from helpers import said
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jostle

CASES = 300


def traits(rng, apart, width, cases=CASES):
    """Features that share one trait, whose two halves lie `apart` standard deviations apart."""
    trait = rng.normal(size=cases) + apart * (np.arange(cases) % 2 - 0.5)
    return 2 * trait[:, None] / trait.std() + rng.normal(size=(cases, width)) * 0.6


def likert(rng, apart):
    return (traits(rng, apart, 8) * 0.7 + 3).round().clip(1, 5)


def floored(rng, apart):
    return traits(rng, apart, 4).clip(-1.5), jostle.KMeans(2)


def scale(rng, apart):
    return likert(rng, apart), jostle.KMeans(2)


def components_of_a_scale(rng, apart):
    return likert(rng, apart), make_pipeline(StandardScaler(), PCA(3), jostle.KMeans(2))


def filled_with_means(rng, apart):
    values = likert(rng, apart)
    return np.where(rng.random(values.shape) < 0.05, values.mean(axis=0), values), jostle.KMeans(2)


def imputed_by_a_step(rng, apart):
    values = likert(rng, apart)
    values[rng.random(values.shape) < 0.05] = np.nan
    return values, make_pipeline(SimpleImputer(), jostle.KMeans(2))


def wide(rng, apart):
    values = np.column_stack([traits(rng, apart, 40, 80), rng.normal(size=(80, 500))])
    return values, jostle.KMeans(2)


def distances(rng, apart):
    values = traits(rng, apart, 4)
    square = pd.DataFrame(cdist(values, values, "cityblock"))
    return jostle.read_table(square, distances=True), jostle.KMedoids(2, metric="precomputed")


def correlations(rng, apart):
    values = traits(rng, apart, 30) * rng.choice([-0.2, 0.2], 30) + rng.normal(size=30)
    return values, jostle.KMedoids(2, metric="correlation")


def gower(rng, apart):
    frame = pd.DataFrame(traits(rng, apart, 4), columns=list("abcd"))
    frame["stage"] = (frame["a"] + rng.normal(size=CASES)).round().clip(-2, 2)
    return frame, jostle.KMedoids(2, metric="gower")


def graded(values, model, **more):
    study = jostle.Study(model, resamples=2, starts=1, reference_starts=3, search="off", **more)
    return jostle.run(study, values, scheduler="sync")


@pytest.mark.parametrize(
    "kind",
    [
        *(scale, floored, components_of_a_scale, filled_with_means, imputed_by_a_step),
        *(wide, distances, correlations, gower),
    ],
)
@pytest.mark.parametrize(("apart", "is_separated"), [(0, False), (12, True)])
def test_groups_are_found_and_slices_are_not(kind, apart, is_separated):
    result = graded(*kind(np.random.default_rng(0), apart))
    assert result.summary().separated.tolist() == [is_separated] * 2


def test_a_metric_that_mixes_a_few_tied_features_leaves_them_untested():
    values = likert(np.random.default_rng(0), 0)
    result = graded(values, jostle.KMedoids(2, metric="cosine"))
    assert result.summary().separated.isna().all()
    assert "the metric mixes a few features that have tied values" in said(result)


@pytest.mark.parametrize(("apart", "is_separated"), [(0, False), (12, True)])
def test_the_rows_of_one_subject_are_no_clump(apart, is_separated):
    rng = np.random.default_rng(0)
    values = np.repeat(traits(rng, apart, 3, 60), 15, axis=0) + 0.01 * rng.normal(size=(900, 3))
    frame = pd.DataFrame(values, columns=list("abc")).assign(subject=np.arange(900) // 15)
    table = jostle.read_table(frame, features=list("abc"))
    result = graded(table, jostle.KMeans(2), resampling=jostle.Bootstrap(groups="subject"))
    assert result.summary().separated.tolist() == [is_separated] * 2


def answers(chances):
    return (np.random.default_rng(0).random(chances.shape) < chances) * 1.0


def test_latent_classes_are_groups_if_bic_wants_them_and_they_differ_in_kind():
    pattern = np.where(np.arange(600)[:, None] % 3 == np.arange(6) % 3, 0.9, 0.1)
    assert graded(answers(pattern), jostle.LatentClass(3)).summary().grade.eq("likely").all()
    too_many = graded(answers(pattern), jostle.LatentClass(5))
    assert "BIC prefers fewer classes" in said(too_many)
    assert too_many.summary().separated.isna().all()


def test_latent_classes_of_one_trait_are_merely_ordered():
    trait = np.random.default_rng(1).normal(size=(600, 1))
    chances = 1 / (1 + np.exp(np.linspace(-1, 1, 6) - 2 * trait))
    result = graded(answers(chances), jostle.LatentClass(2))
    assert "profiles are merely ordered" in said(result)
    assert result.summary().separated.isna().all()
