import gc
import shlex
import sys

import pytest
from hypothesis import settings

from jostle.pipeline.cli import main
from jostle.pipeline.execution import offloading

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# zarr makes many short-lived objects, and each full collection walks all that was imported.
gc.set_threshold(50_000)
# On a slow machine, fits that a test counts or patches in this process could go to a child.
offloading.WORTH_SECONDS = float("inf")


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder, and gives its exit code, output and messages.

    A report takes seconds to draw, so `run` writes one only if `report` is set.
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])

    def call(line, report=False):
        if line.startswith("run ") and not report:
            line += " --no-report"
        with pytest.raises(SystemExit) as exit:
            main(shlex.split(line))
        return exit.value.code, *capsys.readouterr()

    return call
