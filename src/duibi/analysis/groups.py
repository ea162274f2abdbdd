"""Runs that differ only in seed form a group; a model is shown by its best group on dev."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import starmap
from statistics import fmean, median, stdev

from duibi.analysis.comparison import Group
from duibi.analysis.saved import ScoredRun
from duibi.metrics import RETRIEVAL_RECALL
from duibi.wording import short_key


def distinct_runs(runs: Sequence[ScoredRun]) -> list[ScoredRun]:
    """`runs` come newest first. A hash counts once, under each name that a study last gave it."""
    names = {run.group: run.variants for run in reversed(runs) if run.variants}
    rows = [
        (name, newest)
        for newest, *_ in bundled(runs, lambda run: run.hash)
        for name in names.get(newest.group, [newest.model])
    ]
    # A study that was swept again with another model must not pool the two under one name.
    is_mixed = len({(name, run.model) for name, run in rows}) > len({name for name, _ in rows})
    return [
        replace(run, model=qualified(name, run.model) if is_mixed else name) for name, run in rows
    ]


def qualified(variant: str, model: str) -> str:
    return variant if variant == model else f"{variant} ({model})"


def contenders(groups: Sequence[Group]) -> list[Group]:
    """Without the settings that lost while tuning, and so got fewer seeds."""
    tested = [group for group in groups if not group.reason]
    most = {
        own[0].model: max(len(g.seeds) for g in own) for own in bundled(tested, lambda g: g.model)
    }
    return [group for group in tested if len(group.seeds) == most[group.model]]


def ranked_groups(runs: Sequence[ScoredRun], metric: str) -> list[Group]:
    """Each model's groups, those with the most seeds first, and of them the best on dev."""
    scored = [
        run for run in runs if {f"dev/{metric}", f"{run.split}/{metric}"} <= run.metrics.keys()
    ]
    ranked = []
    for of_model in bundled(scored, lambda run: run.model):
        keys = sorted({key for run in of_model for key in run.settings} - {"seed"})
        varied = [key for key in keys if len({run.settings.get(key) for run in of_model}) > 1]
        settings = bundled(of_model, lambda run: run.group)
        budget = len(settings), sum(run.metrics["cost/train_seconds"] for run in of_model)
        # Oldest first among equals, so that a grid's order breaks ties.
        groups = [_group(seeds, metric, varied, *budget) for seeds in reversed(settings)]
        ranked += sorted(groups, key=lambda group: (-len(group.hashes), -group.merit))
    return ranked


def shown_groups(ranked: Sequence[Group], every_group: bool = False) -> list[Group]:
    """Copies, best on dev first, each with a name of its own."""
    chosen = ranked if every_group else [best for best, *_ in bundled(ranked, lambda g: g.model)]
    rows, names = Counter(group.model for group in chosen), Counter(map(described, chosen))

    def name(group: Group) -> str:
        if rows[group.model] == 1:
            return group.model
        return described(group) + (f" {group.hashes[0][:8]}" * (names[described(group)] > 1))

    return [replace(g, name=name(g)) for g in sorted(chosen, key=lambda group: -group.merit)]


def described(group: Group) -> str:
    def setting(key: str, value: str) -> str:
        if key.endswith("._target_"):  # a class is clear by its own name
            key, value = key.removesuffix("._target_"), value.rpartition(".")[2]
        return f"{short_key(key)}={value}"

    return " ".join([group.model, *starmap(setting, group.settings.items())])


def bundled[T](items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    bundles = defaultdict(list)
    for item in items:
        bundles[key(item)].append(item)
    return list(bundles.values())


def _group(
    runs: list[ScoredRun], metric: str, varied: list[str], settings_tried: int, total_seconds: float
) -> Group:
    runs = sorted(runs, key=lambda run: run.seed or 0)

    def values(name: str) -> list[float]:
        return [run.metrics[name] for run in runs if name in run.metrics]

    scores, unseen = values(f"{runs[0].split}/{metric}"), values(f"test_unseen/{metric}")
    speeds, latencies = values("cost/rows_per_second"), values("cost/latency_ms")
    return Group(
        model=runs[0].model,
        name=runs[0].model,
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
        rows_per_second=fmean(speeds) if speeds else None,
        retrieval_recall=max(values(f"{runs[0].split}/{RETRIEVAL_RECALL}"), default=None),
        shared_device=bool(values("cost/shared_device")),
        mixed_environments=len({run.environment for run in runs}) > 1,
        train_rows=int(values("rows/train")[0]),
        split=runs[0].split,
        settings_tried=settings_tried,
        total_seconds=total_seconds,
        metric=metric,
        latency_ms=median(latencies) if latencies else None,
        model_mb=max(values("cost/model_mb"), default=None),
        teacher=runs[0].settings.get("teacher"),
    )
