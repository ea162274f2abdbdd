"""Finds a finished run that a job can reuse: one with its hash and its environment."""

import logging
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from mlflow.entities import Run

from duibi.config.software import Software
from duibi.data import Example
from duibi.errors import UserError
from duibi.launch.workspace import Workspace
from duibi.schema.environment import Environment
from duibi.schema.job import Job
from duibi.schema.record import Record, Result, predictions_file, rows_file, write_lines
from duibi.store.faults import DeniedError
from duibi.store.integrity import check_run
from duibi.store.store import DATA, SOURCE, Store
from duibi.store.tracker import Tracker
from duibi.store.weights import is_prunable
from duibi.training import WEIGHTS

log = logging.getLogger(__name__)

_HARDWARE = {"device", "device_name", "precision", "threads", "processes", "compile"}


class Reusable(NamedTuple):
    run: Run
    record: Record
    shown: dict[str, Run]  # the run or a copy of it, by experiment id

    def result(self, store: Store, job: Job) -> Result:
        """The job's result. The run is copied into the job's experiment if it is not there yet."""
        if (experiment := store.use_experiment(job.experiment)) not in self.shown:
            (tracker := Tracker(store, job, source=self.run)).copy(self.run, self.record)
            self.shown[experiment] = tracker.run
        run = self.shown[experiment]
        store.note_reuse(job)
        # Rows as they were cut would not give the unlabelled ones again, nor labels without rows,
        # nor the other folds.
        is_whole = job.dataset.rows["train"] and not (job.dataset.unlabelled or job.dataset.folds)
        if job.settings.data.keep_rows and is_whole and not store.kept_splits(run):
            _keep_rows(store, run, job)
        # The file may have changed only in rows that a cap leaves out.
        if (version := job.dataset.version) and run.data.tags.get(DATA) != version:
            store.client.set_tag(run.info.run_id, DATA, version)
            self.shown[experiment] = store.client.get_run(run.info.run_id)
        workspace = Workspace(store.workspace(job.hash))
        if (kept := workspace.record()) and kept.weights_sha256 == self.record.weights_sha256:
            workspace.clear()  # the store has the same
        return Result.of(job, "reused", self.record.run_id, self.record)


def _keep_rows(store: Store, run: Run, job: Job) -> None:
    """Stores the job's splits with a reused run, which may have read them from other files."""
    with tempfile.TemporaryDirectory() as folder:
        for split, rows in job.dataset.splits.items():
            write_lines(Path(folder, rows_file(split)), map(Example.content, rows))
        store.files(run).add_all(Path(folder))


def find_reusable(
    store: Store,
    job: Job,
    software: Software,
    ask_torch: Callable[[Job], Environment] | None = None,
    quiet: bool = False,
) -> Reusable | None:
    """The finished run that this job can reuse, if there is one.

    Without `ask_torch`, only a run made at the same request is known to have this precision.
    """
    runs = store.finished(job.hash)
    run = next((run for run in runs if SOURCE not in run.data.tags), None)  # the hash's newest
    if run is None:
        return None
    tell = log.debug if ask_torch else log.warning  # a launch asks first, and without torch
    try:
        record = store.record(run)
    except (UserError, DeniedError) as error:
        tell(_fault(job, error))
        return None
    if record.environment.request == job.request:
        environment = software.environment(job, **record.environment.model_dump(include=_HARDWARE))
    elif ask_torch:
        environment, tell = ask_torch(job), tell if quiet else log.warning
    else:
        return None
    then, now = record.environment.essentials(), environment.essentials()
    if changed := [key for key in then | now if then.get(key) != now.get(key)]:
        reasons = "; ".join(_change(key, then.get(key), now.get(key)) for key in changed)
        tell("Training %s again: %s. Older runs are kept", job.settings.model.name, reasons)
        return None
    if any(each not in record.config.watching for each in job.settings.watching):
        tell("Training %s again, for its new logger, profiler or callback", job.settings.model.name)
        return None
    try:
        (files := store.files(run)).require(predictions_file("dev"), predictions_file("test"))
        check_run(files, record, may_lack=[WEIGHTS] if is_prunable(run) else [])
    except (UserError, DeniedError) as error:
        tell(_fault(job, error))
        return None
    copies = (each for each in runs if each.data.tags.get(SOURCE) == run.info.run_id)
    return Reusable(run, record, {each.info.experiment_id: each for each in (*copies, run)})


def _fault(job: Job, error: Exception) -> str:
    """The note that a run is trained again, since its files are lost, damaged or denied."""
    cause = re.split(r"\. (?=[A-Z])", str(error))[0].rstrip(".")  # without its advice
    return f"Training {job.settings.model.name} again. {cause}"


def _change(key: str, then: Any, now: Any) -> str:
    if key == "code":
        return "duibi's code has changed"
    if key.startswith("user_code."):
        return f"{key.removeprefix('user_code.')} has changed"
    return f"{key.removeprefix('libraries.')} was {then} and is now {now}"
