"""`duibi reproduce`: trains a record again, away from the store, and checks what comes out."""

import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from duibi.errors import DivergedError, UserError
from duibi.runs import assemble
from duibi.runs.environment import Software
from duibi.runs.overrides import amend
from duibi.runs.plan import Job, Planner
from duibi.runs.progress import Progress, Watch
from duibi.runs.record import Record
from duibi.runs.settings import Settings
from duibi.runs.store import Store
from duibi.runs.worker import Worker
from duibi.training.hardware import is_present

_MOVABLE = ("data.train", "data.dev", "data.test", "model.pretrained", "runtime.")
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
    path, progress = Path(reference), progress or Progress()
    record = Record.read(path) if path.suffix or path.is_file() else Store.open().record(reference)
    if not trust:
        assemble.refuse_foreign_code(record.config)
    job, worker = _same_job(record, overrides), Worker(Software())
    worker.rehearse(job)
    progress.started(record.name)
    again, error = record.model_copy(update={"environment": worker.environment(job)}), None
    with tempfile.TemporaryDirectory() as folder:
        try:
            again = worker.train(job, record.run_id, Path(folder), Watch(progress.advance))
        except DivergedError as divergence:
            error = f"diverged: {divergence}"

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
    problems, revision = [], record.pretrained.revision if record.pretrained else None
    for settings in _candidates(record, overrides):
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
    config["runtime"] = {
        "device": then.device if is_present(then.device) else "auto",
        "precision": then.precision if then.precision in ("bf16", "fp32") else "auto",
        "threads": then.threads,
    }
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
    if job.hash != record.hash:
        raise UserError(f"The record's config does not give its hash {record.hash[:12]}.")


def _under(prefix: str, changes: dict[str, Any]) -> dict[str, Any]:
    return {key.removeprefix(prefix): v for key, v in changes.items() if key.startswith(prefix)}


def _install_command(libraries: dict[str, tuple[str | None, str | None]]) -> str | None:
    # A local suffix, as in 2.13.0+cpu, names a build that only its maker's index has.
    pins = [f"{name}=={then.partition('+')[0]}" for name, (then, _) in libraries.items() if then]
    return shlex.join(["pip", "install", *pins]) if pins else None
