"""Tables whose rows may not be the cases."""

import re
from collections.abc import Iterator

import numpy as np
from scipy.stats import rankdata

from jostle.pipeline.study.checks.mistakes.doubt import Doubt, typed
from jostle.storage.tables.cohort import Cohort
from jostle.storage.tables.columns import words_of
from jostle.storage.wording import count, listed, some
from jostle.tasks.arrays import Floats

_OF_GENES = re.compile(
    r"(?i)#?(.*[\W_])?(gene|probe|transcript|otu|asv|taxon|taxa|taxonomy|clade|peptide|protein"
    r"|metabolite|mirna|ensembl|entrez|hugo|hgnc|cpg|feature)s?([\W_]?(set|id|name|symbol)s?)*"
    r"|id_ref"
)
_OF_CASES = re.compile(
    r"(sample|subject|patient|participant|specimen|donor|animal|strain|isolate|station|site|plot"
    r"|cell ?line)s?( ?(id|name|code)s?)?"
)
_GENE_ID = re.compile(
    r"ENS[A-Z]*[GT]\d{6}|ILMN_\d|.*\d_([a-z]_)?at$|cg\d{8}$|hsa-(miR|let)-|[NX][MR]_\d{6}"
    r"|AT[1-5]G\d{5}|FBgn\d|WBGene\d|(OTU|ASV|Otu)_?\d+$|[dkpgs]__\w|(Bacteria|Archaea)[;|]"
    r"|[ACGT]{50}"
)
_SYMBOL = re.compile(r"([A-Z][A-Za-z]{1,7})(\d{1,3}([A-Za-z]{1,3}\d{0,3})?)?(-\w{1,4})?")
_MOST_EXAMINED = 2_000


def features_in_rows(table: Cohort) -> Iterator[Doubt]:
    """To name the genes as ids is to say that they are the cases."""
    content = table.content
    settled = content.turned or table.naming.asked or "transpose" in (content.reading or {})
    if settled or not content.columns or content.matrix is not None:
        return
    first = content.columns[0]
    step = max(1, content.cases // 300)
    cells = [str(cell) for cell in first.cells.take(np.arange(0, content.cases, step)).to_pylist()]
    if 2 * len(set(cells)) <= len(cells):
        return
    measured = first.name in table.chosen or (
        not len(first.words) and _has_fractions(first.numbers)
    )
    named = _OF_GENES.fullmatch(first.name) and not measured
    known = 2 * sum(bool(_GENE_ID.match(cell)) for cell in cells) > len(cells)
    symbols = not _OF_CASES.fullmatch(words_of(first.name)) and _are_symbols(cells)
    if not (named or known or symbols):
        return
    like_samples = _on_one_scale(table.numbers[::step, :_MOST_EXAMINED])
    if named or known or (like_samples and len(table) > 3 * len(table.features)):
        columns = len(table.features)
        yield Doubt(
            f"The rows of {table.source} look like genes or other features ({some(cells, 2)}). If "
            f"the cases are its {count(columns, 'column')}, give --transpose (transpose=True in "
            "read_table). If the rows are the cases, give --no-transpose (transpose=False).",
            stops=like_samples,
        )


def _has_fractions(numbers: Floats) -> bool:
    return bool((numbers[np.isfinite(numbers)] % 1).any())


def _are_symbols(cells: list[str]) -> bool:
    """Symbols such as TP53 have many stems. The ids of subjects share a few, and names no digit."""
    found = [match for match in map(_SYMBOL.fullmatch, cells) if match]
    numbered = sum(bool(match[2]) for match in found)
    stems = len({match[1] for match in found})
    return len(found) > 0.7 * len(cells) and numbered > 0.3 * len(cells) and stems >= 20


def _on_one_scale(values: Floats) -> bool:
    """Whether four or more columns, and most of all, have levels within five times the middle."""
    sizes = np.abs(np.nan_to_num(values, posinf=0, neginf=0)).mean(axis=0)
    middle = np.median(sizes)
    alike = (sizes >= middle / 5) & (sizes <= middle * 5)
    return bool(alike.sum() >= 4 and alike.mean() > 0.6)


def annotations_as_cases(table: Cohort) -> Iterator[Doubt]:
    """Among numbered samples, a column without a number whose values do not follow theirs."""
    content = table.content
    if not content.turned or "cases" in (content.reading or {}) or len(table.features) < 20:
        return
    plain = np.array([re.search(r"\d", str(each)) is None for each in table.ids])
    if not 0 < plain.sum() <= len(plain) / 3 or (~plain).sum() < 4:
        return
    values = np.nan_to_num(table.numbers[:, :_MOST_EXAMINED], posinf=0, neginf=0)
    ranks = rankdata(values, axis=1)
    ranks -= ranks.mean(axis=1, keepdims=True)
    ranks /= np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-300)
    numbered = ranks[~plain][:200]
    closest = np.sort(ranks @ numbered.T, axis=1)
    usual = np.median(closest[~plain, -2])  # The last is the case itself.
    sizes = np.abs(values).mean(axis=1)
    off_scale = (sizes > 5 * sizes[~plain].max()) | (sizes < sizes[~plain].min() / 5)
    unrelated = (closest[:, -1] < usual / 2) & (usual > 0.5)
    odd = [str(each) for each in table.ids[plain & (off_scale | unrelated)]]
    if odd:
        excluded = [*(content.reading or {}).get("exclude", ()), *odd]
        yield Doubt(
            f"Among the cases of {table.source}, the name and the values of {listed(odd, 6)} are "
            f"unlike the others'. If that is an annotation, give --exclude {typed(excluded)} "
            "(exclude= in read_table). If it is a case, give --cases '*' (cases=).",
            stops=True,
        )


def square(table: Cohort) -> Iterator[Doubt]:
    cases, features = table.numbers.shape
    if not cases == features > 3:
        return
    corner = table.numbers[:_MOST_EXAMINED, :_MOST_EXAMINED]
    if np.ptp(corner.diagonal()) == 0 and np.allclose(corner, corner.T, equal_nan=True):
        yield Doubt(
            f"{table.source} is square and symmetric, like a matrix of distances, but its columns "
            "are taken for features. If it is one, give --distances (distances=True in read_table)."
        )
