"""From the arguments of `run` to a run: settle the defaults, and check all that can be."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any, get_args

from jostle.errors import InputError, one_of
from jostle.pipeline.study.checks.admission import admit_missing, needs_dense
from jostle.pipeline.study.checks.awkward import check_width
from jostle.pipeline.study.checks.domains import check_domain
from jostle.pipeline.study.checks.kinds import with_kinds
from jostle.pipeline.study.checks.mistakes import refuse_mistakes
from jostle.pipeline.study.checks.picking import with_picked_columns
from jostle.pipeline.study.defaults.scaling import is_embedding
from jostle.pipeline.study.defaults.scheme import needs_subsample, scheme_of
from jostle.pipeline.study.defaults.subjects import with_subjects
from jostle.pipeline.study.defaults.weights import Weights, named_weights, weighted, with_kind
from jostle.pipeline.study.design import Design
from jostle.pipeline.study.inputs import gather_inputs, with_roles
from jostle.pipeline.study.others import with_kept
from jostle.pipeline.study.own_setting import at_own_setting, not_at_defaults
from jostle.pipeline.study.questions import Questions, try_scores
from jostle.pipeline.study.run import Run
from jostle.pipeline.study.study import NULL_MODEL, NullModel, Study
from jostle.pipeline.study.sweep import Rescaled, Sweep, parse_axes
from jostle.storage.store import Root, Store
from jostle.storage.store.backend import StoreError
from jostle.storage.store.root import Chosen
from jostle.storage.tables.cohort import Cohort
from jostle.storage.tables.reading import as_cohort


def recorded_root(store: Store) -> Root | None:
    """None if the store has none to go on from. What is wrong with it is told later."""
    with suppress(InputError, StoreError):
        return store.root()
    return None


def prepare(
    study: Study,
    data: Any,
    *,
    evaluate: Mapping[str, Any] | None = None,
    reference: Any = None,
    missing: str | None = None,
    keep: Any = None,
    weights: Any = None,
    counts: Any = None,
    time_limit: float | None = None,
    posteriors: bool = True,
    sweep: Any = None,
    null: int = 0,
    null_model: str | None = None,
    recorded: Root | None = None,
    rescale: Rescaled | None = None,
    given: Collection[str] | None = None,
    **asked: Any,
) -> Run:
    """`recorded` is the root of the store, or of the release, from which the study goes on.

    `given` are the swept parameters for which the user gave a value. By default, they are those
    that are not at their defaults.
    """
    if not isinstance(study, Study):
        raise InputError("The first argument must be a study, as in jostle.Study(estimator).")
    if time_limit is not None and not (isinstance(time_limit, Real) and 0 < time_limit < 1e9):
        raise InputError(
            f"The time limit must be a positive number of seconds, not {time_limit!r}."
        )
    drawn = NULL_MODEL if null_model is None else null_model
    one_of("null_model", drawn, get_args(NullModel))
    if sweep is None or reference is not None or study.reselect:
        given = None  # The study is what it is, whatever is swept beside it.
    else:
        sweep = _listed(sweep)
        given = not_at_defaults(study.estimator, sweep) if given is None else given
        study = replace(study, estimator=at_own_setting(study.estimator, sweep, given, recorded))
    before = recorded.design.chosen if recorded else None
    subsample = needs_subsample(study, sweep, before)
    study = replace(study, resampling=scheme_of(study, subsample))
    rows = named_weights(study, weights, counts)
    roles = {"purity": asked.get("purity"), "batch": asked.get("batch"), "reference": reference}
    # A store that was made before values were doubted goes on with them as they stand.
    doubts = before is None or not before.by_names
    table = as_cohort(data) if doubts else as_cohort(data).undoubted()
    table = with_kept(_with_roles(table, study, rows, roles), keep)
    study, table = with_picked_columns(*with_kinds(study, table))

    scheme, subjects, warning = with_subjects(scheme_of(study), table, before)
    if subjects is not None and table.roles.get(subjects) != "excluded":
        table = table.reserve({subjects: "groups"})
    rows = with_kind(rows, study, table, before)
    table = table.reserve({rows.column: "counts"} if rows.column and rows.kind == "counts" else {})
    study = weighted(replace(study, resampling=scheme), rows)
    if doubts:
        refuse_mistakes(table)
    chosen = Chosen(
        by_names=before is not None and before.by_names,
        embedding=_is_embedding(table, recorded),
        subsample=subsample,
        subjects=subjects,
        weights=rows.kind,
        weight_column=rows.column if rows.kind else None,
    )

    inputs = gather_inputs(table, evaluate, reference, scheme, study.seed, missing, rows, chosen)
    inputs = replace(inputs, warning=warning)
    design = Design.of(study, inputs, posteriors)
    if needs_dense(design, inputs, null):
        inputs = inputs.dense()
        design = Design.of(study, inputs, posteriors)
    design = admit_missing(design, inputs)
    check_width(design.recipe.traits, len(inputs.table), len(inputs.table.features))
    check_domain(design, inputs)
    questions = Questions.of(inputs.cases, strata=getattr(scheme, "strata", None), **asked)
    try_scores(questions, len(inputs.table))
    swept = Sweep.of(sweep, null, drawn, design, inputs, rescale, given)
    designs = [design, *(each.design for each in (swept.planned(design).settings if swept else ()))]
    if questions.lrt and not any(each.can_test_classes for each in designs):
        raise InputError(
            "The likelihood-ratio test is for a mixture or latent classes of independent cases, "
            "without weights or subjects; omit --lrt (lrt=)."
        )
    return Run(design, inputs, questions, swept, time_limit, drawn, null_model is not None)


def _listed(sweep: Any) -> dict[str, Any]:
    """With values that can be read more than once, as those of a generator cannot."""
    axes = parse_axes(sweep)
    return axes | {title: each for title, each in sweep.items() if isinstance(each, Mapping)}


def _with_roles(table: Cohort, study: Study, weights: Weights, roles: dict[str, Any]) -> Cohort:
    given = (study.fit_arguments or {}).items()
    arguments = {k: v for k, v in given if isinstance(v, str) and table.content.find(v)}
    if weights.kind is not None:
        arguments["counts" if weights.kind == "counts" else "sample_weight"] = weights.given
    return with_roles(table, scheme_of(study), arguments | roles)


def _is_embedding(table: Cohort, recorded: Root | None) -> bool:
    """A later release of the data is taken as the first was, so that the two can be compared."""
    design = recorded and recorded.design
    if design and not design.chosen.by_names and design.features == list(table.features):
        return design.chosen.embedding
    return is_embedding(table)
