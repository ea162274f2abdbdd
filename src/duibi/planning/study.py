"""A study file, and the jobs that it stands for."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Literal, NamedTuple

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import Field, NonNegativeInt
from yaml import YAMLError

from duibi.config.compose import Composer
from duibi.data.settings import MOST_FOLDS, FoldCount
from duibi.errors import UserError, suggest
from duibi.planning.contests import Contest, contests_of
from duibi.planning.grids import (
    PRETRAINED,
    Grid,
    Overrides,
    as_override,
    axes_of,
    by_key,
    names_data,
)
from duibi.planning.lineage import is_pretrained_on
from duibi.planning.planner import Planner, is_run, named_apart
from duibi.planning.stages import (
    Stage,
    Stages,
    plan_after,
    plan_stage,
    pretraining_axes,
    teacher_axes,
)
from duibi.schema.checked import Checked, flatten
from duibi.schema.job import Job
from duibi.schema.settings import Settings, split_override

log = logging.getLogger(__name__)

type Repeats = Sequence[Overrides]  # what sets each job of a point apart


class _Entry(NamedTuple):
    """A row of the comparison: a model, or a variant of one."""

    name: str
    model: str
    grids: list[Grid]


class Study(Checked):
    settings: Grid = Field(default_factory=dict)  # for every model
    seeds: list[NonNegativeInt] = Field(default=[0, 1, 2, 3, 4], min_length=1)
    folds: Literal["auto"] | FoldCount | None = "auto"  # in place of the seeds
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

    def repeats(self, overrides: Sequence[str], composer: Composer, planner: Planner) -> Repeats:
        """The seed of each run of a setting, and its fold if the study has folds."""
        given = by_key(overrides)
        if "data.fold" in given:
            raise UserError("A study runs every fold. For one alone, use duibi train.")
        listed = composer.expand([given.get("seed", as_override("seed", self.seeds))])
        seeds = list(dict.fromkeys(seed for [seed] in listed))
        if not (count := self._fold_count(given, seeds, composer, planner)):
            return [by_key([seed]) for seed in seeds]
        folds: Iterable[int | None] = range(count)
        if len(seeds) != count and "seed" in given:  # each fold then follows its seed
            folds = (composer.settings([s, f"data.folds={count}"]).folded_data.fold for s in seeds)
        elif len(seeds) != count:
            seeds = [f"seed={fold}" for fold in folds]
        return [
            by_key([seed, f"data.folds={count}", f"data.fold={fold}"])
            for seed, fold in zip(seeds, folds, strict=True)
        ]

    def _fold_count(
        self, given: Overrides, seeds: list[str], composer: Composer, planner: Planner
    ) -> int | None:
        if "data.folds" in given:
            return composer.settings([given["data.folds"]]).data.folds
        if self.folds != "auto":
            return self.folds
        runs = self._runs(given, [by_key(seeds[:1])], composer)
        if not 1 < (count := len(seeds)) <= MOST_FOLDS or not all(
            self._wants_folds(settings, count, given, planner) for *_, [settings] in runs
        ):
            return None
        log.info(
            "One split would test on few rows, so the study runs %d folds in place of seeds. "
            "data.folds=null keeps the one split",
            count,
        )
        return count

    def _wants_folds(
        self, settings: Settings, count: int, given: Overrides, planner: Planner
    ) -> bool:
        """Whether this setting is better scored over folds than on one split.

        It is not if it rests on a stored run, which has read what other folds would test on.
        """
        if settings.teacher and (settings.teacher not in self.teachers or "teacher" in given):
            return False
        if not planner.wants_folds(settings.data, count):
            return False
        start = settings.model.pretrained or ""
        is_stored = start not in self.pretrain and is_run(start)
        return not (is_stored and is_pretrained_on(start, settings.data))

    def stages(
        self, overrides: Sequence[str], repeats: Repeats, composer: Composer, planner: Planner
    ) -> Stages:
        """The runs that others wait for. One on the study's rows is trained for each fold."""
        given = by_key(overrides)
        given.pop("data.folds", None)
        if self.teachers and "teacher" in given:  # one that is trained already
            trained = split_override(given["teacher"])[1]
            return {name: [trained] * len(repeats) for name in self.teachers}

        def plan(name: str, own: Grid, repeat: Overrides) -> Stage:
            if self.teachers:
                axes = teacher_axes(self.settings, own, given, repeat)
            else:
                axes = pretraining_axes(self.settings, own, given)
                axes |= {key: each for key, each in repeat.items() if key != "seed"}
            return plan_stage(name, axes, composer, planner)

        stages, first = {}, {"seed": as_override("seed", self.seeds[0])}
        for name, own in (self.teachers or self.pretrain).items():
            if "data.folds" in repeats[0] and not names_data(flatten(own or {})):
                stages[name] = [plan(name, own or {}, repeat) for repeat in repeats]
            else:
                stages[name] = [plan(name, own or {}, first)] * len(repeats)
        return stages

    def contests(
        self,
        overrides: Sequence[str],
        repeats: Repeats,
        composer: Composer,
        planner: Planner,
        stages: Stages,
    ) -> list[Contest]:
        names, jobs = list[str](), list[Job]()
        for name, run, settings in self._runs(by_key(overrides), repeats, composer):
            names.append(name)
            for index, (own, repeat) in enumerate(zip(settings, repeats, strict=True)):
                waited = {stage: each[index] for stage, each in stages.items()}
                jobs.append(plan_after(waited, own, [*run, *repeat.values()], composer, planner))
        jobs, size = named_apart(jobs), len(repeats)
        points = [jobs[start : start + size] for start in range(0, len(jobs), size)]
        return contests_of(names, points, bool(self.variants))

    def _runs(
        self, given: Overrides, repeats: Repeats, composer: Composer
    ) -> Iterator[tuple[str, list[str], list[Settings]]]:
        """Each setting's row, its overrides, and its config for each of the `repeats`.

        An override replaces the study's value, or its whole axis, for every model.
        """
        picked = composer.expand([given["model"]]) if "model" in given else []
        taken = ["model", "seed", "data.folds", *(["teacher"] if self.teachers else [])]
        given = {key: each for key, each in given.items() if key not in taken}
        for entry in self._entries([split_override(model)[1].strip("'") for [model] in picked]):
            for grid in entry.grids:
                axes = axes_of(grid, given) | given
                if isinstance(start := grid.get(PRETRAINED), str) and start in self.pretrain:
                    axes[PRETRAINED] = as_override(PRETRAINED, start)
                for run in composer.expand([as_override("model", entry.model), *axes.values()]):
                    with _naming(entry):
                        settings = [composer.settings([*run, *each.values()]) for each in repeats]
                    yield entry.name, run, settings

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


@contextmanager
def _naming(entry: _Entry) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        if entry.name == entry.model:
            raise
        raise UserError(f"The variant {entry.name}, as model={entry.model}: {error}") from error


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
            "and may have settings:, seeds:, folds:, repeat:, reference:, and pretrain: or "
            "teachers:."
        ) from error
    return study
