"""A study file, and the jobs that it stands for."""

import json
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import Field, NonNegativeInt
from yaml import YAMLError

from duibi.errors import UserError, suggest
from duibi.runs.config.compose import Composer
from duibi.runs.config.overrides import quote_text, split_override
from duibi.runs.config.plan import Job, Planner, named_apart
from duibi.runs.config.settings import Checked, flatten

Grid = dict[str, Any]  # a list among its values is an axis
Point = list[Job]  # one setting: the job that tunes, then one for each further seed
Contest = list[Point]  # one model's settings, scored on the same rows

_FILE_KEYS = ("data.train", "data.dev", "data.test", "data.text", "data.label")


class Study(Checked):
    settings: Grid = Field(default_factory=dict)  # for every model
    seeds: list[NonNegativeInt] = Field(default=[0, 1, 2, 3, 4], min_length=1)
    repeat: Literal["winners", "all"] = "winners"  # which settings get every seed
    models: dict[str, Grid | list[Grid] | None] = Field(min_length=1)

    def contests(self, overrides: Sequence[str], composer: Composer) -> list[Contest]:
        """An override replaces the study's value, or its whole axis, for every model."""
        given = {split_override(override)[0]: override for override in overrides}
        chosen = composer.expand([given.pop("model", _override("model", list(self.models)))])
        seeds = composer.expand([given.pop("seed", _override("seed", self.seeds))])
        planner, contests = Planner(), dict[tuple[str, str], dict[str, Point]]()
        for [model] in chosen:
            grids = self._grids(split_override(model)[1].strip("'"), given)
            runs = [
                run for axes in grids for run in composer.expand([model, *(axes | given).values()])
            ]
            seeded = [run + seed for run in runs for seed in seeds]
            jobs = named_apart([planner.plan(composer.settings(run), run) for run in seeded])
            for start in range(0, len(jobs), len(seeds)):
                point = list({job.hash: job for job in jobs[start : start + len(seeds)]}.values())
                rivals = contests.setdefault((model, point[0].scored_on), {})
                rivals.setdefault(point[0].hash, point)
        return [list(contest.values()) for contest in contests.values()]

    def _grids(self, model: str, given: dict[str, str]) -> list[dict[str, str]]:
        own = self.models.get(model) or {}
        grids = [
            flatten(self.settings) | flatten(g) for g in (own if isinstance(own, list) else [own])
        ]
        if any("seed" in grid for grid in grids):
            raise UserError("The study has seed in a grid. List the seeds under seeds: instead.")
        # The user's rows must not meet the study's own dev or test split, nor its columns.
        replaced = ("data", *_FILE_KEYS) if given.keys() & {"data", "data.train"} else ()
        return [
            {key.lstrip("+"): _override(key, v) for key, v in grid.items() if key not in replaced}
            for grid in grids
        ]


def _override(key: str, value: Any) -> str:
    values = value if isinstance(value, list) else [value]
    return f"{key}={','.join(map(_spell, values))}"


def _spell(value: Any) -> str:
    if not isinstance(value, str):
        return json.dumps(value)
    return value if value.isascii() and value.isidentifier() else quote_text(value)


def read_study(name: str) -> Study:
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
            "A study has models:, and may have settings:, seeds: and repeat:."
        ) from error
