"""Writes one run to MLflow."""

import shutil
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mlflow.entities import Metric, Param, Run, RunTag

from duibi.digests import digest_data
from duibi.errors import StoreError
from duibi.schema.job import Job
from duibi.schema.record import REPORT, Record, leak_note
from duibi.store import owners
from duibi.store.metric_names import escape_name
from duibi.store.store import (
    DATA,
    ENVIRONMENT,
    ERROR,
    GROUP,
    HASH,
    HEARTBEAT,
    OWNER,
    PRUNABLE,
    SCORED_ON,
    SOURCE,
    Store,
)
from duibi.training import ENCODER, MODEL

_FINAL = ("dev/", "test/", "test_unseen/", "cost/", "rows/", "best_epoch")  # all else is a curve
_LONGEST_PARAM = 6000  # MLflow's limit; config.yaml has the whole value

type Curves = list[tuple[dict[str, float], int]]  # values by name, and their step


class Tracker:
    """Logs one run to MLflow. The run becomes FINISHED only after its files and its scores."""

    def __init__(self, store: Store, job: Job, source: Run | None = None) -> None:
        self.store, self.client = store, store.client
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
        self.files = store.files(self.run)
        self.curves: Curves = []
        self._pending: list[Metric] = []
        params = [Param(k, str(v)[:_LONGEST_PARAM]) for k, v in job.settings.params().items()]
        try:
            self.client.log_batch(self.run_id, params=params)
        except StoreError:
            owners.given_up.add(self.run_id)
            raise

    def record(self, values: dict[str, float], step: int) -> None:
        self.curves.append((dict(values), step))
        now = int(time.time() * 1000)
        self._pending.extend(Metric(escape_name(key), v, now, step) for key, v in values.items())

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Sends curves and a heartbeat from a thread, so that no step waits for the store."""

        def report() -> None:
            while not done.wait(owners.HEARTBEAT_SECONDS):
                with suppress(StoreError):  # the points are kept for the next try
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
        """Copies a finished run into this one, without its model and its report."""
        source_id = source.info.run_id
        for key in source.data.metrics:
            if not key.startswith(_FINAL):
                self._pending += self.client.get_metric_history(source_id, key)
        files = self.store.files(source)
        with tempfile.TemporaryDirectory() as folder:
            for name in files.names() - {MODEL, ENCODER, REPORT}:
                with files.open(name) as path:
                    if path.is_file():
                        shutil.copy(path, folder)
            self.files.add_all(Path(folder))
        self.finish(record)

    def _flush(self, labels: Iterable[RunTag]) -> None:
        sent = self._pending[:]
        self.client.log_batch(self.run_id, metrics=sent, tags=list(labels))
        del self._pending[: len(sent)]
