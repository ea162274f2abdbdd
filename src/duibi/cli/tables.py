"""Results as tables. Scores are shown as percentages."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.table import Table

from duibi.analysis import Comparison, Group
from duibi.cli.tally import duration
from duibi.cli.terminal import printable
from duibi.runs.config.settings import flatten, short_key
from duibi.runs.record import Record, Result
from duibi.runs.sweep import Forecast, Planned

SHORT_HASH = 8


def results_table(results: Sequence[Result]) -> Table:
    metric = results[0].metric
    shown = list(dict.fromkeys([f"dev/{metric}", f"test/{metric}", "test/accuracy"]))
    several = len({result.experiment for result in results}) > 1
    first_of_hash = {result.hash: result for result in reversed(results)}
    rows = [
        [
            result.hash[:SHORT_HASH],
            f"{result.experiment}: {result.name}" if several else result.name,
            result.status,
            *(_percent(result.metrics.get(name)) for name in shown),
            duration(result.cost.train_seconds) if result.cost else "",
        ]
        for result in results
        if first_of_hash[result.hash] is result
    ]
    scores = [name.replace("/", "\n", 1) for name in shown]
    return _table(["hash", "run", "status", *scores, "time"], rows, words=3)


def comparison_tables(comparison: Comparison) -> list[Table | str]:
    title = f"{comparison.experiment}: {comparison.metric}, mean ± SD over seeds"
    tables = _groups_table(comparison.models, title)
    if comparison.apart:
        title = "Not comparable with those above: scored on other dev or test rows"
        tables.extend(_groups_table(comparison.apart, title))
    return tables


def _groups_table(groups: Sequence[Group], title: str) -> list[Table | str]:
    leaks = any(group.unseen is not None for group in groups)
    rows = [
        [
            " ".join([group.model, *(f"{short_key(k)}={v}" for k, v in group.settings.items())])
            + (" *" if group.mixed_environments else ""),
            group.hashes[0][:SHORT_HASH],
            "-" if group.seeds == [None] else len(group.seeds),
            _percent(group.dev),
            _percent(group.mean) + ("" if group.sd is None else f" ± {_percent(group.sd)}"),
            *([_percent(group.unseen)] if leaks else []),
            duration(group.train_seconds),
            f"{group.peak_memory_mb:,.0f} MB",
        ]
        for group in groups
    ]
    header = ["model", "hash", "seeds", "dev", "test", *(["unseen"] if leaks else [])]
    table = _table([*header, "time", "memory"], rows, words=2, title=title)
    table.columns[4].justify = "left"
    notes = [_budgets(groups)]
    if len({group.train_rows for group in groups}) > 1:
        sizes = dict.fromkeys(f"{group.model} {group.train_rows:,}" for group in groups)
        notes.append(printable(f"The training rows differ: {'; '.join(sizes)}"))
    if leaks:
        notes.append("unseen: the test rows whose text is not in train")
    if any(group.mixed_environments for group in groups):
        notes.append("* its seeds were trained with different code, libraries or precision")
    return [table, "\n".join(notes)]


def record_tables(record: Record) -> list[Table]:
    splits = [
        s for s in ("dev", "test", "test_unseen") if f"{s}/{record.config.metric}" in record.metrics
    ]
    names = dict.fromkeys(name.partition("/")[2] for name in record.metrics)
    scores = [[n, *(_percent(record.metrics.get(f"{s}/{n}")) for s in splits)] for n in names]
    counts = [
        [name, record.rows[name], s.skipped, s.truncated] for name, s in record.splits.items()
    ]
    about = record.model_dump(include={"hash", "run_id", "weights_sha256"})
    return [
        _pairs(record.name, about | dict(record.training) | dict(record.cost)),
        _pairs("config", record.config.params()),
        _table(["split", "rows", "skipped", "truncated"], counts, words=1),
        _table(["score", *splits], scores, words=1),
        _pairs("environment", flatten(record.environment.model_dump(exclude={"request"}))),
    ]


def differences_table(differences: Mapping[str, tuple[Any, Any]], sides: Sequence[str]) -> Table:
    rows = [[key, *map(_value, pair)] for key, pair in differences.items()]
    return _table(["", *sides], rows, words=3)


def forecast_table(forecast: Forecast) -> Table:
    def status(run: Planned) -> str:
        if run.done or run.error:
            return "done" if run.done else "would fail"
        return "if it wins on dev" if run.winner_only else "to train"

    rows = [
        [run.hash[:SHORT_HASH], run.name, status(run), duration(run.seconds) if run.seconds else ""]
        for run in forecast.runs
    ]
    return _table(["hash", "run", "status", "time"], rows, words=3)


def _budgets(groups: Sequence[Group]) -> str:
    each = {
        f"{group.model} {group.settings_tried} setting{'s' * (group.settings_tried > 1)}"
        f" in {duration(group.total_seconds)}": None
        for group in groups
    }
    return printable(f"Tuning budget, with all seeds: {'; '.join(each)}")


def _pairs(title: str, values: Mapping[str, Any]) -> Table:
    rows = [[key, _value(value)] for key, value in values.items() if value is not None]
    return _table([printable(title), ""], rows, words=2)


def _table(
    header: Sequence[str], rows: Iterable[Sequence[Any]], words: int, title: str = ""
) -> Table:
    """The first `words` columns hold words; the rest hold numbers."""
    table = Table(
        title=printable(title) or None,
        box=box.SIMPLE_HEAD,
        title_justify="left",
        pad_edge=False,
        collapse_padding=True,
    )
    for index, name in enumerate(header):
        is_number = index >= words
        whole = is_number or name in ("hash", "status")
        table.add_column(
            name, justify="right" if is_number else "left", no_wrap=whole, overflow="fold"
        )
    for row in rows:
        table.add_row(*map(printable, row))
    return table


def _value(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else "" if value is None else str(value)


def _percent(score: float | None) -> str:
    return "" if score is None else f"{100 * score:.1f}"
