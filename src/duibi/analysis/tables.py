"""The comparison as rows of text."""

import math
from collections.abc import Callable, Mapping, Sequence
from statistics import stdev

from duibi.analysis.comparison import Comparison, Group, Pair, Version
from duibi.analysis.groups import described
from duibi.analysis.significance import LEVEL
from duibi.analysis.verdict import advice, metric_title
from duibi.metrics import scale_of
from duibi.table import TextTable, table
from duibi.wording import counted, duration, megabytes, roughly

SHORT_HASH = 8


def comparison_tables(comparison: Comparison) -> list[TextTable]:
    models = comparison.models
    repeat, scores = comparison.repeat, score_columns(comparison)
    scores[0:0] = ["hash"]
    if comparison.split != "dev":
        scores.insert(2, "dev")
    cost = ["training", "memory", "parameters", "size", "rows/s", "latency"]
    cost += ["text cut", "tuning budget"]
    machines = {group.hardware for group in models if group.hardware}
    if len(machines) > 1:
        cost += ["hardware"]
    where = f", on {min(machines)}" if len(machines) == 1 else ""
    tables = [
        groups_table(scores_title(comparison), models, scores),
        groups_table(
            f"Each {repeat}, on {comparison.split.replace('test_unseen', 'the unseen test rows')}",
            [g for g in models if len(g.seeds) > 1],
            ["each run"],
        ),
        pairs_table(comparison.pairs),
        groups_table(f"Cost of one run{where}", models, cost),
        sizes_table(comparison),
        *(each for own in comparison.earlier for each in _version_tables(own, comparison)),
        groups_table(
            "Not comparable with those above",
            comparison.apart,
            ["hash", "runs", "dev", "test", "reason"],
        ),
    ]
    return [each for each in tables if each.rows]


def scores_title(comparison: Comparison) -> str:
    spread = "mean ± SD over seeds"
    if comparison.repeat != "seed":
        spread = f"over all {comparison.repeat}s together ± SD of a run"
    version = f" (version {comparison.version} of the data)" if comparison.version > 1 else ""
    return f"{comparison.experiment}{version}: {metric_title(comparison.metric)}, {spread}"


def score_columns(comparison: Comparison) -> list[str]:
    """The names of the score columns. Where some test rows were seen, the others' comes first."""
    scores = {
        "dev": ["dev ± SD", "95% interval"],
        "test": ["test", "95% interval"],
        "test_unseen": ["unseen test", "95% interval", "with seen rows"],
    }
    count = "seeds" if comparison.repeat == "seed" else "runs"
    return [count, *scores[comparison.split], "vs reference"]


def scores_table(title: str, metrics: Mapping[str, float]) -> TextTable:
    """One run's: a row for each score, and a column for each split."""
    splits, names = (dict.fromkeys(key.partition("/")[i] for key in metrics) for i in (0, 2))
    rows = [[n, *(scale_of(n).show(metrics.get(f"{s}/{n}")) for s in splits)] for n in names]
    return table(title, ["score", *splits], rows, "score")


def groups_table(title: str, groups: Sequence[Group], columns: Sequence[str]) -> TextTable:
    rows = [[described(group), *(_CELLS[name](group) for name in columns)] for group in groups]
    words = ("model", "hash", "each run", "vs reference", "hardware", "reason")
    return table(title, ["model", *columns], rows, *words)


def pairs_table(pairs: Sequence[Pair], title: str = "Differences") -> TextTable:
    header = ["a", "b", "a - b", "interval", "p", "verdict on a", "would settle it"]
    rows = [
        [
            pair.a_name,
            pair.b_name,
            pair.scale.show(pair.difference, "+"),
            _interval(pair),
            _corrected_p(pair),
            pair.verdict,
            advice(pair),
        ]
        for pair in pairs
    ]
    if len(pairs) > 1:
        title += "; intervals, p and verdicts allow for the number of pairs"
    return table(title, header, rows, "a", "b", *header[-2:])


def sizes_table(comparison: Comparison) -> TextTable:
    models = list(dict.fromkeys(g.model for size in comparison.sizes[::-1] for g in size.models))
    costly = next((size.pair.a for size in comparison.sizes if size.pair), "")
    rows = []
    for size in comparison.sizes:
        scores = {group.model: group.scale.show(group.judged[0]) for group in size.models}
        if len(models) == 1:
            scores = {g.model: _with_interval(g, *g.judged) for g in size.models}
        rows.append([f"{size.train_rows:,}", *map(scores.get, models), _against(size.pair)])
    versus = f"{costly} vs the best other"
    return table("By size of the training set", ["rows", *models, versus], rows, versus)


def _version_tables(version: Version, comparison: Comparison) -> list[TextTable]:
    name = f"Version {version.number} of the data"
    if version.number == comparison.version:
        name = "Another split of the rows"
    shared = f"{name}, on the {counted(version.rows, 'test text')} shared with the newest"
    if version.relabelled:
        shared += f", by its labels ({version.relabelled:,} changed)"
    columns = ["hash", "runs", "training rows", "test", "95% interval"]
    return [
        groups_table(shared, version.models, columns),
        pairs_table(version.pairs, f"{name}: differences on those texts"),
        pairs_table(version.changes, f"The newest against {name[0].lower()}{name[1:]}"),
    ]


def _interval(pair: Pair) -> str:
    return "" if pair.p is None else pair.scale.span(pair.low, pair.high)


def _corrected_p(pair: Pair) -> str:
    """The corrected p-value, rounded up so that it is at most 0.05 only with a verdict."""
    if pair.p is None:
        return ""
    p = min(pair.p * LEVEL / pair.level, 1)
    return "<0.001" if p < 0.001 else f"{math.ceil(round(1000 * p, 6)) / 1000:.3f}"


def _against(pair: Pair | None) -> str:
    if pair is None:
        return ""
    interval = f" ({_interval(pair)})" if pair.p is not None else ""
    return f"{pair.scale.show(pair.difference, '+')}{interval} {pair.verdict}"


def _each_run(group: Group) -> str:
    runs = zip(group.run_names, group.hashes, group.unseen_scores or group.scores, strict=True)
    is_brief = not any("," in name for name in group.run_names)
    return (", " if is_brief else "; ").join(
        f"{name.rpartition(' ')[2] if is_brief else name}: {group.scale.show(score)}"
        + (" (collapsed)" if run in group.collapsed else "")
        for name, run, score in runs
    )


def _unseen(group: Group) -> str:
    scores = group.unseen_scores or []
    sd = stdev(scores) if len(scores) > 1 else None
    return " ± ".join(group.scale.show(x) for x in (group.unseen, sd) if x is not None)


def _mean(group: Group) -> str:
    return " ± ".join(group.scale.show(x) for x in (group.mean, group.sd) if x is not None)


def _with_interval(group: Group, mean: float | None, low: float | None, high: float | None) -> str:
    return group.scale.show(mean) + ("" if low is None else f" ({group.scale.span(low, high)})")


def _amount(count: int) -> str:
    size, unit = next(
        pair for pair in ((1e9, " B"), (1e6, " M"), (1e3, " k"), (0, "")) if count >= pair[0]
    )
    return f"{count / (size or 1):.3g}{unit}"


_CELLS: dict[str, Callable[[Group], object]] = {
    "hash": lambda g: g.hashes[0][:SHORT_HASH],
    "seeds": lambda g: "-" if g.seeds == [None] else len(g.seeds),
    "runs": lambda g: len(g.hashes),
    "training rows": lambda g: f"{g.train_rows:,}",
    "dev": lambda g: g.scale.show(g.dev),
    "test": lambda g: _mean(g) if g.split == "test" else None,
    "dev ± SD": _mean,
    "text cut": lambda g: f"{g.lost_share:.0%}" if g.lost_share else None,
    "95% interval": lambda g: g.scale.span(*g.judged[1:]),
    "unseen test": _unseen,
    "with seen rows": lambda g: g.scale.show(g.mean),
    "vs reference": lambda g: _against(g.from_reference),
    "each run": _each_run,
    "training": lambda g: ("up to " if not g.time_trusted else "") + duration(g.train_seconds),
    "memory": lambda g: f"{g.peak_memory_mb:,.0f} MB",
    "parameters": lambda g: g.parameters and _amount(g.parameters),
    "rows/s": lambda g: g.rows_per_second and roughly(g.rows_per_second),
    "latency": lambda g: g.latency_ms and f"{roughly(g.latency_ms)} ms",
    "size": lambda g: megabytes(g.model_mb),
    "tuning budget": lambda g: (
        f"{counted(g.settings_tried, 'setting')} in {duration(g.total_seconds)}"
    ),
    "hardware": lambda g: g.hardware,
    "reason": lambda g: g.reason,
}
