"""What an estimator is and can do. No other code goes by its class, tags or optional attributes.

- `whole`: the `Traits` of a whole pipeline, worked out once and kept by its recipe.
- `structure`: what is an estimator, and which estimators it holds.
- `steps`: what one step can do, before it is fitted.
- `fitted`: what a fitted model tells of its fit.

`traits` looks at every parameter of every step, which can take longer than a small fit. Code that
runs for each fit reads `recipe.traits`, or calls a function of `steps` or `fitted`.
"""

from jostle.tasks.fitting.traits.whole import Traits, traits

__all__ = ["Traits", "traits"]
