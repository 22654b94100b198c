"""Which of your clusters would come back, and why the others would not.

The names here are the whole public interface. Every submodule but `plot` is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jostle import _moved  # noqa: F401
from jostle.errors import FitError, InputError, JostleWarning

if TYPE_CHECKING:
    from jostle import plot
    from jostle.pipeline.api.compare import Comparison, compare
    from jostle.pipeline.api.from_labels import from_labels
    from jostle.pipeline.api.result import Result, open_result
    from jostle.pipeline.api.run import run
    from jostle.pipeline.api.variance import variance_components
    from jostle.pipeline.present.report import write_report
    from jostle.pipeline.study.study import Study
    from jostle.storage.tables.reading import read_table
    from jostle.storage.tables.table import Table
    from jostle.tasks.engines.kmeans import KMeans
    from jostle.tasks.engines.mixture import GaussianMixture
    from jostle.tasks.engines.selection import MixtureSearch
    from jostle.tasks.sampling.perturbation import Jitter, MeasurementError, Noise
    from jostle.tasks.sampling.resampling import Bootstrap, Subsample

__all__ = [
    "Bootstrap",
    "Comparison",
    "FitError",
    "GaussianMixture",
    "InputError",
    "Jitter",
    "JostleWarning",
    "KMeans",
    "MeasurementError",
    "MixtureSearch",
    "Noise",
    "Result",
    "Study",
    "Subsample",
    "Table",
    "compare",
    "from_labels",
    "open_result",
    "plot",
    "read_table",
    "run",
    "variance_components",
    "write_report",
]

# Imported on first use, so that `jostle --help` does not wait for scikit-learn.
_HOMES = {
    "Bootstrap": "tasks.sampling.resampling",
    "Comparison": "pipeline.api.compare",
    "GaussianMixture": "tasks.engines.mixture",
    "Jitter": "tasks.sampling.perturbation",
    "KMeans": "tasks.engines.kmeans",
    "MeasurementError": "tasks.sampling.perturbation",
    "MixtureSearch": "tasks.engines.selection",
    "Noise": "tasks.sampling.perturbation",
    "Result": "pipeline.api.result",
    "Study": "pipeline.study.study",
    "Subsample": "tasks.sampling.resampling",
    "Table": "storage.tables.table",
    "compare": "pipeline.api.compare",
    "from_labels": "pipeline.api.from_labels",
    "open_result": "pipeline.api.result",
    "read_table": "storage.tables.reading",
    "run": "pipeline.api.run",
    "variance_components": "pipeline.api.variance",
    "write_report": "pipeline.present.report",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("jostle")
    if name == "plot":
        return import_module("jostle.plot")
    if name not in _HOMES:
        raise AttributeError(f"module 'jostle' has no attribute {name!r}")
    return getattr(import_module(f"jostle.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
