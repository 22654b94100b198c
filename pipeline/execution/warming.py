"""After an installation, compile a mixture study's kernels on two cores.

numba compiles one function at a time in a process. So a child compiles half of them into the cache,
for the types that a study will give them. Whatever it fails at is compiled on first use.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from jostle._collecting import uncollected
from jostle.tasks.compiled import awaits_caching, compile_for
from jostle.tasks.engines.kernels.covariances import constrain
from jostle.tasks.engines.kernels.em import run_em
from jostle.tasks.engines.kernels.factors import has_collapsed
from jostle.tasks.engines.kernels.posteriors import apply_mixtures
from jostle.tasks.statistics.overlap import add_rows, encode, overlap
from jostle.tasks.statistics.variance.disagreement import Profiles

_CHILD = f"import gc; gc.disable(); from {__name__} import childs_half; childs_half()"

# Stand-ins for the kernels' arguments. Only their types and numbers of dimensions matter.
_LINE = np.ones(1)
_SHEET = np.ones((1, 1))
_STACK = np.ones((1, 1, 1))
_STACKS = np.ones((1, 1, 1, 1))
_LABELS = np.ones((1, 8), np.int32)
_RULES = (0, 0, 0)


@contextmanager
def warmed() -> Iterator[None]:
    """Compile the fits' kernels, and run the block while the child compiles the summaries'."""
    if not awaits_caching(run_em):
        yield
        return
    with subprocess.Popen(
        [sys.executable, "-P", "-c", _CHILD],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as child:
        try:
            with uncollected():
                own_half()
            while child.poll() is None and awaits_caching(run_em):
                time.sleep(0.05)
            yield
        finally:
            child.kill()


def own_half() -> None:
    """Compile EM's helpers, scaling, k-means and the assignment of cases."""
    # These import scikit-learn, which the child has no time for.
    from jostle.tasks.engines.kmeans import KMeans
    from jostle.tasks.engines.plans import KMeansPlan
    from jostle.tasks.fitting.scaling import centre_and_scale, standardised

    # These go first: the child needs them for EM after some seconds, and finds them in the cache.
    compile_for(constrain, _LINE, _STACK, 0.0, _RULES, _STACK, _SHEET, _STACK)
    compile_for(has_collapsed, _LINE, _SHEET, _STACK, _STACK)
    values = np.arange(8.0).reshape(8, 1)
    standardised(values, *centre_and_scale(values, _LABELS[0]))
    plan = KMeansPlan.of(KMeans(2), 1)
    plan.fit(plan.sample(values, np.ones(8)), [0])
    apply_mixtures(values, _SHEET, _STACK, _STACKS)


def childs_half() -> None:
    """Compile EM, and then the summaries' kernels."""
    given = (_LINE, _LINE, _LINE)
    out = (_SHEET, _STACK, _STACKS, _STACKS)
    compile_for(run_em, _STACK, _SHEET, _LABELS, given, _RULES, 0.0, 0.0, 0, out)
    codes = encode(_LABELS)[0]
    counted = _LABELS > 0
    overlap(codes[0], codes, (2, 2), counted)
    compile_for(add_rows, _SHEET, _STACK, codes, counted)
    Profiles.of(codes, codes[0]).disagreements(np.zeros((1, 2), np.int64), 1)
