"""What in a table is probably a mistake. It is said before any fit, and stops nothing."""

import re
from collections.abc import Iterator

import numpy as np

from jostle.storage.tables.cohort import Cohort
from jostle.storage.wording import count, listed, some
from jostle.tasks.arrays import Floats, is_dense

_OF_GENES = re.compile(
    r"(?i)(.*[\W_])?(gene|probe|transcript|otu|asv|taxon|taxonomy|peptide|protein|metabolite"
    r"|mirna|ensembl|entrez|hugo|hgnc|cpg|feature)s?([\W_]?(set|id|name|symbol)s?)*|id_ref"
)
_GENE_ID = re.compile(r"ENS[A-Z]*[GT]\d{6}|ILMN_\d|.*\d_([a-z]_)?at$|cg\d{8}$|hsa-(miR|let)-")
_ID = r".*(id|key)|.*(phone|barcode|account|accession|zip|post ?code|ssn)( ?(no|number|code))?"
_LABEL = (
    r"(.* )?(target|label|class|cluster|y|outcome|diagnosis|group|subtype|species|status|truth)"
    r"s?( \d+)?"
)
_CODE = (
    r"(.* )?(site|cent(er|re)|hospital|batch|plate|region|country|state|race|ethnicity|type"
    r"|category|occupation|marital|arm)"
)
_NINES = re.compile(r"-?9+(\.9+)?")
_MOST_EXAMINED = 2_000


def mistakes(table: Cohort) -> list[str]:
    if table.distances or not is_dense(table.numbers):
        return []
    return [*_genes_in_rows(table), *_square(table), *_sentinels(table), *_no_measurements(table)]


def _genes_in_rows(table: Cohort) -> Iterator[str]:
    """To name the genes as ids is to say that they are the cases."""
    content = table.content
    if content.turned or table.naming.asked or not content.columns or content.matrix is not None:
        return
    first = content.columns[0]
    cells = [str(cell) for cell in first.cells[:50].to_pylist()]
    named = _OF_GENES.fullmatch(first.name) and first.name not in table.chosen
    distinct = 2 * len(set(cells)) > len(cells)
    if distinct and (named or 2 * sum(bool(_GENE_ID.match(cell)) for cell in cells) > len(cells)):
        yield (
            f"The rows of {table.source} look like genes or other features ({some(cells, 2)}). If "
            f"the cases are its {count(len(table.features), 'column')}, give --transpose "
            "(transpose=True in read_table)."
        )


def _square(table: Cohort) -> Iterator[str]:
    cases, features = table.numbers.shape
    if not cases == features > 3:
        return
    corner = table.numbers[:_MOST_EXAMINED, :_MOST_EXAMINED]
    if np.ptp(corner.diagonal()) == 0 and np.allclose(corner, corner.T, equal_nan=True):
        yield (
            f"{table.source} is square and symmetric, like a matrix of distances, but its columns "
            "are taken for features. If it is one, give --distances (distances=True in read_table)."
        )


def _sentinels(table: Cohort) -> Iterator[str]:
    values = table.numbers
    piles = dict[str, list[str]]()
    for ends in (np.fmin.reduce(values), np.fmax.reduce(values)):
        for at in np.flatnonzero(np.abs(ends) >= 9):
            name = table.features[at]
            code = f"{ends[at]:.7g}"
            nines = _NINES.fullmatch(code) and name not in table.levels
            if nines and (times := _pile(values[:, at], ends[at])):
                piles.setdefault(code, []).append(f"{name} ({times:,})")
    if piles:
        where = listed(f"{code} in {some(names, 4)}" for code, names in piles.items())
        yield (
            f"Some cells lie far from all others, at a common code for a missing value: {where}. "
            f"If that is what they are, give --missing-values {','.join(piles)} (missing_values= "
            "in read_table)."
        )


def _pile(column: Floats, code: float) -> int:
    """How many cells hold the code, if a wide gap parts it from the rest."""
    known = column[~np.isnan(column)]
    rest = known[np.abs(known) < 0.95 * abs(code)]
    times = int((known == code).sum())
    others = known[(known != code) & (np.abs(known) >= 0.95 * abs(code))]
    if (
        len(np.unique(rest)) < 2
        or len(np.unique(others)) > 2
        or times < (3 if abs(code) < 99 else 1)
    ):
        return 0
    return times if np.abs(rest - code).min() >= 0.75 * np.ptp(rest) else 0


def _no_measurements(table: Cohort) -> Iterator[str]:
    if table.asked is not None or table.content.matrix is not None:
        return
    kinds = dict[str, list[str]]()
    for name, column in zip(table.features[:_MOST_EXAMINED], table.numbers.T, strict=False):
        if name not in table.levels and (kind := _kind(name, column)):
            kinds.setdefault(kind, []).append(name)
    if kinds:
        said = [f"{listed(names, 6)} {_like(kind, len(names))}" for kind, names in kinds.items()]
        every = ",".join(name for names in kinds.values() for name in names[:6])
        codes = ", or name codes in --categorical" if "code" in kinds else ""
        yield (
            f"Among the features, {listed(said)}. Leave out what is no measurement, as in "
            f"--exclude {f'{every!r}' if ' ' in every else every} (exclude= in read_table){codes}."
        )


def _like(kind: str, columns: int) -> str:
    if columns > 1:
        return f"look like {kind}s"
    return f"looks like {'an' if kind == 'id' else 'a'} {kind}"


def _kind(name: str, column: Floats) -> str | None:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).strip().lower()
    if not re.fullmatch(f"{_ID}|{_LABEL}|{_CODE}", words):
        return None
    known = column[~np.isnan(column)]
    if (known % 1).any() or not len(known):
        return None
    distinct = len(np.unique(known))
    if re.fullmatch(_ID, words):  # A lipid is no id.
        return "id" if np.abs(known).min() >= 1000 or distinct == len(known) > 20 else None
    if distinct > min(30, len(known) // 2):
        return None
    return "label" if re.fullmatch(_LABEL, words) else "code" if distinct > 2 else None
