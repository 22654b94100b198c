"""Moves between optima, and the rule for tiny and flat components."""

import numpy as np
import pytest

from jostle import GaussianMixture
from jostle.tasks.engines.kernels.families import CODES
from jostle.tasks.engines.optima import Landscape, Model, _whitener

RNG = np.random.default_rng(0)
GROUP = np.arange(240) % 4
X = 12.0 * np.eye(4, 3)[GROUP] + RNG.normal(size=(240, 3))
# Two groups in one component, and another group in two.
TRAP = np.where(GROUP == 1, 0, np.where((GROUP == 2) & (X[:, 0] > 0), 1, GROUP)).astype(np.int32)


@pytest.mark.parametrize("family", [*CODES, None])
def test_moves_leave_an_optimum_that_climbing_cannot(family):
    landscape = Landscape(Model(4, family, 1e-6), X)
    trapped, best = landscape.climb(TRAP), landscape.climb(GROUP)
    assert trapped.objective < best.objective - 0.1
    end, _ = landscape.wander(TRAP, 60, 0, np.random.default_rng(1))
    assert landscape.climb(end.labels).objective == pytest.approx(best.objective, abs=1e-4)
    if family:
        fitted = GaussianMixture(4, covariance_type=family, init=GROUP).fit(X)
        assert best.objective == pytest.approx(fitted.score(X), abs=1e-6)


@pytest.mark.parametrize(
    ("family", "tiny", "flat"), [("VVV", 1, 1), ("VVI", 0, 0), ("EEE", 0, 0), (None, 0, 0)]
)
def test_what_is_weak_depends_on_what_the_family_lets_a_component_do(family, tiny, flat):
    model, in_a_plane = Model(4, family), X.copy()
    in_a_plane[GROUP == 0, 2] = X[GROUP == 0, 1] + 1e-5 * RNG.normal(size=60)
    for units in (1, [1e-6, 1, 1e6]):
        assert model.weak_components(X * units, GROUP) == 0
        assert (
            model.weak_components(
                (X * units)[GROUP * np.arange(240) < 90], GROUP[GROUP * np.arange(240) < 90]
            )
            == tiny
        )
        assert model.weak_components(in_a_plane * units, GROUP) == flat
    assert model.weak_components(X[:19], GROUP[:19]) == (4 if tiny else 1)


@pytest.mark.parametrize("shape", [(50, 4), (12, 100_000)])
def test_whitening_needs_no_square_of_features(shape):
    centred = np.random.default_rng(0).normal(size=shape) * np.geomspace(1e-3, 1e3, shape[1])
    centred -= centred.mean(axis=0)
    white = centred @ _whitener(centred)
    rank = min(shape[0] - 1, shape[1])
    np.testing.assert_allclose(white.T @ white / len(white), np.eye(rank), atol=1e-9)
