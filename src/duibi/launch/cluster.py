"""Jobs that a Hydra launcher, such as submitit's for Slurm, takes somewhere else."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from duibi.config.compose import Composer, resolve
from duibi.config.overrides import is_for_hydra
from duibi.config.software import Software
from duibi.config.user_code import project_on_path
from duibi.errors import first_line
from duibi.files import shared_scratch
from duibi.launch.auditor import Auditor
from duibi.launch.executor import Executor
from duibi.launch.progress import Progress
from duibi.launch.worker import Worker
from duibi.planning.planner import Planner
from duibi.schema.job import Job
from duibi.schema.record import Result
from duibi.store.owners import close_abandoned

log = logging.getLogger(__name__)

_CLOSING_SECONDS = 5


class Cluster(Executor):
    """An executor that hands all waiting jobs to a Hydra launcher; on Slurm, as one array."""

    def __init__(self, worker: Worker, composer: Composer, config: DictConfig) -> None:
        super().__init__(worker)
        self.config = config
        self._launcher = composer.hydra.launchers(config)
        self._launched = 0
        self._batch: Iterator[tuple[Job, Result]] = iter(())

    def next(self) -> tuple[Job, Result]:
        while (ended := next(self._batch, None)) is None:
            jobs, self.waiting = self.waiting, []
            self._batch = self._launch(jobs)
        return ended

    def _launch(self, jobs: list[Job]) -> Iterator[tuple[Job, Result]]:
        first, self._launched = self._launched, self._launched + len(jobs)
        pending, faults = dict(enumerate(jobs, first)), list[str]()

        def send() -> None:
            try:
                launcher = self._launcher(task)
                for returned in launcher.launch([_for_task(job) for job in jobs], first):
                    returned.return_value  # noqa: B018 (raises what the job raised)
            except Exception as error:
                faults.append(first_line(error))

        with remote_task() as task:
            log.info(
                "Sent %d runs to the launcher; its logs are in %s",
                len(jobs),
                self.config.hydra.sweep.dir,
            )
            sender = threading.Thread(target=send, daemon=True)
            sender.start()
            last_look = False
            while not last_look:
                sender.join(timeout=0.5)
                last_look = not sender.is_alive()
                for number, result in task.collect():
                    job = pending.pop(number)
                    if not pending:  # the launcher has work of its own to finish
                        sender.join(timeout=_CLOSING_SECONDS)
                    yield job, result
        reason = f"the launcher gave no result: {faults[0] if faults else 'no reason given'}"
        for job in pending.values():
            yield job, self.worker.failure(job, reason)


def _for_task(job: Job) -> list[str]:
    """A job's overrides without Hydra's own, which the launcher adds itself."""
    return [override for override in job.overrides if not is_for_hydra(override)]


@dataclass(frozen=True)
class RemoteTask:
    """Hydra's task function. It returns the dev score, and writes the result to `folder`."""

    folder: Path
    machine: str
    audits: bool  # a sweeper's jobs pass through no Scheduler, which would do that

    def __call__(self, config: DictConfig) -> float:
        hydra = HydraConfig.get()
        with project_on_path():
            planner, executor, auditor = _tools(self)
            settings = resolve(config, hydra.runtime.choices["model"])
            job = planner.plan(settings, [*hydra.overrides.task, *hydra.overrides.hydra])
            executor.add(job)
            close_abandoned(store := executor.worker.store, job.experiment, "its process died")
            job, result = executor.next()
            if self.audits and result.status == "trained":
                auditor.check([job])
                auditor.store(store, job, store.client.get_run(result.run_id))
        partial = self.folder / f"{hydra.job.num}.partial"
        if self.folder.is_dir():  # or the launch was stopped, and its jobs went on
            partial.write_text(result.model_dump_json(), encoding="utf-8")
            partial.replace(partial.with_suffix(".json"))
        return result.objective

    def collect(self) -> Iterator[tuple[int, Result]]:
        """The results that have come since the last time, by job number."""
        for file in sorted(self.folder.glob("*.json"), key=lambda file: int(file.stem)):
            yield int(file.stem), Result.model_validate_json(file.read_bytes())
            file.unlink()


@contextmanager
def remote_task(audits: bool = False) -> Iterator[RemoteTask]:
    with shared_scratch() as folder:
        try:
            yield RemoteTask(Path(folder), Planner().machine, audits)
        finally:
            _tools.cache_clear()


@lru_cache(maxsize=1)
def _tools(task: RemoteTask) -> tuple[Planner, Executor, Auditor]:
    """A process's planner, executor and auditor, kept so that it reads and tokenises once."""
    return Planner(task.machine), Executor(Worker(Software(), Progress())), Auditor()
