"""The comparison as rows of text."""

from collections.abc import Callable, Mapping, Sequence

from duibi.analysis.comparison import Comparison, Group, Pair
from duibi.analysis.groups import described
from duibi.analysis.verdict import advice, metric_title
from duibi.metrics import scale_of
from duibi.table import Table, table
from duibi.wording import counted, duration, megabytes, roughly

SHORT_HASH = 8


def comparison_tables(comparison: Comparison) -> list[Table]:
    models, metric = comparison.models, metric_title(comparison.metric)
    scores = ["hash", "seeds", "dev", "test", "95% interval", "unseen", "vs reference"]
    if comparison.split == "dev":
        scores[2:4] = ["dev ± SD"]
    cost = ["training", "memory", "parameters", "size", "rows/s", "latency"]
    cost += ["text cut", "tuning budget"]
    machines = {group.hardware for group in models if group.hardware}
    cost += ["hardware"] * (len(machines) > 1)
    where = f", on {min(machines)}" if len(machines) == 1 else ""
    tables = [
        groups_table(f"{comparison.experiment}: {metric}, mean ± SD over seeds", models, scores),
        groups_table(
            f"Each seed, on {comparison.split}",
            [g for g in models if len(g.seeds) > 1],
            ["each seed"],
        ),
        pairs_table(comparison.pairs),
        groups_table(f"Cost of one run{where}", models, cost),
        sizes_table(comparison),
        groups_table(
            "Not comparable with those above",
            comparison.apart,
            ["hash", "seeds", "dev", "test", "reason"],
        ),
    ]
    return [each for each in tables if each.rows]


def scores_table(title: str, metrics: Mapping[str, float]) -> Table:
    """One run's: a row for each score, and a column for each split."""
    splits, names = (dict.fromkeys(key.partition("/")[i] for key in metrics) for i in (0, 2))
    rows = [[n, *(scale_of(n).show(metrics.get(f"{s}/{n}")) for s in splits)] for n in names]
    return table(title, ["score", *splits], rows, "score")


def groups_table(title: str, groups: Sequence[Group], columns: Sequence[str]) -> Table:
    rows = [[described(group), *(_CELLS[name](group) for name in columns)] for group in groups]
    words = ("model", "hash", "each seed", "vs reference", "hardware", "reason")
    return table(title, ["model", *columns], rows, *words)


def pairs_table(pairs: Sequence[Pair]) -> Table:
    header = ["a", "b", "a - b", "95% interval", "p", "verdict on a", "would settle it"]
    rows = [
        [
            pair.a_name,
            pair.b_name,
            pair.scale.show(pair.difference, "+"),
            pair.scale.span(pair.low, pair.high),
            "" if pair.p is None else "<0.001" if pair.p < 0.001 else f"{pair.p:.3f}",
            pair.verdict,
            advice(pair),
        ]
        for pair in pairs
    ]
    title = "Differences; the verdicts allow for the number of pairs"
    return table(title, header, rows, "a", "b", *header[-2:])


def sizes_table(comparison: Comparison) -> Table:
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


def _against(pair: Pair | None) -> str:
    if pair is None:
        return ""
    gap, interval = pair.scale.show(pair.difference, "+"), pair.scale.span(pair.low, pair.high)
    return f"{gap} ({interval}) {pair.verdict}"


def _each_seed(group: Group) -> str:
    seeds = zip(group.seeds, group.hashes, group.unseen_scores or group.scores, strict=True)
    return ", ".join(
        f"{seed}: {group.scale.show(score)}{' (collapsed)' * (run in group.collapsed)}"
        for seed, run, score in seeds
    )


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
    "dev": lambda g: g.scale.show(g.dev),
    "test": lambda g: _mean(g) if g.split == "test" else None,
    "dev ± SD": _mean,
    "text cut": lambda g: f"{g.lost_share:.0%}" if g.lost_share else None,
    "95% interval": lambda g: g.scale.span(g.low, g.high),
    "unseen": lambda g: _with_interval(g, g.unseen, g.unseen_low, g.unseen_high),
    "vs reference": lambda g: _against(g.from_reference),
    "each seed": _each_seed,
    "training": lambda g: duration(g.train_seconds),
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
