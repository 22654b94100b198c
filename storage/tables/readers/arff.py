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
_QUOTE_OR_NOTE = re.compile(rf"(?m)(?<![^,\s])(?:{_WORD})|(?:^|(?<![ \t])[ \t]+)%.*".encode())
_WEIGHT = re.compile(rb"(?m)[, \t]\{(\d+\.?\d*)\}[ \t]*$")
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
    body = data[start.end() :]
    if re.search(rb'["%]', body):
        body = _QUOTE_OR_NOTE.sub(_as_weka_writes, body)
    if re.search(rb"(?m)^\s*\{", body) or any(k.lower() == "relational" for _, k in attributes):
        raise InputError(
            f"{file.name} has sparse rows or relational attributes; save it as CSV from Weka."
        )
    if b"{" in body:
        weights = {float(each) for each in _WEIGHT.findall(body)}
        if weights - {1}:
            raise InputError(
                f"{file.name} has weights, which jostle does not read; save it as CSV from Weka."
            )
        body = _WEIGHT.sub(b"", body)
    # A header takes the place of @data, so that every line keeps its number.
    row = head.count("\n")
    between = "," if b"," in body or len(attributes) == 1 else " "
    names = between.join(f"x{at}" for at in range(len(attributes)))
    how = Reading(delimiter=between, encoding="utf-8", header_row=row)
    table = b"\n" * (row - 1) + names.encode() + b"\n" + body
    try:
        content = text_content(table, file.name, how, "'")
    except InputError as error:  # The options that it names are for plain text.
        raise InputError(f"{str(error).partition('; ')[0]}; correct the file.") from None
    if len(content.columns) > len(attributes):
        raise InputError(f"The rows of {file.name} have more cells than it has attributes.")
    columns = [
        _typed(column, *own) for column, own in zip(content.columns, attributes, strict=True)
    ]
    return replace(content, columns=columns)


def _as_weka_writes(found: re.Match[bytes]) -> bytes:
    """In single quotes, and without comments. Other programs use either quote, or both."""
    word = found[0]
    if word.startswith(b'"'):
        return b"'%b'" % re.sub(rb"\\.|'", lambda each: b"\\" + each[0][-1:], word[1:-1])
    return word if word.startswith(b"'") else b""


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
