"""What one process does with a job: reuse it, or claim it, train it and store it."""

import logging
import shutil
from collections.abc import Generator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from duibi.errors import DivergedError, StoreError, UserError, first_line
from duibi.imports import importing
from duibi.runs.config.plan import Job
from duibi.runs.environment import Software
from duibi.runs.execution.progress import Progress, Watch
from duibi.runs.execution.reuse import Reusable, find_reusable
from duibi.runs.record import Record, Result
from duibi.runs.tracking.owners import close_abandoned, given_up, in_progress
from duibi.runs.tracking.store import DISK_FULL, FAULTS, Store, describe_fault
from duibi.runs.tracking.tracker import Tracker

if TYPE_CHECKING:
    from duibi.runs.execution.worker import Worker

log = logging.getLogger(__name__)

type Stages = Generator[None, None, Result | None]


class Runner:
    def __init__(self, software: Software, progress: Progress, device: str | None = None) -> None:
        self.software, self.progress, self.device = software, progress, device

    @cached_property
    def store(self) -> Store:
        return Store.open(create=True)

    @cached_property
    def worker(self) -> Worker:
        with importing():
            from duibi.runs.execution.worker import Worker  # loads torch

        return Worker(self.software, self.device)

    def close(self) -> None:
        if "worker" in vars(self):
            self.worker.close()

    def attempt(self, job: Job) -> Result | None:
        """None if another process is training this hash; ask again later."""
        return finish(self.stages(job))

    def stages(self, job: Job) -> Stages:
        """`attempt`, with a pause once the device is free and only the storing is left."""
        try:
            if in_progress(self.store, job.hash):
                return None
            if found := self._reusable(job):
                return found.result(self.store, job)
            tracker = Tracker(self.store, job)
            try:
                # Whoever sees a rival after making its own run steps back, so two never both train.
                if in_progress(self.store, job.hash) - {tracker.run_id} or self._reusable(job):
                    tracker.withdraw()
                    return None
                return (yield from self._train(job, tracker))
            except BaseException as error:
                self._give_up(job, tracker, error)
                raise
        except FAULTS as error:
            raise StoreError(describe_fault(error)) from error

    def failure(self, job: Job, reason: str) -> Result:
        """Records the failure of a job whose own process could not."""
        if not (run_ids := close_abandoned(self.store, reason, "FAILED", job.hash)):
            tracker = Tracker(self.store, job)  # it had not made its run yet
            tracker.fail(reason)
            run_ids = [tracker.run_id]
        return Result.of(job, "failed", run_ids[0], reason)

    def _give_up(self, job: Job, tracker: Tracker, error: BaseException) -> None:
        given_up.add(tracker.run_id)
        with suppress(*FAULTS):
            if isinstance(error, Exception):
                close_abandoned(self.store, failure_reason(error), "FAILED", job.hash)
            else:
                close_abandoned(self.store, "interrupted", "KILLED", job.hash)

    def _reusable(self, job: Job) -> Reusable | None:
        return find_reusable(self.store, job, self.software, self.worker.environment)

    def _train(self, job: Job, tracker: Tracker) -> Stages:
        """The checkpoint outlives an interruption or a broken store, but not the run's own end."""
        self.progress.started(job.hash, job.name, job.settings.model.name)
        workspace = self.store.workspace(job.hash)
        folder = workspace / "run"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        try:
            with tracker.reporting():
                outcome = yield from self._outcome(job, tracker, folder)
                if isinstance(outcome, Record):
                    tracker.publish(folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        shutil.rmtree(workspace, ignore_errors=True)
        if isinstance(outcome, str):
            tracker.fail(outcome)
            return Result.of(job, "failed", tracker.run_id, outcome)
        tracker.finish(outcome)
        return Result.of(job, "trained", tracker.run_id, outcome)

    def _outcome(
        self, job: Job, tracker: Tracker, folder: Path
    ) -> Generator[None, None, Record | str]:
        watch = Watch(partial(self.progress.advance, job.hash), tracker.record)
        try:
            write = self.worker.train(job, watch, folder.parent)
            yield
            return write(folder, tracker.run_id)
        except Exception as error:
            log.debug("%s failed", job.name, exc_info=True)
            if DISK_FULL.search(reason := failure_reason(error)):  # the next run would fail too
                raise StoreError(describe_fault(error)) from error
            return reason


def finish(stages: Stages) -> Result | None:
    while True:
        try:
            next(stages)
        except StopIteration as end:
            return end.value


def failure_reason(error: Exception) -> str:
    said = first_line(error)
    if isinstance(error, UserError):
        return said
    if isinstance(error, DivergedError):
        return f"diverged: {said}"
    if isinstance(error, MemoryError) or "out of memory" in said or "can't allocate memory" in said:
        return "out of memory. Lower batch_size and raise accumulate, or lower max_len."
    return said if said == type(error).__name__ else f"{type(error).__name__}: {said}"
