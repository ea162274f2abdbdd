"""`duibi sweep`: a grid for each model, the best on dev over seeds, then the comparison."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import Field, NonNegativeInt
from yaml import YAMLError

from duibi.analysis import Comparison, compare_runs
from duibi.errors import UserError, suggest
from duibi.runs.compose import Composer
from duibi.runs.launcher import Launcher
from duibi.runs.overrides import quote_text, split_override
from duibi.runs.plan import Job, Planner
from duibi.runs.progress import Progress
from duibi.runs.record import Result
from duibi.runs.settings import Checked, flatten
from duibi.runs.store import scored

_FILE_KEYS = ("data.train", "data.dev", "data.test", "data.text", "data.label")


class Study(Checked):
    """A list is an axis of the grid. `settings` hold for every model."""

    settings: dict[str, Any] = Field(default_factory=dict)
    seeds: list[NonNegativeInt] = Field([0, 1, 2, 3, 4], min_length=1)
    models: dict[str, dict[str, Any] | None] = Field(min_length=1)


@dataclass(frozen=True)
class Outcome:
    results: list[Result]
    comparison: Comparison | None  # None if every run failed


@dataclass(frozen=True)
class Planned:
    """A line of a dry run. `winner_only` runs happen only if their settings win on dev."""

    hash: str
    name: str
    done: bool
    winner_only: bool


Point = list[Job]  # one setting of a grid: the job that tunes, then one for each further seed


def run_study(
    name: str,
    overrides: Sequence[str],
    progress: Progress | None = None,
    config_dir: Path | None = None,
) -> Outcome:
    contests, launcher = _plan(name, overrides, config_dir), Launcher(progress)
    launcher.check([point[0] for contest in contests for point in contest])
    launcher.progress.planned(sum(len(contest) + len(contest[0]) - 1 for contest in contests))
    results: list[Result] = []
    for contest in contests:
        tuned = launcher.run([point[0] for point in contest])
        finished = [pair for pair in zip(tuned, contest, strict=True) if not pair[0].error]
        results += tuned
        if finished:
            results += launcher.run(max(finished, key=lambda pair: pair[0].objective)[1][1:])
    # These runs alone: the experiment may hold others, from other studies.
    store, good = launcher.store, [result for result in reversed(results) if not result.error]
    runs = [scored(store.shown(result.hash, result.experiment)) for result in good]
    comparison = compare_runs(good[0].experiment, runs, good[0].metric) if good else None
    return Outcome(results, comparison)


def list_study(
    name: str, overrides: Sequence[str], config_dir: Path | None = None
) -> list[Planned]:
    launcher = Launcher()
    return [
        Planned(job.hash, job.name, found is not None, len(contest) > 1 and job is not point[0])
        for contest in _plan(name, overrides, config_dir)
        for point in contest
        for job, found in zip(point, launcher.check(point), strict=True)
    ]


def _plan(name: str, overrides: Sequence[str], config_dir: Path | None) -> list[list[Point]]:
    """For each model and dataset, the points that compete on dev."""
    study, composer, planner = _read(name), Composer(config_dir), Planner()
    given = {split_override(override)[0]: override for override in overrides}
    if any(key.startswith("hydra") for key in given):
        raise UserError("A study runs in this process. For hydra.* settings use duibi train -m.")
    chosen = [run[0] for run in composer.expand([given.pop("model")])] if "model" in given else None
    models = [split_override(model)[1] for model in chosen] if chosen else list(study.models)
    seeds = composer.expand([given.pop("seed", _override("seed", study.seeds))])

    contests: dict[tuple[str, str], dict[str, Point]] = {}
    for model in models:
        grid = flatten(study.settings) | flatten(study.models.get(model) or {})
        if "seed" in grid:
            raise UserError(f"{name} has seed in a grid. List the seeds under seeds: instead.")
        if "data.train" in given:
            grid.pop("data", None)  # the user's rows must not meet a public dev or test split
        elif "data" in given:
            grid = {key: value for key, value in grid.items() if key not in _FILE_KEYS}
        axes = {key.lstrip("+"): _override(key, value) for key, value in grid.items()} | given
        for run in composer.expand([f"model={model}", *axes.values()]):
            jobs = (planner.plan(composer.settings(run + seed), run) for seed in seeds)
            point = list({job.hash: job for job in jobs}.values())
            contests.setdefault((model, point[0].scored_on), {}).setdefault(point[0].hash, point)
    return [list(contest.values()) for contest in contests.values()]


def _override(key: str, value: Any) -> str:
    values = value if isinstance(value, list) else [value]
    return f"{key}={','.join(map(_spell, values))}"


def _spell(value: Any) -> str:
    if not isinstance(value, str):
        return json.dumps(value)
    return value if value.isascii() and value.isidentifier() else quote_text(value)


def _read(name: str) -> Study:
    shipped = {
        file.name.removesuffix(".yaml"): file
        for file in files("duibi.experiments").iterdir()
        if file.name.endswith(".yaml")
    }
    source = Path(name) if Path(name).is_file() else shipped.get(name)
    if source is None:
        raise UserError(f"{name} is neither a file nor a shipped study. {suggest(name, shipped)}")
    try:
        with source.open("rb") as file:
            values = OmegaConf.to_container(OmegaConf.load(file))
        return Study.checked(values)
    except (OSError, YAMLError, OmegaConfBaseException, UserError) as error:
        raise UserError(
            f"The study {name} cannot be read: {error} "
            "A study has models:, and may have settings: and seeds:."
        ) from error
