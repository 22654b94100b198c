import numpy as np
import pytest
from helpers import close
from scipy import stats

import jostle
from jostle.tasks.sampling.null import gaussian_like
from jostle.tasks.sampling.resampling import Frame
from jostle.tasks.seeds import Purpose, generator, random_state

VALUES = np.random.default_rng(0).normal(size=(60, 2)) @ [[3, 1], [0, 0.5]] + [100, -5]
STRATA = np.random.default_rng(1).permutation([0] * 41 + [1] * 18 + [2])
GROUPS = np.repeat(np.arange(12), [2, 8] * 6)


def samples(scheme, count=400, values=VALUES, **frame):
    draw = scheme._sampler(values, Frame(**frame))
    return [draw(generator(0, Purpose.DRAW, b)) for b in range(count)]


def draws(scheme, **frame):
    return np.array([sample.draws for sample in samples(scheme, **frame)])


def test_streams_are_the_documented_seed_sequences():
    for seed in (0, 7, 2**32 - 1, 2**32, 2**130):
        for place in ((0, 0), (3, 4), (10**6, 0)):
            expected = np.random.SeedSequence(seed, spawn_key=(2, *place)).generate_state(1)[0]
            assert random_state(seed, Purpose.MODEL, *place) == expected
    assert (
        len({random_state(0, p, b, r) for p in Purpose for b in range(9) for r in range(9)})
        == len(Purpose) * 81
    )


def test_bootstrap_is_multinomial():
    counts = draws(jostle.Bootstrap())
    assert (counts.sum(axis=1) == 60).all()
    assert stats.chisquare(counts.sum(axis=0)).pvalue > 0.01
    assert (counts == 0).mean() == pytest.approx((1 - 1 / 60) ** 60, abs=0.01)


def test_bootstrap_without_repeats_keeps_the_same_cases_once():
    close(draws(jostle.Bootstrap(repeats=False)), draws(jostle.Bootstrap()) > 0)


@pytest.mark.parametrize(
    ("scheme", "sizes"), [(jostle.Bootstrap(), [41, 18, 1]), (jostle.Subsample(0.25), [10, 5, 1])]
)
def test_strata_keep_their_sizes_and_treat_their_cases_alike(scheme, sizes):
    counts = draws(scheme, strata=STRATA)
    for stratum, size in enumerate(sizes):
        assert (counts[:, stratum == STRATA].sum(axis=1) == size).all()
    assert stats.chisquare(counts[:, STRATA == 0].sum(axis=0)).pvalue > 0.01


def test_subsample_has_no_repeats():
    counts = draws(jostle.Subsample(0.8))
    assert counts.max() == 1
    assert (counts.sum(axis=1) == 48).all()
    assert len(np.unique(counts, axis=0)) == len(counts)


@pytest.mark.parametrize(("scheme", "each"), [(jostle.Bootstrap(), 6), (jostle.Subsample(0.5), 3)])
def test_groups_are_drawn_whole_within_strata(scheme, each):
    counts = draws(scheme, groups=GROUPS, strata=GROUPS // 6)
    by_group = counts[:, np.unique(GROUPS, return_index=True)[1]]
    close(counts, by_group[:, GROUPS])
    assert (by_group.reshape(-1, 2, 6).sum(axis=2) == each).all()
    assert stats.chisquare(by_group.sum(axis=0)).pvalue > 0.01


@pytest.mark.parametrize(
    ("scheme", "rest"), [(jostle.Bootstrap(), 40), (jostle.Subsample(0.5), 20)]
)
def test_common_cases_are_in_every_sample_once(scheme, rest):
    common = np.arange(60) % 3 == 0
    counts = draws(scheme, common=common)
    assert (counts[:, common] == 1).all()
    assert (counts[:, ~common].sum(axis=1) == rest).all()


def test_measurement_errors_are_per_cell():
    errors = np.random.default_rng(2).uniform(0.1, 2, VALUES.shape)
    errors[0] = 0
    redrawn = np.array([s.values for s in samples(jostle.MeasurementError(errors), errors=errors)])
    assert (redrawn[:, 0] == VALUES[0]).all()
    assert stats.kstest(((redrawn - VALUES)[:, 1:] / errors[1:]).ravel(), "norm").pvalue > 0.01


def test_jitter_follows_the_gaps_along_the_principal_axes():
    tied = np.concatenate([VALUES, VALUES[:20]])
    axes = np.linalg.eigh(np.cov(tied.T))[1]
    scale = np.quantile(np.diff(np.sort(VALUES @ axes, axis=0), axis=0), 0.2, axis=0)
    moved = np.concatenate([s.values - tied for s in samples(jostle.Jitter(0.2), values=tied)])
    close(np.cov((moved @ axes / scale).T), np.eye(2), atol=0.03)


def test_noise_is_uniform_in_the_principal_box_and_counts_as_not_drawn():
    drawn = samples(jostle.Noise(0.2, 3))
    variances, axes = np.linalg.eigh(np.cov(VALUES.T))
    points = np.concatenate([s.values[s.draws == 0] for s in drawn])
    assert len(points) / (400 * 60) == pytest.approx(0.2, abs=0.01)
    for side in ((points - VALUES.mean(axis=0)) @ axes / np.sqrt(variances)).T:
        assert stats.kstest(side, "uniform", (-3, 6)).pvalue > 0.01
    assert all(
        (s.values[s.draws == 1] == VALUES[s.draws == 1]).all() and s.weights.all() for s in drawn
    )


def test_null_data_have_the_mean_and_covariance_even_if_singular():
    values = np.column_stack([VALUES * [1e9, 1e-9], VALUES[:, 0], np.full(60, 4.0)])
    null = np.concatenate(
        [gaussian_like(values, generator(0, Purpose.NULL_DATA, j)) for j in range(500)]
    )
    unit = values[:, :3].std(axis=0)
    close((null.mean(axis=0) - values.mean(axis=0))[:3] / unit, np.zeros(3), atol=0.02)
    close(np.cov((null[:, :3] / unit).T), np.cov((values[:, :3] / unit).T), atol=0.03)
    assert (null[:, 3] == 4).all()


@pytest.mark.parametrize(
    "make",
    [
        lambda: jostle.Subsample(80),
        lambda: jostle.Subsample("most"),
        lambda: jostle.Bootstrap(common=1.5),
        lambda: jostle.Bootstrap(strata=3),
        lambda: jostle.Jitter(0),
        lambda: jostle.Noise(spread=-1),
    ],
)
def test_bad_schemes_are_refused(make):
    with pytest.raises(jostle.InputError, match="must be"):
        make()
