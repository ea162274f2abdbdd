"""`duibi reproduce`: trains a record again, away from the store, and checks what comes out."""

import logging
import shlex
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from mlflow.entities import Run

from duibi.config import instantiate
from duibi.config.overrides import amend, quote_text, spell
from duibi.config.software import Software
from duibi.config.user_code import project_on_path
from duibi.data import DataSettings
from duibi.data.settings import SPLITS
from duibi.data.task_specs import SETTING_OWNERS
from duibi.digests import digest_data
from duibi.errors import UserError, failure_reason
from duibi.launch.progress import Progress, Watch
from duibi.launch.session import TrainingSession
from duibi.planning.planner import Planner
from duibi.schema.job import Job
from duibi.schema.record import UNSEEN, Record, rows_file
from duibi.schema.settings import FILE_KEYS, Settings, paths_in, split_override
from duibi.schema.source_run import teacher_digest
from duibi.store.faults import DeniedError
from duibi.store.integrity import repair
from duibi.store.store import SOURCE, Store
from duibi.store.weights import keep_weights
from duibi.training import ENCODER
from duibi.training.hardware import is_present

log = logging.getLogger(__name__)

_MOVABLE = (
    *(f"data.{key}" for key in (*SPLITS, "sheet", "text", "label", "target", "group", "time")),
    *("data.encoding", "data.offsets", "data.multi_label"),
    *FILE_KEYS,
    *("model.pretrained", "teacher", "runtime."),
)
# Which test rows count as seen is no result of the training, and a later duibi may find more.
_NO_DRIFT = ("environment.request", "environment.git_commit", f"metrics.{UNSEEN}")


@dataclass(frozen=True)
class Reproduction:
    """The outcome of training a run again.

    `drift` and `score_changes` map a name to its recorded value and its value now.
    """

    hash: str
    match: bool
    drift: dict[str, tuple[Any, Any]]
    score_changes: dict[str, tuple[float, float]]
    weights_sha256: str | None
    install: str | None  # the command that brings back the recorded libraries
    error: str | None = None


def reproduce_run(
    reference: str, overrides: Sequence[str], trust: bool, progress: Progress | None = None
) -> Reproduction:
    with ExitStack() as exits:
        if Path(reference).suffix or Path(reference).is_file():
            store, record = None, Record.read(Path(reference))
        else:
            record = (store := Store.open()).record(reference)
        exits.enter_context(project_on_path())
        chain = _Chain(store, trust, progress or Progress(), exits)
        return chain.retrain(record, list(overrides))[0]


@dataclass(frozen=True)
class _Chain:
    """Trains a run again, after the runs that it started from or learnt from."""

    store: Store | None
    trust: bool
    progress: Progress
    exits: ExitStack

    def retrain(self, record: Record, overrides: list[str]) -> tuple[Reproduction, Path]:
        """Trains a record again, and returns the outcome and the folder of the new files."""
        if not self.trust:
            instantiate.refuse_foreign_code(record.config)
        earlier = {"model.pretrained": record.pretrained and record.pretrained.run}
        earlier["teacher"] = record.teacher
        given, chained = {split_override(each)[0] for each in overrides}, set()
        for key, parent in ((k, run) for k, run in earlier.items() if run and k not in given):
            role = "teacher" if key == "teacher" else "pre-training"
            log.info("First its %s, %s", role, parent.hash[:8])
            first, folder = self.retrain(parent, _inherited(overrides, record, parent))
            if first.error:
                return replace(first, hash=record.hash, error=f"{role}: {first.error}"), folder
            log.info("The %s %s", role, "matches" if first.match else "gives other weights")
            place = folder if key == "teacher" else folder / ENCODER
            overrides = [*overrides, f"{key}={quote_text(str(place))}"]
            chained.add(key)
        record, run, rows = self._with_kept_rows(record)
        job = _same_job(record, rows + overrides, chained)
        (session := self.exits.enter_context(closing(TrainingSession(Software())))).check(job)
        folder = Path(self.exits.enter_context(tempfile.TemporaryDirectory()))
        self.progress.started(record.hash, record.name, record.config.model.name)
        try:
            watch = Watch(partial(self.progress.advance, record.hash))
            again, error = session.train(job, watch)(folder, record.run_id), None
        except Exception as fault:
            log.debug("%s failed", record.name, exc_info=True)
            again = record.model_copy(update={"environment": session.environment(job)})
            error = failure_reason(fault)
        same = not error and again.weights_sha256 == record.weights_sha256
        if same and self.store and run:
            _repair(self.store, run, record, folder)
        return _judge(record, again, error), folder

    def _with_kept_rows(self, record: Record) -> tuple[Record, Run | None, list[str]]:
        """The stored run, if any, and overrides that name the rows that it or a copy has kept."""
        if not (store := self.store):
            return record, None, []
        runs = store.runs(f"run_id = '{record.run_id}'")
        original = runs[0] if runs else None
        for run in [*runs, *store.runs(f"tags.`{SOURCE}` = '{record.run_id}'")]:
            with suppress(DeniedError):
                if kept := store.kept_splits(run):
                    files = [
                        self.exits.enter_context(store.artifact(run, rows_file(s))) for s in kept
                    ]
                    rows = [f"data.{s}={file}" for s, file in zip(kept, files, strict=True)]
                    is_cut = not record.config.data.keep_rows
                    return _with_cut_rows(record) if is_cut else record, original, rows
        return record, original, []


def _repair(store: Store, run: Run, record: Record, folder: Path) -> None:
    """Gives a stored run the files that it has lost, or that were damaged, from `folder`."""
    try:
        if repaired := repair(store.files(run), record, folder):
            keep_weights(store, run)
            log.info("The run has its %s again", ", ".join(repaired))
    except DeniedError as error:
        log.warning("The stored run stays as it is. %s", error)


def _inherited(overrides: Sequence[str], record: Record, parent: Record) -> list[str]:
    """The overrides that also apply to the parent run, since it names the same input."""
    ours, theirs = record.config.params(), parent.config.params()
    keys = ((each, split_override(each)[0]) for each in overrides)
    return [each for each, key in keys if ours.get(key) == theirs.get(key)]


def _with_cut_rows(record: Record) -> Record:
    """The record, set to read the splits that a later launch stored when it reused the run."""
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
    changes = {k: v for k, v in record.differences(again).items() if not k.startswith(_NO_DRIFT)}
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


def _same_job(record: Record, overrides: Sequence[str], chained: set[str]) -> Job:
    """The recorded job. Its inputs are sought where the config names them, then where they were."""
    # A mirror may serve a model's newest revision only, which will do if its files are the same.
    revisions = dict.fromkeys([record.pretrained.revision if record.pretrained else None, None])
    problems = []
    for settings, revision in product(_candidates(record, overrides), revisions):
        try:
            job = Planner().plan(settings, revision=revision)
            _check_same(job, record, chained)
        except UserError as problem:
            problems.append(problem)
        else:
            return job
    raise UserError(
        f"{problems[0]} If an input has moved, give its place: "
        "duibi reproduce RUN data.train=FILE (or whichever key names it)."
    )


def _candidates(record: Record, overrides: Sequence[str]) -> list[Settings]:
    then, config = record.environment, record.config.unwatched().model_dump()
    # A linear model has no choice of device, and its teacher has.
    chooser = record.teacher if record.teacher and then.precision == "fp64" else record
    device = chooser.environment.device.partition(":")[0]
    can_share = device == "cpu" or is_present(f"{device}:{then.processes - 1}")
    config["runtime"] = {
        "devices": device if device != "cuda" and is_present(device) else "auto",
        "precision": "auto" if then.precision == "fp64" else then.precision,
        "compile": then.compile,
        "threads": then.threads,
        "processes": then.processes if can_share else 1,
    }
    if record.config.data.keep_rows:  # kept rows have columns of their own
        if record.config.data.spec.reads_corpus and record.config.data.target is not None:
            config["data"]["read_as"] = SETTING_OWNERS["target"].name
        if "dev/micro_f1" in record.metrics:  # several labels to a row, so an empty list is a row
            config["data"]["label_separator"] = ","
        config["data"] |= dict.fromkeys(
            ["text", "text_pair", "label", "target", "options", "header", "encoding", "offsets"]
        )
        config["data"] |= {key: key for key in ("group", "time") if config["data"][key] is not None}
    absolute: dict[str, Any] = {f"data.{s}": place.path for s, place in record.splits.items()}
    absolute |= {"model.pretrained": record.pretrained and record.pretrained.path, **record.places}
    named = record.config.params()
    moved = {key: path for key, path in absolute.items() if path and _exist(path)}
    found_here = {key for key in moved if _exist(named[key])}

    candidates = []
    for kept in (found_here, set()):
        places = [f"{key}={spell(path)}" for key, path in moved.items() if key not in kept]
        settings = Settings.checked(amend(config, [*places, *overrides], _MOVABLE))
        if settings not in candidates:
            candidates.append(settings)
    return candidates


def _exist(named: object) -> bool:
    return all(map(Path.exists, paths_in(named)))


def _check_same(job: Job, record: Record, chained: set[str]) -> None:
    files = job.settings.data.files
    changed = [s for s, digest in job.dataset.digests.items() if digest != record.splits[s].digest]
    if changed:
        split = next((split for split in changed if split in files), "train")
        source = f"data.{split}={files[split]}" if split in files else f"data={job.dataset.name}"
        raise UserError(f"{source} does not hold the rows that this run used.")
    then = record.pretrained and record.pretrained.digest
    if job.checkpoint and job.checkpoint.digest != then and "model.pretrained" not in chained:
        name = job.settings.model.pretrained
        raise UserError(f"model.pretrained={name} does not hold the files that this run used.")
    teacher = record.teacher and teacher_digest(record.teacher.model_dump())
    if job.teacher and job.teacher.digest != teacher and "teacher" not in chained:
        raise UserError(f"teacher={job.settings.teacher} is not the run that taught this one.")
    others = {
        "documents": job.dataset.documents,
        "unlabelled": job.dataset.unlabelled,
        "vectors": job.vectors,
    }
    lists = [*job.word_lists, *(name for name, used in others.items() if used)]
    is_same = digest_data(job.identity | {"pretrained": then, "teacher": teacher}) == record.hash
    if not is_same and lists:
        raise UserError(f"The {' or '.join(lists)} file has changed since this run.")
    if not is_same:
        raise UserError(f"The record's config does not give its hash {record.hash[:12]}.")


def _under(prefix: str, changes: dict[str, Any]) -> dict[str, Any]:
    return {key.removeprefix(prefix): v for key, v in changes.items() if key.startswith(prefix)}


def _install_command(libraries: dict[str, tuple[str | None, str | None]]) -> str | None:
    # A local suffix, as in 2.13.0+cpu, names a build that only its maker's index has.
    pins = [f"{name}=={then.partition('+')[0]}" for name, (then, _) in libraries.items() if then]
    return shlex.join(["pip", "install", *pins]) if pins else None
