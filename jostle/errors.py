"""What jostle raises and warns with. Use these through the top-level package."""


class InputError(ValueError):
    """Something that the user can mend. The message names the cause and the remedy."""


class FitError(InputError):
    """The reference fit, or every refit, failed. The message holds the estimator's own."""


class JostleWarning(UserWarning):
    """The study runs, but its numbers may not mean what the user expects."""
