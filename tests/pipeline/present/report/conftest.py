import numpy as np
import pytest
from helpers import TRICKS, iris_frame
from pages import Page
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jostle
from jostle.pipeline.present.report import pictures
from jostle.pipeline.present.report.figures.style import Unavailable


@pytest.fixture
def undrawn(tmp_path, monkeypatch):
    """Writes and reads a page without its figures, which take most of the time."""

    def refuse(width, height):
        raise Unavailable

    def write(result, share=False):
        jostle.write_report(result, tmp_path / "undrawn.html", share=share)
        return Page(tmp_path / "undrawn.html")

    monkeypatch.setattr(pictures, "_canvas", refuse)
    return write


@pytest.fixture(scope="session")
def rich():
    """A run with every part of the page, in which the user's names look like markup."""
    frame = iris_frame().rename(columns={"sl": TRICKS[0], "sw": TRICKS[1], "species": TRICKS[2]})
    frame.index = [*TRICKS, *frame.index[len(TRICKS) :]]
    frame.iloc[100, 0] = np.nan
    study = jostle.Study(
        make_pipeline(StandardScaler(), jostle.MixtureSearch([3, 4])),
        resampling=jostle.Subsample(0.7, strata="site"),
        resamples=6,
        starts=4,
        reference_starts=4,
        seed=7,
        reselect=True,
    )
    asked = {"purity": TRICKS[2], "sweep": {"k": [2, 3]}, "null": 2, "pairs": [TRICKS[:2]]}
    return jostle.run(study, frame, evaluate={"half": frame[1::2]}, missing="drop", **asked)


@pytest.fixture(scope="session")
def rich_page(rich, tmp_path_factory):
    jostle.write_report(rich, path := tmp_path_factory.mktemp("report") / "rich.html")
    return path
