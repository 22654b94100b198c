"""PHYLIP's distances: the number of cases, then each name with its row or a part of it."""

from pathlib import Path

import numpy as np
import pandas as pd

from jostle.errors import InputError
from jostle.storage import limits
from jostle.storage.tables.content import Content
from jostle.storage.tables.options import Reading
from jostle.storage.tables.readers.libraries import file_content, reading_as
from jostle.storage.tables.readers.text import as_utf8
from jostle.storage.tables.readers.unpacking import text_bytes


def phylip_content(file: Path, reading: Reading) -> Content:
    """A long row may go on in the next line, so the words are counted, not the lines."""
    first, *words = as_utf8(text_bytes(file), file.name, reading).split()
    size = int(first)
    limits.check_shape(file.name, size, size)
    layouts = (np.full(size, size), np.arange(size), np.arange(size) + 1)
    widths = next((each for each in layouts if each.sum() + size == len(words)), None)
    if widths is None:
        raise InputError(
            f"{file.name} begins as PHYLIP's distances between {size:,} cases, but has another "
            "number of them; check that it is complete, and that no name has a space."
        )
    starts = np.cumsum(widths + 1) - widths
    matrix = np.full((size, size), np.nan)
    with reading_as(file, "PHYLIP's distances"):
        for row, (start, width) in enumerate(zip(starts, widths, strict=True)):
            matrix[row, :width] = list(map(float, words[start : start + width]))
    if widths[0] < size:
        matrix = np.fmax(matrix, matrix.T)
        np.fill_diagonal(matrix, np.nan_to_num(matrix.diagonal()))
    names = [words[start - 1].decode() for start in starts]
    return file_content(pd.DataFrame(matrix, names, names), file.name)
