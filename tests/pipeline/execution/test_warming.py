"""What is compiled ahead must be what a study then uses."""

import os
import subprocess
import sys

import pytest
from helpers import iris_frame
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jostle
from jostle.pipeline.execution import warming
from jostle.tasks.compiled import awaits_caching
from jostle.tasks.engines.kernels import covariances, em, factors, lloyd, posteriors
from jostle.tasks.statistics import overlap
from jostle.tasks.statistics.variance import disagreement


def test_kernels_are_compiled_for_the_types_that_a_study_gives_them():
    warming.own_half()
    warming.childs_half()
    pipeline = make_pipeline(StandardScaler(), jostle.GaussianMixture(3))
    jostle.run(jostle.Study(pipeline, resamples=4, starts=2), iris_frame())
    kernels = em.run_em, covariances.constrain, factors.has_collapsed, lloyd.run_lloyd
    kernels += posteriors._apply, overlap.add_rows, overlap._count, disagreement._joined
    assert [len(each.signatures) for each in kernels] == [1] * len(kernels)
    assert not awaits_caching(em.run_em)


@pytest.mark.slow
def test_the_child_compiles_em_for_the_client(tmp_path):
    script = """
import jostle
from sklearn.datasets import load_iris
from jostle.tasks.engines.kernels.em import run_em
study = jostle.Study(jostle.GaussianMixture(3), resamples=2, starts=2)
print(jostle.run(study, load_iris().data, workers=2).fits.status.size)
print(len(run_em.stats.cache_hits), len(run_em.stats.cache_misses))
"""
    cold = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=cold, capture_output=True, text=True)
    assert done.stdout.split() == ["4", "1", "0"], done.stderr
    assert not list(tmp_path.rglob("*.2.nbc"))  # No kernel was compiled for other types as well.
