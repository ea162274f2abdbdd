"""`duibi sweep`: a grid for each model, the best on dev over seeds or folds, then the verdict."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from mlflow.entities import Run

from duibi.analysis import Comparison, Findings, judge
from duibi.analysis.choice import check_margin
from duibi.config.compose import Composer
from duibi.config.overrides import is_for_hydra, quote_override
from duibi.digests import digest_data
from duibi.errors import UserError
from duibi.launch.needs import RunEstimate
from duibi.launch.progress import Progress
from duibi.launch.scheduler import Scheduler, disk_bytes
from duibi.planning.contests import Contest
from duibi.planning.planner import Planner
from duibi.planning.study import read_study
from duibi.schema.job import Job
from duibi.schema.record import Result
from duibi.store import database
from duibi.store.inputs import store_files
from duibi.store.run_files import StoredFiles
from duibi.store.store import REFERENCE, Store
from duibi.workflows.compare import Outputs, log_report, write_outputs
from duibi.workflows.train import make_scheduler


@dataclass(frozen=True)
class Outcome:
    results: list[Result]
    comparison: Comparison | None  # None if every run failed
    report: str | None = None  # where it is in the store


@dataclass(frozen=True)
class Planned:
    """A line of a dry run. A `winner_only` run happens only if its setting wins on dev.

    One that waits for a pre-training or a teacher has no hash yet.
    """

    hash: str
    name: str
    done: bool
    winner_only: bool
    seconds: float | None
    error: str | None


@dataclass(frozen=True)
class Forecast:
    """The result of a dry run.

    The totals are for what is left to do, supposing that each model's slowest setting wins.
    """

    runs: list[Planned]
    hours: float
    disk_gb: float
    free_gb: float | None  # None for a store on a server


class Sweep:
    def __init__(self, name: str, overrides: Sequence[str], config_dir: Path | None = None) -> None:
        self.study, self.composer = read_study(name), Composer(config_dir)
        self._file = Path(name)
        for_hydra = [quote_override(o, False) for o in overrides if is_for_hydra(o)]
        self.plugins = self.composer.plugins(for_hydra) if for_hydra else None
        if self.plugins and self.plugins.sweeper:
            raise UserError("A study is its own sweeper. For hydra/sweeper use duibi train -m.")
        planner = Planner()
        repeats = self.study.repeats(overrides, self.composer, planner)
        self._plan = partial(self.study.contests, overrides, repeats, self.composer, planner)
        self.stages = self.study.stages(overrides, repeats, self.composer, planner)
        self.contests = self._plan(self.stages)

    def run(
        self, outputs: Outputs, progress: Progress | None = None, margin: float | None = None
    ) -> Outcome:
        files = outputs.checked(self._inputs)
        check_margin(margin)
        with make_scheduler(self.composer, self.plugins, progress) as scheduler:
            first = self._train_stages(scheduler)
            if any(result.error for result in first):
                return Outcome(first, None)
            likely = [job for contest in self.contests for job in self._jobs(contest, contest[0])]
            # All of them, since any setting may win, and none can be checked once runs are going.
            scheduler.check(self._every_job(), more_to_come=len(likely) > 1)
            scheduler.check_room(scheduler.check(likely))
            scheduler.progress.planned(
                list({j.hash: j.settings.model.name for j in likely}.values())
            )
            scheduler.submit([job for contest in self.contests for job in self._jobs(contest)])
            results: dict[Job, Result] = {}
            shown: dict[Job, Run] = {}
            undecided = list(self.contests) if self.study.repeat == "winners" else []
            for job, result in scheduler.results():
                results[job] = result
                scheduler.progress.report(result)
                if not result.error:
                    run = scheduler.store.shown(job.hash, job.experiment)
                    shown[job] = scheduler.store.name_variants(run, job)
                for contest in [c for c in undecided if all(point[0] in results for point in c)]:
                    undecided.remove(contest)
                    if tuned := [point for point in contest if not results[point[0]].error]:
                        scheduler.submit(max(tuned, key=lambda p: results[p[0]].objective)[1:])
            ordered = first + [results[job] for job in self._every_job() if job in results]
            if not (good := [job for job in reversed(self._every_job()) if job in shown]):
                return Outcome(ordered, None)
            runs = [shown[job] for job in good]
            findings = self._compare(scheduler.store, good[0], runs, margin)
            report = log_report(scheduler.store, runs, findings, outputs.rows)
            write_outputs(files, findings, outputs.rows)
            return Outcome(ordered, findings.comparison, report)

    def forecast(self) -> Forecast:
        """Checks every config, and times a few steps of each that differs in cost."""
        with Scheduler() as scheduler:
            stages = self._unfinished_stages()
            self._finish_stages(job.hash for job in stages if scheduler.reusable(job))
            every = stages + self._every_job()
            pending = {job.hash for job in scheduler.check(every)}
            found = _estimates(scheduler, [job for job in every if job.hash in pending])
            timed = {job: each for job, each in found.items() if isinstance(each, RunEstimate)}
            likely = [job for job in stages if job in timed]
            for contest in self.contests:
                slowest = max(contest, key=lambda p: sum(timed[j].seconds for j in p if j in timed))
                likely += [job for job in self._jobs(contest, slowest) if job in timed]
            hours = sum(timed[job].seconds / scheduler.runs_at_once(job) for job in likely) / 3600
        certain = {*stages} | {
            job for c in self.contests for job in self._jobs(c, c[0] if len(c) == 1 else None)
        }
        runs = [
            Planned(
                "" if job.awaits else job.hash,
                job.name,
                done=job.hash not in pending,
                winner_only=job not in certain,
                seconds=timed[job].seconds if job in timed else None,
                error=error if isinstance(error := found.get(job), str) else None,
            )
            for job in every
        ]
        needed = disk_bytes([(job, timed[job].disk_bytes) for job in likely])
        free = database.free_bytes()
        return Forecast(runs, hours, needed / 1e9, None if free is None else free / 1e9)

    def _train_stages(self, scheduler: Scheduler) -> list[Result]:
        if not (jobs := self._unfinished_stages()):
            return []
        scheduler.check([*jobs, *self._every_job()], more_to_come=True)
        results = scheduler.run(jobs, more_to_come=True)
        self._finish_stages(result.hash for result in results if not result.error)
        return results

    def _unfinished_stages(self) -> list[Job]:
        jobs = (job for each in self.stages.values() for job in each if isinstance(job, Job))
        return list(dict.fromkeys(jobs))

    def _finish_stages(self, hashes: Iterable[str]) -> None:
        if done := set(hashes):
            self.stages = {
                name: [j.hash if isinstance(j, Job) and j.hash in done else j for j in jobs]
                for name, jobs in self.stages.items()
            }
            self.contests = self._plan(self.stages)

    def _every_job(self) -> list[Job]:
        return [job for contest in self.contests for point in contest for job in point]

    def _jobs(self, contest: Contest, winner: list[Job] | None = None) -> list[Job]:
        every_seed = self.study.repeat == "all"
        return [j for p in contest for j in (p if every_seed or p is winner else p[:1])]

    def _inputs(self) -> Iterator[Path]:
        yield from [self._file, *store_files()]
        jobs = self._unfinished_stages() + self._every_job()
        yield from {path for job in jobs for path in job.settings.inputs}

    def _compare(self, store: Store, job: Job, runs: list[Run], margin: float | None) -> Findings:
        """Compares these runs alone, since the experiment may hold those of other studies."""
        reference, experiment = self.study.reference, job.experiment
        store.client.set_experiment_tag(
            store.use_experiment(experiment), REFERENCE, reference or ""
        )
        scored = [StoredFiles(store, run, experiment).scored() for run in runs]
        every_group = self.study.repeat == "all"
        return judge(experiment, scored, job.settings.metric, every_group, reference, margin)


def _estimates(scheduler: Scheduler, jobs: list[Job]) -> dict[Job, RunEstimate | str]:
    def cost_key(job: Job) -> str:
        return digest_data(job.setting | dict.fromkeys(["lr", "warmup", "metric"]))

    alike = {cost_key(job): job for job in reversed(jobs)}
    found = {key: scheduler.estimate(job) for key, job in alike.items()}
    return {job: found[cost_key(job)] for job in jobs}
