"""`duibi train`: one run, a grid, or a search that a Hydra sweeper drives."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from duibi.errors import UserError
from duibi.runs.config.compose import Composer, Plugins, resolve
from duibi.runs.config.overrides import parse_overrides, quote_override, split_override
from duibi.runs.config.plan import Job, Planner, named_apart
from duibi.runs.execution.cluster import Cluster, remote_task
from duibi.runs.execution.launcher import Launcher
from duibi.runs.execution.progress import Progress
from duibi.runs.record import Result

log = logging.getLogger(__name__)

# Optuna would minimise the score, and try other values at each launch, so that none is reused.
_OPTUNA_DEFAULTS = ("hydra.sweeper.direction=maximize", "hydra.sweeper.sampler.seed=0")


def train(
    overrides: Sequence[str],
    multirun: bool,
    progress: Progress | None = None,
    config_dir: Path | None = None,
) -> list[Result]:
    composer, planner = Composer(config_dir), Planner()
    quoted = [quote_override(override, multirun) for override in overrides]
    plugins = composer.plugins(quoted) if multirun else None
    if plugins and plugins.sweeper:
        results = _search(composer, quoted, plugins, progress or Progress())
        if best := max(
            (r for r in results if not r.error), key=lambda r: r.objective, default=None
        ):
            log.info("Best on dev: %s (%s)", best.name, best.hash[:8])
        return results
    if not multirun and any(
        each.startswith(("hydra/launcher", "hydra/sweeper")) for each in quoted
    ):
        raise UserError("Hydra's launchers and sweepers work in a multirun only. Add -m.")
    runs = composer.expand(overrides) if multirun else [quoted]
    settings = [composer.settings(run) for run in runs]  # all of them, before any file is read
    jobs = [planner.plan(*pair) for pair in zip(settings, runs, strict=True)]
    with make_launcher(composer, plugins, progress) as launcher:
        return _run(launcher, named_apart(jobs) if multirun else jobs)


def make_launcher(
    composer: Composer, plugins: Plugins | None, progress: Progress | None
) -> Launcher:
    if plugins and plugins.launcher:
        return Launcher(progress, partial(Cluster, composer=composer, config=plugins.config))
    return Launcher(progress)


def _run(launcher: Launcher, jobs: list[Job], more_to_come: bool = False) -> list[Result]:
    """The results in the jobs' order, whatever order they end in."""
    launcher.check_room(launcher.check(jobs, more_to_come))
    new = {job.hash: job for job in jobs if job.hash not in launcher.ended}
    launcher.progress.planned([job.settings.model.name for job in new.values()])
    launcher.submit(jobs)
    early, results = {}, list[Result]()
    for job, result in launcher.results():
        early[job] = result
        while len(results) < len(jobs) and jobs[len(results)] in early:
            results.append(early.pop(jobs[len(results)]))
            launcher.progress.report(results[-1])
    return results


def _search(
    composer: Composer, overrides: list[str], plugins: Plugins, progress: Progress
) -> list[Result]:
    if "optuna" in plugins.config.hydra.sweeper._target_:
        optuna = import_module("optuna")
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        overrides = [*_OPTUNA_DEFAULTS, *overrides]
    # A sweeper would let a fixed value win over a range that comes after it.
    overrides = list({split_override(override)[0]: override for override in overrides}.values())
    results: list[Result] = []
    if plugins.launcher:
        with remote_task() as task:
            composer.multirun(overrides, task)
            results = [result for _, result in task.collect()]
        progress.planned([result.model for result in results])
        for result in results:
            progress.finished(result)
            progress.report(result)
        return results

    parsed = parse_overrides(overrides)
    planner, fixed = (
        Planner(),
        frozenset(o.key_or_group for o in parsed if not o.is_sweep_override()),
    )

    def trial(config: DictConfig) -> float:
        hydra = HydraConfig.get()
        job = planner.plan(resolve(config, hydra.runtime.choices["model"]), hydra.overrides.task)
        results.extend(_run(launcher, [replace(job, unnamed=fixed)], more_to_come=True))
        return results[-1].objective

    with Launcher(progress) as launcher:
        try:
            composer.multirun(overrides, trial)
        except ValueError:  # Optuna has no best trial to report
            if not results or not all(result.error for result in results):
                raise
    return results
