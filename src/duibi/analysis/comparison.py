"""Runs that differ only in seed form a group; a model is shown by its best group on dev."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import TypeVar

from duibi.errors import UserError, suggest

T = TypeVar("T")


@dataclass(frozen=True)
class ScoredRun:
    hash: str
    model: str
    group: str  # the hash without the seed
    scored_on: str  # a digest of the dev and test rows
    environment: str
    seed: int | None
    settings: Mapping[str, str]
    metrics: Mapping[str, float]


@dataclass(frozen=True)
class Group:
    """`mean`, `sd` and `scores` are on test. `settings` tell it from the model's other groups.

    The model's tuning budget is `settings_tried`, and `total_seconds` for all of its runs.
    """

    model: str
    settings: dict[str, str]
    hashes: list[str]
    seeds: list[int | None]
    scores: list[float]
    mean: float
    sd: float | None
    dev: float
    unseen: float | None
    train_seconds: float
    peak_memory_mb: float
    mixed_environments: bool
    train_rows: int
    settings_tried: int
    total_seconds: float


@dataclass(frozen=True)
class Comparison:
    """`apart` holds the groups that were scored on other rows than the newest run."""

    experiment: str
    metric: str
    models: list[Group]
    apart: list[Group]


def compare_runs(
    experiment: str, runs: Sequence[ScoredRun], metric: str, every_group: bool = False
) -> Comparison:
    """`runs` come newest first; of several with one hash, the first counts."""
    unique = [same[0] for same in _by(runs, lambda run: run.hash)]
    current, *others = _by(unique, lambda run: run.scored_on)
    if f"test/{metric}" not in current[0].metrics:
        known = [name[5:] for name in current[0].metrics if name.startswith("test/")]
        raise UserError(f"{experiment} has no metric {metric}. {suggest(metric, sorted(known))}")
    models, *apart = (_table(rows, metric, every_group) for rows in (current, *others))
    return Comparison(experiment, metric, models, [group for table in apart for group in table])


def _table(runs: list[ScoredRun], metric: str, every_group: bool) -> list[Group]:
    scored = [run for run in runs if {f"dev/{metric}", f"test/{metric}"} <= run.metrics.keys()]
    table = []
    for of_model in _by(scored, lambda run: run.model):
        keys = sorted({key for run in of_model for key in run.settings} - {"seed"})
        varied = [key for key in keys if len({run.settings.get(key) for run in of_model}) > 1]
        groups = [
            _group(seeds, of_model, metric, varied)
            for seeds in _by(of_model, lambda run: run.group)
        ]
        groups.reverse()  # oldest first among equals, so that a grid's order breaks ties
        groups.sort(key=lambda group: (-len(group.hashes), -group.dev))
        table += groups if every_group else groups[:1]
    return sorted(table, key=lambda group: -group.dev)


def _group(
    runs: list[ScoredRun], of_model: list[ScoredRun], metric: str, varied: list[str]
) -> Group:
    runs = sorted(runs, key=lambda run: run.seed or 0)

    def values(name: str) -> list[float]:
        return [run.metrics[name] for run in runs if name in run.metrics]

    scores, unseen = values(f"test/{metric}"), values(f"test_unseen/{metric}")
    return Group(
        model=runs[0].model,
        settings={key: runs[0].settings[key] for key in varied if key in runs[0].settings},
        hashes=[run.hash for run in runs],
        seeds=[run.seed for run in runs],
        scores=scores,
        mean=fmean(scores),
        sd=stdev(scores) if len(scores) > 1 else None,
        dev=fmean(values(f"dev/{metric}")),
        unseen=fmean(unseen) if unseen else None,
        train_seconds=fmean(values("cost/train_seconds")),
        peak_memory_mb=max(values("cost/peak_memory_mb")),
        mixed_environments=len({run.environment for run in runs}) > 1,
        train_rows=int(values("rows/train")[0]),
        settings_tried=len({run.group for run in of_model}),
        total_seconds=sum(run.metrics["cost/train_seconds"] for run in of_model),
    )


def _by(items: Iterable[T], key: Callable[[T], str]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
