"""The part of a page about the consensus, with figures for each method of a sweep."""

from jostle.pipeline.present.report.figures import settings as figures
from jostle.pipeline.present.report.layout import Item, Panel, Part
from jostle.pipeline.present.report.pictures import captioned, picture
from jostle.pipeline.present.verdict import details
from jostle.pipeline.present.verdict.page import Grid, numbers
from jostle.pipeline.results import consensus, sweeps
from jostle.pipeline.results.stored import Stored
from jostle.storage.wording import count, listed

MOST_HEATMAPS = 12
"""For one method."""

_MATRIX = "How often refits put two cases together. Firm clusters are dark squares on white."


def consensus_part(subject: Stored) -> Part:
    run = subject.swept
    said: list[Item] = [*details.consensus(subject).items]
    chains = _chains(run)
    if not chains:
        runs = {"": subject}
        drawn = [*captioned("Consensus CDF", figures.cdf, run, None), *_heatmaps(runs)]
        return Part("consensus", "Consensus", [Panel("", [*said, *drawn]), _classes(runs)])
    panels: list[Panel] = []
    runs = {}
    for chain in chains:
        places = sweeps.chains(run)[chain][:MOST_HEATMAPS]
        every = {f" at {sweeps.title_of(run, place)}": run.settings[place] for place in places}
        own = {where: each for where, each in every.items() if each}
        runs |= own
        name = chain[1] or listed((sweeps.title_of(run, place) for place in places), 3)
        title = f"Consensus of {name}" if len(chains) > 1 else ""
        items: list[Item] = [*_curves(run, chain), *_heatmaps(own)]
        panels.append(Panel(title, items, "folded" if panels else ""))
    return Part(
        "consensus",
        "Consensus",
        [Panel("", said), *panels, Panel("", _left_out(run, runs)), _classes(runs)],
    )


def _chains(run: Stored) -> list[figures.Chain]:
    """One for each method, and first that of the recommended setting."""
    if not any(each and "cdf" in each.consensus for each in run.settings):
        return []
    if not run.grid.parameter:
        return []
    every = sweeps.chains(run)
    by_methods: dict[frozenset[str | None], figures.Chain] = {}
    for chain in (figures.main_chain(run), *every):
        methods = frozenset(run.grid.values[place].get("method") for place in every[chain])
        by_methods.setdefault(methods, chain)
    return list(by_methods.values())


def _curves(run: Stored, chain: figures.Chain) -> list[Item]:
    curves = captioned("Consensus CDF", figures.cdf, run, chain, of=chain[1])
    if len(sweeps.chains(run)[chain]) > 1:
        curves += captioned("Delta area and PAC", figures.delta_area, run, chain, of=chain[1])
    return [*curves]


def _heatmaps(runs: dict[str, Stored]) -> list[Item]:
    drawn: list[Item] = []
    for where, own in runs.items():
        caption = "" if drawn else _MATRIX
        drawn += picture(f"Consensus matrix{where}", caption, figures.heatmap, own, None)
    return drawn


def _left_out(run: Stored, drawn: dict[str, Stored]) -> list[Item]:
    others = [
        sweeps.title_of(run, place)
        for place, own in enumerate(run.settings)
        if own and own not in drawn.values()
    ]
    if not others:
        return []
    return [
        f"This page has no matrix for {count(len(others), 'other setting')}, such as "
        f"{others[0]}. In Python, jostle.plot.consensus(result.at(...)) draws that of any."
    ]


def _classes(runs: dict[str, Stored]) -> Panel:
    classes = []
    for where, own in runs.items():
        table = consensus.consensus_classes(own)
        if table is not None:
            shown = table[table["size"] >= own.fewest_shown].itertuples()
            classes += [(where, str(r.consensus), r.size, r.cluster_consensus) for r in shown]
    if not classes:
        return Panel("", [])
    places, names, sizes, means = zip(*classes, strict=True)
    settings = {"setting": [where.removeprefix(" at ") for where in places]} if any(places) else {}
    columns = {"class": names, "size": numbers(sizes, ","), "mean consensus": numbers(means)}
    grid = Grid(settings | columns, words=("setting", "class"))
    return Panel("Cluster consensus", [grid], "folded", len(names))
