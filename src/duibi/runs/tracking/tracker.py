"""Writes one run to MLflow."""

import os
import shutil
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mlflow.entities import Metric, Param, Run, RunTag

from duibi.digests import digest_data
from duibi.runs.config.plan import Job
from duibi.runs.record import REPORT, Record, leak_note
from duibi.runs.tracking import owners
from duibi.runs.tracking.metric_names import escape_name
from duibi.runs.tracking.store import (
    DATA,
    ENVIRONMENT,
    ERROR,
    FAULTS,
    GROUP,
    HASH,
    HEARTBEAT,
    OWNER,
    PRUNABLE,
    SCORED_ON,
    SOURCE,
    Store,
    local_folder,
)
from duibi.training import ENCODER, MODEL

_CURVES = ("train/", "epoch/")
_LONGEST_PARAM = 6000  # MLflow's limit; config.yaml has the whole value


class Tracker:
    """A run counts once it is FINISHED, which comes after its files and its scores."""

    def __init__(self, store: Store, job: Job, source: Run | None = None) -> None:
        self.client = store.client
        labels = {
            HASH: job.hash,
            GROUP: job.group,
            SCORED_ON: job.scored_on,
            OWNER: owners.this_process(),
            "mlflow.source.name": "duibi",
        }
        if version := job.dataset.version:
            labels[DATA] = version
        if source:
            labels[SOURCE] = source.info.run_id
        elif job.settings.runtime.keep_weights == "best":
            labels[PRUNABLE] = "true"
        experiment = store.use_experiment(job.experiment)
        self.run = self.client.create_run(experiment, tags=labels, run_name=job.name[:250])
        self.run_id: str = self.run.info.run_id
        params = job.settings.params().items()
        self.client.log_batch(
            self.run_id, params=[Param(key, str(value)[:_LONGEST_PARAM]) for key, value in params]
        )
        self._pending: list[Metric] = []

    def record(self, values: dict[str, float], step: int) -> None:
        now = int(time.time() * 1000)
        self._pending.extend(Metric(escape_name(key), v, now, step) for key, v in values.items())

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Sends curves and a heartbeat from a thread, so that no step waits for the store."""

        def report() -> None:
            while not done.wait(owners.HEARTBEAT_SECONDS):
                with suppress(*FAULTS):  # the points are kept for the next try
                    self._flush([RunTag(HEARTBEAT, str(time.time()))])

        done, thread = threading.Event(), threading.Thread(target=report, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
        thread.join()

    def finish(self, record: Record) -> None:
        facts = {f"cost/{name}": float(value) for name, value in record.cost if value is not None}
        facts |= {f"rows/{split}": count for split, count in record.rows.items()}
        if record.seen:
            facts["rows/test_unseen"] = record.rows["test"] - sum(record.seen.values())
        self.record(record.metrics | facts | {"best_epoch": record.training.best_epoch}, step=0)
        environment = record.environment
        labels = {
            ENVIRONMENT: digest_data(environment.essentials())[:12],
            "duibi.device": environment.device_name,
            "duibi.precision": environment.precision,
            "duibi.replayed": "true" if record.training.replayed else None,
            "duibi.weights_sha256": record.weights_sha256,
            "mlflow.source.git.commit": environment.git_commit,
            "mlflow.note.content": leak_note(record),  # shown above the run's scores
        }
        self._flush(RunTag(key, value) for key, value in labels.items() if value)
        self.client.set_terminated(self.run_id, "FINISHED")

    def fail(self, reason: str) -> None:
        self._flush([RunTag(ERROR, reason[:2000])])
        self.client.set_terminated(self.run_id, "FAILED")

    def withdraw(self) -> None:
        self.client.set_terminated(self.run_id, "KILLED")
        self.client.delete_run(self.run_id)

    def copy(self, source: Run, record: Record) -> None:
        """Shows a finished run here too: all but its model, and the report on other runs."""
        source_id = source.info.run_id
        for key in source.data.metrics:
            if key.startswith(_CURVES):
                self._pending += self.client.get_metric_history(source_id, key)
        with tempfile.TemporaryDirectory() as folder:
            for file in self.client.list_artifacts(source_id):
                if file.path not in (MODEL, ENCODER, REPORT):
                    self.client.download_artifacts(source_id, file.path, folder)
            self.publish(Path(folder))
        self.finish(record)

    def publish(self, folder: Path) -> None:
        """Stores the files in `folder`, and may take them away."""
        if (home := local_folder(self.run)) is None:
            self.client.log_artifacts(self.run_id, str(folder))
            return
        for path in filter(Path.is_file, folder.rglob("*")):
            with path.open("ab") as file:
                os.fsync(file.fileno())  # a power cut must not empty a finished run's files
        home.mkdir(parents=True, exist_ok=True)
        for path in list(folder.iterdir()):
            shutil.move(path, home / path.name)  # a rename, on one disk

    def _flush(self, labels: Iterable[RunTag]) -> None:
        sent = self._pending[:]
        self.client.log_batch(self.run_id, metrics=sent, tags=list(labels))
        del self._pending[: len(sent)]
