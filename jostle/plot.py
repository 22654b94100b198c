"""Each figure of the report, on matplotlib axes, for papers.

A function draws on `ax`, or on a new pyplot figure, and returns the axes. Fonts and sizes follow
your matplotlib style. A cluster has the same colour in every figure, and is always named too.
Each figure has a title, and a note below it with the method, its setting and the table.
Figures with a row for each cluster show the 60 largest.

Examples
--------
>>> import jostle
>>> from matplotlib.figure import Figure
>>> result = jostle.from_labels([[[0, 0, 1, 1]], [[0, 0, 0, 1]]], ["a", "a", "b", "b"])
>>> left, right = Figure(figsize=(9, 3), layout="constrained").subplots(1, 2)
>>> jostle.plot.recurrence(result, ax=left).get_xlabel()
'Recurrence'
>>> jostle.plot.coassociation(result, ax=right) is right
True
"""

import os
from collections.abc import Iterable
from functools import partial
from typing import Any, Literal

from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from jostle._docs import documented
from jostle.errors import InputError
from jostle.pipeline.api import drawing as _drawing
from jostle.pipeline.api.compare import Comparison
from jostle.pipeline.api.result import Result, finished_run
from jostle.pipeline.new_data import markers as _markers
from jostle.pipeline.present.report.figures import afterwards as _afterwards
from jostle.pipeline.present.report.figures import arguments
from jostle.pipeline.present.report.figures import cases as _cases
from jostle.pipeline.present.report.figures import changes as _changes
from jostle.pipeline.present.report.figures import clusters as _clusters
from jostle.pipeline.present.report.figures import matrices as _matrices
from jostle.pipeline.present.report.figures import models as _models
from jostle.pipeline.present.report.figures import settings as _settings
from jostle.pipeline.present.report.figures import sources as _sources
from jostle.pipeline.present.report.figures.arguments import canvas as _canvas
from jostle.pipeline.present.report.figures.projection import ShownCases
from jostle.pipeline.results.stored import Stored
from jostle.pipeline.results.voided import is_latent
from jostle.storage.store import Store

_Run = Result | str | os.PathLike[str]
_figure = partial(
    documented,
    "matplotlib.axes.Axes",
    result="Result, path or URL -- A finished run.",
    comparison="Comparison -- What `jostle.compare` returned.",
    name='str, default "original" -- The evaluation set.',
    method="str, optional -- One method of a sweep. By default, that of the recommended setting.",
    ax="matplotlib.axes.Axes, optional -- Where to draw. By default, a new pyplot figure.",
)


@_figure("no cluster has a forecast")
def forecast(result: _Run, *, name: str = "original", ax: Axes | None = None) -> Axes:
    """Each cluster's forecast as a dot, with its lower bound, its size, and the marks for stable.

    With over 60 clusters, all are drawn in order, without names.
    """
    return _clusters.forecast(_canvas(ax), finished_run(result), name)


@_figure("the reference has no cluster")
def recurrence(result: _Run, *, name: str = "original", ax: Axes | None = None) -> Axes:
    """Each cluster's recurrence as a dot, with its band and its size.

    With over 60 clusters, all are drawn in order of recurrence, without names.
    """
    return _clusters.recurrence(_canvas(ax), finished_run(result), name)


@_figure("the reference has no cluster")
def matched_jaccard(result: _Run, *, name: str = "original", ax: Axes | None = None) -> Axes:
    """The distribution of each cluster's matched Jaccard index.

    There is a dot for each successful headline fit, and a line at their mean.
    """
    return _clusters.matched_jaccard(_canvas(ax), finished_run(result), name)


@_figure("the run is unfinished")
def matched_agreement(result: _Run, *, name: str = "original", ax: Axes | None = None) -> Axes:
    """A histogram of the share of cases that a fit places as the reference does.

    It counts the successful headline fits, and has a line at their mean.
    """
    return _clusters.matched_agreement(_canvas(ax), finished_run(result), name)


@_figure("the run was not given ``purity``, or has no cluster")
def purity(result: _Run, *, ax: Axes | None = None) -> Axes:
    """Each cluster's recurrence against its purity.

    Purity is the share of a cluster that has its commonest known label.
    """
    return _clusters.purity(_canvas(ax), finished_run(result), "original")


@_figure(
    "there is no such score",
    score='str, default "pair_disagreement" -- One of the table "scores", such as '
    '"ari" or a score of your own.',
)
def scores(
    result: _Run,
    score: str = "pair_disagreement",
    *,
    name: str = "original",
    ax: Axes | None = None,
) -> Axes:
    """One score of every fit by sample, with the sample means.

    Spread within a sample comes from the optimiser. Failed fits have no score.
    """
    return _sources.scores(_canvas(ax), finished_run(result), name, score)


@_figure(
    "there is no such score, or only one usable fit",
    score="str, optional -- The score to decompose. By default, whether two cases are "
    "together, over all pairs.",
)
def components(
    result: _Run, score: str | None = None, *, name: str = "original", ax: Axes | None = None
) -> Axes:
    """The sampling and algorithmic variance and their total, with 95% intervals.

    A negative estimate is drawn as it is.
    """
    return _sources.components(_canvas(ax), finished_run(result), name, score)


@_figure(
    "the run cannot estimate that source, as with one start",
    source='{"total", "sampling", "algorithmic"}, default "total" -- Which part of the '
    "variance to draw.",
)
def cluster_variance(
    result: _Run,
    source: Literal["sampling", "algorithmic", "total"] = "total",
    *,
    name: str = "original",
    ax: Axes | None = None,
) -> Axes:
    """The all-pairs variance as a cluster x cluster map.

    The maps of the two sources share one scale.
    """
    return _matrices.cluster_variance(_canvas(ax), finished_run(result), name, source)


@_figure("the fits do not disagree")
def disagreement(result: _Run, *, ax: Axes | None = None) -> Axes:
    """The share of pairs of cases in dispute between two starts and two samples.

    After `Result.sensitivity` it has that between two choices too, with a dot for each.
    """
    return _sources.disagreement(_canvas(ax), finished_run(result))


@_figure("there is one sample or one start, or the fits have no objective")
def starts(result: _Run, *, name: str = "original", ax: Axes | None = None) -> Axes:
    """The all-pairs variance that remains if each sample keeps the best of m starts.

    The total is split into its sources for m up to half the starts that were run.
    """
    return _sources.starts(_canvas(ax), finished_run(result), name)


@_figure(
    "there are neither features nor coordinates, or those do not fit",
    by='{"cluster", "support"}, default "cluster" -- Colour by reference cluster '
    "or by own support.",
    coordinates="array of shape (case, 2), optional -- Your own map, such as a UMAP "
    "embedding, with its rows in the order of the table.",
)
def cases(
    result: _Run,
    by: Literal["cluster", "support"] = "cluster",
    *,
    coordinates: ArrayLike | None = None,
    name: str = "original",
    ax: Axes | None = None,
) -> Axes:
    """The cases on a two-dimensional map.

    One or two features are drawn as they are, and more by their first two principal components.
    Distances are drawn by classical scaling.
    Of over 20,000 cases, a random choice is drawn, with a few from every cluster.
    """
    if by not in ("cluster", "support"):
        raise InputError(f'by must be "cluster" or "support", not {by!r}.')
    chosen = ShownCases(finished_run(result), name)
    draw = _cases.by_cluster if by == "cluster" else _cases.by_support
    return draw(_canvas(ax), chosen.stored, arguments.map_of(chosen, coordinates))


@_figure("the reference has no cluster")
def support(result: _Run, *, name: str = "original", ax: Axes | None = None) -> Axes:
    """The mean support that each row's cluster gets from each column's.

    The largest cell off the diagonal names a cluster's merge partner.
    """
    return _matrices.support(_canvas(ax), finished_run(result), name)


@_figure("the reference has no cluster")
def coassociation(result: _Run, *, name: str = "original", ax: Axes | None = None) -> Axes:
    """The pooled co-association of each pair of clusters.

    It is the share of pairs of cases, one from each, that the headline fits put together.
    """
    return _matrices.coassociation(_canvas(ax), finished_run(result), name)


@_figure(
    "the run has no features, or no such cluster",
    clusters="list of labels, optional -- The clusters to draw, as in the index of "
    "`Result.summary`. By default, the ten largest.",
)
def features(
    result: _Run,
    *,
    clusters: Iterable[Any] | None = None,
    name: str = "original",
    ax: Axes | None = None,
) -> Axes:
    """Each cluster's feature means over the refits, with their bands.

    Means are in standard deviations from the mean of all cases. Of over 12 features, each
    cluster's most telling ones are drawn. If all are categories, it has the share of each level,
    or for latent classes the model's probability.
    """
    run = finished_run(result)
    is_model = is_latent(run) and not (run.root.merged or run.origin.given) and name == "original"
    if is_model and set(run.root.design.kinds) == set(run.root.design.features):
        places = arguments.places_of(run.evaluation(name), clusters)
        return _drawing.class_profiles(_canvas(ax), run, _as_result(result).mixture(), places)
    chosen = ShownCases(run, name)
    return _cases.features(_canvas(ax), chosen, arguments.places_of(chosen.stored, clusters))


@_figure(
    "there are no features, or the table cannot be joined",
    n="int, default 10 -- The markers of each cluster.",
    table="table, optional -- As for `Result.markers`.",
)
def markers(result: _Run, n: int = 10, *, table: Any = None, ax: Axes | None = None) -> Axes:
    """A heatmap of each cluster's markers, for up to 1,000 cases."""
    run = finished_run(result)
    candidates = _markers.Candidates.of(run, table)
    top = _markers.markers(run, candidates, n, with_refits=False)
    return _drawing.heatmap(_canvas(ax), run, candidates, top)


@_figure(
    "a column is absent, or made the clusters",
    time="str -- The column of times.",
    event='str -- The column of events, or "name=value".',
    table="table, optional -- As for `Result.outcome`.",
)
def survival(
    result: _Run, time: str, event: str, *, table: Any = None, ax: Axes | None = None
) -> Axes:
    """Kaplan-Meier curves of the clusters as assigned, with the numbers at risk."""
    curves = _as_result(result).survival(time, event, table=table)
    return _afterwards.survival(
        _canvas(ax), finished_run(result).evaluation("original"), curves, time
    )


def _as_result(result: _Run) -> Result:
    return result if isinstance(result, Result) else Result(Store(result))


@_figure("the reference was not chosen by a `MixtureSearch`")
def selection(result: _Run, *, ax: Axes | None = None) -> Axes:
    """The selection criterion on all cases against K, with a line for each covariance family.

    The chosen model has a ring. Degenerate models are left out.
    """
    return _models.selection(_canvas(ax), finished_run(result))


@_figure("the reference has no cluster")
def fates(result: _Run, *, name: str = "original", ax: Axes | None = None) -> Axes:
    """How often each cluster was kept, merged, split, dissolved or shifted.

    The shares are over the successful headline fits.
    """
    return _matrices.fates(_canvas(ax), finished_run(result), name)


def _unmerged(result: _Run) -> Stored:
    run = finished_run(result)
    run.check_unmerged("This figure")
    return run


def _swept(result: _Run) -> Stored:
    run = finished_run(result).swept
    run.check_unmerged("This figure")
    return run


@_figure("the run has neither a sweep nor a null")
def sweep(result: _Run, *, ax: Axes | None = None) -> Axes:
    """The size-weighted mean recurrence over a sweep, beside the null if that was run.

    With a null and no sweep, it shows the observed value beside each null data set's.
    """
    return _models.sweep(_canvas(ax), _swept(result))


@_figure("the run has no sweep")
def tree(result: _Run, *, method: str | None = None, ax: Axes | None = None) -> Axes:
    """The clusters of a sweep from one K or resolution to the next, coloured by forecast.

    Of a grid, it shows the settings that differ from the recommended one only in that number.
    """
    run = _swept(result)
    return _settings.tree(_canvas(ax), run, _settings.chain_of(run, method))


@_figure(
    "the run has no consensus",
    columns="list of str, optional -- The categories for the bars. By default the first two.",
)
def consensus(
    result: _Run, *, columns: Iterable[str] | None = None, ax: Axes | None = None
) -> Axes:
    """The consensus matrix in the order of its tree, under bars of classes and known labels.

    For one setting of a sweep, give ``result.at(k=4)``.
    """
    named = None if columns is None else [columns] if isinstance(columns, str) else list(columns)
    return _settings.heatmap(_canvas(ax), _unmerged(result), named)


@_figure("the run has no consensus")
def consensus_cdf(result: _Run, *, method: str | None = None, ax: Axes | None = None) -> Axes:
    """The distribution of the consensus matrix's values, for each setting that `tree` shows."""
    run = _swept(result)
    swept = run.sweep_record and run.sweep_record.parameter and run.settings
    return _settings.cdf(
        _canvas(ax), run, _settings.chain_of(run, method) if swept or method else None
    )


@_figure("the run has no sweep with a consensus")
def delta_area(result: _Run, *, method: str | None = None, ax: Axes | None = None) -> Axes:
    """The relative gain in the area under the consensus CDF, and PAC, for each K."""
    run = _swept(result)
    return _settings.delta_area(_canvas(ax), run, _settings.chain_of(run, method))


@_figure("it is not given a comparison")
def flow(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """The flow of cases from the old run's clusters to the new run's.

    Noise, added cases and removed cases have bars of their own.
    """
    return _changes.flow(_canvas(ax), arguments.checked(comparison))


@_figure("the old run has no cluster")
def recurrence_change(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Each old cluster's recurrence in both runs, with its fate.

    The old value is a ring, and that of each new cluster that carries it on is a dot.
    """
    return _changes.change(_canvas(ax), arguments.checked(comparison), "recurrence")


__all__ = sorted(
    k for k, v in vars().items() if getattr(v, "__module__", "") == __name__ and k[0] != "_"
)


def __dir__() -> list[str]:
    return __all__
