# The public names. Type checkers read this file, and so does lazy_loader in __init__.py.

from . import plot as plot
from .errors import FitError as FitError
from .errors import InputError as InputError
from .errors import JostleWarning as JostleWarning
from .pipeline.api.compare import Comparison as Comparison
from .pipeline.api.compare import compare as compare
from .pipeline.api.from_labels import from_labels as from_labels
from .pipeline.api.replicate import Replication as Replication
from .pipeline.api.replicate import replicate as replicate
from .pipeline.api.report import write_report as write_report
from .pipeline.api.result import Result as Result
from .pipeline.api.result import open_result as open_result
from .pipeline.api.run import run as run
from .pipeline.api.variance import variance_components as variance_components
from .pipeline.study.study import Study as Study
from .storage.tables.reading import read_table as read_table
from .storage.tables.table import Table as Table
from .tasks.engines.kmeans import KMeans as KMeans
from .tasks.engines.mixed.latent import LatentClass as LatentClass
from .tasks.engines.mixture import GaussianMixture as GaussianMixture
from .tasks.engines.pairwise.hierarchical import Hierarchical as Hierarchical
from .tasks.engines.pairwise.leiden import Leiden as Leiden
from .tasks.engines.pairwise.medoids import KMedoids as KMedoids
from .tasks.engines.selection import MixtureSearch as MixtureSearch
from .tasks.engines.top_features import TopFeatures as TopFeatures
from .tasks.engines.transforms import Transform as Transform
from .tasks.sampling.perturbation import Jitter as Jitter
from .tasks.sampling.perturbation import MeasurementError as MeasurementError
from .tasks.sampling.perturbation import Noise as Noise
from .tasks.sampling.resampling import Bootstrap as Bootstrap
from .tasks.sampling.resampling import Subsample as Subsample

__version__: str
