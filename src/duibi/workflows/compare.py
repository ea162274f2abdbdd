"""`duibi compare`: the verdict on an experiment's runs, and the files that it can be written to."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path

from mlflow.entities import Run

from duibi.analysis import Comparison, Findings, formats, judge
from duibi.analysis.choice import check_margin
from duibi.destinations import Destination
from duibi.digests import digest_data
from duibi.errors import UserError, suggest
from duibi.schema.record import REPORT
from duibi.store.inputs import inputs_of
from duibi.store.run_files import StoredFiles
from duibi.store.store import ERROR, HASH, REFERENCE, Store, reused_since
from duibi.wording import counted

log = logging.getLogger(__name__)

type File = str | PathLike[str] | None
_REPORTED = "duibi.report"  # a digest of what the run's report shows


@dataclass(frozen=True)
class Outputs:
    """Where to write the comparison. Without `rows` the report holds no text of the data."""

    html: File = None
    markdown: File = None
    latex: File = None
    csv: File = None
    rows: bool = True
    overwrite: bool = False

    def checked(self, inputs: Callable[[], Iterable[Path]]) -> dict[str, Destination]:
        """The destination of each format, checked against the inputs.

        `--csv reviews.csv` is an easy slip, and would destroy the data.
        """
        found: dict[str, Destination] = {}
        for kind in ("html", "markdown", "latex", "csv"):
            if (file := getattr(self, kind)) is None:
                continue
            if (path := Path(file).expanduser()).suffix.lower() in (".xlsx", ".xls"):
                raise UserError(
                    f"--{kind} {file} would be no workbook. Excel opens --csv FILE.csv."
                )
            if path.resolve() in (other.path.resolve() for other in found.values()):
                raise UserError(f"--{kind} {file} is another output too. Give each its own file.")
            found[kind] = Destination(file, self.overwrite, inputs(), f"--{kind}")
        return found


def write_outputs(files: Mapping[str, Destination], findings: Findings, rows: bool) -> None:
    tables = {"markdown": formats.markdown, "latex": formats.latex, "csv": formats.csv_table}
    for kind, file in files.items():
        is_table = kind in tables
        text = tables[kind](findings.comparison) if is_table else _html(findings, rows)
        with file.writing() as path:
            path.write_text(text, encoding="utf-8", newline="")
        log.info("Wrote %s%s", file.path, "" if is_table or not rows else ", with rows of the data")


def compare_runs(
    name: str | None,
    metric: str | None,
    every_group: bool,
    reference: str | None,
    outputs: Outputs,
    margin: float | None = None,
) -> Comparison:
    check_margin(margin)
    store = Store.open()
    experiment = store.experiment(name)
    runs = store.runs(f"tags.`{HASH}` != '' AND status = 'FINISHED'", experiment.experiment_id)
    if not runs:
        raise UserError(_nothing_finished(store, experiment.name, experiment.experiment_id))
    destinations = outputs.checked(lambda: inputs_of(store, runs))
    files = [StoredFiles(store, run, experiment.name) for run in runs]
    findings = judge(
        experiment.name,
        [each.scored() for each in files],
        metric or runs[0].data.params["metric"],
        every_group,
        reference or experiment.tags.get(REFERENCE),
        margin,
        reused_since(experiment, runs[0]),
    )
    if reference and not findings.comparison.reference:
        names = [group.name for group in findings.comparison.models]
        raise UserError(
            f"--reference {reference} is none of the compared rows. {suggest(reference, names)}"
        )
    write_outputs(destinations, findings, outputs.rows)
    return findings.comparison


def log_report(store: Store, runs: Sequence[Run], findings: Findings, with_rows: bool) -> str:
    """Stores the report with the first run of the table, and says where that is."""
    first = findings.comparison.models[0].hashes[0]
    run = next(run for run in runs if run.data.tags[HASH] == first)
    run_ids = sorted(run.info.run_id for run in runs)
    digest = digest_data([run_ids, asdict(findings.comparison), with_rows])
    if run.data.tags.get(_REPORTED) != digest:
        store.files(run).add_text(REPORT, _html(findings, with_rows))
        store.client.set_tag(run.info.run_id, _REPORTED, digest)
    home = store.files(run).folder
    return str(home / REPORT) if home else f"{REPORT} among the artifacts of {run.info.run_name}"


def _html(findings: Findings, with_rows: bool) -> str:
    from duibi.analysis.report import html_report  # Jinja is of no use to the other commands

    return f"{html_report(findings, with_rows)}\n"


def _nothing_finished(store: Store, name: str, experiment_id: str) -> str:
    runs = store.runs(f"tags.`{HASH}` != ''", experiment_id)
    if not runs:
        return f"{name} has no runs. Train some with: duibi train name={name} data.train=FILE"
    if failed := [run for run in runs if run.info.status != "RUNNING"]:
        reason = failed[0].data.tags.get(ERROR, "no reason was recorded").rstrip(".")
        return (
            f"{name} has no finished runs: {counted(len(failed), 'run')} failed or stopped. "
            f"The last: {reason}."
        )
    return f"{name} has no finished runs yet: {len(runs):,} still running."
