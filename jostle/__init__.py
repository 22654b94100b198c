"""Which of your clusters would come back, and why the others would not.

The names here are the whole public interface. Every submodule but `plot` is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jostle.errors import FitError, InputError, JostleWarning

if TYPE_CHECKING:
    from jostle import plot
    from jostle.pipeline.compare import Comparison, compare
    from jostle.pipeline.from_labels import from_labels
    from jostle.pipeline.report import write_report
    from jostle.pipeline.result import Result, open_result
    from jostle.pipeline.run import run
    from jostle.pipeline.study import Study
    from jostle.pipeline.variance import variance_components
    from jostle.storage.reading import read_table
    from jostle.storage.table import Table
    from jostle.tasks.engines.kmeans import KMeans
    from jostle.tasks.engines.mixture import GaussianMixture
    from jostle.tasks.engines.search import MixtureSearch
    from jostle.tasks.perturbation import Jitter, MeasurementError, Noise
    from jostle.tasks.resampling import Bootstrap, Subsample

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
    "Bootstrap": "tasks.resampling",
    "Comparison": "pipeline.compare",
    "GaussianMixture": "tasks.engines.mixture",
    "Jitter": "tasks.perturbation",
    "KMeans": "tasks.engines.kmeans",
    "MeasurementError": "tasks.perturbation",
    "MixtureSearch": "tasks.engines.search",
    "Noise": "tasks.perturbation",
    "Result": "pipeline.result",
    "Study": "pipeline.study",
    "Subsample": "tasks.resampling",
    "Table": "storage.table",
    "compare": "pipeline.compare",
    "from_labels": "pipeline.from_labels",
    "open_result": "pipeline.result",
    "read_table": "storage.reading",
    "run": "pipeline.run",
    "variance_components": "pipeline.variance",
    "write_report": "pipeline.report",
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
