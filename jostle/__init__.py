"""Which of your clusters would come back, and why the others would not.

The names here are the whole public interface. Every submodule but `plot` is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jostle.errors import FitError, InputError, JostleWarning

if TYPE_CHECKING:
    from jostle import plot as plot
    from jostle.pipeline.api.compare import Comparison as Comparison
    from jostle.pipeline.api.compare import compare as compare
    from jostle.pipeline.api.from_labels import from_labels as from_labels
    from jostle.pipeline.api.replicate import Replication as Replication
    from jostle.pipeline.api.replicate import replicate as replicate
    from jostle.pipeline.api.report import write_report as write_report
    from jostle.pipeline.api.result import Result as Result
    from jostle.pipeline.api.result import open_result as open_result
    from jostle.pipeline.api.run import run as run
    from jostle.pipeline.api.variance import variance_components as variance_components
    from jostle.pipeline.study.study import Study as Study
    from jostle.storage.tables.reading import read_table as read_table
    from jostle.storage.tables.table import Table as Table
    from jostle.tasks.engines.kmeans import KMeans as KMeans
    from jostle.tasks.engines.mixed.latent import LatentClass as LatentClass
    from jostle.tasks.engines.mixture import GaussianMixture as GaussianMixture
    from jostle.tasks.engines.pairwise.hierarchical import Hierarchical as Hierarchical
    from jostle.tasks.engines.pairwise.leiden import Leiden as Leiden
    from jostle.tasks.engines.pairwise.medoids import KMedoids as KMedoids
    from jostle.tasks.engines.selection import MixtureSearch as MixtureSearch
    from jostle.tasks.sampling.perturbation import Jitter as Jitter
    from jostle.tasks.sampling.perturbation import MeasurementError as MeasurementError
    from jostle.tasks.sampling.perturbation import Noise as Noise
    from jostle.tasks.sampling.resampling import Bootstrap as Bootstrap
    from jostle.tasks.sampling.resampling import Subsample as Subsample

# Imported on first use, so that `jostle --help` does not wait for scikit-learn.
_HOMES = {
    "pipeline.api.compare": ("Comparison", "compare"),
    "pipeline.api.from_labels": ("from_labels",),
    "pipeline.api.replicate": ("Replication", "replicate"),
    "pipeline.api.report": ("write_report",),
    "pipeline.api.result": ("Result", "open_result"),
    "pipeline.api.run": ("run",),
    "pipeline.api.variance": ("variance_components",),
    "pipeline.study.study": ("Study",),
    "storage.tables.reading": ("read_table",),
    "storage.tables.table": ("Table",),
    "tasks.engines.kmeans": ("KMeans",),
    "tasks.engines.mixed.latent": ("LatentClass",),
    "tasks.engines.mixture": ("GaussianMixture",),
    "tasks.engines.pairwise.hierarchical": ("Hierarchical",),
    "tasks.engines.pairwise.leiden": ("Leiden",),
    "tasks.engines.pairwise.medoids": ("KMedoids",),
    "tasks.engines.selection": ("MixtureSearch",),
    "tasks.sampling.perturbation": ("Jitter", "MeasurementError", "Noise"),
    "tasks.sampling.resampling": ("Bootstrap", "Subsample"),
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = ["FitError", "InputError", "JostleWarning", "plot"]
__all__ += _HOME_OF


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("jostle")
    if name == "plot":
        return import_module("jostle.plot")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'jostle' has no attribute {name!r}")
    return getattr(import_module(f"jostle.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
