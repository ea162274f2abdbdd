"""`duibi reproduce`: trains a record again, away from the store, and checks what comes out."""

import logging
import shlex
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from duibi.data import DataSettings
from duibi.errors import UserError
from duibi.runs.config import assemble
from duibi.runs.config.overrides import amend
from duibi.runs.config.plan import Job, Planner
from duibi.runs.config.settings import Settings
from duibi.runs.config.user_code import project_on_path
from duibi.runs.environment import Software
from duibi.runs.execution.progress import Progress, Watch
from duibi.runs.execution.runner import failure_reason
from duibi.runs.execution.worker import Worker
from duibi.runs.record import Record, rows_file
from duibi.runs.saved_model import MODEL
from duibi.runs.tracking.store import Store
from duibi.runs.tracking.weights import has_weights, restore_weights
from duibi.training import WEIGHTS
from duibi.training.hardware import is_present

log = logging.getLogger(__name__)

_MOVABLE = (
    "data.train",
    "data.dev",
    "data.test",
    "data.text",
    "data.label",
    "data.documents",
    "data.sheet",
    "data.group",
    "data.time",
    "clean.stop_words",
    "model.featurizer.dictionary",
    "model.pretrained",
    "runtime.",
)
_NO_DRIFT = ("environment.request", "environment.git_commit")


@dataclass(frozen=True)
class Reproduction:
    """`drift` and `score_changes` map a name to its recorded value and its value now."""

    hash: str
    match: bool
    drift: dict[str, tuple[Any, Any]]
    score_changes: dict[str, tuple[float, float]]
    weights_sha256: str | None
    install: str | None  # the command that brings back the recorded libraries
    error: str | None = None


def reproduce(
    reference: str, overrides: Sequence[str], trust: bool, progress: Progress | None = None
) -> Reproduction:
    progress = progress or Progress()
    with ExitStack() as exits:
        store, run = None, None
        if Path(reference).suffix or Path(reference).is_file():
            record = Record.read(Path(reference))
        else:
            store = Store.open()
            record = store.record(run := store.find(reference))
            if (kept := store.kept_splits(run)) and not record.config.data.keep_rows:
                record = _with_cut_rows(record)
            for split in kept:
                rows = exits.enter_context(store.artifact(run, rows_file(split)))
                overrides = [f"data.{split}={rows}", *overrides]
        if not trust:
            assemble.refuse_foreign_code(record.config)
        exits.enter_context(project_on_path())
        job, worker = _same_job(record, overrides), exits.enter_context(closing(Worker(Software())))
        worker.rehearse(job)
        folder = Path(exits.enter_context(tempfile.TemporaryDirectory()))
        progress.started(record.hash, record.name, record.config.model.name)
        try:
            watch = Watch(partial(progress.advance, record.hash))
            again, error = worker.train(job, watch)(folder, record.run_id), None
        except Exception as fault:
            log.debug("%s failed", record.name, exc_info=True)
            again = record.model_copy(update={"environment": worker.environment(job)})
            error = failure_reason(fault)
        same = not error and again.weights_sha256 == record.weights_sha256
        if same and store and run and not has_weights(store, run):
            restore_weights(store, run, folder / MODEL / WEIGHTS)
            log.info("The run has its weights again")
    return _judge(record, again, error)


def _with_cut_rows(record: Record) -> Record:
    """For a run that was given its rows later, when a launch that keeps them reused it."""
    old = record.config.data
    data = DataSettings(
        multi_label="auto" if old.multi_label or old.label_separator else None,
        annotations=old.annotations,
        documents=old.documents,
        group=old.group,
        keep_rows=True,
    )
    splits = {
        name: split.model_copy(update={"path": None}) for name, split in record.splits.items()
    }
    return record.model_copy(
        update={"config": record.config.model_copy(update={"data": data}), "splits": splits}
    )


def _judge(record: Record, again: Record, error: str | None) -> Reproduction:
    changes = {k: v for k, v in record.differences(again).items() if k not in _NO_DRIFT}
    drift, scores = _under("environment.", changes), _under("metrics.", changes)
    return Reproduction(
        hash=record.hash,
        match=not (error or scores or "weights_sha256" in changes),
        drift=drift,
        score_changes=scores,
        weights_sha256=None if error else again.weights_sha256,
        install=_install_command(_under("libraries.", drift)),
        error=error,
    )


def _same_job(record: Record, overrides: Sequence[str]) -> Job:
    """Looks for the inputs where the config names them, then where they were at the time."""
    # A mirror may serve a model's newest revision only, which will do if its files are the same.
    revisions = dict.fromkeys([record.pretrained.revision if record.pretrained else None, None])
    problems = []
    for settings, revision in product(_candidates(record, overrides), revisions):
        try:
            job = Planner().plan(settings, revision=revision)
            _check_same(job, record)
        except UserError as problem:
            problems.append(problem)
        else:
            return job
    raise UserError(
        f"{problems[0]} If an input has moved, give its place: "
        "duibi reproduce RUN data.train=FILE (or data.dev, data.test, model.pretrained)."
    )


def _candidates(record: Record, overrides: Sequence[str]) -> list[Settings]:
    then, config = record.environment, record.config.model_dump()
    device = then.device.partition(":")[0]
    can_share = device == "cpu" or is_present(f"{device}:{then.processes - 1}")
    config["runtime"] = {
        "devices": device if device != "cuda" and is_present(device) else "auto",
        "precision": "auto" if then.precision == "fp64" else then.precision,
        "compile": then.compile,
        "threads": then.threads,
        "processes": then.processes if can_share else 1,
    }
    if record.config.data.keep_rows:  # kept rows have columns of their own
        config["data"] |= dict.fromkeys(["text", "text_pair", "label", "options", "header"])
        config["data"] |= {key: key for key in ("group", "time") if config["data"][key] is not None}
    absolute = {f"data.{split}": place.path for split, place in record.splits.items()}
    absolute["model.pretrained"] = record.pretrained.path if record.pretrained else None
    named = record.config.params()
    moved = {key: path for key, path in absolute.items() if path and Path(path).exists()}
    found_here = {key for key in moved if Path(named[key]).expanduser().exists()}
    candidates = []
    for kept in (found_here, set()):
        places = [f"{key}={path}" for key, path in moved.items() if key not in kept]
        settings = Settings.checked(amend(config, [*places, *overrides], _MOVABLE))
        if settings not in candidates:
            candidates.append(settings)
    return candidates


def _check_same(job: Job, record: Record) -> None:
    files = job.settings.data.files
    changed = [s for s, digest in job.dataset.digests.items() if digest != record.splits[s].digest]
    if changed:
        split = next((split for split in changed if split in files), "train")
        source = f"data.{split}={files[split]}" if split in files else f"data={job.dataset.name}"
        raise UserError(f"{source} does not hold the rows that this run used.")
    if job.checkpoint and record.pretrained and job.checkpoint.digest != record.pretrained.digest:
        name = job.settings.model.pretrained
        raise UserError(f"model.pretrained={name} does not hold the files that this run used.")
    lists = [*job.word_lists, *["documents"] * bool(job.dataset.documents)]
    if job.hash != record.hash and lists:
        raise UserError(f"The {' or '.join(lists)} file has changed since this run.")
    if job.hash != record.hash:
        raise UserError(f"The record's config does not give its hash {record.hash[:12]}.")


def _under(prefix: str, changes: dict[str, Any]) -> dict[str, Any]:
    return {key.removeprefix(prefix): v for key, v in changes.items() if key.startswith(prefix)}


def _install_command(libraries: dict[str, tuple[str | None, str | None]]) -> str | None:
    # A local suffix, as in 2.13.0+cpu, names a build that only its maker's index has.
    pins = [f"{name}=={then.partition('+')[0]}" for name, (then, _) in libraries.items() if then]
    return shlex.join(["pip", "install", *pins]) if pins else None
