"""A resolved config, checked. Loading one imports nothing that it names."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from duibi.data import DataSettings, tasks_that
from duibi.data.settings import REST
from duibi.errors import UserError
from duibi.schema.checked import Checked, flatten
from duibi.schema.lightning import Part, TrainerSettings, check_callback, is_watching

AXES = ("seed", "lr", "warmup", "batch_size", "max_len", "epochs", "accumulate")

# The settings that name files, beside the splits.
FILE_KEYS = (
    *("data.documents", "data.unlabelled", "clean.stop_words", "task.phrases"),
    *("model.featurizer.dictionary", "model.vectors"),
)
INPUT_KEYS = ("data.train", "data.dev", "data.test", "model.pretrained", *FILE_KEYS)

_WITH_CLASSES = tasks_that(lambda spec: spec.has_classes)
_WORD_DEFAULTS = {"segmenter": "jieba", "mode": "precise", "dictionary": None}

type WordLists = dict[str, list[str]]  # "stop_words", "dictionary" and "phrases", where in use


class ModelSettings(Checked):
    name: str
    pretrained: str | None = None
    revision: Annotated[str, Field(min_length=1)] | None = None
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
    def is_prompt(self) -> bool:
        return (self.method or {}).get("_target_") == "duibi.tasks.Prompt"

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
        if not pretrained or Path(pretrained).expanduser().is_dir():
            changes["revision"] = None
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
    trainer: TrainerSettings = TrainerSettings()
    callbacks: dict[str, Part | None] | None = None
    # Left out of what is stored, so that these options are free to change between releases.
    runtime: Runtime = Field(default=Runtime(), exclude=True)

    def effective(self) -> Self:
        """Without what the model ignores, so that no record shows a value that did nothing."""
        self._check_model()
        self._check_training()
        ignores, distil = self.model.ignores, self._distil
        prune = self.prune if self._is_pruned else None
        is_cut = "max_len" not in ignores and not self.data.spec.reads_corpus
        changes: dict[str, Any] = {
            **{axis: None for axis in AXES if axis in ignores},
            "data": self.folded_data,
            "model": self.model.effective(),
            "clean": Cleaning(**self.clean.steps),
            "long_text": self.long_text if is_cut and self.long_text != "head" else None,
            "prune": prune,
            "distil": distil,
            "teacher": self.teacher if prune or distil else None,
        }
        if not (distil or self.model.reads_unlabelled):
            changes["data"] = changes["data"].model_copy(update={"unlabelled": None})
        if "loss" in ignores:
            changes |= {"loss": {"_target_": "duibi.losses.CrossEntropy"}, "sampling": None}
        changes["callbacks"] = self._callbacks or None
        if "epochs" in ignores:  # one step, which there is nothing to steer in
            changes |= {"trainer": TrainerSettings(**self.trainer.watching), "callbacks": None}
        if self.data.shots == 0:  # nothing is then left to chance, or to tune
            unused = [axis for axis in AXES if axis not in ("max_len", "epochs")]
            changes |= {"epochs": 0, **dict.fromkeys(unused)}
            changes["model"] = changes["model"].model_copy(update={"ignores": unused})
        return self.model_copy(update=changes)

    @property
    def folded_data(self) -> DataSettings:
        """With its fold, which unless it is given follows the seed, even one that is ignored."""
        if not self.data.folds or self.data.fold is not None:
            return self.data
        return self.data.model_copy(update={"fold": (self.seed or 0) % self.data.folds})

    @property
    def own_metrics(self) -> dict[str, Part]:
        """The user's functions under `task.metrics`, by the name of their score."""
        given = self.task.get("metrics") or {}
        if not isinstance(given, dict) or not all(
            name.isidentifier() and isinstance(part, dict) for name, part in given.items()
        ):
            raise UserError("task.metrics takes entries such as kappa: {_target_: ordinal.kappa}.")
        return given

    @property
    def steering(self) -> dict[str, Any]:
        """What of `trainer` and `callbacks` can change the result."""
        callbacks = [part for part in self._callbacks.values() if not is_watching(part)]
        return {"trainer": self.trainer.steering or None, "callbacks": callbacks or None}

    @property
    def watching(self) -> list[Any]:
        """The rest of them: loggers, a profiler, and callbacks that only look on."""
        return [*self.trainer.watching.items(), *filter(is_watching, self._callbacks.values())]

    def unwatched(self) -> Self:
        """The same run, without what is `watching` it."""
        kept = {name: part for name, part in self._callbacks.items() if not is_watching(part)}
        trainer = TrainerSettings(**self.trainer.steering)
        return self.model_copy(update={"trainer": trainer, "callbacks": kept or None})

    @property
    def _callbacks(self) -> dict[str, Part]:
        return {name: part for name, part in (self.callbacks or {}).items() if part is not None}

    @property
    def _distil(self) -> Distil | None:
        return self.distil if self.teacher and self.distil and self.distil.share else None

    @property
    def _is_pruned(self) -> bool:
        return self.prune not in (None, Prune())

    def _check_model(self) -> None:
        model, ignores = self.model, self.model.ignores
        if unset := [a for a in AXES if a not in ignores and getattr(self, a) is None]:
            raise UserError(f"model={model.name} needs a value for {unset[0]}. Give it one.")
        is_new = "pretrained" in ignores or not model.pretrained
        if is_new and not ("pretrained" in ignores or model.is_from_scratch):
            raise UserError(
                f"model={model.name} needs model.pretrained=NAME, FOLDER or HASH. "
                "To start from random weights, give model=bert_small."
            )
        if self.epochs == 0 and is_new and not self._is_pruned and "epochs" not in ignores:
            raise UserError("epochs=0 scores a pretrained model as it is. Give this one 1 or more.")
        if self.data.shots == 0 and not model.is_prompt:
            raise UserError("data.shots=0 leaves no row to train on. Only model=prompt needs none.")
        if model.method and (self._distil or not self.data.spec.has_classes):
            raise UserError(f"model={model.name} is for {_WITH_CLASSES}, and takes no teacher.")

    def _check_training(self) -> None:
        for name, callback in self._callbacks.items():
            check_callback(name, callback)
        if self.epochs and (every := self.trainer.check_val_every_n_epoch or 1) > self.epochs:
            raise UserError(
                f"trainer.check_val_every_n_epoch={every} would never score dev in "
                f"epochs={self.epochs}. Lower it."
            )
        if self._is_pruned and not self.teacher:
            raise UserError(
                "prune shrinks a trained BERT, so name its run with teacher=HASH. For the first "
                "layers of a pretrained one, give model.encoder.layers=N."
            )
        if self._distil and not self.data.spec.distils:
            raise UserError(
                f"A teacher's soft targets are for {tasks_that(lambda spec: spec.distils)}. "
                "To prune it without them, add distil.share=0."
            )
        if self.sampling and not self.data.spec.has_classes:
            raise UserError(f"sampling draws rows by their class, so it is for {_WITH_CLASSES}.")
        is_whole = "batch_size" in self.model.ignores
        if self.sampling and is_whole and self.loss.get("_target_") == "duibi.losses.Dice":
            raise UserError("A linear model draws no rows, and dice weighs none. Give one of them.")

    @property
    def inputs(self) -> list[Path]:
        """The files and folders that it may name."""
        named = self.params()
        return [path for key in INPUT_KEYS for path in paths_in(named.get(key) or None)]

    def params(self) -> dict[str, Any]:
        """Flat, and without what is unset or only describes a download."""
        hidden: Any = {
            "name": True,
            "model": {"ignores", "name", "reads_unlabelled"},
            "data": {
                "public",
                "annotations",
                *([] if self.data.spec.reads_corpus else ["read_as"]),
            },
        }
        flat = flatten(self.model_dump(exclude=hidden))
        flat |= {"model": self.model.name, "data": self.data.public and self.data.public.name}
        return {key: value for key, value in flat.items() if value is not None}


def paths_in(value: object) -> list[Path]:
    """Those that a setting names. Some have a value that is no path."""
    named = value if isinstance(value, list) else [value]
    return [Path(each).expanduser() for each in named if isinstance(each, str) and each != REST]


def split_override(override: str) -> tuple[str, str]:
    """The key without Hydra's prefixes, and the value as typed."""
    key, _, value = override.partition("=")
    return key.lstrip("+~"), value
