"""With more features than cases, k-means works in their span, and ends where it would have."""

from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn import cluster

import jostle
from jostle.tasks.engines import plans
from jostle.tasks.engines.batch import fit_starts
from jostle.tasks.engines.span import Span

close = partial(np.testing.assert_allclose, rtol=1e-12)
RNG = np.random.default_rng(0)
WIDE = RNG.normal(size=(40, 600)) + 0.25 * RNG.normal(size=(4, 600))[np.arange(40) % 4] + 1e3
WEIGHTS = RNG.integers(0, 3, 40).astype(float)


def test_distances_are_kept_and_points_come_back():
    span = Span.of(WIDE)
    close(pdist(span.coordinates), pdist(WIDE))
    close(span.lifted(span.coordinates), WIDE)


def test_it_is_not_used_where_rounding_would_blur_the_cases():
    assert Span.of(np.vstack([WIDE, np.full(600, 1e12)])) is None


def test_every_start_ends_as_it_does_among_all_features(monkeypatch):
    X = np.vstack([WIDE, WIDE[:3]])
    weights = np.append(WEIGHTS, [1, 1, 1])

    def starts():
        return fit_starts(jostle.KMeans(4), X, weights, range(30), [X], posteriors=False)

    assert isinstance(plans.KMeansPlan.of(jostle.KMeans(4), 600).sample(X, weights), tuple)
    spanned = starts()
    monkeypatch.setattr(plans, "is_wide", lambda *_: False)
    plain = starts()
    assert len(set(plain.objective.round(3))) > 5
    np.testing.assert_array_equal(spanned.labels, plain.labels)
    np.testing.assert_array_equal(spanned.n_iter, plain.n_iter)
    close(spanned.objective, plain.objective)
    close(spanned.snapshots, plain.snapshots)


@pytest.mark.parametrize("max_iter", [1, 300])
def test_centres_from_outside_the_span_lead_where_scikit_learn_goes(max_iter):
    centres = WIDE[:4] + 0.3 * np.random.default_rng(1).normal(size=(4, 600))
    asked = {"init": centres, "n_init": 1, "max_iter": max_iter}
    ours, theirs = (kind(4, **asked).fit(WIDE) for kind in (jostle.KMeans, cluster.KMeans))
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_array_equal(ours.predict(WIDE), theirs.labels_)
    close(ours.cluster_centers_, theirs.cluster_centers_)
    close(ours.inertia_, theirs.inertia_)


def test_a_search_of_a_wide_table_gives_the_inertia_of_its_labels():
    result = jostle.run(jostle.Study(jostle.KMeans(4), resamples=3, reference_starts=2), WIDE)
    labels = result["original"].reference.values
    inertia = sum(WIDE[labels == k].var(axis=0).sum() * (labels == k).sum() for k in range(4))
    close(result.table("solutions")["objective"][0], -inertia)
