"""Weka's ARFF: a line for each attribute, then the cases as delimited text."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow.compute as pc

from jostle.errors import InputError
from jostle.storage.tables.columns import Column
from jostle.storage.tables.content import Content
from jostle.storage.tables.options import Reading
from jostle.storage.tables.readers.text import as_utf8, text_content
from jostle.storage.tables.readers.unpacking import text_bytes

_WORD = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"(?im)^\s*@attribute\s+({_WORD}|[^\s{{]+)\s*(\{{[^\n]*\}}|\w+)")
_NOTES = {"date": "dates or times", "string": "text"}


def arff_content(file: Path, reading: Reading) -> Content:
    data = as_utf8(text_bytes(file), file.name, reading)
    start = re.search(rb"(?im)^[ \t]*@data\b.*\n", data)
    head = data[: start.end()].decode() if start else ""
    attributes = _ATTRIBUTE.findall(head)
    if not start or not attributes:
        raise InputError(
            f"{file.name} lacks ARFF's @attribute or @data; check that it is complete."
        )
    body = re.sub(rb"(?m)^[ \t]*%.*", b"", data[start.end() :])
    if re.search(rb"(?m)^\s*\{", body) or any(k.lower() == "relational" for _, k in attributes):
        raise InputError(
            f"{file.name} has sparse rows or relational attributes; save it as CSV from Weka."
        )
    # A header takes the place of @data, so that every line keeps its number.
    row = head.count("\n")
    between = "," if b"," in body or len(attributes) == 1 else " "
    names = between.join(f"x{at}" for at in range(len(attributes)))
    quoted = re.search(rb"['\"]", body)
    how = Reading(delimiter=between, encoding="utf-8", header_row=row)
    table = b"\n" * (row - 1) + names.encode() + b"\n" + body
    content = text_content(table, file.name, how, quoted[0].decode() if quoted else "'")
    if len(content.columns) > len(attributes):
        raise InputError(f"The rows of {file.name} have more cells than it has attributes.")
    columns = [
        _typed(column, *own) for column, own in zip(content.columns, attributes, strict=True)
    ]
    return replace(content, columns=columns)


def _unquoted(word: str) -> str:
    return re.sub(r"\\(.)", r"\1", word[1:-1]) if word[0] in "'\"" else word.strip()


def _typed(column: Column, name: str, kind: str) -> Column:
    cells = pc.if_else(pc.equal(column.cells, "?"), None, column.cells)
    column = replace(column, name=_unquoted(name), typed=True, cells=cells)
    if not kind.startswith("{"):
        return replace(column, note=_NOTES.get(kind.lower()))
    levels = [_unquoted(word) for word in re.findall(rf"{_WORD}|[^,\s][^,]*", kind[1:-1])]
    every = dict.fromkeys([*levels, *cells.unique().drop_null().to_pylist()])
    named = pd.Categorical(cells.to_pylist(), list(every))
    return replace(column, note="categories", original=pd.Series(named))
