"""Lists and values as users type them."""

import ast
import csv
from typing import Any


def cells(text: str) -> list[str]:
    """A list with commas, in which quotes protect a name that has one."""
    return [cell.strip() for row in csv.reader([text], skipinitialspace=True) for cell in row]


def literal(text: str) -> Any:
    """A number, True, False or None if the text spells one, and otherwise the text."""
    try:
        return ast.literal_eval(text.capitalize() if text in ("true", "false", "none") else text)
    except (ValueError, SyntaxError, TypeError):
        return text
