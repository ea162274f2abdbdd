"""The commands that train a row's runs, and those that add the runs that a verdict lacks."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from duibi.analysis.comparison import Comparison, Group
from duibi.analysis.saved import Facts, ScoredRun
from duibi.analysis.verdict import main_pairs

_ENOUGH_SEEDS = 5
_OF_THE_MODEL = ("data.limit=", "data.shots=", "data.unlabelled=")


class Repeats(NamedTuple):
    """What a group's runs differ in. Each is empty where it does not apply."""

    seeds: list[int]
    folds: list[int]
    data_seeds: list[int]

    @classmethod
    def of(cls, group: Group, count: int | None) -> Repeats:
        """Folds are given as seeds where they follow them, as a model without seeds' always can."""
        seeds, folds = _distinct(group.seeds), _distinct(group.folds)
        pairs = zip(group.seeds, group.folds, strict=True)
        if count and all(seed is None or seed % count == fold for seed, fold in pairs):
            seeds, folds = seeds or folds, []
        return cls(seeds, folds, _distinct(group.data_seeds))


def command(facts: Facts, repeats: Repeats) -> str | None:
    """The command that trains these repeats of a run, or None if it has no stored overrides."""
    if facts.overrides is None:
        return None
    axes = {"data.fold": repeats.folds, "seed": repeats.seeds}
    axes = ({"data.seed": repeats.data_seeds} if len(repeats.data_seeds) > 1 else {}) | axes
    overrides = [each for each in facts.overrides if each.partition("=")[0].lstrip("+") not in axes]
    overrides += [f"{key}={','.join(map(str, values))}" for key, values in axes.items() if values]
    if facts.is_from_frame:
        return f"duibi.multirun({', '.join(map(repr, overrides))}, data=frame)"
    flags = ["-m"] if any(len(values) > 1 for values in axes.values()) else []
    return shlex.join(["duibi", "train", *flags, *overrides])


def group_command(group: Group, runs: Mapping[str, ScoredRun], facts: Facts) -> str | None:
    """The command that trains all the runs of a group, whose first run has these `facts`."""
    own = [runs[each] for each in group.hashes]
    if not _has_a_source_for_each_fold(own):
        return command(facts, Repeats.of(group, own[0].folds))
    singles = [
        command(run.files.facts(), Repeats(_distinct([run.seed]), _distinct([run.fold]), []))
        for run in own
    ]
    separator = "; " if facts.is_from_frame else " && "
    return separator.join(filter(None, singles)) if all(singles) else None


def _has_a_source_for_each_fold(runs: Sequence[ScoredRun]) -> bool:
    """Whether the folds differ in their teacher or pre-training, so that no one command fits."""
    sources = {(run.settings.get("teacher"), run.settings.get("model.pretrained")) for run in runs}
    return runs[0].folds is not None and len(sources) > 1


def next_steps(comparison: Comparison, runs: Mapping[str, ScoredRun]) -> list[str]:
    if not comparison.is_fair:
        return []
    steps = [*_more_runs(comparison, runs), *_on_the_newest_data(comparison, runs)]
    return [step for step in steps if step]


def _more_runs(comparison: Comparison, runs: Mapping[str, ScoredRun]) -> Iterator[str | None]:
    pairs, count = main_pairs(comparison), comparison.folds
    data_seeds = _distinct(seed for group in comparison.models for seed in group.data_seeds)
    for group in (group for group in comparison.models if group.command):
        if _has_a_source_for_each_fold([runs[each] for each in group.hashes]):
            continue
        own = [pair for pair in pairs if group.name in (pair.a_name, pair.b_name)]
        wanted = now = Repeats.of(group, count)
        if group.missing and count and now.folds:
            wanted = wanted._replace(folds=list(range(count)))
        elif group.missing and count:
            lacking = set(range(count)) - {seed % count for seed in now.seeds}
            wanted = wanted._replace(seeds=sorted({*now.seeds, *lacking}))
        elif group.is_random:
            if_alone = _ENOUGH_SEEDS if group.lacks_seeds and not group.missing else 0
            seeds = max((pair.seeds_needed or if_alone for pair in own), default=0)
            wanted = wanted._replace(seeds=_at_least(seeds, now.seeds))
        splits = max((pair.splits_needed or 0 for pair in own), default=0)
        if splits or group.missing:
            wanted = wanted._replace(data_seeds=_at_least(splits, data_seeds))
        if group.missing or wanted != now:
            yield command(runs[group.hashes[0]].files.facts(), wanted)


def _on_the_newest_data(
    comparison: Comparison, runs: Mapping[str, ScoredRun]
) -> Iterator[str | None]:
    """For each model that was trained on earlier versions alone."""
    current, done = comparison.models[0], {group.model for group in comparison.models}
    for group in (group for version in comparison.earlier for group in version.models):
        if group.model in done or not (group.command and current.command):
            continue
        done.add(group.model)
        then, now = (runs[each.hashes[0]].files.facts() for each in (group, current))
        overrides = [each for each in now.overrides or () if _is_of_the_data(each)]
        overrides += [each for each in then.overrides or () if not _is_of_the_data(each)]
        seeds = _at_least(comparison.folds or 0, [] if comparison.folds else _distinct(group.seeds))
        repeats = Repeats(seeds, [], _distinct(current.data_seeds))
        yield command(replace(now, overrides=overrides), repeats)


def _is_of_the_data(override: str) -> bool:
    bare = override.lstrip("+~")
    return bare.startswith(("data", "name=")) and not bare.startswith(_OF_THE_MODEL)


def _distinct(numbers: Iterable[int | None]) -> list[int]:
    return sorted({number for number in numbers if number is not None})


def _at_least(count: int, numbers: list[int]) -> list[int]:
    more = [number for number in range(count) if number not in numbers]
    return [*numbers, *more[: max(count - len(numbers), 0)]]
