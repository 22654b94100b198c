"""What the user's options do to a table after it is read, in any format."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from jostle.errors import InputError
from jostle.storage.tables.columns import Column, is_among, words_of
from jostle.storage.tables.content import Content
from jostle.storage.tables.matrix import Matrix, is_sparse
from jostle.storage.tables.readers.frames import unused_name

_NO_CASE = ("text", "empty", "categories", "dates or times", "looks like an id", "the index")
_ANNOTATION = re.compile(
    r"(gene |tx |transcript |exon |chrom |cds |effective |sequence )?(start|end|stop|length|width)"
    r"( position| bp)?|chr|chrom|chromosome|pos|position|strand|gc( content)?|mapinfo"
    r"|(entrez|ncbi|gene|tax|taxon|taxonomy)( (gene|tax))? ?id|entrez"
    r"|(row )?(m z|mz|rt|retention time)"
    r"|(mol|molecular) weight( k ?da)?|base ?mean|log ?2? ?(fc|fold ?change)|ave ?expr"
    r"|(adj )?[pq] ?(val|value)|padj|fdr|total|sum|mean|median"
)
"""Numbers that describe a gene or a peak, in a column beside the samples."""


def written_as_is(content: Content, names: Collection[str]) -> Content:
    """With every value of these columns meant as it stands."""
    if not names:
        return content
    wanted = content.as_written | frozenset(names)
    columns = [replace(c, as_written=True) if c.name in wanted else c for c in content.columns]
    return replace(content, columns=columns, as_written=wanted)


def with_missing(content: Content, codes: Sequence[str]) -> Content:
    """A code holds in every column, unless it is written NAME=CODE."""
    if not codes:
        return content
    general = tuple(code for code in codes if "=" not in code[1:])
    own: dict[str, tuple[str, ...]] = {}
    for name, _, code in (each.rpartition("=") for each in codes if each not in general):
        for spelt in content.matching(name):
            own[spelt] = (*own.get(spelt, ()), code.strip())
    columns = [replace(c, absent=general + own.get(c.name, ())) for c in content.columns]
    matrix = content.matrix
    if matrix is None:
        return replace(content, columns=columns)
    values = matrix.values.astype(np.float64)
    cells = values.data if is_sparse(values) else values
    cells[is_among(cells, general)] = np.nan
    for name in own.keys() & matrix.places.keys():
        values[is_among(matrix.column(name).numbers, own[name]), matrix.places[name]] = np.nan
    return replace(content, columns=columns, matrix=replace(matrix, values=values))


def transposed(
    content: Content,
    named_by: str | None = None,
    without: Sequence[str] = (),
    cases: Sequence[str] = (),
    notes: int = 0,
) -> Content:
    """The columns as cases. Patterns in `cases` pick among them, but * alone picks no annotation.

    The first `notes` rows describe the cases, and are no features.
    """
    key = named_by or content.index or _first_of_names(content)
    names = unique_names([] if key is None else content[key].ids().tolist())
    picked = {name for pattern in cases if pattern != "*" for name in content.matching(pattern)}
    free = [name for name in content.names if name != key]
    if picked and "*" not in cases:
        aside = {name: "not among the cases" for name in free if name not in picked}
    else:
        unpicked = (name for name in free if name not in picked)
        aside = {
            name: "an annotation" for name in unpicked if _ANNOTATION.fullmatch(words_of(name))
        }
    aside |= dict.fromkeys(without, "excluded")
    matrix = content.matrix
    if matrix is not None:
        ids = [name for name in matrix.names if name not in aside]
        values = matrix.take(ids).T
        wordy = np.empty(0, np.intp)
        kept = []
    else:
        others = [c for c in content.columns if c.name != key and c.name not in without]
        aside |= {c.name: str(c.objection) for c in others if c.objection in _NO_CASE}
        kept = [c for c in others if c.name not in aside]
        if not kept:
            raise InputError(f"Found no column of numbers to transpose in {content.source}.")
        ids = [c.name for c in kept]
        values = np.stack([c.numbers for c in kept])
        wordy = np.unique(np.concatenate([np.arange(notes), *(c.words for c in kept)]))
    named = bool(names)
    names = names or [f"x{at}" for at in range(content.cases)]
    index = None if content.positional else unused_name(named_by or "index", names)
    columns = [] if index is None else [Column(index, pa.chunked_array([ids]), "the index")]
    cells = pd.DataFrame({at: c.cells.take(wordy).cast(pa.string()) for at, c in enumerate(kept)})
    for row, (_, texts) in zip(wordy, cells.iterrows(), strict=True):
        text = pa.chunked_array([pa.array(texts.tolist(), pa.string(), from_pandas=True)])
        column = Column(names[row], text, typed=False, decimal=kept[0].decimal)
        columns.append(replace(column, note="an annotation" if row < notes else column.objection))
    rows = np.delete(np.arange(content.cases), wordy)
    block = Matrix.of(values[:, rows], content.source, [names[at] for at in rows])
    return Content(
        content.source,
        content.origin,
        columns,
        replace(block, named=named),
        index,
        row_word="case",
        renumber="give each column of the file another name",
        set_aside=aside,
        turned=True,
    )


def _first_of_names(content: Content) -> str | None:
    """The first column, if it holds text or different whole numbers, as genes' numbers are."""
    if content.matrix is not None or content.origin == "array":
        return None
    first = content.columns[0]
    whole = (first.numbers % 1 == 0).all() and len(np.unique(first.numbers)) == content.cases
    return first.name if len(first.words) or whole or first.note else None


def unique_names(names: list[object]) -> list[str]:
    """Genes' symbols often repeat, or are missing."""
    seen = Counter[str]()
    unique = []
    for name in (str(each or "unnamed") if each != 0 else "0" for each in names):
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return unique
