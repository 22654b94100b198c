"""The vector code is right at every width that this machine can run."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from jostle.tasks.engines.vectors.simd import LANES

TARGETS = {
    LANES: {},
    2: {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""},
}
if LANES == 8:
    TARGETS[4] = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}


@pytest.mark.parametrize("lanes", TARGETS)
@pytest.mark.slow
def test_vector_code_agrees_with_numpy(lanes):
    script = Path(__file__).with_name("vector_code.py")
    environment = os.environ | TARGETS[lanes]
    output = subprocess.check_output([sys.executable, script], env=environment)
    report = json.loads(output)
    assert report["lanes"] == lanes
    assert report["error"] < 3e-15
