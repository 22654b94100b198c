"""What jostle raises and warns with. Use these through the top-level package."""


class InputError(ValueError):
    """Something that the user can mend. The message names the cause and the remedy."""


class FitError(InputError):
    """The reference fit, or every refit, failed. The message holds the estimator's own."""


def fit_failure(what: str, message: str) -> InputError:
    """The error for fits that stop a run. A parameter that the estimator refuses is bad input."""
    refused = message.startswith(("InvalidParameterError", "InputError"))
    return (InputError if refused else FitError)(f"{what} {message.rstrip('.')}.")


class JostleWarning(UserWarning):
    """The study runs, but its numbers may not mean what the user expects."""
