"""Finds things in the MLflow store, which is the only database of runs."""

import json
import re
import sqlite3
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

import requests
from mlflow import MlflowClient
from mlflow.entities import Experiment, Run
from mlflow.exceptions import MlflowException
from mlflow.utils.file_utils import local_file_uri_to_path
from sqlalchemy.exc import SQLAlchemyError

from duibi.data.settings import SPLITS
from duibi.errors import UserError, first_line, suggest
from duibi.runs.config.plan import Job
from duibi.runs.record import RECORD, Record, rows_file
from duibi.runs.tracking import database

HASH, GROUP, SCORED_ON = "duibi.hash", "duibi.group", "duibi.scored_on"
ENVIRONMENT, ERROR = "duibi.environment", "duibi.error"
OWNER, HEARTBEAT = "duibi.owner", "duibi.heartbeat"
PRUNABLE = "duibi.keep_weights_if_best"
SOURCE = "duibi.source_run"  # marks a copy that shows another experiment's run
DATA = "duibi.data"  # a digest of the rows that were read, in whatever order
VARIANTS = "duibi.variants"
REFERENCE = "duibi.reference"  # an experiment's tag
_KNOCK_SECONDS = 15
_LAST_USED = "duibi.last_used"
DISK_FULL = re.compile("disk is full|No space left|not enough space|quota exceeded")
FAULTS = (MlflowException, SQLAlchemyError, sqlite3.Error, OSError)


class Store:
    def __init__(self, uri: str) -> None:
        self.uri, self.path = uri, database.sqlite_path(uri)
        self.client = MlflowClient(uri)
        self._experiment_ids: dict[str, str] = {}

    @classmethod
    def exists(cls) -> bool:
        path = database.sqlite_path(database.tracking_uri())
        return path is None or path.exists()

    @classmethod
    def open(cls, create: bool = False) -> Self:
        uri = database.tracking_uri()
        path = database.sqlite_path(uri)
        if not (create or cls.exists()):
            raise UserError(
                f"There are no runs here: {path} does not exist. "
                "Train first, go to the project's folder, or set MLFLOW_TRACKING_URI."
            )
        try:
            if path and not path.exists():
                database.create(path)
            if path:
                database.follow_move(path)
            if uri.startswith("http"):  # MLflow's client would retry for minutes
                _knock(uri)
            store = cls(uri)
            store.client.search_experiments(max_results=1)
        except FAULTS as error:
            raise UserError(
                f"{describe_fault(error)} Mend that, or set MLFLOW_TRACKING_URI to another store."
            ) from error
        return store

    def workspace(self, config_hash: str) -> Path:
        """For a run's checkpoint, and its files until they are whole. Beside them, if local."""
        return database.artifact_root(self.path) / "unfinished" / config_hash

    def use_experiment(self, name: str) -> str:
        """Its id. The experiment is made if need be, and becomes the latest."""
        if name not in self._experiment_ids:
            try:
                self._experiment_ids[name] = self._active_experiment(name)
            except MlflowException:  # another process made it first
                self._experiment_ids[name] = self._active_experiment(name)
            self.client.set_experiment_tag(self._experiment_ids[name], _LAST_USED, time.time())
        return self._experiment_ids[name]

    def experiment(self, name: str | None = None) -> Experiment:
        experiments = {each.name: each for each in self._experiments() if _LAST_USED in each.tags}
        if not experiments:
            raise UserError("The store has no experiments yet. Run duibi train first.")
        if name is None:
            return max(experiments.values(), key=lambda each: float(each.tags[_LAST_USED]))
        if name not in experiments:
            raise UserError(f"There is no experiment {name}. {suggest(name, experiments)}")
        return experiments[name]

    def runs(self, condition: str, experiment_id: str | None = None) -> list[Run]:
        """Newest first."""
        ids = [experiment_id] if experiment_id else [e.experiment_id for e in self._experiments()]
        search = partial(self.client.search_runs, ids, condition, order_by=["end_time DESC"])
        return list(_pages(search)) if ids else []

    def finished(self, config_hash: str) -> list[Run]:
        return self.runs(f"tags.`{HASH}` = '{config_hash}' AND status = 'FINISHED'")

    def shown(self, config_hash: str, experiment: str) -> Run:
        """The newest finished run of a hash that is known to be in `experiment`."""
        here = self.use_experiment(experiment)
        return next(run for run in self.finished(config_hash) if run.info.experiment_id == here)

    def find(self, reference: str) -> Run:
        """The run with this MLflow id, or the newest finished one of this hash or prefix."""
        if not re.fullmatch(r"[0-9a-f]{1,64}", prefix := reference.strip().lower()):
            raise UserError(f"{reference} is not a hash, run id or file. duibi compare lists runs.")
        runs = self.runs(f"tags.`{HASH}` LIKE '{prefix}%'")
        runs = runs or self.runs(f"run_id = '{prefix}' AND tags.`{HASH}` != ''")
        if not runs:
            raise UserError(
                f"No run has the hash or id {reference}. duibi compare --all lists them."
            )
        if len(hashes := sorted({run.data.tags[HASH][: len(prefix) + 8] for run in runs})) > 1:
            raise UserError(
                f"{reference} could be {len(hashes)} runs: {', '.join(hashes[:8])}. "
                "Give more of the hash."
            )
        finished = [run for run in runs if run.info.status == "FINISHED"]
        if not finished:
            reason = runs[0].data.tags.get(ERROR, runs[0].info.status.lower()).rstrip(".")
            raise UserError(f"The run {reference} did not finish: {reason}. Train it again.")
        return self.original(next((r for r in finished if SOURCE not in r.data.tags), finished[0]))

    def original(self, run: Run) -> Run:
        return self.client.get_run(run.data.tags[SOURCE]) if SOURCE in run.data.tags else run

    def record(self, run: Run | str) -> Record:
        with self.artifact(self.find(run) if isinstance(run, str) else run, RECORD) as path:
            return Record.read(path)

    def kept_splits(self, run: Run) -> list[str]:
        """Those whose rows are stored with the run."""
        files = {file.path for file in self.client.list_artifacts(run.info.run_id)}
        return [split for split in SPLITS if rows_file(split) in files]

    @contextmanager
    def artifact(self, run: Run, name: str) -> Iterator[Path]:
        """Read where it lies if that is on this machine, otherwise from a temporary copy."""
        uri, local = run.info.artifact_uri, local_folder(run)
        # Windows cannot delete weights that are still mapped.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            try:
                if local:
                    path = (local / name).resolve(strict=True)
                else:
                    path = Path(self.client.download_artifacts(run.info.run_id, name, scratch))
            except (MlflowException, OSError) as error:
                raise UserError(
                    f"The run {run.data.tags[HASH][:12]} has lost its {name}, which was in {uri}. "
                    "Keep mlruns beside mlflow.db, or delete the run and train it again."
                ) from error
            yield path

    def name_variants(self, run: Run, job: Job) -> Run:
        """Notes which rows of the comparison a study wants this run in, for `compare` to follow."""
        names = json.dumps(job.variants or [job.settings.model.name], ensure_ascii=False)
        if run.data.tags.get(VARIANTS, None if job.variants else names) == names:
            return run
        self.client.set_tag(run.info.run_id, VARIANTS, names)
        return self.client.get_run(run.info.run_id)

    def _experiments(self) -> list[Experiment]:
        return list(_pages(self.client.search_experiments))

    def _active_experiment(self, name: str) -> str:
        experiment = self.client.get_experiment_by_name(name)
        if experiment and experiment.lifecycle_stage == "active":
            return str(experiment.experiment_id)
        if experiment:  # a deleted one keeps its name, and only an active one can be renamed
            old = experiment.experiment_id
            self.client.restore_experiment(old)
            self.client.rename_experiment(old, f"{name} (deleted, {old})")
            self.client.delete_experiment(old)
        place = None
        if self.path:
            folder = database.artifact_root(self.path) / uuid.uuid4().hex[:12]
            folder.mkdir(parents=True)  # now, since follow_move knows a moved project by it
            place = folder.as_uri()
        kind = {"mlflow.experimentKind": "custom_model_development"}  # not the GenAI pages
        return self.client.create_experiment(name, place, kind)


def local_folder(run: Run) -> Path | None:
    uri = run.info.artifact_uri
    is_local = uri.startswith("file:") or Path(uri).is_absolute()
    return Path(local_file_uri_to_path(uri)) if is_local else None


def describe_fault(error: BaseException) -> str:
    said, uri = first_line(error), database.tracking_uri()
    if DISK_FULL.search(said):
        said = "the disk is full"
    elif isinstance(error, requests.ConnectionError | requests.Timeout) or "Max retries" in said:
        said = "its server does not answer"
    message = f"The MLflow store {database.sqlite_path(uri) or uri} cannot be used: {said[:300]}."
    return re.sub(r"//[^/\s]+@", "//", message)  # an address may hold a password


def _knock(uri: str) -> None:
    with suppress(requests.exceptions.SSLError):  # certificates are for MLflow's client to judge
        requests.head(f"{uri.rstrip('/')}/health", timeout=_KNOCK_SECONDS)


def _pages(search: Callable[..., Any]) -> Iterator[Any]:
    page = search()
    yield from page
    while page.token:
        page = search(page_token=page.token)
        yield from page
