"""A multirun that Hydra's own sweeper, or a plugin's, drives."""

import logging
from dataclasses import replace

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from duibi.config.compose import Composer, Plugins, resolve
from duibi.config.overrides import parse_overrides
from duibi.launch.cluster import remote_task
from duibi.launch.progress import Progress
from duibi.launch.scheduler import Scheduler
from duibi.planning.planner import Planner
from duibi.schema.record import Result
from duibi.schema.settings import split_override

log = logging.getLogger(__name__)


def run_sweeper(
    composer: Composer, overrides: list[str], plugins: Plugins, progress: Progress
) -> list[Result]:
    if "model" not in (plugins.config.hydra.sweeper.get("params") or ()):
        overrides = composer.completed(overrides)
    # A sweeper would let a fixed value win over a range that comes after it.
    overrides = list({split_override(override)[0]: override for override in overrides}.values())
    results = (_elsewhere if plugins.launcher else _here)(composer, overrides, progress)
    if scored := [result for result in results if not result.error]:
        best = max(scored, key=lambda result: result.objective)
        log.info("Best on dev: %s (%s)", best.name, best.hash[:8])
    return results


def _elsewhere(composer: Composer, overrides: list[str], progress: Progress) -> list[Result]:
    with remote_task(audits=True) as task:
        composer.multirun(overrides, task)
        results = [result for _, result in task.collect()]
    progress.planned([result.model for result in results])
    for result in results:
        progress.finished(result)
        progress.report(result)
    return results


def _here(composer: Composer, overrides: list[str], progress: Progress) -> list[Result]:
    parsed, planner, results = parse_overrides(overrides), Planner(), list[Result]()
    fixed = frozenset(each.key_or_group for each in parsed if not each.is_sweep_override())

    def trial(config: DictConfig) -> float:
        hydra = HydraConfig.get()
        job = planner.plan(resolve(config, hydra.runtime.choices["model"]), hydra.overrides.task)
        results.extend(scheduler.run([replace(job, unnamed=fixed)], more_to_come=True))
        return results[-1].objective

    with Scheduler(progress) as scheduler:
        composer.multirun(overrides, trial)
    return results
