"""A resolved config, checked. Loading one imports nothing that it names."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from duibi.data import DataSettings
from duibi.errors import UserError

AXES = ("seed", "lr", "warmup", "batch_size", "max_len", "epochs", "accumulate")

_WORD_DEFAULTS = {"segmenter": "jieba", "mode": "precise", "dictionary": None}

Part = dict[str, Any]  # a `_target_` and its arguments


class Checked(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def checked(cls, values: Any, prefix: str = "") -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise UserError(explain(error, prefix)) from error


class ModelSettings(Checked):
    name: str
    pretrained: str | None = None
    ignores: list[str] = Field(default_factory=list)
    featurizer: Part
    encoder: Part
    module: Part
    method: Part | None = None  # a way to classify, in the place of the task's own
    reads_unlabelled: bool | None = None
    vectors: str | None = None

    @property
    def word_options(self) -> Part:
        """How duibi's own featurizers segment. A user's may mean something else by these names."""
        is_ours = str(self.featurizer.get("_target_")).startswith("duibi.")
        return {key: v for key, v in self.featurizer.items() if is_ours and key in _WORD_DEFAULTS}

    @property
    def is_from_scratch(self) -> bool:
        """Unless it is given a pretrained model, which then wins."""
        is_ours = str(self.encoder.get("_target_")).startswith("duibi.")
        return is_ours and self.encoder.get("architecture") is not None

    def effective(self) -> Self:
        """Without a pretrained model that it ignores, and options that change nothing."""
        options, part = self.word_options, self.featurizer
        has_words = part.get("words") or part.get("unit") == "words"
        unset = [key for key in options if not has_words or options[key] == _WORD_DEFAULTS[key]]
        pretrained = None if "pretrained" in self.ignores else self.pretrained
        changes = {"featurizer": part | dict.fromkeys(unset), "pretrained": pretrained}
        if pretrained and self.is_from_scratch:
            changes["encoder"] = self.encoder | {"architecture": None}
        return self.model_copy(update=changes)


class Cleaning(Checked):
    """Each step is null when it is off."""

    html: bool | None = None
    urls: bool | None = None
    spaces: bool | None = None
    width: bool | None = None
    emoji: Literal["keep", "remove"] | None = None
    simplified: bool | None = None
    stop_words: bool | str | None = None

    @property
    def steps(self) -> dict[str, Any]:
        return {name: value for name, value in self if value and value != "keep"}


class Distil(Checked):
    temperature: Annotated[float, Field(ge=0.5, le=100)]
    share: Annotated[float, Field(ge=0, le=1)]


class Prune(Checked):
    """How many to keep; below 1 a share."""

    layers: PositiveFloat | None = None
    heads: PositiveFloat | None = None
    units: PositiveFloat | None = None


class Runtime(Checked):
    devices: (
        Literal["auto", "cpu", "mps"] | Annotated[list[NonNegativeInt], Field(min_length=1)]
    ) = "auto"
    runs_per_device: Annotated[int, Field(ge=1, le=256)] = 1
    processes: Annotated[int, Field(ge=1, le=64)] = 1
    isolate: bool = True
    precision: Literal["auto", "bf16", "fp16", "fp32"] = "auto"
    compile: bool = False
    threads: Annotated[int, Field(ge=1, le=1024)] | None = None
    checkpoint_seconds: Annotated[float, Field(ge=0)] = 300
    keep_weights: Literal["all", "best"] = "all"

    @property
    def first_device(self) -> str:
        return self.devices if isinstance(self.devices, str) else f"cuda:{self.devices[0]}"


class Settings(Checked):
    name: Annotated[str, Field(min_length=1, max_length=250)] | None = None
    metric: str
    seed: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    lr: Annotated[float, Field(gt=0)] | None = None
    warmup: Annotated[float, Field(ge=0)] | None = None
    batch_size: PositiveInt | None = None
    max_len: PositiveInt | Literal["auto"] | None = None
    epochs: NonNegativeInt | None = None
    accumulate: PositiveInt | None = None
    long_text: Literal["head", "head_tail", "windows"] | None = None
    sampling: Literal["balanced", "sqrt"] | None = None
    teacher: str | None = None
    distil: Distil | None = None
    prune: Prune | None = None
    data: DataSettings
    clean: Cleaning = Cleaning()
    task: Part
    model: ModelSettings
    loss: Part
    # Left out of what is stored, so that these options are free to change between releases.
    runtime: Runtime = Field(default=Runtime(), exclude=True)

    def effective(self) -> Self:
        """Without what the model ignores, so that no record shows a value that did nothing."""
        ignores = self.model.ignores
        if unset := [a for a in AXES if a not in ignores and getattr(self, a) is None]:
            raise UserError(f"model={self.model.name} needs a value for {unset[0]}. Give it one.")
        is_new = "pretrained" in ignores or not self.model.pretrained
        if is_new and not ("pretrained" in ignores or self.model.is_from_scratch):
            raise UserError(
                f"model={self.model.name} needs model.pretrained=NAME, FOLDER or HASH. "
                "To start from random weights, give model=bert_small."
            )
        is_pruned = self.prune not in (None, Prune())
        if self.epochs == 0 and is_new and not is_pruned and "epochs" not in ignores:
            raise UserError("epochs=0 scores a pretrained model as it is. Give this one 1 or more.")
        is_cut = "max_len" not in ignores and self.long_text != "head"
        is_cut = is_cut and self.data.annotations != "raw"
        changes: dict[str, Any] = {axis: None for axis in AXES if axis in ignores}
        changes |= {"model": self.model.effective(), "clean": Cleaning(**self.clean.steps)}
        changes |= self._effective_teaching()
        if self.data.shots == 0:
            if (self.model.method or {}).get("_target_") != "duibi.tasks.Prompt":
                raise UserError(
                    "data.shots=0 leaves no row to train on. Only model=prompt needs none."
                )
            # Nothing is then left to chance, or to tune.
            unused = [axis for axis in AXES if axis not in ("max_len", "epochs")]
            changes |= {"epochs": 0, **dict.fromkeys(unused)}
            changes["model"] = changes["model"].model_copy(update={"ignores": unused})
        return self.model_copy(update=changes | {"long_text": self.long_text if is_cut else None})

    def _effective_teaching(self) -> dict[str, Any]:
        prune = self.prune if self.prune != Prune() else None
        distil = self.distil if self.teacher and self.distil and self.distil.share else None
        if prune and not self.teacher:
            raise UserError(
                "prune shrinks a trained BERT, so name its run with teacher=HASH. For the first "
                "layers of a pretrained one, give model.encoder.layers=N."
            )
        if self.sampling and self.data.annotations:
            raise UserError("sampling draws rows by their class, so it is for task=classify.")
        is_whole = "batch_size" in self.model.ignores
        if self.sampling and is_whole and self.loss.get("_target_") == "duibi.losses.Dice":
            raise UserError("A linear model draws no rows, and dice weighs none. Give one of them.")
        if self.model.method and (self.data.annotations or distil):
            raise UserError(f"model={self.model.name} is for task=classify, and takes no teacher.")
        if distil and not self.data.is_plain:
            raise UserError(
                "A teacher's soft targets are for task=classify and task=regress. "
                "To prune it without them, add distil.share=0."
            )
        changes: dict[str, Any] = {"prune": prune, "distil": distil}
        changes["teacher"] = self.teacher if prune or distil else None
        if not (distil or self.model.reads_unlabelled):
            changes["data"] = self.data.model_copy(update={"unlabelled": None})
        if "loss" in self.model.ignores:
            changes |= {"loss": {"_target_": "duibi.losses.CrossEntropy"}, "sampling": None}
        return changes

    def params(self) -> dict[str, Any]:
        """Flat, and without what is unset or only describes a download."""
        hidden: Any = {
            "name": True,
            "model": {"ignores", "name", "reads_unlabelled"},
            "data": {"public", "annotations", *["read_as"] * (self.data.annotations != "raw")},
        }
        flat = flatten(self.model_dump(exclude=hidden))
        flat |= {"model": self.model.name, "data": self.data.public and self.data.public.name}
        return {key: value for key, value in flat.items() if value is not None}


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        is_branch = isinstance(value, Mapping)
        flat |= flatten(value, f"{prefix}{key}.") if is_branch else {f"{prefix}{key}": value}
    return flat


def explain(error: ValidationError, prefix: str = "") -> str:
    """The first bad value, with each thing that it could have been."""
    first = error.errors()[0]
    key = ".".join(filter(None, [prefix, *_path(first["loc"])]))
    if first["type"] == "extra_forbidden":
        return f"There is no setting {key}. Remove it, or check its spelling."
    if first["type"] == "missing":
        return f"{key} is missing."
    alike = [each for each in error.errors() if _path(each["loc"]) == _path(first["loc"])]
    wishes = dict.fromkeys(e["msg"].partition("should ")[2].split(", unable")[0] for e in alike)
    value = "null" if first["input"] is None else first["input"]
    return f"{key}={value} is not allowed: it should {' or '.join(wishes) or 'be different'}."


def _path(location: tuple[int | str, ...]) -> list[str]:
    """A union reports once for each of its members, under that member's type."""
    member = re.compile(r"int|str|bool|float|constrained-.*|.*\[.*|\d+")
    return [str(step) for step in location if not member.fullmatch(str(step))]
