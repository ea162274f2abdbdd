"""One launch: checks its jobs, reuses what it can, and has an Executor do the rest."""

import logging
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import Self

from duibi.config.software import Software
from duibi.config.user_code import project_on_path
from duibi.destinations import protect
from duibi.errors import StoreError, UserError
from duibi.launch.auditor import Auditor
from duibi.launch.executor import Executor
from duibi.launch.gpus import visible_gpus
from duibi.launch.needs import RunEstimate
from duibi.launch.pool import ProcessPool
from duibi.launch.progress import Progress
from duibi.launch.reuse import Reusable, find_reusable
from duibi.launch.worker import Worker
from duibi.schema.job import Job
from duibi.schema.record import Result
from duibi.schema.settings import Runtime
from duibi.store import database
from duibi.store.faults import FAULTS, store_error
from duibi.store.inputs import store_files
from duibi.store.owners import close_abandoned
from duibi.store.store import Store
from duibi.store.weights import WeightCleaner
from duibi.wording import counted

log = logging.getLogger(__name__)

_PLACEMENT = {"devices", "runs_per_device", "processes", "isolate"}


class Scheduler:
    """Gets the jobs of one launch done.

    `check` jobs, `submit` them, then read `results`. More may be submitted while reading.
    """

    def __init__(
        self, progress: Progress | None = None, remote: Callable[[Worker], Executor] | None = None
    ) -> None:
        self.progress, self._remote = progress or Progress(), remote
        self.worker = Worker(Software(), self.progress)
        self.executor: Executor | None = None
        self._ended: set[str] = set()  # hashes
        self._experiments: set[str] = set()  # the only ones that it writes to
        self._queue: deque[Job] = deque()
        self._under_way: dict[str, list[Job]] = {}  # by hash: the other jobs that have it
        self._failed: dict[str, Result] = {}
        self._found: dict[str, dict[str, Reusable | None]] = defaultdict(dict)  # hash, request
        self._auditor = Auditor()
        self._exits = ExitStack()

    def __enter__(self) -> Self:
        self._exits.enter_context(project_on_path())
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._exits.close()
        if self._under_way and not isinstance(error, (StoreError, *FAULTS)):
            with suppress(StoreError):
                for experiment in self._experiments:
                    close_abandoned(self.store, experiment, "interrupted")
        if isinstance(error, FAULTS) and not isinstance(error, BrokenPipeError):
            raise store_error(error) from error

    @property
    def store(self) -> Store:
        return self.worker.store

    def reusable(self, job: Job) -> Reusable | None:
        """The job's reusable run, cached.

        A stale None is harmless, since the worker looks again.
        """
        known = self._found[job.hash]
        if job.request not in known and Store.exists():
            known[job.request] = find_reusable(self.store, job, self.worker.software)
        return known.get(job.request)

    def check(self, jobs: Sequence[Job], more_to_come: bool = False) -> list[Job]:
        """Raises for a job that could not be trained. Returns those that are not done yet."""
        if len({str(job.settings.runtime.model_dump(include=_PLACEMENT)) for job in jobs}) > 1:
            raise UserError(
                f"One launch takes one value of runtime.{', '.join(sorted(_PLACEMENT))}."
            )
        _note_unused(jobs)
        pending = list({job.hash: job for job in jobs if not self.reusable(job)}.values())
        if pending:
            self._executor(pending[0], alone=len(pending) == 1 and not more_to_come).expect(pending)
        self._auditor.check(pending)
        for job in pending:
            try:
                self._executor(job).check(job)
            except UserError as error:
                if len({each.settings.model.name for each in jobs}) == 1:
                    raise
                raise UserError(f"model={job.settings.model.name}: {error}") from error
        return pending

    def check_room(self, pending: Sequence[Job]) -> None:
        """Refuses jobs whose files would not fit on the disk of a local store."""
        needed = disk_bytes([(job, self._executor(job).check(job).disk_bytes) for job in pending])
        if (free := database.free_bytes()) is not None and needed > free:
            raise UserError(
                f"These runs need about {needed / 1e6:,.0f} MB, and the store's disk has "
                f"{free / 1e6:,.0f} MB free. Make room, or give runtime.keep_weights=best."
            )

    def estimate(self, job: Job) -> RunEstimate | str:
        return self._executor(job).estimate(job)

    def runs_at_once(self, job: Job) -> int:
        return self._executor(job).runs_at_once(job)

    def run(self, jobs: Sequence[Job], more_to_come: bool = False) -> list[Result]:
        """Checks, submits and waits for jobs. The results are in the jobs' order."""
        self.check_room(self.check(jobs, more_to_come))
        new = {job.hash: job for job in jobs if job.hash not in self._ended}
        self.progress.planned([job.settings.model.name for job in new.values()])
        self.submit(jobs)
        early, results = {}, list[Result]()
        for job, result in self.results():
            early[job] = result
            while len(results) < len(jobs) and jobs[len(results)] in early:
                results.append(early.pop(jobs[len(results)]))
                self.progress.report(results[-1])
        return results

    def submit(self, jobs: Sequence[Job]) -> None:
        for name in dict.fromkeys(job.experiment for job in jobs):
            if name not in self._experiments:
                if closed := close_abandoned(self.store, name, "its process died"):
                    log.info(
                        "Marked %s as killed, whose process had died", counted(len(closed), "run")
                    )
                self._experiments.add(name)
        self._cleaner.expect(jobs)
        protect({*store_files(), *(path for job in jobs for path in job.settings.inputs)})
        self._queue.extend(jobs)

    def results(self) -> Iterator[tuple[Job, Result]]:
        while self._queue or self._under_way:
            job, result = self._take(self._queue.popleft()) if self._queue else self._wait()
            if result:
                self._cleaner.add(job, result)
                if job.hash not in self._ended:
                    self._ended.add(job.hash)
                    self.progress.finished(result)
                yield job, result

    @cached_property
    def _cleaner(self) -> WeightCleaner:
        return WeightCleaner(self.store)

    def _take(self, job: Job) -> tuple[Job, Result | None]:
        if job.hash in self._under_way:
            self._under_way[job.hash].append(job)
        elif failed := self._failed.get(job.hash):
            return job, Result.of(job, "failed", failed.run_id, str(failed.error))
        elif found := self.reusable(job):
            result = found.result(self.store, job)
            shown = found.shown[self.store.use_experiment(job.experiment)]
            self._auditor.store(self.store, job, shown)
            return job, result
        else:
            self._under_way[job.hash] = []
            self._executor(job).add(job)
        return job, None

    def _wait(self) -> tuple[Job, Result | None]:
        assert self.executor
        job, result = self.executor.next()
        self._queue.extend(self._under_way.pop(job.hash))
        if result.error:
            self._failed[job.hash] = result
        elif result.status == "trained":
            self._auditor.store(self.store, job, self.store.client.get_run(result.run_id))
        del self._found[job.hash]
        return job, result

    def _executor(self, job: Job, alone: bool = False) -> Executor:
        if self.executor is None:
            runtime = job.settings.runtime
            if self._remote:
                self.executor = self._remote(self.worker)
            else:
                self.executor = local_executor(self.worker, runtime, alone)
            self._exits.callback(self.executor.close)
        return self.executor


def _note_unused(jobs: Sequence[Job]) -> None:
    models: dict[str, set[str]] = defaultdict(set)
    for job in jobs:
        if keys := ", ".join(job.ignored):
            models[keys].add(job.settings.model.name)
    for keys, names in models.items():
        verb = "has" if len(names) == 1 else "have"
        log.warning("%s %s no use for %s", ", ".join(sorted(names)), verb, keys)


def local_executor(worker: Worker, runtime: Runtime, alone: bool) -> Executor:
    """The executor for this machine: a pool of workers, or else this process.

    A lone run on the CPU has no others to protect, and saves the start of a process.
    """
    gpus = [] if runtime.devices in ("cpu", "mps") else visible_gpus()
    if not runtime.isolate or (alone and not gpus):
        return Executor(worker)
    return ProcessPool(worker, runtime, gpus)


def disk_bytes(sizes: Sequence[tuple[Job, int]]) -> int:
    """The most disk space that these jobs take.

    With `keep_weights=best`, a model holds its leading setting and one challenger at a time.
    """
    groups: dict[Hashable, Counter[str]] = {}
    total = 0
    for job, size in sizes:
        if job.settings.runtime.keep_weights == "all":
            total += size
        else:
            groups.setdefault(job.contest, Counter())[job.group] += size
    return total + sum(size for each in groups.values() for _, size in each.most_common(2))
