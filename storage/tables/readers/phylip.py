"""PHYLIP's distances: the number of cases, then each name with its row or a part of it."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jostle.errors import InputError
from jostle.storage import limits
from jostle.storage.tables.content import Content
from jostle.storage.tables.options import Reading
from jostle.storage.tables.readers.libraries import file_content, reading_as
from jostle.storage.tables.readers.text import as_utf8
from jostle.storage.tables.readers.unpacking import text_bytes

_SPACED_NAME = re.compile(rb"(?m)^[A-Za-z]\S*( (?!(?i:nan|inf)\b)[A-Za-z]\S*)+")


def phylip_content(file: Path, reading: Reading) -> Content:
    """A long row may go on in the next line, so the words are counted, not the lines."""
    data = as_utf8(text_bytes(file), file.name, reading)
    data = _SPACED_NAME.sub(lambda name: name[0].replace(b" ", b"\0"), data)
    first, *words = data.split()
    top = data.split(maxsplit=1)[1].partition(b"\n")[0]
    size = int(first)
    limits.check_shape(file.name, size, size)
    places = _places(size, len(words), upper=len(top.split()) > 2)
    if places is None:
        raise InputError(
            f"{file.name} begins as PHYLIP's distances between {size:,} cases, but has another "
            "number of them; check that it is complete, and that no name has a space. If it is a "
            "plain table, give --skip-rows 1 (skip_rows= in Python)."
        )
    widths = places.sum(axis=1)
    starts = np.cumsum(widths + 1) - widths
    matrix = np.full((size, size), np.nan)
    with reading_as(file, "PHYLIP's distances"):
        for row, (start, width) in enumerate(zip(starts, widths, strict=True)):
            matrix[row, places[row]] = list(map(float, words[start : start + width]))
    if not places.all():
        matrix = np.fmax(matrix, matrix.T)
        np.fill_diagonal(matrix, np.nan_to_num(matrix.diagonal()))
    names = [words[start - 1].replace(b"\0", b" ").decode() for start in starts]
    return file_content(pd.DataFrame(matrix, names, names), file.name)


def _places(size: int, words: int, upper: bool) -> NDArray[np.bool_] | None:
    """The cells that so many words fill: all, or a triangle with or without the diagonal."""
    if words == size * (size + 1):
        return np.ones((size, size), bool)
    for edge in (-1, 0):
        if 2 * (words - size) == size * (size + 1 + 2 * edge):
            lower = np.tri(size, k=edge, dtype=bool)
            return lower.T if upper else lower
    return None
