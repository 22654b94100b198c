"""A finished run as a `Run` again, from its store alone, so that other runs can go beside it."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from jostle.errors import InputError
from jostle.pipeline.new_data import rebuilding
from jostle.pipeline.new_data.fits import StoredFits
from jostle.pipeline.study.design import Design
from jostle.pipeline.study.inputs import Inputs, load_frame
from jostle.pipeline.study.questions import Questions
from jostle.pipeline.study.run import Run
from jostle.pipeline.study.study import Study
from jostle.storage.store import ORIGINAL
from jostle.storage.tables.cohort import Cohort
from jostle.storage.tables.content import Content
from jostle.storage.tables.ids import Ids
from jostle.storage.tables.levels import Levels
from jostle.storage.tables.matrix import Matrix
from jostle.tasks.fitting.recipe import Recipe
from jostle.tasks.fitting.traits.steps import can_predict


def reopened(fits: StoredFits) -> Run:
    """It has only the table, keeps no posteriors, and holds any selected model fixed."""
    fits.reference(with_model=not fits.run.origin.given)  # It raises if the steps are other ones.
    root = fits.run.root
    recipe = fits.recipe.holding(root.choice) if root.choice else fits.recipe
    if recipe.traits.criterion:
        raise InputError("Your own labels select no model to vary; run the study with one K.")
    record = fits.run.study
    study = Study(
        make_pipeline(*recipe.steps),
        resampling=rebuilding.scheme_again(fits.run),
        resamples=root.resamples,
        # A method with nothing random had one start, and its sister may need more.
        starts=root.starts if root.design.random else Study.starts,
        reference_starts=record.reference_starts if root.design.random else Study.reference_starts,
        assignment="auto" if record.assignment == _usual_rule(recipe) else record.assignment,  # type: ignore[arg-type]
        neighbours=recipe.neighbours,
        fit_arguments=recipe.fit_arguments or None,
        **record.model_dump(include={"seed", "vary"}),
    )
    table = _table(fits)
    inputs = Inputs(
        tables={ORIGINAL: table},
        values={ORIGINAL: fits.values},
        whole={ORIGINAL: table},
        missing=None,  # The steps already begin with any imputer.
        frame=load_frame(fits.run.store),
        given=None,
        chosen=root.design.chosen,
    )
    design = replace(Design.of(study, inputs, False), recipe=recipe.without_posteriors())
    questions = Questions({}, None, None, None, consensus=None)
    return Run(design, inputs, questions, None, root.time_limit, root.null_model, False)


def _usual_rule(recipe: Recipe) -> str:
    return "predict" if can_predict(recipe.model) else "nearest"


def _table(fits: StoredFits) -> Cohort:
    """Its categories are their codes. The recipe knows what those stand for."""
    form = fits.form
    matrix = Matrix(fits.values, form.features, named=True)
    content = Content(fits.run.root.design.source or "the table", "array", matrix=matrix)
    levels = {
        name: Levels(pd.Series(np.arange(len(each.values))), each.ordered)
        for name, each in form.coded.items()
    }
    ids = Ids(fits.run.evaluation(ORIGINAL)["case"], ("id",), asked=False)
    asked = {name: name for name in form.features}
    return Cohort(content, ids, asked, levels=levels, distances=form.distances)
