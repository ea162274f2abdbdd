"""Runs that differ only in seed, fold or split form a group; a model is shown by its best."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import starmap
from pathlib import PurePath
from statistics import fmean, median, stdev

from duibi.analysis.comparison import Group
from duibi.analysis.cost import training_time
from duibi.analysis.saved import ScoredRun
from duibi.metrics import RETRIEVAL_RECALL
from duibi.wording import short_key

REPEATS = ("seed", "data.seed", "data.fold")
CAPS = ("data.limit", "data.shots")
_PRETRAINED, _HASH = "model.pretrained", re.compile("[0-9a-f]{9,64}")


def distinct_runs(runs: Sequence[ScoredRun]) -> list[ScoredRun]:
    """The newest run of each hash, under each name that a study last gave it. Newest come first."""
    names = {run.group: run.variants for run in reversed(runs) if run.variants}
    rows = [
        (name, newest)
        for newest, *_ in bundled(runs, lambda run: run.hash)
        for name in names.get(newest.group, [newest.model])
    ]
    # A study that was swept again with another model must not pool the two under one name.
    is_mixed = len({(name, run.model) for name, run in rows}) > len({name for name, _ in rows})
    return _by_checkpoint(
        [replace(run, model=qualified(name, run.model) if is_mixed else name) for name, run in rows]
    )


def _by_checkpoint(runs: list[ScoredRun]) -> list[ScoredRun]:
    """The runs, renamed so that each pretrained model under one name has a name of its own."""
    # A checkpoint is known by its group's newest path, and a study's folds each have their own.
    paths = {run.group: run.settings.get(_PRETRAINED) for run in reversed(runs)}
    names: dict[tuple[str, str | None], str] = {}
    for own in bundled(runs, lambda run: run.model):
        model, sources = own[0].model, {paths[run.group] for run in own}
        if len(sources) == 1 or (own[0].variants and all(map(_is_run, sources))):
            continue
        short = {
            path: path[:8] if _is_run(path) else PurePath(path).name for path in sources if path
        }
        for path, name in short.items():
            is_clear = list(short.values()).count(name) == 1
            names[model, path] = name if is_clear else path
    taken = Counter([*names.values(), *{run.model for run in runs} - {model for model, _ in names}])
    names = {key: name if taken[name] == 1 else f"{key[0]} ({name})" for key, name in names.items()}
    return [replace(run, model=names.get((run.model, paths[run.group]), run.model)) for run in runs]


def _is_run(pretrained: str | None) -> bool:
    return bool(_HASH.fullmatch(pretrained or ""))


def qualified(variant: str, model: str) -> str:
    return variant if variant == model else f"{variant} ({model})"


def contenders(groups: Sequence[Group]) -> list[Group]:
    """The groups, without the settings that lost while tuning and so got fewer runs."""
    tested = [group for group in groups if not group.reason]
    most = {
        own[0].model: max(len(g.seeds) for g in own) for own in bundled(tested, lambda g: g.model)
    }
    return [group for group in tested if len(group.seeds) == most[group.model]]


def ranked_groups(runs: Sequence[ScoredRun], metric: str) -> list[Group]:
    """Each model's groups, those with the most runs first, and of them the best on dev."""
    scored = [
        run for run in runs if {f"dev/{metric}", f"{run.split}/{metric}"} <= run.metrics.keys()
    ]
    ranked, sizes = [], _sizes(scored)
    parts = len({run.scored_on for run in scored}) * (scored[0].folds or 1) if scored else 0
    for of_model in bundled(scored, lambda run: run.model):
        settings = bundled(of_model, lambda run: run.group)
        firsts = [min(own, key=_place).settings for own in settings]
        keys = sorted({key for each in firsts for key in each} - {*REPEATS})
        varied = [key for key in keys if len({each.get(key) for each in firsts}) > 1]
        budget = len(settings), sum(run.metrics["cost/train_seconds"] for run in of_model)
        groups = []
        for own in reversed(settings):  # oldest first, so that a grid's order breaks ties
            groups.append(group := _group(own, metric, varied, *budget))
            group.missing = parts - len({run.part for run in own})
            group.train_rows = sizes[_size_key(own[0])] if parts > 1 else group.train_rows
        ranked += sorted(groups, key=lambda group: (-len(group.hashes), -group.merit))
    return ranked


def shown_groups(ranked: Sequence[Group], every_group: bool = False) -> list[Group]:
    """Copies of the groups to show, best on dev first, each with a name of its own."""
    chosen = ranked if every_group else [best for best, *_ in bundled(ranked, lambda g: g.model)]
    rows, names = Counter(group.model for group in chosen), Counter(map(described, chosen))

    def name(group: Group) -> str:
        if rows[group.model] == 1:
            return group.model
        return described(group) + (f" {group.hashes[0][:8]}" if names[described(group)] > 1 else "")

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


def _place(run: ScoredRun) -> tuple[int, int, int]:
    return run.data_seed, run.fold or 0, run.seed or 0


def _size_key(run: ScoredRun) -> Hashable:
    return run.source, *(run.settings.get(key) for key in CAPS)


def _sizes(runs: Sequence[ScoredRun]) -> dict[Hashable, int]:
    """One number of training rows for runs that differ in it only by the rounding of folds."""
    return {
        _size_key(own[0]): round(fmean({r.part: r.metrics["rows/train"] for r in own}.values()))
        for own in bundled(runs, _size_key)
    }


def _group(
    runs: list[ScoredRun], metric: str, varied: list[str], settings_tried: int, total_seconds: float
) -> Group:
    runs = sorted(runs, key=_place)

    def values(name: str) -> list[float]:
        return [run.metrics[name] for run in runs if name in run.metrics]

    scores, unseen = values(f"{runs[0].split}/{metric}"), f"test_unseen/{metric}"
    honest = [run.metrics.get(unseen, score) for run, score in zip(runs, scores, strict=True)]
    seconds, is_trusted = training_time(runs)
    speeds, latencies = values("cost/rows_per_second"), values("cost/latency_ms")
    return Group(
        model=runs[0].model,
        name=runs[0].model,
        settings={key: runs[0].settings[key] for key in varied if key in runs[0].settings},
        hashes=[run.hash for run in runs],
        seeds=[run.seed for run in runs],
        folds=[run.fold for run in runs],
        data_seeds=[run.data_seed for run in runs],
        scores=scores,
        mean=fmean(scores),
        sd=stdev(scores) if len(scores) > 1 else None,
        dev=fmean(values(f"dev/{metric}")),
        unseen=fmean(honest) if values(unseen) else None,
        train_seconds=seconds,
        time_trusted=is_trusted,
        peak_memory_mb=max(values("cost/peak_memory_mb")),
        rows_per_second=max(speeds, default=None),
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
