"""Finds things in the MLflow store, which is the only database of runs."""

import getpass
import json
import re
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import requests
from mlflow.entities import Experiment, Run
from mlflow.utils.credentials import read_mlflow_creds

from duibi.data.settings import SPLITS
from duibi.digests import digest_data
from duibi.errors import StoreError, UserError, suggest
from duibi.schema.job import Job
from duibi.schema.record import RECORD, Record, rows_file
from duibi.store import database
from duibi.store.artifact_store import Artifacts
from duibi.store.faults import DeniedError, NotFoundError, guarded_client, store_errors

HASH, GROUP, SCORED_ON = "duibi.hash", "duibi.group", "duibi.scored_on"
ENVIRONMENT, ERROR = "duibi.environment", "duibi.error"
OWNER, HEARTBEAT = "duibi.owner", "duibi.heartbeat"
PRUNABLE = "duibi.keep_weights_if_best"
SOURCE = "duibi.source_run"  # marks a copy that shows another experiment's run
DATA = "duibi.data"  # a digest of the rows that were read, in whatever order
VARIANTS = "duibi.variants"
REFERENCE = "duibi.reference"  # an experiment's tag
_KNOCK_SECONDS = 15
_LAST_USED, _LAST_REUSED = "duibi.last_used", "duibi.last_reused"


class Store:
    """The MLflow tracking store.

    Any fault of MLflow or of its storage is raised as a StoreError.
    """

    def __init__(self, uri: str) -> None:
        self.uri, self.path = uri, database.sqlite_path(uri)
        self._moves = database.follow_move(self.path) if self.path else {}
        self.client = guarded_client(uri)
        self._experiment_ids: dict[str, str] = {}
        self._reused: object = None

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
            with store_errors():
                if path and not path.exists():
                    database.create(path)
                if uri.startswith("http"):  # MLflow's client would retry for minutes
                    _knock(uri)
                store = cls(uri)
            store.client.search_experiments(max_results=1)
        except StoreError as error:
            raise UserError(
                f"{error} Mend that, or set MLFLOW_TRACKING_URI to another store."
            ) from error
        return store

    def workspace(self, config_hash: str) -> Path:
        """The folder for a run's checkpoint, and for its files until they are complete."""
        return database.artifact_root(self.path) / "unfinished" / config_hash

    def use_experiment(self, name: str) -> str:
        """The experiment's id. It is created if need be, and marked as the one used last."""
        if name not in self._experiment_ids:
            try:
                experiment_id = self._active_experiment(name)
                for key in self._last_used:
                    self.client.set_experiment_tag(experiment_id, key, time.time())
            except DeniedError as error:
                advice = (
                    "Work in a copy that you can write to."
                    if self.path
                    else "Ask its owner for access, or give another with name=NAME."
                )
                raise UserError(f"No run can be added to {name}. {error} {advice}") from error
            self._experiment_ids[name] = experiment_id
        return self._experiment_ids[name]

    def experiment(self, name: str | None = None) -> Experiment:
        """The named experiment; by default the one that this user used last, or else anyone."""
        experiments = {each.name: each for each in self._experiments() if _LAST_USED in each.tags}
        if not experiments:
            raise UserError("The store has no experiments yet. Run duibi train first.")
        if name is None:
            keys = self._last_used
            return max(experiments.values(), key=lambda e: [float(e.tags.get(k, 0)) for k in keys])
        if name not in experiments:
            raise UserError(f"There is no experiment {name}. {suggest(name, experiments)}")
        return experiments[name]

    def note_reuse(self, job: Job) -> None:
        """Tags the experiment with the hash that was just reused.

        A launch that trains nothing still says which version of the data is the present one.
        """
        if self._reused != (data := (job.experiment, job.scored_on, job.dataset.version)):
            self._reused, note = data, f"{time.time()} {job.hash}"
            self.client.set_experiment_tag(self.use_experiment(job.experiment), _LAST_REUSED, note)

    def runs(self, condition: str, experiment_id: str | None = None) -> list[Run]:
        """The runs that match an MLflow filter, newest first."""
        ids = [experiment_id] if experiment_id else [e.experiment_id for e in self._experiments()]
        search = partial(self.client.search_runs, ids, condition, order_by=["end_time DESC"])
        return list(_pages(search)) if ids else []

    def finished(self, config_hash: str) -> list[Run]:
        return self.runs(f"tags.`{HASH}` = '{config_hash}' AND status = 'FINISHED'")

    def shown(self, config_hash: str, experiment: str) -> Run:
        """The newest finished run of a hash that is known to be in `experiment`."""
        here = self.use_experiment(experiment)
        for run in self.finished(config_hash):
            if run.info.experiment_id == here:
                return run
        raise NotFoundError(f"The run {config_hash[:12]} was deleted from {experiment} meanwhile.")

    def find(self, reference: str) -> Run:
        """The run with this MLflow id, or the newest finished one of this hash or prefix."""
        if not re.fullmatch(r"[0-9a-f]{1,64}", prefix := reference.strip().lower()):
            raise UserError(f"{reference} is not a hash, run id or file. duibi compare lists runs.")
        runs = self.runs(f"tags.`{HASH}` LIKE '{prefix}%'")
        runs = runs or self.runs(f"run_id = '{prefix}' AND tags.`{HASH}` != ''")
        runs = runs or self.runs(f"tags.`{SOURCE}` = '{prefix}'")  # the copies of a deleted run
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
        """The run that a copy shows; or the copy, if that run is gone or closed to this user."""
        if SOURCE in run.data.tags:
            with suppress(NotFoundError, DeniedError):
                return self.client.get_run(run.data.tags[SOURCE])
        return run

    def record(self, run: Run | str) -> Record:
        with self.artifact(self.find(run) if isinstance(run, str) else run, RECORD) as path:
            return Record.read(path)

    def kept_splits(self, run: Run) -> list[str]:
        """The splits whose rows are stored with the run."""
        files = self.files(run).names()
        return [split for split in SPLITS if rows_file(split) in files]

    def files(self, run: Run) -> Artifacts:
        uri, advice = run.info.artifact_uri, "Train it again."
        if (place := uri.rsplit("/", 2)[0]) in self._moves:
            uri = self._moves[place] + uri.removeprefix(place)
        if SOURCE in run.data.tags:
            advice = f"It is a copy of a run that may have been deleted. {advice}"
        elif self.path:
            advice = "Keep mlruns beside mlflow.db, or train it again."
        return Artifacts(uri, run.data.tags[HASH], self.uri, advice)

    def artifact(self, run: Run, name: str) -> AbstractContextManager[Path]:
        return self.files(run).open(name)

    def name_variants(self, run: Run, job: Job) -> Run:
        """Notes which rows of the comparison a study wants this run in, for `compare` to follow."""
        names = json.dumps(job.variants or [job.settings.model.name], ensure_ascii=False)
        if run.data.tags.get(VARIANTS, None if job.variants else names) == names:
            return run
        self.client.set_tag(run.info.run_id, VARIANTS, names)
        return self.client.get_run(run.info.run_id)

    @cached_property
    def _last_used(self) -> list[str]:
        """The tags that say when an experiment was used: on a server, first by this user."""
        if self.path:
            return [_LAST_USED]
        user = read_mlflow_creds().username or urlsplit(self.uri).username
        with suppress(OSError):  # a container's user may have no name
            user = user or getpass.getuser()
        return [f"{_LAST_USED}.{digest_data(user)[:12]}", _LAST_USED]

    def _experiments(self) -> list[Experiment]:
        return list(_pages(self.client.search_experiments))

    def _active_experiment(self, name: str) -> str:
        with suppress(StoreError):  # another process may be making it too
            return self._found_or_made(name)
        return self._found_or_made(name)

    @store_errors()
    def _found_or_made(self, name: str) -> str:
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


def reused_since(experiment: Experiment, run: Run) -> str | None:
    """The hash that a launch last reused, if it did so after this run had ended."""
    when, _, config_hash = experiment.tags.get(_LAST_REUSED, "0").partition(" ")
    return config_hash if 1000 * float(when) > run.info.end_time else None


def _knock(uri: str) -> None:
    with suppress(requests.exceptions.SSLError):  # certificates are for MLflow's client to judge
        requests.head(f"{uri.rstrip('/')}/health", timeout=_KNOCK_SECONDS)


def _pages(search: Callable[..., Any]) -> Iterator[Any]:
    page = search()
    yield from page
    while page.token:
        page = search(page_token=page.token)
        yield from page
