"""The pre-trainings and teachers that a study's other runs wait for."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from duibi.config.compose import Composer
from duibi.errors import UserError
from duibi.planning.grids import PRETRAINED, Grid, Overrides, as_override, axes_of, names_data
from duibi.planning.planner import Planner
from duibi.schema.checked import flatten
from duibi.schema.job import Job
from duibi.schema.settings import Settings, split_override

type Stage = Job | str  # its hash once it is done
type Stages = Mapping[str, Sequence[Stage]]  # by name: the one for each seed or fold

_FOR_PRETRAINING = re.compile(
    r"name|model\.(pretrained|revision)|(hydra|runtime|clean).*"
    r"|data(?!\.(limit|shots|eval_limit)).*"
)
_CUTS = {"dev", "test", "split", "group", "time", "seed", "near_copies", "folds", "fold"}


def teacher_axes(common: Grid, own: Grid, given: Overrides, seed: Overrides) -> Overrides:
    given = {key: each for key, each in given.items() if key not in ("model", "seed")}
    return seed | axes_of({"model": "bert"} | flatten(common | own), given, ()) | given


def pretraining_axes(common: Grid, own: Grid, given: Overrides) -> Overrides:
    """The overrides of a study's pre-training: the study's data, and none of its other settings."""
    common, own = flatten(common), flatten(own)
    task = split_override(given["task"])[1] if "task" in given else common.get("task")
    given = {key: each for key, each in given.items() if _FOR_PRETRAINING.fullmatch(key)}
    common = {key: value for key, value in common.items() if _FOR_PRETRAINING.fullmatch(key)}
    grid = {"model": "bert", "task": "pretrain", **({"data.read_as": task} if task else {})}
    shared = axes_of(common, given) | given
    if names_data(own):  # it has a corpus of its own
        grid.pop("data.read_as", None)
        shared = {key: each for key, each in shared.items() if not key.startswith("data")}
    return axes_of(grid, {}) | shared | axes_of(own, {}, ())


def plan_stage(name: str, axes: Overrides, composer: Composer, planner: Planner) -> Job:
    [run, *more] = composer.expand(list(axes.values()))
    if more:
        [key, *_] = (split_override(each)[0] for each in set(run) - set(more[0]))
        raise UserError(f"The study's run {name} takes one value of {key}, not several.")
    return replace(planner.plan(composer.settings(run), run), variants=(name,))


def plan_after(
    stages: Mapping[str, Stage],
    settings: Settings,
    run: list[str],
    composer: Composer,
    planner: Planner,
) -> Job:
    """Plans a job whose teacher or pretrained model may be one of the study's stages."""
    key = "teacher" if settings.teacher in stages else PRETRAINED
    stage = stages.get(name := settings.params().get(key, ""))
    if isinstance(stage, Job):  # until it is trained, a pre-training's own model stands in
        if key == "teacher":
            return planner.plan(settings, run, awaits=name)
        own = {"pretrained", "revision", "featurizer", "encoder"}
        parts = stage.settings.model.model_dump(include=own)
        model = settings.model.model_copy(update=parts)
        job = planner.plan(settings.model_copy(update={"model": model}), run, awaits=name)
        if job.dataset.name == stage.dataset.name and _cuts(job) != _cuts(stage):
            raise UserError(
                f"The pre-training {name} could read test texts of {job.name}. "
                "Give the settings that cut the splits under settings:, for both."
            )
        return job
    if stage:
        run = [each for each in run if split_override(each)[0] != key]
        settings = composer.settings(run := [*run, as_override(key, stage)])
    return planner.plan(settings, run)


def _cuts(job: Job) -> dict[str, Any]:
    return job.settings.data.model_dump(include=_CUTS)
