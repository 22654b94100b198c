"""SPSS, Stata and SAS, through pyreadstat, which makes their declared missing values NaN."""

import re
from dataclasses import replace
from pathlib import Path

from jostle.errors import extra
from jostle.storage import limits
from jostle.storage.tables.columns import Column
from jostle.storage.tables.content import Content
from jostle.storage.tables.options import Reading
from jostle.storage.tables.readers.libraries import file_content, reading_as
from jostle.storage.tables.value_labels import with_labels

READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
# The library makes dates of only a few display formats, and leaves the others as numbers.
_STATA_DATE = r"%-?(t[bcdhmqwy]|d).*"
_SPSS_DATE = r"[aejs]?date|qyr|moyr|wkyr|datetime|ymdhms|[dm]?time|wkday|month"
_SAS_DATE = (
    r"(ddmmyy|mmddyy|yymmdd|mmyy|yymm|yyqr?)[bcdnps]?|monyy|yymon|(word|week)dat[ex]|week(day|[uvw])"
    r"|jul(ian|day)|day|downame|monname|qtrr?|year|(date|time|mdy)ampm|tod|hhmm|hour|mmss|minguo"
    r"|nengo|dt(date|monyy|wkdatx|year|yyqc)|([be]|is)8601\w+|(nldat|nltim|eurdf)\w+"
)
_DATE_FORMAT = re.compile(rf"(?i){_STATA_DATE}|({_SPSS_DATE}|{_SAS_DATE})[\d.]*")


def statistical_content(file: Path, reading: Reading) -> Content:
    library = extra("pyreadstat", "spss", file.name)
    read = getattr(library, READERS[file.suffix.lower()])
    options = {"encoding": reading.encoding} if reading.encoding else {}
    with reading_as(file, "SPSS, Stata or SAS data"):
        declared = read(file, metadataonly=True, **options)[1]
        rows = declared.number_rows or 0
        columns = declared.number_columns
        limits.check_shape(file.name, rows, columns)
        limits.check_unpacked(file, 8 * rows * columns, limits.MAX_FILE_BYTES)
        # Some of these formats declare no number of rows.
        most = min(limits.MAX_CASES, limits.MAX_CELLS // max(1, columns))
        frame, about = read(file, row_limit=0 if rows else most + 1, **options)
        sets = about.value_labels
        catalogue = file.with_suffix(".sas7bcat")
        if catalogue.exists():
            sets = library.read_sas7bcat(catalogue)[1].value_labels

    def as_declared(column: Column) -> Column:
        labels = sets.get(about.variable_to_label.get(column.name))
        if column.is_text:  # A blank is the only missing text that Stata and SAS have.
            return with_labels(replace(column, declared=("",)), labels)
        shown = about.original_variable_types.get(column.name) or ""
        if not labels and _DATE_FORMAT.fullmatch(shown):
            return replace(column, note="dates or times")
        return with_labels(column, labels)

    content = file_content(frame, file.name)
    return replace(content, columns=list(map(as_declared, content.columns)))
