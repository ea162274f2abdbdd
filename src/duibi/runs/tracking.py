"""Writes one run to MLflow."""

import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from mlflow.entities import Metric, Param, Run, RunTag

from duibi.digests import digest_data
from duibi.runs.metric_names import escape_name
from duibi.runs.plan import Job
from duibi.runs.record import Record
from duibi.runs.saved_model import MODEL
from duibi.runs.store import ENVIRONMENT, ERROR, GROUP, HASH, SCORED_ON, SOURCE, Store

_FLUSH_SECONDS = 5
_CURVES = ("train/", "epoch/")
_LONGEST_PARAM = 6000  # MLflow's limit; config.yaml has the whole value


class Tracker:
    """Curve points go out in batches. Scores are written last, so a failed run has none."""

    def __init__(self, store: Store, job: Job, source: Run | None = None) -> None:
        self.store, self.client = store, store.client
        tags = {HASH: job.hash, GROUP: job.group, SCORED_ON: job.scored_on}
        tags |= {"mlflow.source.name": "duibi"} | ({SOURCE: source.info.run_id} if source else {})
        run = self.client.create_run(
            store.use_experiment(job.experiment), tags=tags, run_name=job.name[:250]
        )
        self.run_id: str = run.info.run_id
        params = job.settings.params().items()
        self.client.log_batch(
            self.run_id, params=[Param(key, str(value)[:_LONGEST_PARAM]) for key, value in params]
        )
        self._pending: list[Metric] = []
        self._flushed = time.monotonic()

    def record(self, values: dict[str, float], step: int) -> None:
        now = int(time.time() * 1000)
        self._pending += [Metric(escape_name(key), v, now, step) for key, v in values.items()]
        if time.monotonic() - self._flushed > _FLUSH_SECONDS:
            self._flush()

    def finish(self, record: Record, folder: Path) -> None:
        self.client.log_artifacts(self.run_id, str(folder))
        facts = {f"cost/{name}": value for name, value in record.cost}
        facts |= {f"rows/{split}": count for split, count in record.rows.items()}
        facts |= {"best_epoch": record.training.best_epoch}
        self.record(record.metrics | facts, step=0)
        environment = record.environment
        tags = {
            ENVIRONMENT: digest_data(environment.essentials())[:12],
            "duibi.device": environment.device_name,
            "duibi.precision": environment.precision,
            "duibi.weights_sha256": record.weights_sha256,
            "mlflow.source.git.commit": environment.git_commit,
        }
        self._flush(RunTag(key, value) for key, value in tags.items() if value)
        self.client.set_terminated(self.run_id, "FINISHED")

    def fail(self, reason: str, status: str = "FAILED") -> None:
        self._pending = [metric for metric in self._pending if metric.key.startswith(_CURVES)]
        self._flush([RunTag(ERROR, reason[:2000])])
        self.client.set_terminated(self.run_id, status)

    def copy(self, source: Run, record: Record) -> None:
        """Shows a finished run here too: everything but its weights, which stay where they are."""
        source_id = source.info.run_id
        for key in source.data.metrics:
            if key.startswith(_CURVES):
                self._pending += self.client.get_metric_history(source_id, key)
        with tempfile.TemporaryDirectory() as folder:
            for file in self.client.list_artifacts(source_id):
                if file.path != MODEL:
                    self.client.download_artifacts(source_id, file.path, folder)
            self.finish(record, Path(folder))

    def _flush(self, tags: Iterable[RunTag] = ()) -> None:
        pending, self._pending, self._flushed = self._pending, [], time.monotonic()
        self.client.log_batch(self.run_id, metrics=pending, tags=list(tags))
