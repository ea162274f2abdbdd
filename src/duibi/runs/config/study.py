"""A study file, and the jobs that it stands for."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.resources import files
from itertools import combinations
from pathlib import Path
from typing import Any, Literal, NamedTuple

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import Field, NonNegativeInt
from yaml import YAMLError

from duibi.errors import UserError, suggest
from duibi.runs.config.checked import Checked, flatten
from duibi.runs.config.compose import Composer
from duibi.runs.config.overrides import spell, split_override
from duibi.runs.config.plan import Job, Planner, named_apart
from duibi.runs.config.settings import Settings

log = logging.getLogger(__name__)

type Grid = dict[str, Any]  # a list among its values is an axis
type Point = list[Job]  # one setting: the job that tunes, then one for each further seed
type Contest = list[Point]  # the settings of one model or variant, on the same rows
type Stages = Mapping[str, Job | str]  # each pre-training or teacher; its hash once it is done

_PRETRAINED = "model.pretrained"
_FOR_PRETRAINING = re.compile(
    r"name|model\.pretrained|(hydra|runtime|clean).*|data(?!\.(limit|shots|eval_limit)).*"
)
_OF_THE_FILES = re.compile(r"data(\.(train|dev|test|sheet|text|text_pair|label|target|documents))?")


class _Entry(NamedTuple):
    """A row of the comparison: a model, or a variant of one."""

    name: str
    model: str
    grids: list[Grid]


class Study(Checked):
    settings: Grid = Field(default_factory=dict)  # for every model
    seeds: list[NonNegativeInt] = Field(default=[0, 1, 2, 3, 4], min_length=1)
    repeat: Literal["winners", "all"] = "winners"  # which settings get every seed
    models: dict[str, Grid | list[Grid] | None] = Field(default_factory=dict)
    variants: dict[str, Grid | None] = Field(default_factory=dict)
    reference: str | None = None
    pretrain: dict[str, Grid | None] = Field(default_factory=dict)  # names for model.pretrained
    teachers: dict[str, Grid | None] = Field(default_factory=dict)  # names for teacher

    def check(self) -> None:
        names = [*self.models, *self.variants]
        if not names:
            raise UserError("models is missing.")
        if both := self.models.keys() & self.variants.keys():
            raise UserError(f"{min(both)} is both a model and a variant. Rename the variant.")
        if self.pretrain and self.teachers:
            raise UserError("It has both pretrain: and teachers:. Sweep one after the other.")
        if self.reference and self.reference not in names:
            hint = suggest(self.reference, names)
            raise UserError(f"reference: {self.reference} is no model or variant of it. {hint}")

    def stages(self, overrides: Sequence[str], composer: Composer, planner: Planner) -> Stages:
        """The runs that others wait for."""
        given = {split_override(each)[0]: each for each in overrides}
        stages = {}
        if self.teachers and "teacher" in given:  # one that is trained already
            return dict.fromkeys(self.teachers, split_override(given["teacher"])[1])
        for name, axes in (self._teachers if self.teachers else self._pretrainings)(given):
            [run, *more] = composer.expand(list(axes.values()))
            if more:
                [key, *_] = (split_override(each)[0] for each in set(run) - set(more[0]))
                raise UserError(f"The study's run {name} takes one value of {key}, not several.")
            stages[name] = replace(planner.plan(composer.settings(run), run), variants=(name,))
        return stages

    def _teachers(self, given: dict[str, str]) -> Iterator[tuple[str, dict[str, str]]]:
        given = {key: each for key, each in given.items() if key not in ("model", "seed")}
        for name, own in self.teachers.items():
            grid = {"model": "bert", "seed": self.seeds[0]} | flatten(self.settings | (own or {}))
            yield name, _axes(grid, given, ()) | given

    def _pretrainings(self, given: dict[str, str]) -> Iterator[tuple[str, dict[str, str]]]:
        """They get the study's data, and none of its other settings."""
        common = flatten(self.settings)
        task = split_override(given["task"])[1] if "task" in given else common.get("task")
        given = {key: each for key, each in given.items() if _FOR_PRETRAINING.fullmatch(key)}
        common = {key: value for key, value in common.items() if _FOR_PRETRAINING.fullmatch(key)}
        for name, own in self.pretrain.items():
            grid = {"model": "bert", "task": "pretrain", **({"data.read_as": task} if task else {})}
            own = flatten(own or {})
            is_apart = bool(own.keys() & {"data", "data.train"})  # it has a corpus of its own
            shared = _axes(common, given) | given
            if is_apart:
                grid.pop("data.read_as", None)
                shared = {key: each for key, each in shared.items() if not key.startswith("data")}
            yield name, _axes(grid, {}) | shared | _axes(own, {}, ())

    def contests(
        self, overrides: Sequence[str], composer: Composer, planner: Planner, stages: Stages
    ) -> list[Contest]:
        """An override replaces the study's value, or its whole axis, for every model."""
        given = {split_override(override)[0]: override for override in overrides}
        if self.teachers:
            given.pop("teacher", None)
        picked = composer.expand([given.pop("model")]) if "model" in given else []
        seeds = composer.expand([given.pop("seed", _override("seed", self.seeds))])
        names, jobs = list[str](), list[Job]()
        for entry in self._entries([split_override(model)[1].strip("'") for [model] in picked]):
            for grid in entry.grids:
                axes = _axes(grid, given) | given
                if isinstance(start := grid.get(_PRETRAINED), str) and start in self.pretrain:
                    axes[_PRETRAINED] = _override(_PRETRAINED, start)
                for run in composer.expand([_override("model", entry.model), *axes.values()]):
                    names.append(entry.name)
                    with _naming(entry):
                        settings = [composer.settings(run + seed) for seed in seeds]
                    for own, seed in zip(settings, seeds, strict=True):
                        jobs.append(_plan(own, run + seed, composer, planner, stages))
        jobs = named_apart(jobs)
        points = [jobs[start : start + len(seeds)] for start in range(0, len(jobs), len(seeds))]
        return self._contests(names, points)

    def _entries(self, picked: list[str]) -> Iterator[_Entry]:
        common = flatten(self.settings)
        default = common.pop("model", None)
        models = picked or list(self.models)

        def grids(model: str, changes: Grid) -> list[Grid]:
            own = self.models.get(model) or {}
            return [
                common | flatten(g) | changes for g in (own if isinstance(own, list) else [own])
            ]

        yield from (_Entry(model, model, grids(model, {})) for model in models if self.models)
        for name, grid in self.variants.items():
            changes = flatten(grid or {})
            if len(picked) > 1 and "model" not in changes:
                raise UserError(f"The variant {name} is of one model. Sweep each in turn.")
            model = changes.pop("model", models[0] if len(models) == 1 else default)
            if not isinstance(model, str):
                raise UserError(f"The variant {name} needs one model. Give it model: NAME.")
            if model in picked or not picked:
                yield _Entry(name, model, grids(model, changes))

    def _contests(self, names: list[str], points: list[Point]) -> list[Contest]:
        """Each model or variant is tuned on its own, and anew for each number of training rows."""
        groups: dict[str, set[str]] = defaultdict(set)
        for name, point in zip(names, points, strict=True):
            groups[name].add(point[0].group)
        if not groups:
            raise UserError("model= picks none of the study's variants.")
        scored_on = {
            n: {p[0].scored_on for m, p in zip(names, points, strict=True) if m == n}
            for n in groups
        }
        for first, second in combinations(groups, 2):
            if self.variants and not scored_on[first] & scored_on[second]:
                raise UserError(
                    f"{first} and {second} would be scored on different dev or test rows, so they "
                    "could not be compared. A variant may not change the files, columns or splits."
                )
            if groups[first] == groups[second]:
                log.warning(
                    "%s and %s are the same runs: no setting tells them apart", first, second
                )
        if (count := len(set().union(*scored_on.values()))) > 1:
            log.warning(
                "The study scores on %d sets of rows, and compares only runs on the same one. "
                "A list is an axis, so to join columns nest it: data.text: [[A, B]]",
                count,
            )
        contests: dict[tuple[str, str, int], dict[str, Point]] = defaultdict(dict)
        for name, point in zip(names, points, strict=True):
            rows = tuple(n for n in groups if self.variants and point[0].group in groups[n])
            seeds = list({job.hash: replace(job, variants=rows) for job in point}.values())
            rivals = contests[name, point[0].scored_on, point[0].dataset.rows["train"]]
            rivals.setdefault(seeds[0].hash, seeds)
        return [list(contest.values()) for contest in contests.values()]


@contextmanager
def _naming(entry: _Entry) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        if entry.name == entry.model:
            raise
        raise UserError(f"The variant {entry.name}, as model={entry.model}: {error}") from error


def _plan(
    settings: Settings, run: list[str], composer: Composer, planner: Planner, stages: Stages
) -> Job:
    key = "teacher" if settings.teacher in stages else _PRETRAINED
    stage = stages.get(name := settings.params().get(key, ""))
    if isinstance(stage, Job):  # until it is trained, a pre-training's own model stands in
        if key == "teacher":
            return planner.plan(settings, run, awaits=name)
        parts = stage.settings.model.model_dump(include={"pretrained", "featurizer", "encoder"})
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
        settings = composer.settings(run := [*run, _override(key, stage)])
    return planner.plan(settings, run)


def _cuts(job: Job) -> dict[str, Any]:
    return job.settings.data.model_dump(include={"dev", "test", "split", "group", "time", "seed"})


def _axes(grid: Grid, given: dict[str, str], barred: Collection[str] = ("seed",)) -> dict[str, str]:
    if grid.keys() & barred:
        raise UserError("The study has seed in a grid. List the seeds under seeds: instead.")
    # The user's rows must not meet the study's own dev or test split, nor its columns.
    if given.keys() & {"data", "data.train"}:
        grid = {key: value for key, value in grid.items() if not _OF_THE_FILES.fullmatch(key)}
    return {key.lstrip("+"): _override(key, value) for key, value in grid.items()}


def _override(key: str, value: Any) -> str:
    values = value if isinstance(value, list) else [value]
    return f"{key}={','.join(map(spell, values))}"


def read_study(name: str) -> Study:
    shipped = {
        file.name.removesuffix(".yaml"): file
        for file in files("duibi.experiments").iterdir()
        if file.name.endswith(".yaml")
    }
    source = Path(name) if Path(name).is_file() else shipped.get(name)
    if source is None:
        hint = suggest(name, sorted(shipped), most=len(shipped))
        raise UserError(f"{name} is neither a file nor a shipped study. {hint}")
    try:
        with source.open("rb") as file:
            study = Study.checked(OmegaConf.to_container(OmegaConf.load(file)))
        study.check()
    except (OSError, YAMLError, OmegaConfBaseException, UserError) as error:
        raise UserError(
            f"The study {name} cannot be read: {error} A study has models: or variants:, "
            "and may have settings:, seeds:, repeat:, reference:, and pretrain: or teachers:."
        ) from error
    return study
