"""Models of earlier versions of the data, on the test texts that they share with the newest."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from duibi.analysis.bench import Bench, matches_of
from duibi.analysis.comparison import Comparison, Group, Version
from duibi.analysis.evidence import Evidence
from duibi.analysis.groups import bundled, contenders, shown_groups
from duibi.analysis.saved import ScoredRun
from duibi.analysis.versions import model_settings


def counterparts(
    ranked: Sequence[Group], newest: Sequence[Group], runs: Mapping[str, ScoredRun]
) -> list[Group]:
    """Each model of an earlier version: with the settings that it has now, or else at its best."""

    def settings(group: Group) -> object:
        return model_settings(runs[group.hashes[0]])

    now = [settings(group) for group in contenders(newest)]
    by_model = bundled(ranked, lambda group: group.model)
    return shown_groups([next((g for g in own if settings(g) in now), own[0]) for own in by_model])


def add_version(
    comparison: Comparison, number: int, groups: Sequence[Group], evidence: Evidence
) -> None:
    """The groups that share no test text with the newest version go apart."""
    usable: list[Group] = []
    for group in groups:
        shares = evidence.lost.keys().isdisjoint(group.hashes) and len(evidence.shared(group))
        (usable if shares else comparison.apart).append(group)
    if not usable:
        return
    origin = "another split" if number == comparison.version else f"version {number}"
    usable = [replace(group, name=f"{group.name} ({origin})") for group in usable]
    newest = contenders(comparison.models)
    # A model that was not trained again meets the one that leads on dev.
    across = [
        (next((now for now in newest if now.model == then.model), newest[0]), then)
        for then in (usable if newest else ())
    ]
    bench = Bench(evidence, usable)
    for group in usable:
        group.mean, group.low, group.high = bench.estimate(group, evidence.shared(group))
        group.unseen = group.sd = None
    rows = np.unique(np.concatenate([evidence.shared(group) for group in usable]))
    changed = np.concatenate([evidence.relabelled[h] for group in usable for h in group.hashes])
    comparison.earlier.append(
        Version(
            number,
            rows=len(rows),
            relabelled=int(np.isin(rows, changed).sum()),
            models=usable,
            pairs=bench.pairs(matches_of(usable)),
            changes=Bench(evidence, [group for match in across for group in match]).pairs(across),
        )
    )
