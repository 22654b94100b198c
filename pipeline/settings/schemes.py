"""The resampling schemes by name, and their options: the arguments of their classes."""

import inspect
from typing import Annotated, Any, Literal, TypeAlias

import jostle
from jostle.errors import InputError
from jostle.pipeline.settings.declaring import About, Keys, by_name
from jostle.pipeline.study.methods import Idle
from jostle.pipeline.study.spelling import literal

# Each one's public class, and the key that says how much it changes the cases.
SCHEMES = {
    "bootstrap": ("Bootstrap", None),
    "subsample": ("Subsample", "fraction"),
    "errors": ("MeasurementError", "errors"),
    "jitter": ("Jitter", "quantile"),
    "noise": ("Noise", "share"),
}
Name: TypeAlias = Literal[tuple(SCHEMES)]  # type: ignore[valid-type]


def _column_or(*numbers: type) -> Any:
    return lambda text: float(text) if type(literal(text)) in numbers else text


# fmt: off
class ResamplingKeys(Keys, title="The samples"):
    scheme: Annotated[Name | None, About(
        "Default: bootstrap, or subsample with hdbscan, leiden, UMAP or --reselect.",
        flag="--resampling", example='"subsample"',
    )] = None
    strata: Annotated[str | None, About("Resample within these strata.", "COL")] = None
    groups: Annotated[str | Literal[False] | None, About(
        "Resample whole subjects. Default: a column that plainly holds them.", "COL",
        off="Resample rows one by one, whatever the table has.", example='"COL"',
    )] = None
    common: Annotated[str | float | None, About(
        "Cases to keep in every sample: a true-or-false column, or a share.",
        "COL|X", parse=_column_or(float),
    )] = None
    repeats: Annotated[bool | None, About(
        "Keep the repeats of a case in a bootstrap. clusterboot drops them.",
    )] = None
    fraction: Annotated[float | None, About("The share of cases in a subsample.", "X")] = None
    feature_fraction: Annotated[float | None, About(
        "The share of the features that each sample draws.", "X",
    )] = None
    scale_counts: Annotated[bool | None, About(
        "Scale parameters that count cases to the subsample.",
    )] = None
    errors: Annotated[dict[str, str | float] | None, About(
        "Redraw a feature from its standard errors: a column, or a number.",
        "FEATURE=COL", parse=by_name(_column_or(int, float)), repeats=True, example='{ a = "b" }',
    )] = None
    quantile: Annotated[float | None, About("The gaps' quantile that sizes jitter.", "X")] = None
    share: Annotated[float | None, About("The share of cases that noise replaces.", "X")] = None
    spread: Annotated[float | None, About("Standard deviations that noise reaches.", "X")] = None
    # fmt: on

    def build(self, default: object) -> Any:
        names = {getattr(jostle, public): name for name, (public, _) in SCHEMES.items()}
        name = self.scheme or ("errors" if self.errors is not None else names[type(default)])
        public, amount = SCHEMES[name]
        kind = getattr(jostle, public)
        given = self.model_dump(exclude_none=True)
        takes = inspect.signature(kind).parameters
        given.pop("scheme", None)
        if self.groups is False and "groups" not in takes:
            del given["groups"]
        if "feature_fraction" in given and "features" in takes:
            given["features"] = given.pop("feature_fraction")
        if "fraction" in given and amount not in (None, "fraction"):
            raise InputError(
                f"--fraction is for subsamples; the scheme {name} takes --{amount} in its place "
                f"(resampling.{amount} in a study file)."
            )
        for key in (each for each in given if each not in takes):
            raise Idle(key, f"--resampling {name}")
        for key in (k for k in takes.keys() - given.keys() if takes[k].default is takes[k].empty):
            raise InputError(f"The scheme {name} needs --{key} (resampling.{key} in a study file).")
        return kind(**given)
