"""The methods paragraph, from the stored study alone."""

from collections.abc import Iterator

import numpy as np

from jostle.pipeline.present.report.writing.setting import picked
from jostle.pipeline.present.report.writing.steps import in_prose
from jostle.pipeline.present.verdict.choice import subject_words
from jostle.pipeline.present.verdict.merging import merging
from jostle.pipeline.present.verdict.page import model_words
from jostle.pipeline.present.verdict.sources import is_probed
from jostle.pipeline.results.forecast import has_forecast
from jostle.pipeline.results.groups import DIP_LEVEL, is_tested
from jostle.pipeline.results.models import simulated_tables
from jostle.pipeline.results.sensitivity import choices_of, counted, tried_in
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import COMMON, ORIGINAL
from jostle.storage.wording import count, listed, some
from jostle.tasks.statistics.marks import (
    DISTINCT_GAP,
    HIGHLY_STABLE,
    LIKELY_GAP,
    MARKS,
    RECOVERED,
    STABLE,
)
from jostle.tasks.status import FAILED, OK, STATUSES

LIMITS = (
    "Stability does not show that clusters are real: one stretched Gaussian cut in two also "
    "recurs. Bands are stability intervals, not confidence intervals. The figures hold only for "
    "this resampling scheme, pipeline and assignment rule, and say nothing of cases that never "
    "entered the table."
)
_RULES = {
    "nearest": "the label of the nearest {which} case",
    "knn": "the commonest label among the {neighbours} nearest {which} cases",
    "centroid": "the label of the nearest cluster mean",
}
_MISSING = {
    "drop": "those cases were left out beforehand",
    "impute": "each gap was filled with its feature's median in the sample",
    "pipeline": "the method itself dealt with the gaps",
}
_NULLS = {
    "gaussian": "from one Gaussian with the table's mean and covariance",
    "unimodal": "from a t copula fitted to the table, with each continuous feature's own "
    "distribution made unimodal by isotonic regression",
}
_CRITERIA = {"BIC": "Schwarz 1978", "ICL": "Biernacki et al. 2000"}
_CITED = ("python", "numpy", "scipy", "numba", "scikit-learn")


def methods(run: Stored) -> str:
    if run.root.study is None:
        design = [_made_elsewhere]
    else:
        design = [
            _method,
            _missing,
            _reference,
            _search,
            _samples,
            _starts,
            _held_fixed,
            _assignment,
        ]
    analyses = [_merging, _recurrence, _gaps, _components, _consensus, _trials, _ratios, _choices]
    parts = [*design, *analyses, _failures, _software]
    return " ".join(sentence for part in parts for sentence in part(run))


def _cases(run: Stored, name: str = ORIGINAL) -> str:
    return count(len(run.evaluation(name)["reference"]), "case")


def _made_elsewhere(run: Stored) -> Iterator[str]:
    yield (
        f"We assessed the stability of a partition of {_cases(run)} from "
        f"{count(run.root.resamples, 'sample')} with {count(run.root.starts, 'fit')} each."
    )
    yield (
        "[The fits were made outside jostle: state here the method, the resampling scheme, what "
        "changed between fits, how undrawn cases were labelled, and the seed.]"
    )


def _method(run: Stored) -> Iterator[str]:
    design = run.root.design
    features = design.features
    named = f" ({some(features, 12)})" if len(features) <= 12 else ""
    what = "their distances" if design.distances else count(len(features), "feature") + named
    *before, last = (
        in_prose(step, f".steps.{at}", run.root.non_default)
        for at, step in enumerate(run.study.steps)
    )
    if run.origin.given:
        yield f"We studied a given partition of {_cases(run)}, by refitting {last} on {what}."
    else:
        yield f"We clustered {_cases(run)} on {what} by {last}."
    if before:
        yield f"That came after {', then '.join(before)}."
    if design.chosen.unscaled:
        yield "The features were the axes of an embedding, and were not standardised."
    if design.chosen.weights == "counts":
        yield "Each row of the table stood for as many cases as its count."
    if design.chosen.weights == "survey":
        yield "Survey weights were scaled to add up to Kish's effective sample size."
    if design.fit_arguments:
        yield f"Its fit was given {', '.join(design.fit_arguments)}."
    for kind in ("nominal", "ordinal"):
        names = [name for name, own in design.kinds.items() if own == kind]
        if names:
            yield f"We treated {listed(names)} as {kind}."


def _missing(run: Stored) -> Iterator[str]:
    missing = run.root.design.missing
    if not missing:
        return
    parts = [
        f"{gaps['cases']:,} of {count(gaps['of'], 'case')}"
        + (f" in the set {name}" if name != ORIGINAL else "")
        for name, gaps in missing["sets"].items()
    ]
    yield f"Values were missing for {' and '.join(parts)}; {_MISSING[missing['rule']]}."


def _reference(run: Stored) -> Iterator[str]:
    record = run.origin
    if record.given:
        yield "The reference partition was given in advance, not fitted in this analysis."
        yield from _reproduction(run)
        return
    starts = record.starts
    how = f"the best of {starts} starts" if starts > 1 else "a single fit"
    if run.root.search and run.root.search.adopted:
        how = "the best solution that a search found"
    trouble = "" if record.status == OK else f"; this fit was {record.status}"
    yield f"The reference partition was {how} on all cases{trouble}."
    choice = record.choice
    if choice:
        sizes, families = (some(run.reference[key].tolist(), 20) for key in ("k", "family"))
        yield (
            f"In it, {run.criterion} ({_CRITERIA[run.criterion]}) chose "
            f"{model_words(choice.k, choice.family)} (candidates: K = {sizes}; {families})."
        )


def _reproduction(run: Stored) -> Iterator[str]:
    check = run.root.reproduction
    if check is None:
        return
    if run.root.design.chosen.method:
        yield "Of several common methods, that one came closest to it."
    yield (
        "Fitted to all cases, the method matched its clusters with a size-weighted mean Jaccard "
        f"index of {check.jaccard:.2f}"
        + ("." if check.reproduced else ", too low for the refits to say whether they would recur.")
    )


def _search(run: Stored) -> Iterator[str]:
    search = run.root.search
    if not search:
        return
    model = " for the best model" if run.criterion else ""
    yield (
        f"We searched for better optima with {search.searches} searches on all cases{model}: the "
        "plain starts, and others that each made split-and-merge moves from a start of their own. "
        "We set aside solutions that could owe their objective to a few cases."
    )
    if search.better and search.distinct and not search.adopted:
        yield "A better solution than the reference was found, and was not adopted."
    if search.challengers:
        best = "solution" if search.challengers == 1 else f"{search.challengers} solutions"
        yield (
            f"Each sample was also fitted from the best {best}; "
            "these fits did not enter the variance components."
        )


def _samples(run: Stored) -> Iterator[str]:
    design = run.root.design
    groups = f"; {count(design.groups, 'group')}" if design.groups else ""
    yield (
        f"To assess stability we refitted the method on {count(run.root.resamples, 'sample')} "
        f"({design.resampling}{groups}), with {count(run.root.starts, 'start')} on each."
    )
    if design.resampling_note:
        yield design.resampling_note
    if COMMON in run.root.sets:
        yield f"The common set held {_cases(run, COMMON)}."


def _starts(run: Stored) -> Iterator[str]:
    design = run.root.design
    several = run.root.starts > 1
    every_seed = run.seed_matters and run.study.vary == "pipeline"
    if len(design.steps) > 1:
        again = "for every start" if every_seed and several else "in every sample"
        yield f"Preprocessing was fitted again {again}."
    if not is_probed(run):
        yield "The clustering step has nothing random, so no further starts were run."
    elif several and every_seed:
        yield "The seeds of all steps changed between starts."
    elif several:
        yield "Only the seed of the clustering step changed between the starts on a sample."
    if run.seed_matters and not every_seed:
        yield "The seed of the preprocessing changed between samples, and so counts as sampling."


def _held_fixed(run: Stored) -> Iterator[str]:
    design = run.root.design
    scaled = (
        f", except that case counts were scaled to the subsample ({', '.join(design.scaled)})"
        if design.scaled
        else ""
    )
    if run.study.reselect:
        yield (
            f"The selection of the model by {run.criterion} was repeated in every "
            f"sample, and all other settings were held fixed{scaled}."
        )
    elif design.criterion:
        yield f"The selected model and all other settings were held fixed in the refits{scaled}."
    else:
        yield f"The method's settings were held fixed{scaled}."


def _assignment(run: Stored) -> Iterator[str]:
    study = run.study
    space = " after preprocessing" if len(run.root.design.steps) > 1 else ""
    if study.assignment == "predict":
        yield "Each fit labelled every case by the fitted model's own prediction."
    else:
        rule = _RULES[study.assignment].format(which="drawn", neighbours=study.neighbours)
        yield f"Drawn cases kept their fitted labels, and any other case took {rule}{space}."
    added = [name for name in run.root.sets if name not in (ORIGINAL, COMMON)]
    if added:
        sets = some(added, show=lambda name: f"{name} ({_cases(run, name)})")
        yield f"Each fit also labelled further cases, which were not resampled: {sets}."
    carried = run.origin.carried_by
    if carried:
        rule = _RULES[carried].format(which="labelled", neighbours=study.neighbours)
        yield f"In the reference, those cases took {rule}{space}."


def _merging(run: Stored) -> Iterator[str]:
    if not run.root.merged:
        return
    yield from merging(run)
    yield (
        "Nothing was fitted again: each refit's clusters were joined by the merged cluster of the "
        "reference that held most of their drawn cases, so a split within a merged cluster did not "
        "count against it."
    )
    if is_tested(run):
        yield (
            "Gaps were tested before merging, and two merged clusters took the weakest evidence "
            "among the pairs of their parts."
        )


def _recurrence(run: Stored) -> Iterator[str]:
    ranked = run.root.starts > 1 and not np.isnan(run.fits["objective"]).all()
    fits = "each sample's best start by its training objective" if ranked else "all fits"
    if run.root.search_mode == "adopt" and run.root.challenged:
        fits = "each sample's best fit, from a start or a solution, by its training objective"
    yield (
        "A cluster's recurrence is its largest Jaccard index with any cluster of a fit, among the "
        f"cases that the sample drew (Hennig 2007), averaged over {fits}; its band runs from the "
        "5th to the 95th percentile."
    )
    if has_forecast(run):
        yield (
            "Its Jaccard index in an independent study of the same size was forecast by jostle's "
            "calibration curve, from its recurrence in drawn and undrawn cases, its size and its "
            f"gaps. We called a cluster stable at a forecast of {MARKS[STABLE]:.2f} or more, and "
            f"highly stable at {MARKS[HIGHLY_STABLE]:.2f}."
        )
    else:
        yield f"We said that a cluster recurs at {MARKS[STABLE]:.2f} or more."
    if (run.evaluation(ORIGINAL)["fits_counted"] < run.headline.sum()).any():
        yield "A sample that drew no case of a cluster was left out for that cluster."


def _gaps(run: Stored) -> Iterator[str]:
    stored = run.unmerged.whole.evaluation(ORIGINAL)
    if "bic_gain" in stored:
        yield (
            "The classes were compared with one class fewer by BIC, and their profiles were "
            "checked for a single order by correspondence analysis."
        )
    if not np.isnan(stored.get("gap_p", np.nan)).all():
        yield (
            "Each pair of clusters was tested for a gap on undrawn cases, along its discriminant "
            f"direction (dip test at {DIP_LEVEL}; Hartigan and Hartigan 1985)."
        )
    elif np.isfinite(stored.get("gap", np.nan)).any() or (
        is_tested(run) and "bic_gain" not in stored
    ):
        yield (
            "Each pair of clusters was scored for a gap, from the edges between them in the graph "
            "of nearest neighbours and from the density along their cross-validated discriminant "
            f"direction. A score of {DISTINCT_GAP:g} was called distinct, and one of "
            f"{LIKELY_GAP:g} likely if distinct gaps divided the cases somewhere. Clusters without "
            "a gap between them formed a group."
        )


def _components(run: Stored) -> Iterator[str]:
    stored = run.evaluation(ORIGINAL)
    sampling, algorithmic = ~np.isnan(stored["pair_variance"])
    variance = "variance of whether two cases share a cluster, averaged over all pairs of cases,"
    if sampling and algorithmic:
        yield (
            f"The {variance} was split into a sampling component (between samples) and an "
            "algorithmic one (between starts) by one-way random-effects analysis of variance."
        )
    elif algorithmic:
        yield f"The {variance} was estimated between starts only, as there was one usable sample."
    elif not np.isnan(stored["pair_total"]):
        why = (
            "its sampling and algorithmic components cannot be separated with one usable start"
            if is_probed(run)
            else "an algorithmic component was not probed"
        )
        yield f"The {variance} was estimated between samples; {why}."
    partners = int(stored["partners"])
    if partners < run.usable_samples - 1:
        yield f"For this, each sample was compared with {count(partners, 'other')}."
    if not np.isnan(stored["pair_total_interval"]).any():
        skew = ", corrected for skewness (Hall 1992)" if "pair_total_error" in stored else ""
        yield f"The 95% intervals are from a jackknife over samples{skew}."


def _consensus(run: Stored) -> Iterator[str]:
    if "partition" in run.consensus:
        yield (
            "The consensus of two cases was the share of those fits that put them together, among "
            "the samples that drew both (Monti et al. 2003), and was summarised as in "
            "ConsensusClusterPlus (Wilkerson and Hayes 2010)."
        )


def _trials(run: Stored) -> Iterator[str]:
    record = run.swept.sweep_record
    if not record:
        own = picked(run)
        if own:
            tried = len(own.swept.grid.settings)
            yield f"This setting, {own.title}, was one of {tried} that were tried."
        return
    if record.parameter:
        swept = {
            t: {v[t]: 0 for v in record.values if t in v} for t in record.parameter.split(", ")
        }
        lists = (f"{title} = {some(own or record.settings, 12)}" for title, own in swept.items())
        yield f"The study was repeated on the same samples for {' and '.join(lists)}."
    if record.parameter and record.stores:
        yield (
            "Settings were ranked by the gaps between their groups, less a charge for weak "
            "clusters; where none had a gap, by their weakest cluster."
        )
    if run.among:
        yield f"We report the one that ranked first, {subject_words(run)}."
    if record.nulls:
        yield (
            "The size-weighted mean recurrence was compared with that of "
            f"{count(record.nulls, 'data set')} drawn {_NULLS[record.null_model]}."
        )
        if record.parameter:
            yield "P-values were adjusted by the largest z-score of each null data set."
    if run.origin.given or run.study.reselect:
        yield "Each of those studies fitted a reference of its own and held its model fixed."


def _ratios(run: Stored) -> Iterator[str]:
    tables = simulated_tables(run)
    if tables:
        yield (
            "Each number of classes was tested against one fewer by the bootstrap likelihood ratio "
            f"(McLachlan 1987), on {count(tables, 'table')} simulated from the smaller model and "
            "fitted from as many starts as the real one."
        )


def _choices(run: Stored) -> Iterator[str]:
    stored = choices_of(run)
    if stored is None or not counted(stored).any():
        return
    tried = [each for each, counts in zip(tried_in(run), counted(stored), strict=True) if counts]
    changes = [each.name for each in tried if each.asked or not each.left_out]
    sizes = [len(each.left_out) for each in tried if each.left_out and not each.asked]
    if sizes:
        what = "feature" if max(sizes) == 1 else "block"
        alike = "" if max(sizes) == 1 else " of correlated features"
        changes.append(f"leaving out each of {count(len(sizes), what)}{alike}")
    samples = count(stored["samples"][counted(stored)].min(), "sample")
    yield (
        f"We repeated the analysis with one choice changed at a time ({'; '.join(changes)}), on "
        f"all cases and on the first {samples}. A cluster survived a choice if its largest "
        f"Jaccard index on all cases was at least {RECOVERED}, or within its band."
    )


def _failures(run: Stored) -> Iterator[str]:
    counts = run.counts
    total = run.root.resamples * run.root.starts
    kept = [f"{counts[word]:,} {word}" for word in STATUSES[1:] if word != FAILED and counts[word]]
    used = f"; the labels of {' and '.join(kept)} fits were used" if kept else ""
    whose = " of this setting" if run.among else " of the main study" if run.sweep_record else ""
    yield f"Of the {count(total, 'refit')}{whose}, {counts[FAILED] or 'none'} failed{used}."
    limit = run.root.time_limit
    if limit:
        yield f"The time limit for a fit was {limit:g} s."
    if counts[FAILED]:
        repeated = " were not repeated," if run.root.study else ""
        yield (
            f"Failed fits{repeated} scored 0 in recurrence where they stood for a sample, and were "
            "left out of the variance components."
        )


def _software(run: Stored) -> Iterator[str]:
    versions = run.root.versions
    study = run.root.study
    libraries = ", ".join(
        f"{name.replace('python', 'Python')} {versions[name]}"
        for name in (*_CITED[:-1], *run.root.design.libraries, _CITED[-1])
        if name in versions
    )
    seed = f", with all random streams derived from seed {study.seed}" if study else ""
    cited = f"{libraries}; Pedregosa et al. 2011"
    yield f"The analysis used jostle {versions.get('jostle', '')} ({cited}){seed}."
