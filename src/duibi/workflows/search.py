"""A multirun whose next settings Optuna chooses from the dev scores."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import yaml
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from optuna.trial import FrozenTrial

from duibi.config.compose import Composer
from duibi.config.overrides import quote_override, spell
from duibi.errors import UserError, first_line
from duibi.launch.scheduler import Scheduler
from duibi.planning.planner import Planner
from duibi.schema.checked import flatten
from duibi.schema.job import Job
from duibi.schema.record import Result
from duibi.workflows.search_space import SearchSpace
from duibi.workflows.search_study import SearchSettings, SearchStudy

log = logging.getLogger(__name__)


def search(
    composer: Composer, overrides: Sequence[str], config: DictConfig, scheduler: Scheduler
) -> list[Result]:
    try:
        values = OmegaConf.to_container(config.hydra.sweeper, resolve=True)
        summary = Path(config.hydra.sweep.dir, "optimization_results.yaml")
    except OmegaConfBaseException as error:
        raise UserError(f"{error.full_key}: {first_line(error)}.") from error
    settings = SearchSettings.checked(values, "hydra.sweeper")
    space = SearchSpace([*_params(settings), *overrides], composer)
    planner, results = Planner(), list[Result]()

    def plan(trial: list[str]) -> Job:
        run = composer.completed(trial)
        return replace(planner.plan(composer.settings(run), run), unnamed=space.fixed)

    # Checked first, or a mistake in a range would show only when it is drawn.
    unchecked = [plan(trial) for trial in space.extremes()]
    with SearchStudy(settings, space) as study:
        while batch := study.ask():
            jobs = [plan(space.overrides(chosen)) for chosen in batch]
            if unchecked and not all(map(scheduler.reusable, jobs)):  # it needs a worker
                scheduler.check(unchecked, more_to_come=settings.n_trials > 1)
                unchecked = []
            study.tell(ended := scheduler.run(jobs, more_to_come=settings.n_trials > 1))
            results += ended
        if best := study.best():
            _report(best, summary)
    if not results:
        raise UserError(
            f"The stored study {settings.study_name} has tried the whole grid. "
            "Give another hydra.sweeper.study_name."
        )
    return results


def _params(settings: SearchSettings) -> list[str]:
    return [
        quote_override(f"{key}={value if isinstance(value, str) else spell(value)}", multirun=True)
        for key, value in flatten(settings.params or {}).items()
    ]


def _report(best: FrozenTrial, path: Path) -> None:
    if "hash" in best.user_attrs:  # a stored study may hold another program's trials
        log.info("Best on dev: %s (%s)", best.user_attrs["name"], best.user_attrs["hash"][:8])
    summary = {"name": "optuna", "best_params": best.params, "best_value": best.value}
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(yaml.safe_dump(summary, allow_unicode=True, sort_keys=False), "utf-8")
    except OSError as error:
        log.warning("%s cannot be written: %s", path, error.strerror)
