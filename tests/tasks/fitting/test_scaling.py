import numpy as np
import pytest
from helpers import close
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jostle
from jostle.tasks.fitting.scaling import centre_and_scale, standardised


@given(st.integers(0, 10**6))
@settings(max_examples=20)
def test_weights_scale_as_repeated_rows_do_in_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    weights = rng.poisson(1, 40).astype(np.int32)
    values = rng.normal(size=(40, 5)) * [1, 1e-9, 1e9, 0, 1] + [0, 0, 0, 0.1, 1e6]
    values = np.column_stack([values, np.where(weights, 7.7, 9)])  # Constant where drawn.
    expected = StandardScaler().fit(np.repeat(values, weights, axis=0)).transform(values)
    close(standardised(values, *centre_and_scale(values, weights)), expected, atol=1e-8)


def test_values_whose_squares_overflow_fail_the_fit():
    study = jostle.Study(make_pipeline(StandardScaler(), jostle.KMeans(2)))
    with pytest.raises(jostle.FitError, match="not finite"):
        jostle.run(study, np.arange(20.0).reshape(10, 2) * 1e200)
