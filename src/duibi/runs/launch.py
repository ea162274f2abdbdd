"""`duibi train`: one run, a grid, or a multirun that a Hydra launcher or sweeper drives."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from duibi.runs.compose import Composer, resolve
from duibi.runs.launcher import Launcher
from duibi.runs.overrides import quote_override
from duibi.runs.plan import Planner
from duibi.runs.progress import Progress
from duibi.runs.record import Result


def train(
    overrides: Sequence[str],
    multirun: bool,
    progress: Progress | None = None,
    config_dir: Path | None = None,
) -> list[Result]:
    composer, planner, launcher = Composer(config_dir), Planner(), Launcher(progress)
    quoted = [quote_override(override, multirun) for override in overrides]
    driven, is_grid = composer.plugins(quoted) if multirun else (False, False)
    runs = composer.expand(overrides) if is_grid else [] if multirun else [quoted]
    settings = [composer.settings(run) for run in runs]
    jobs = [planner.plan(*pair) for pair in zip(settings, runs, strict=True)]
    launcher.check(jobs)
    if not driven:
        launcher.progress.planned(len(jobs))
        return launcher.run(jobs)

    # In the current folder, which a cluster's nodes share; the temporary one they may not.
    with tempfile.TemporaryDirectory(prefix=".duibi-", dir=Path.cwd()) as folder:
        try:
            composer.multirun(quoted, _HydraJob(Path(folder)))
        finally:
            _tools.cache_clear()
        files = sorted(Path(folder).iterdir())
        results = [Result.model_validate_json(file.read_bytes()) for file in files]
    launcher.progress.planned(len(results))
    for result in results:
        launcher.progress.finished(result)
    return results


@dataclass(frozen=True)
class _HydraJob:
    """Runs wherever the launcher sends it. A sweeper gets the dev score; `folder` gets the rest."""

    folder: Path

    def __call__(self, config: DictConfig) -> float:
        hydra, (planner, launcher) = HydraConfig.get(), _tools(self.folder)
        job = planner.plan(resolve(config, hydra.runtime.choices["model"]), hydra.overrides.task)
        launcher.check([job])
        [result] = launcher.run([job])
        name = f"{int(hydra.job.num):08d}.json"
        (self.folder / name).write_text(result.model_dump_json(), encoding="utf-8")
        return result.objective


@lru_cache(maxsize=1)
def _tools(launch: Path) -> tuple[Planner, Launcher]:
    """One process reads and tokenises once for all the jobs that it gets from one launch."""
    return Planner(), Launcher()
