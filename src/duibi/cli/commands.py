"""Each command: arguments in, a table or JSON out, and the exit status."""

import signal
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress

from duibi import api
from duibi.analysis import Comparison
from duibi.analysis.verdict import NEXT_STEPS
from duibi.cli import tables
from duibi.cli.grid import grid
from duibi.cli.terminal import Terminal
from duibi.errors import UserError
from duibi.schema.record import Record, Result, leak_note
from duibi.wording import duration, printable
from duibi.workflows.compare import Outputs, compare_runs
from duibi.workflows.sweep import Forecast, Sweep
from duibi.workflows.train import launch_runs
from duibi.workflows.ui import serve


def train(arguments: Namespace, terminal: Terminal) -> int:
    results = launch_runs(arguments.overrides, arguments.multirun, terminal, arguments.config_dir)
    terminal.hide_progress()
    if not arguments.json:
        terminal.out.print(tables.results_table(results))
    _note_leaks(results, terminal)
    return _close(results, terminal)


def sweep(arguments: Namespace, terminal: Terminal) -> int:
    study = Sweep(arguments.study, arguments.overrides, arguments.config_dir)
    if arguments.dry_run:
        return _dry_run(study.forecast(), terminal)
    outcome = study.run(_outputs(arguments), terminal, arguments.margin)
    terminal.hide_progress()
    if not arguments.json:
        terminal.out.print(tables.results_table(outcome.results))
    if outcome.comparison:
        _show_comparison(outcome.comparison, terminal)
        terminal.note(f"The report: {outcome.report}", "dim")
    return _close(outcome.results, terminal)


def compare(arguments: Namespace, terminal: Terminal) -> int:
    choices = arguments.experiment, arguments.metric, arguments.all, arguments.reference
    _show_comparison(compare_runs(*choices, _outputs(arguments), arguments.margin), terminal)
    return 0


def show(arguments: Namespace, terminal: Terminal) -> int:
    runs = [arguments.run, arguments.other]
    if arguments.json:
        terminal.json(api.diff(*runs) if arguments.other else api.show(arguments.run))
    elif not arguments.other:
        terminal.out.print(*tables.record_tables(record := api.show(arguments.run)))
        _note_leaks([record], terminal)
    elif differences := api.diff(*runs):
        sides = [run[: tables.SHORT_HASH] for run in runs]
        terminal.out.print(tables.differences_table(differences, sides))
    else:
        terminal.write("They are the same run.")
    return 0


def reproduce(arguments: Namespace, terminal: Terminal) -> int:
    from duibi.workflows.reproduce import reproduce_run  # loads torch

    outcome = reproduce_run(arguments.run, arguments.overrides, arguments.trust, terminal)
    terminal.hide_progress()
    if arguments.json:
        terminal.json(outcome)
        return 0 if outcome.match else 1
    short = outcome.hash[: tables.SHORT_HASH]
    if outcome.match:
        terminal.write(f"{short} matches: the same weights, bit for bit, and the same scores.")
    else:
        same_scores = "the weights differ, though the scores are the same"
        cause = outcome.error or ("the scores differ" if outcome.score_changes else same_scores)
        terminal.write(f"{short} does not match: {cause}.")
    overall = {name: pair for name, pair in outcome.score_changes.items() if name.count("/") == 1}
    if changes := (overall or outcome.score_changes) | outcome.drift:
        terminal.out.print(tables.differences_table(changes, ["recorded", "now"]))
    if outcome.install:
        terminal.write(f"To get the recorded libraries: {printable(outcome.install)}")
    return 0 if outcome.match else 1


def export(arguments: Namespace, terminal: Terminal) -> int:
    names = "onnx", "int8", "accuracy", "trust", "overwrite"
    options = {name: getattr(arguments, name) for name in names}
    exported = api.export(arguments.run, arguments.folder, **options)
    if arguments.json:
        terminal.json(exported)
        return 0
    if exported.checks:
        terminal.out.print(grid(exported.table()))
    if exported.accuracy is not None:
        terminal.write(exported.abstaining())
    terminal.write(f"Wrote {printable(exported.folder)}. Its README.md says how to use it.")
    return 0


def ui(arguments: Namespace, terminal: Terminal) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the server goes too
    with suppress(KeyboardInterrupt), serve(arguments.port) as (address, wait):
        if arguments.json:
            terminal.json({"url": address})
        else:
            terminal.write(f"The runs are at {address}")
        terminal.out.file.flush()
        wait()
    return 0


def _outputs(arguments: Namespace) -> Outputs:
    files = arguments.html, arguments.markdown, arguments.latex, arguments.csv
    return Outputs(*files, rows=not arguments.no_rows, overwrite=arguments.overwrite)


def _show_comparison(comparison: Comparison, terminal: Terminal) -> None:
    if terminal.as_json:
        terminal.json(comparison)
        return
    terminal.out.print(*tables.comparison_parts(comparison, terminal.out.is_terminal), sep="\n")
    if comparison.next_steps:  # not through rich, whose line breaks would be pasted too
        terminal.write("\n  ".join([NEXT_STEPS, *map(printable, comparison.next_steps)]))


def _dry_run(forecast: Forecast, terminal: Terminal) -> int:
    totals = {name: getattr(forecast, name) for name in ("hours", "disk_gb", "free_gb")}
    if terminal.as_json:
        for line in (*forecast.runs, totals):
            terminal.json(line)
    else:
        free = "" if forecast.free_gb is None else f", of {forecast.free_gb:,.1f} GB free"
        terminal.out.print(tables.forecast_table(forecast))
        terminal.write(
            f"Left to do: about {duration(forecast.hours * 3600)} "
            f"and {forecast.disk_gb:.2f} GB{free}."
        )
    for run in forecast.runs:
        if run.error:
            terminal.note(f"{run.name} would fail: {run.error}", "red")
    if forecast.free_gb is not None and forecast.disk_gb > forecast.free_gb:
        raise UserError(
            "This sweep does not fit on the disk. Make room, or give runtime.keep_weights=best."
        )
    return 1 if any(run.error for run in forecast.runs) else 0


def _note_leaks(runs: Sequence[Record | Result], terminal: Terminal) -> None:
    for note in dict.fromkeys(filter(None, map(leak_note, runs))):
        terminal.note(note, "yellow")


def _close(results: Sequence[Result], terminal: Terminal) -> int:
    runs = {result.hash: result for result in reversed(results)}
    if failed := [result for result in reversed(runs.values()) if result.error]:
        terminal.note(
            f"{len(failed)} of {len(runs)} runs failed (--debug shows tracebacks):", "red"
        )
        for result in failed:
            terminal.note(f"  {result.name}: {result.error}", "red")
    elif not terminal.as_json:
        terminal.note("See the runs in MLflow with: duibi ui", "dim")
    return 1 if failed else 0
