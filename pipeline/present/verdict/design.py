"""What ran. The marks and the components hold only for this, so every output has it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from jostle.pipeline.present.verdict import merging
from jostle.pipeline.present.verdict.page import Section
from jostle.pipeline.present.verdict.solutions import plain_starts
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.storage.store.root import Account, DefaultSweep, Root, StudyRecord
from jostle.storage.wording import count, listed, some
from jostle.tasks.status import FAILED, OK, STATUSES

MANY_FEATURES = 50
_RULES = {
    "predict": "the model's predict",
    "nearest": "the nearest drawn case",
    "knn": "a vote of the {neighbours} nearest drawn cases",
    "centroid": "the nearest cluster mean or medoid",
}
_MISSING = {
    "drop": "dropped {}",
    "impute": "missing values in {} are filled with each sample's medians",
    "pipeline": "missing values in {} are left to the pipeline",
}


def what_ran(run: Stored, full: bool = True) -> Section:
    root = run.root
    cases = len(run.evaluation(ORIGINAL)["reference"]) if root.reference else None
    items = planned(root, cases, full)
    if root.reference is not None:
        items.append(("Reference", _reference(run)))
    if not full and root.search and root.search.adopted and root.search.distinct:
        items.append(("Solution", "from the search, which beat the starts"))
    items += merging.account(run)
    counts = {word: run.counts[word] for word in STATUSES if full or run.counts[word]}
    items.append(("Fits", ", ".join(f"{fits:,} {word}" for word, fits in counts.items())))
    if root.complete and (full or run.counts[FAILED]):
        items += _causes(run)
    return Section("What ran", [item for item in items if full or not _is_usual(run, item[0])])


def _is_usual(run: Stored, part: str) -> bool:
    """Whether the part is the default, and the answer does not depend on knowing it."""
    if part == "Refits":
        study = run.study
        return study.vary == "model" and not run.root.design.scaled
    if part == "Reference":
        return not run.origin.given and run.origin.status == OK
    if part == "Fits":
        return run.counts[OK] == run.root.resamples * run.root.starts
    return part == "Search"


def planned(root: Root, cases: int | None, full: bool = True) -> list[tuple[str, str]]:
    """The part of the account that is known before any fit."""
    size = f"{count(root.resamples, 'sample')} x {count(root.starts, 'start')}"
    study = root.study
    design = root.design
    counted = [] if cases is None else [count(cases, "case")]
    if study is None:
        return [("Design", "; ".join([f"{size}, fitted elsewhere", *counted]))]
    features = design.features
    most = 16 if full else 8 if len(features) <= 8 else 3
    data = [*counted, f"{count(len(features), 'feature')} ({some(features, most)})"]
    if design.distances:
        data[-1] = "as distances, so with no feature means"
    for kind in ("nominal", "ordinal"):
        names = [name for name, own in design.kinds.items() if own == kind]
        if names:
            data.append(f"{'all' if len(names) == len(features) else listed(names, 8)} {kind}")
    if design.sparse:
        data.append("sparse")
    if design.id is not None:
        data.append(f"ids from {design.id}")
    items = [("Data", (f"{design.source}: " if design.source else "") + ", ".join(data))]
    if design.left_out:
        items.append(("Left out", left_out(design.left_out, 12 if full else 4)))
    hint = _categories(design, full)
    if hint:
        items.append(("Hint", hint))
    if design.missing:
        items.append(("Missing", _missing(8 if full else 2, **design.missing)))
    told = f", fitted with {', '.join(design.fit_arguments)}" if design.fit_arguments else ""
    items.append(("Method", ", then ".join(design.steps) + told))
    items += [("Chosen", words) for words in _chosen(root)]
    groups = f"; {design.groups:,} groups" if design.groups else ""
    items.append(("Design", f"{size}; {design.resampling}{groups}; seed {study.seed}"))
    return [*items, ("Refits", _refits(study, design)), ("Search", _search(root))]


def _chosen(root: Root) -> Iterator[str]:
    """What jostle settled from the table, and how to have it otherwise."""
    chosen = root.design.chosen
    if chosen.method and (root.reference is None or root.reference.given):
        found = root.reproduction is not None and root.reproduction.reproduced
        why = "was found to reproduce" if found else "of those tried came closest to"
        yield f"{_as_flags(chosen.method)}, which {why} your labels (or name your --method)"
    if chosen.sweep:
        yield from _default_sweep(chosen.sweep)
    if chosen.unscaled:
        yield "no scaling, since the features are the axes of an embedding (or --scale standard)"
    if chosen.subjects:
        yield f"--groups {chosen.subjects}, since each subject's rows are alike (or --no-groups)"
    column = f" ({chosen.weight_column})" if chosen.weight_column else ""
    if chosen.weights == "survey":
        yield f"the weights{column} are a survey's: they weight the fits, but not the sizes"
    if chosen.weights == "counts":
        yield f"the weights{column} are counts: each row stands for that many cases"


def _default_sweep(default: DefaultSweep) -> Iterator[str]:
    sizes = f"k = {default.k[0]} to {default.k[-1]}" if len(default.k) > 1 else "k = 2"
    if default.methods:
        yield f"{listed(default.methods)} at {sizes}, for {default.table} (or give --method and -k)"
    else:
        yield f"{sizes}, since no K was given (or give -k)"
    if default.categorical:
        yield "the columns of text are features, since they are most of the table (or --features)"
    if default.drops:
        yield "--missing drop, since few cases have missing values (or --missing impute)"


def _as_flags(keys: dict[str, Any]) -> str:
    spelt = {key.replace("name", "method"): value for key, value in keys.items()}
    if spelt.get("scale") is True:
        spelt["scale"] = "standard"
    if "set" in spelt:
        spelt["set"] = " ".join(f"{name}={value}" for name, value in keys["set"].items())
    return " ".join(f"--{key} {value}" for key, value in spelt.items())


def _categories(design: Account, full: bool) -> str:
    """How to use the columns that may be categories, unless the user has already said."""
    few = design.discrete if len(design.features) < MANY_FEATURES else []
    if design.kinds or not (names := [*few, *design.unused_categories]):
        return ""
    said = f"{listed(names, 4)} may be {'categories' if len(names) > 1 else 'a category'}"
    return f"{said}; see --categorical{' and --ordinal, with --method pam or lca' if full else ''}"


def _search(root: Root) -> str:
    if root.search_mode == "off":
        hint = " (--search check does, and repeats no fit)" if root.design.searchable else ""
        return f"nothing was searched for better solutions{hint}"
    rivals = count(root.search.challengers, "challenger") if root.search else "challengers"
    if root.search and not root.search.challengers:
        return "on all cases, without a solution to start challengers from"
    use = "adopted" if root.search_mode == "adopt" else "only reported"
    return f"on all cases, and by {rivals} on each sample; what is better is {use}"


def left_out(reasons: dict[str, str], most: int = 12) -> str:
    by_reason = defaultdict(list)
    for column, reason in reasons.items():
        by_reason[reason].append(column)
    return "; ".join(f"{reason}: {some(columns, most)}" for reason, columns in by_reason.items())


def _missing(most: int, rule: str, sets: dict[str, Any]) -> str:
    parts = []
    for name, gaps in sets.items():
        cells = some([f"{column}: {n:,}" for column, n in gaps["cells"].items()], most)
        where = "" if name == ORIGINAL else f" of {name}"
        parts.append(f"{gaps['cases']:,} of {count(gaps['of'], 'case')}{where} ({cells})")
    return _MISSING[rule].format(" and ".join(parts))


def _refits(study: StudyRecord, design: Account) -> str:
    parts = ["preprocessing is fitted again in each sample"] if len(design.steps) > 1 else []
    if not design.random:
        parts.append("nothing random changes between starts, so one is run")
    elif study.vary == "pipeline":
        parts.append("every step's seed changes between starts")
    else:
        parts.append("only the clustering's seed changes between starts")
    if design.scaled:
        parts.append(f"case counts are scaled to the subsample ({', '.join(design.scaled)})")
    parts.append(f"cases are assigned by {_rule(study.assignment, study)}")
    return "; ".join(parts)


def _rule(name: str, study: StudyRecord) -> str:
    return _RULES[name].format(neighbours=study.neighbours)


def _reference(run: Stored) -> str:
    record = run.origin
    if record.given:
        words = "your own labels"
        if run.root.reproduction is not None:
            words += (
                f", which the method matches at {run.root.reproduction.jaccard:.2f} on all cases"
            )
        if record.carried_by:
            words += f"; added sets get theirs from {_rule(record.carried_by, run.study)}"
        return words
    words = plain_starts(run)
    if run.root.search and run.root.search.adopted:
        words = f"the best solution of {run.root.search.searches} searches"
    trouble = "" if record.status == OK else f"; it is {record.status} ({record.message})"
    return f"{words} on all cases{trouble}"


def _causes(run: Stored) -> list[tuple[str, str]]:
    """The fits that are not ok, grouped by message."""
    causes = Counter(zip(run.fits["status"].ravel(), run.fits["message"].ravel(), strict=True))
    del causes[OK, ""]
    items = [("", f"{n:,} {word}: {why}") for (word, why), n in causes.most_common(4)]
    return items + (
        [("", f"and {count(len(causes) - 4, 'other message')}")] if len(causes) > 4 else []
    )


def unfinished(run: Stored) -> Section:
    total = run.root.resamples * run.root.starts
    pending = run.counts["pending"]
    return Section(
        "This run is not finished",
        [
            f"{total - pending:,} of {count(total, 'fit')} are done, and there are no summaries "
            "yet. If it is no longer running, give the same command again to continue it."
        ],
    )
