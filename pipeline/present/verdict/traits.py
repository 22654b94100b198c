"""What sets each cluster apart, in a few words."""

from itertools import islice

from jostle.pipeline.results.contrasts import Contrasts
from jostle.pipeline.results.some_cases import SomeCases
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.tasks.statistics.marks import FEWEST_CASES

MOST_FEATURES = 2


def traits(run: Stored) -> list[str]:
    """A cluster that would read like an earlier one is set against that one instead."""
    stored = run.evaluation(ORIGINAL)
    cases = SomeCases(run, ORIGINAL)
    contrasts = Contrasts(cases.frame, cases.places, len(stored.clusters))
    first_with: dict[frozenset[str], int] = {}
    cells = []
    for place, size in enumerate(stored["size"]):
        if size < FEWEST_CASES:
            cells.append("-")
            continue
        telling = list(islice(contrasts.telling(place), MOST_FEATURES))
        said = [_against_all(contrasts, place, at) for at in telling]
        twin = first_with.setdefault(frozenset(said), place)
        if said and twin != place:
            at = contrasts.between(place, twin)
            kept = [words for words, own in zip(said, telling, strict=True) if own != at][:1]
            said = [
                *kept,
                f"{_against_twin(contrasts, place, twin, at)} than {stored.clusters[twin]}",
            ]
        cells.append(", ".join(said) or "no single feature")
    return cells


def _against_all(contrasts: Contrasts, place: int, at: int) -> str:
    name, level = contrasts.names[at]
    way = "high" if contrasts.apart[place, at] > 0 else "low"
    return f"{name}={level}" if level else f"{way} {name}"


def _against_twin(contrasts: Contrasts, place: int, twin: int, at: int) -> str:
    name, level = contrasts.names[at]
    is_higher = contrasts.own[place, at] > contrasts.own[twin, at]
    if level:
        return f"{'more' if is_higher else 'less'} often {name}={level}"
    return f"{'higher' if is_higher else 'lower'} {name}"
