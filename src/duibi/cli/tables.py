"""Results as tables. Fractions are shown as percentages."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.table import Table
from rich.text import Text

from duibi.analysis import Comparison, tables as plain, verdict
from duibi.cli.grid import grid
from duibi.metrics import scale_of
from duibi.schema.checked import flatten
from duibi.schema.record import UNSEEN, Record, Result
from duibi.table import TextTable
from duibi.wording import duration, percent, printable
from duibi.workflows.sweep import Forecast, Planned

SHORT_HASH = plain.SHORT_HASH
_LIKELIHOOD = "test/mlm_likelihood"
_BESIDE = [
    f"test/{name}" for name in ("accuracy", "em", "retrieval_recall", "bleu", "mlm_accuracy", "mae")
]


def results_table(results: Sequence[Result]) -> Table:
    metric = results[-1].metric
    shown = list(dict.fromkeys([f"dev/{metric}", f"test/{metric}", *_BESIDE]))
    shown[2:] = [name for name in shown[2:] if any(name in result.metrics for result in results)]
    if any(UNSEEN + metric in result.metrics for result in results):
        shown = [*(name.replace("test/", UNSEEN) for name in shown[1:]), *shown[1::-1]]
    several = len({result.experiment for result in results}) > 1
    is_lm = any(_LIKELIHOOD in result.metrics for result in results)
    first_of_hash = {result.hash: result for result in reversed(results)}
    rows = [
        [
            result.hash[:SHORT_HASH],
            f"{result.experiment}: {result.name}" if several else result.name,
            result.status,
            *(scale_of(name).show(result.score(name)) for name in shown),
            *([_perplexity(result)] if is_lm else []),
            duration(result.cost.train_seconds) if result.cost else "",
        ]
        for result in results
        if first_of_hash[result.hash] is result
    ]
    scores = [name.replace("/", "\n", 1) for name in shown]
    scores += ["test\nperplexity"] if is_lm else []
    return _table(["hash", "run", "status", *scores, "time"], rows, words=3)


def _perplexity(result: Result) -> str:
    return f"{1 / chance:,.1f}" if (chance := result.metrics.get(_LIKELIHOOD)) else ""


def comparison_parts(comparison: Comparison, on_screen: bool) -> list[Table | Text]:
    """The tables and the verdict to print.

    On a screen the verdict comes last, where the tables cannot push it out of sight.
    """
    first, *rest = map(printable, comparison.verdict)
    words = [
        Text(first, "bold"),
        *map(Text, rest),
        *(Text(printable(caution), "yellow") for caution in comparison.cautions),
        Text(f"{printable(verdict.basis(comparison))}\n", "dim"),
    ]
    figures = list(map(grid, plain.comparison_tables(comparison)))
    return [*figures, *words] if on_screen else [*words, *figures]


def record_tables(record: Record) -> list[Table]:
    counts = [
        [name, record.rows[name], s.skipped, s.truncated, percent(s.lost_share)]
        for name, s in record.splits.items()
    ]
    about = record.model_dump(include={"hash", "run_id", "weights_sha256"})
    return [
        _pairs(record.name, about | dict(record.training) | dict(record.cost)),
        _pairs("config", record.config.params()),
        _table(["split", "rows", "skipped", "truncated", "% of tokens cut"], counts, words=1),
        grid(plain.scores_table("", record.scores)),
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


def _pairs(title: str, values: Mapping[str, Any]) -> Table:
    rows = [[key, _value(value)] for key, value in values.items() if value is not None]
    return _table([printable(title), ""], rows, words=2)


def _table(header: list[str], rows: Iterable[Sequence[Any]], words: int) -> Table:
    """A table whose first `words` columns hold words, and whose others hold numbers."""
    cells = [[printable(cell) for cell in row] for row in rows]
    return grid(TextTable("", header, cells, frozenset(header[:words])))


def _value(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else "" if value is None else str(value)
