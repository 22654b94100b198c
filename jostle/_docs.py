"""What many public functions take is documented once, and joined to each one's own words."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def documented(returns: str, raises: str = "", **entries: str) -> Callable[[Function], Function]:
    """Add numpydoc's sections to a docstring. Each entry reads "type -- meaning"."""

    def decorate(function: Function) -> Function:
        names = (name for name in inspect.signature(function).parameters if name != "self")
        sections = {
            "Parameters": "\n".join(f"{name} : {entries[name]}" for name in names),
            "Returns": returns,
            "Raises": raises and f"InputError -- If {raises}.",
        }
        titled = (f"{k}\n{'-' * len(k)}\n{text}" for k, text in sections.items() if text)
        whole = "\n\n".join([inspect.getdoc(function) or "", *titled])
        function.__doc__ = whole.replace(" -- ", "\n    ")
        return function

    return decorate
