"""The steps of a scikit-learn estimator, and the parameter that a user's name means."""

import difflib
from collections.abc import Sequence

from jostle.errors import InputError
from jostle.tasks.fitting.traits.steps import seed_parameters, size_parameter
from jostle.tasks.fitting.traits.structure import Estimator, class_name, named_steps, steps_of

__all__ = ["Estimator", "locate_parameter", "steps_of"]


def locate_parameter(
    title: str, estimator: Estimator, steps: Sequence[Estimator]
) -> tuple[int, str]:
    """The place of the step and the name of the parameter that `title` means.

    A title is "k", "step__parameter" or a bare parameter. A step goes by its class's name in lower
    case, or by its name in the pipeline. Random states cannot be set, since jostle seeds them.
    """
    named = named_steps(estimator)
    known: dict[str, tuple[int, str]] = {}
    for place, step in enumerate(steps):  # Later steps win a bare name.
        prefixes = ["", f"{class_name(step).lower()}__"]
        # With nested or empty steps, the pipeline's names do not line up with `steps`.
        if len(named) == len(steps):
            prefixes.append(f"{named[place][0]}__")
        for name in step.get_params().keys() - set(seed_parameters(step)):
            known |= {prefix + name: (place, name) for prefix in prefixes}
    size = size_parameter(steps[-1])
    if size:
        known["k"] = (len(steps) - 1, size)
    if title not in known:
        close = difflib.get_close_matches(str(title), sorted(known), n=1, cutoff=0.3)
        hint = f"; the nearest is {close[0]}" if close else ""
        raise InputError(f"The method has no parameter {title!r} that can be set{hint}.")
    return known[title]
