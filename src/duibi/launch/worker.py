"""What one process does with a job: reuse it, or claim it, train it and store it."""

import logging
from collections.abc import Generator
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

from duibi.config.software import Software
from duibi.errors import StoreError, failure_reason
from duibi.imports import importing
from duibi.launch.progress import Progress, Watch
from duibi.launch.reuse import Reusable, find_reusable
from duibi.launch.workspace import Workspace
from duibi.schema.job import Job
from duibi.schema.record import Record, Result
from duibi.store.faults import DISK_FULL, store_error, store_errors
from duibi.store.owners import close_abandoned, given_up, in_progress
from duibi.store.store import Store
from duibi.store.tracker import Tracker

if TYPE_CHECKING:
    from duibi.launch.session import TrainingSession

log = logging.getLogger(__name__)

type Stages = Generator[None, None, Result | None]


class Worker:
    def __init__(self, software: Software, progress: Progress, device: str | None = None) -> None:
        self.software, self.progress, self.device = software, progress, device

    @cached_property
    def store(self) -> Store:
        return Store.open(create=True)

    @cached_property
    def session(self) -> TrainingSession:
        with importing():
            from duibi.launch.session import TrainingSession  # loads torch

        return TrainingSession(self.software, self.device)

    def close(self) -> None:
        if "session" in vars(self):
            self.session.close()

    def run_job(self, job: Job) -> Result | None:
        """Reuses or trains a job. Returns None while another process is training its hash."""
        return finish(self.stages(job))

    def stages(self, job: Job) -> Stages:
        """`run_job`, with a pause once the device is free and only the storing is left."""
        with store_errors():
            if in_progress(self.store, job.hash):
                return None
            if found := self._reusable(job):
                return found.result(self.store, job)
            tracker = Tracker(self.store, job)
            try:
                # Whoever sees a rival after making its own run steps back, so two never both train.
                rivals = in_progress(self.store, job.hash) - {tracker.run_id}
                if rivals or self._reusable(job, quiet=True):
                    tracker.withdraw()
                    return None
                return (yield from self._train(job, tracker))
            except BaseException as error:
                self._give_up(job, tracker, error)
                raise

    def failure(self, job: Job, reason: str) -> Result:
        """Records the failure of a job whose own process could not."""
        if not (run_ids := close_abandoned(self.store, job.experiment, reason, "FAILED", job.hash)):
            tracker = Tracker(self.store, job)  # it had not made its run yet
            tracker.fail(reason)
            run_ids = [tracker.run_id]
        return Result.of(job, "failed", run_ids[0], reason)

    def _give_up(self, job: Job, tracker: Tracker, error: BaseException) -> None:
        given_up.add(tracker.run_id)
        if (workspace := Workspace(self.store.workspace(job.hash))).record():
            place = workspace.finished
            log.warning("%s is trained. Its files wait in %s for the next launch", job.name, place)
        reason, status = "interrupted", "KILLED"
        if isinstance(error, Exception):
            reason, status = failure_reason(error), "FAILED"
        with suppress(StoreError):
            if isinstance(error, StoreError) and not tracker.files.folder:
                tracker.fail(reason)  # tidying its files would only wait for the storage again
            else:
                close_abandoned(self.store, job.experiment, reason, status, job.hash)

    def _reusable(self, job: Job, quiet: bool = False) -> Reusable | None:
        return find_reusable(self.store, job, self.software, self.session.environment, quiet)

    def _train(self, job: Job, tracker: Tracker) -> Stages:
        """Trains a job and stores it.

        The workspace outlives an interruption or a broken store, but not the run's own end.
        """
        tracker.files.names()  # storage that is out of reach shows before the training
        self.progress.started(job.hash, job.name, job.settings.model.name)
        workspace = Workspace(self.store.workspace(job.hash))
        with tracker.reporting():
            outcome = self._adopt(job, tracker, workspace) or (
                yield from self._outcome(job, tracker, workspace)
            )
            if isinstance(outcome, Record):
                tracker.files.add_all(workspace.finished)
        if isinstance(outcome, str):
            workspace.clear()
            tracker.fail(outcome)
            return Result.of(job, "failed", tracker.run_id, outcome)
        tracker.finish(outcome)
        workspace.clear()
        return Result.of(job, "trained", tracker.run_id, outcome)

    def _adopt(self, job: Job, tracker: Tracker, workspace: Workspace) -> Record | None:
        """Takes up a training that ended, but did not reach the store."""
        if not workspace.finished.exists():
            return None
        if not (kept := workspace.adopt(job, self.session.environment(job), tracker.run_id)):
            return None
        log.warning("Storing %s, which an earlier launch trained", job.name)
        record, curves = kept
        for values, step in curves:
            tracker.record(values, step)
        return record

    def _outcome(
        self, job: Job, tracker: Tracker, workspace: Workspace
    ) -> Generator[None, None, Record | str]:
        watch = Watch(partial(self.progress.advance, job.hash), tracker.record)
        workspace.start_draft()
        try:
            write = self.session.train(job, watch, workspace.folder)
            yield
            record = write(workspace.draft, tracker.run_id)
        except Exception as error:
            log.debug("%s failed", job.name, exc_info=True)
            workspace.drop_draft()
            if DISK_FULL.search(reason := failure_reason(error)):  # the next run would fail too
                raise store_error(error) from error
            return reason
        workspace.keep(tracker.curves)
        return record


def finish(stages: Stages) -> Result | None:
    while True:
        try:
            next(stages)
        except StopIteration as end:
            return end.value
