"""Whether a job's hash has a finished run that was made as this one would be."""

import logging
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from mlflow.entities import Run

from duibi.data import Example
from duibi.errors import UserError
from duibi.runs.config.plan import Job
from duibi.runs.environment import Environment, Software
from duibi.runs.record import Record, Result, rows_file, write_lines
from duibi.runs.tracking.store import DATA, SOURCE, Store
from duibi.runs.tracking.tracker import Tracker

log = logging.getLogger(__name__)

_HARDWARE = {"device", "device_name", "precision", "threads", "processes", "compile"}


class Reusable(NamedTuple):
    run: Run
    record: Record
    shown_in: set[str]  # experiment ids

    def result(self, store: Store, job: Job) -> Result:
        """Also shows the run in the job's experiment."""
        # Rows as they were cut would not give the unlabelled ones again, nor labels without rows,
        # nor the other folds.
        is_whole = job.dataset.rows["train"] and not (job.dataset.unlabelled or job.dataset.folds)
        if job.settings.data.keep_rows and is_whole and not store.kept_splits(self.run):
            self._keep_rows(store, job)
        if (experiment := store.use_experiment(job.experiment)) not in self.shown_in:
            Tracker(store, job, source=self.run).copy(self.run, self.record)
            self.shown_in.add(experiment)
        # The file may have changed only in rows that a cap leaves out.
        if (version := job.dataset.version) and self.run.data.tags.get(DATA) != version:
            store.client.set_tag(store.shown(job.hash, job.experiment).info.run_id, DATA, version)
        return Result.of(job, "reused", self.record.run_id, self.record)

    def _keep_rows(self, store: Store, job: Job) -> None:
        """As cut, since the run may have come to the same rows from other files."""
        with tempfile.TemporaryDirectory() as folder:
            for split, rows in job.dataset.splits.items():
                write_lines(Path(folder, rows_file(split)), map(Example.content, rows))
            store.client.log_artifacts(self.run.info.run_id, folder)


def find_reusable(
    store: Store,
    job: Job,
    software: Software,
    ask_torch: Callable[[Job], Environment] | None = None,
) -> Reusable | None:
    """Without `ask_torch`, only a run made at the same request is known to have this precision."""
    runs = store.finished(job.hash)
    run = next((run for run in runs if SOURCE not in run.data.tags), None)  # the hash's newest
    if run is None:
        return None
    try:
        record = store.record(run)
    except UserError:
        log.warning("Training %s again: its earlier files are gone", job.settings.model.name)
        return None
    if record.environment.request == job.request:
        environment = software.environment(job, **record.environment.model_dump(include=_HARDWARE))
    elif ask_torch:
        environment = ask_torch(job)
    else:
        return None
    then, now = record.environment.essentials(), environment.essentials()
    if changed := [key for key in then | now if then.get(key) != now.get(key)]:
        reasons = "; ".join(_change(key, then.get(key), now.get(key)) for key in changed)
        log.warning("Training %s again: %s. Older runs are kept", job.settings.model.name, reasons)
        return None
    copies = (each for each in runs if each.data.tags.get(SOURCE) == run.info.run_id)
    return Reusable(run, record, {each.info.experiment_id for each in (run, *copies)})


def _change(key: str, then: Any, now: Any) -> str:
    if key == "code":
        return "duibi's code has changed"
    if key.startswith("user_code."):
        return f"{key.removeprefix('user_code.')} has changed"
    return f"{key.removeprefix('libraries.')} was {then} and is now {now}"
