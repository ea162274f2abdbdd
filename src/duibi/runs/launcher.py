"""Reuses or trains each of a list of jobs, one after the other."""

import logging
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from mlflow.entities import Run

from duibi.errors import DivergedError, UserError
from duibi.runs.environment import Environment, Software, request_digest
from duibi.runs.plan import Job
from duibi.runs.progress import Progress, Watch
from duibi.runs.record import Record, Result
from duibi.runs.store import SOURCE, Store
from duibi.runs.tracking import Tracker

if TYPE_CHECKING:
    from duibi.runs.worker import Worker

log = logging.getLogger(__name__)


class Reusable(NamedTuple):
    run: Run
    record: Record
    shown_in: set[str]  # experiment ids


class Launcher:
    def __init__(self, progress: Progress | None = None) -> None:
        self.progress, self.software = progress or Progress(), Software()
        self._failed: dict[str, Result] = {}
        self._said: set[str] = set()

    @cached_property
    def store(self) -> Store:
        return Store.open(create=True)

    @cached_property
    def worker(self) -> "Worker":
        from duibi.runs.worker import Worker  # a sweep that is all reused never loads torch

        return Worker(self.software)

    def run(self, jobs: Sequence[Job]) -> list[Result]:
        """Takes jobs that have passed `check`. From here on, a failure stays with its run."""
        results = []
        for job in jobs:
            if found := self.reusable(job):
                result = self._reuse(job, found)
            else:
                result = self._failed.get(job.hash) or self._train(job)
            self.progress.finished(result)
            results.append(result)
        return results

    def check(self, jobs: Sequence[Job]) -> list[Reusable | None]:
        """Raises for a job that could not be trained, and says which need not be."""
        found = [self.reusable(job) for job in jobs]
        for job, reusable in zip(jobs, found, strict=True):
            if job.ignored:
                self._say(f"{job.settings.model.name} has no use for {', '.join(job.ignored)}")
            if reusable is None:
                self.worker.rehearse(job)
        return found

    def reusable(self, job: Job) -> Reusable | None:
        """The hash's newest finished run, if it was made as this one would be."""
        runs = self.store.finished(job.hash) if Store.exists() else []
        run = next((run for run in runs if SOURCE not in run.data.tags), None)
        if run is None:
            return None
        try:
            record = self.store.record(run)
        except UserError:
            self._say(f"Training {job.name} again: the files of its earlier run are gone")
            return None
        then, now = record.environment.essentials(), self._environment(job, record).essentials()
        if changed := [key for key in then | now if then.get(key) != now.get(key)]:
            reasons = "; ".join(_change(key, then.get(key), now.get(key)) for key in changed)
            self._say(f"Training {job.settings.model.name} again: {reasons}. Older runs are kept")
            return None
        copies = (r for r in runs if r.data.tags.get(SOURCE) == run.info.run_id)
        return Reusable(run, record, {r.info.experiment_id for r in (run, *copies)})

    def _environment(self, job: Job, record: Record) -> Environment:
        then = record.environment
        if then.request != request_digest(job.settings.runtime):
            return self.worker.environment(job)
        hardware = then.model_dump(include={"device", "device_name", "precision", "threads"})
        return self.software.environment(job.settings, **hardware)

    def _reuse(self, job: Job, found: Reusable) -> Result:
        if self.store.use_experiment(job.experiment) not in found.shown_in:
            Tracker(self.store, job, source=found.run).copy(found.run, found.record)
        return _result(job, "reused", found.record.run_id, found.record)

    def _train(self, job: Job) -> Result:
        self.progress.started(job.name)
        tracker = Tracker(self.store, job)
        try:
            with tempfile.TemporaryDirectory() as folder:
                watch = Watch(self.progress.advance, tracker.record)
                record = self.worker.train(job, tracker.run_id, Path(folder), watch)
                tracker.finish(record, Path(folder))
        except Exception as error:
            log.debug("%s failed", job.name, exc_info=True)
            kind = "diverged" if isinstance(error, DivergedError) else type(error).__name__
            tracker.fail(reason := f"{kind}: {error}")
            self._failed[job.hash] = _result(job, "failed", tracker.run_id, error=reason)
            return self._failed[job.hash]
        except BaseException:
            tracker.fail("interrupted", "KILLED")
            raise
        return _result(job, "trained", tracker.run_id, record)

    def _say(self, note: str) -> None:
        if note not in self._said:
            self._said.add(note)
            log.warning("%s", note)


def _change(key: str, then: Any, now: Any) -> str:
    if key == "code":
        return "the code has changed"
    return f"{key.removeprefix('libraries.')} was {then} and is now {now}"


def _result(
    job: Job, status: Any, run_id: str, record: Record | None = None, error: str | None = None
) -> Result:
    scores = record.model_dump(include={"weights_sha256", "metrics", "cost"}) if record else {}
    return Result(
        hash=job.hash,
        run_id=run_id,
        status=status,
        name=job.name,
        experiment=job.experiment,
        metric=job.settings.metric,
        rows=job.dataset.rows,
        error=error,
        **scores,
    )
