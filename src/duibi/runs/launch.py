"""`duibi train`: one run, a grid, or a search that Optuna or a Hydra sweeper drives."""

from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from duibi.errors import UserError
from duibi.runs.config.compose import Composer, Plugins
from duibi.runs.config.overrides import quote_override
from duibi.runs.config.plan import Planner, named_apart
from duibi.runs.execution.cluster import Cluster
from duibi.runs.execution.launcher import Launcher
from duibi.runs.execution.progress import Progress
from duibi.runs.hydra_sweeper import run_sweeper
from duibi.runs.record import Result

_PLUGIN_GROUPS = ("hydra/launcher", "hydra/sweeper")


def train(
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
        from duibi.runs.search import search

        with make_launcher(composer, plugins, progress) as launcher:
            return search(composer, quoted, plugins.config, launcher)
    if plugins and plugins.sweeper:
        return run_sweeper(composer, quoted, plugins, progress or Progress())
    if not multirun and any(each.startswith(_PLUGIN_GROUPS) for each in quoted):
        raise UserError("Hydra's launchers and sweepers work in a multirun only. Add -m.")
    runs = [
        composer.completed(run) for run in (composer.expand(overrides) if multirun else [quoted])
    ]
    settings = [composer.settings(run) for run in runs]  # all of them, before any file is read
    jobs = [planner.plan(*pair) for pair in zip(settings, runs, strict=True)]
    with make_launcher(composer, plugins, progress) as launcher:
        return launcher.run(named_apart(jobs) if multirun else jobs)


def make_launcher(
    composer: Composer, plugins: Plugins | None, progress: Progress | None
) -> Launcher:
    if plugins and plugins.launcher:
        return Launcher(progress, partial(Cluster, composer=composer, config=plugins.config))
    return Launcher(progress)
