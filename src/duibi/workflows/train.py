"""`duibi train`: one run, a grid, or a search that Optuna or a Hydra sweeper drives."""

from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from duibi.config.compose import Composer, Plugins
from duibi.config.overrides import quote_override
from duibi.errors import UserError
from duibi.launch.cluster import Cluster
from duibi.launch.progress import Progress
from duibi.launch.scheduler import Scheduler
from duibi.planning.planner import Planner, named_apart
from duibi.schema.record import Result
from duibi.workflows.hydra_sweeper import run_sweeper

_PLUGIN_GROUPS = ("hydra/launcher", "hydra/sweeper")


def launch_runs(
    overrides: Sequence[str],
    multirun: bool,
    progress: Progress | None = None,
    config_dir: Path | None = None,
) -> list[Result]:
    composer, planner = Composer(config_dir), Planner()
    quoted = [quote_override(override, multirun) for override in overrides]
    plugins = composer.plugins(quoted) if multirun else None
    if plugins and "optuna" in plugins.config.hydra.sweeper._target_:
        if not find_spec("optuna"):
            raise UserError(
                "hydra/sweeper=optuna comes with the extra [optuna]: install duibi again with that."
            )
        from duibi.workflows.search import search

        with make_scheduler(composer, plugins, progress) as scheduler:
            return search(composer, quoted, plugins.config, scheduler)
    if plugins and plugins.sweeper:
        return run_sweeper(composer, quoted, plugins, progress or Progress())
    if not multirun and any(each.startswith(_PLUGIN_GROUPS) for each in quoted):
        raise UserError("Hydra's launchers and sweepers work in a multirun only. Add -m.")
    runs = [
        composer.completed(run) for run in (composer.expand(overrides) if multirun else [quoted])
    ]
    settings = [composer.settings(run) for run in runs]  # all of them, before any file is read
    jobs = [planner.plan(*pair) for pair in zip(settings, runs, strict=True)]
    with make_scheduler(composer, plugins, progress) as scheduler:
        return scheduler.run(named_apart(jobs) if multirun else jobs)


def make_scheduler(
    composer: Composer, plugins: Plugins | None, progress: Progress | None
) -> Scheduler:
    if plugins and plugins.launcher:
        return Scheduler(progress, partial(Cluster, composer=composer, config=plugins.config))
    return Scheduler(progress)
