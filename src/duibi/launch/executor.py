"""The base executor, which runs jobs in this process."""

import logging
import random
import time
from collections.abc import Sequence

from duibi.launch.needs import Needs, RunEstimate
from duibi.launch.worker import Worker
from duibi.schema.job import Job
from duibi.schema.record import Result

log = logging.getLogger(__name__)


class Executor:
    """Runs jobs in this process: `add` queues one, and `next` returns a result, cheap first."""

    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.waiting: list[Job] = []
        self.needs: dict[str, Needs] = {}  # by Job.kind
        self._not_before: dict[str, float] = {}

    def expect(self, jobs: Sequence[Job]) -> None:
        """Prepares for jobs that are about to be checked and added."""

    def check(self, job: Job) -> Needs:
        """Raises UserError for a job that could not be trained."""
        if job.kind not in self.needs:
            self.needs[job.kind] = self._check(job)
        return self.needs[job.kind]

    def estimate(self, job: Job) -> RunEstimate | str:
        """The run's estimated time and size, or why it would fail."""
        return self.worker.session.estimate(job)

    def runs_at_once(self, job: Job) -> int:
        return 1

    def add(self, job: Job) -> None:
        self.check(job)
        self.waiting.append(job)
        self.waiting.sort(key=lambda each: each.expense)

    def next(self) -> tuple[Job, Result]:
        while True:
            for job in self._ready():
                self.waiting.remove(job)
                if result := self.worker.run_job(job):
                    return job, result
                self._put_off(job)
            time.sleep(0.2)

    def close(self) -> None:
        self.worker.close()

    def _check(self, job: Job) -> Needs:
        return self.worker.session.check(job)

    def _ready(self) -> list[Job]:
        now = time.monotonic()
        return [job for job in self.waiting if self._not_before.get(job.hash, 0) <= now]

    def _put_off(self, job: Job) -> None:
        log.info("Another process is training %s; its result will be used", job.name)
        # Unequal pauses, or two processes that both stepped back would meet again.
        self._not_before[job.hash] = time.monotonic() + random.SystemRandom().uniform(0.5, 3)
        self.add(job)
