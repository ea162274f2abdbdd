"""A job: one run's settings with its data, and the hash of both."""

import re
from collections.abc import Hashable
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any

from duibi.data import Checkpoint, Dataset
from duibi.digests import digest_data
from duibi.schema.lightning import WATCHING_OPTIONS
from duibi.schema.settings import AXES, Settings, WordLists, split_override
from duibi.schema.source_run import SourceRun, Teacher
from duibi.wording import short_key
from duibi.words.vector_file import VectorFile

_NOT_IN_A_NAME = ("name", "model", "data", "task", "seed", "runtime", "hydra")
_INHERITED = ("clean", "model.pretrained", "model.featurizer", "model.encoder.layers")
_STEERING = re.compile(rf"callbacks|trainer\.(?!{'|'.join(WATCHING_OPTIONS)})")
_GROUPS = ("clean", "loss", "callbacks")
_DATA_IN_A_NAME = ("data.limit", "data.shots", "data.seed")


@dataclass(frozen=True, eq=False)
class Job:
    settings: Settings
    dataset: Dataset
    checkpoint: Checkpoint | None
    overrides: tuple[str, ...]
    request: str  # the same request gets the same precision, with no need to ask torch
    word_lists: WordLists
    parent: SourceRun | None = None  # the run that pre-trained its checkpoint
    teacher: Teacher | None = None
    vectors: VectorFile | None = None
    awaits: str | None = None  # a study's pre-training or teacher, which is not trained yet
    unnamed: frozenset[str] = frozenset()  # keys that are alike in all its fellows of a sweep
    variants: tuple[str, ...] = ()  # the rows of the comparison that a study wants it for

    @property
    def overridden(self) -> list[str]:
        return list(dict.fromkeys(split_override(override)[0] for override in self.overrides))

    @property
    def expense(self) -> int:
        """A rank, by which cheap models go first: no epochs, then no pretrained weights."""
        return (self.settings.epochs is not None) + (self.checkpoint is not None)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that can change the result, and nothing else. Stored hashes rest on this layout."""
        settings, model = self.settings, self.settings.model
        words = {name: digest_data(entries) for name, entries in self.word_lists.items()}
        clean = {step: words.get(step, value) for step, value in settings.clean.steps.items()}
        dictionary = {"dictionary": words["dictionary"]} if "dictionary" in words else {}
        return {
            **{axis: getattr(settings, axis) for axis in AXES},
            "metric": None if "metric" in model.ignores else settings.metric,
            "rows": self.dataset.digests,
            "documents": self.dataset.documents_digest,
            "clean": clean or None,
            "long_text": settings.long_text,
            "task": settings.task | ({"phrases": words["phrases"]} if "phrases" in words else {}),
            "loss": settings.loss,
            "featurizer": model.featurizer | dictionary,
            "encoder": model.encoder,
            "module": model.module,
            "pretrained": self.checkpoint and self.checkpoint.digest,
            "awaits": self.awaits,
            **settings.model_dump(include={"sampling", "distil", "prune"}),
            **settings.steering,
            "method": model.method,
            "vectors": self.vectors and self.vectors.digest,
            "teacher": self.teacher and self.teacher.digest,
            "unlabelled": self.dataset.unlabelled_digest,
            "folds": self.dataset.folds and asdict(self.dataset.folds),
        }

    @cached_property
    def setting(self) -> dict[str, Any]:
        """Its identity, without what differs among its seeds or its folds."""
        shared: dict[str, Any] = self.identity | {"seed": None}
        if not self.dataset.folds:
            return shared
        shared |= {"rows": None, "unlabelled": None, "folds": shared["folds"] | {"index": None}}
        for key, source in (("pretrained", self.parent), ("teacher", self.teacher)):
            if source and source.record["folds_group"]:  # each fold has a run of its own
                shared[key] = source.record["folds_group"]
        return shared

    @cached_property
    def hash(self) -> str:
        return digest_data(self.identity)

    @cached_property
    def kind(self) -> str:
        """Equal for jobs whose models are built alike, so that one check serves them all."""
        return digest_data(self.identity | dict.fromkeys(set(AXES) - {"max_len"}))

    @cached_property
    def group(self) -> str:
        """Equal for jobs that differ only in seed or fold."""
        return digest_data(self.setting)

    @property
    def scored_on(self) -> str:
        """Equal for jobs that are scored on the same rows, over all their folds."""
        if (folds := self.dataset.folds) and not self.dataset.spec.reads_corpus:
            return folds.scored_on
        return digest_data(self.dataset.digests | {"train": None})

    @property
    def contest(self) -> Hashable:
        """Equal for settings of which only the best is worth keeping."""
        return self.variants or self.settings.model.name, self.start, self.scored_on, self.size

    @property
    def start(self) -> str | None:
        """Its pretrained model. Another is no setting to tune, but another model."""
        if self.parent:
            return self.parent.record["folds_group"] or self.parent.record["hash"]
        return self.checkpoint.digest if self.checkpoint else None

    @property
    def size(self) -> Hashable:
        """Equal for jobs that train on as many rows, give or take the rounding of folds."""
        return self.dataset.folds.trained_on if self.dataset.folds else self.dataset.rows["train"]

    @property
    def experiment(self) -> str:
        return self.settings.name or self.dataset.name

    @cached_property
    def name(self) -> str:
        """Such as "bert lr=2e-05 seed=1": the model, and what the user changed about it."""
        params = self.settings.params()
        if "model.pretrained" in params:
            source = PurePath(params["model.pretrained"]).name
            params["model.pretrained"] = source[:8] if self.parent else source
        if self.awaits and not self.settings.teacher:
            params["model.pretrained"] = self.awaits
        params |= {"teacher": self.teacher.record["hash"][:8]} if self.teacher else {}
        choices = map(split_override, self.overrides)
        params |= {key: value.strip("'") for key, value in choices if key in _GROUPS}
        keys = [key for key in self.overridden if _belongs_in_name(key) and key not in self.unnamed]
        keys = [key for key in keys if not (self.settings.prune and key in self.ignored)]
        keys += ["data.fold", "seed"]
        changes = [f"{short_key(key)}={_brief(params[key])}" for key in keys if key in params]
        return " ".join([", ".join(self.variants) or self.settings.model.name, *changes])

    @property
    def ignored(self) -> list[str]:
        ignores = set(self.settings.model.ignores) - {"metric", "seed"}
        ignores |= {"long_text"} if "max_len" in ignores else set()
        ignores |= set() if self.dataset.unlabelled else {"data.unlabelled"}
        ignores |= set() if self.settings.model.revision else {"revision"}
        unused = {key for key in self.overridden if key.removeprefix("model.") in ignores}
        if "epochs" in ignores:
            unused |= set(filter(_STEERING.match, self.overridden))
        if self.settings.prune:  # it has its teacher's, but for the decoding
            inherited = _INHERITED if self.dataset.spec.decoding else (*_INHERITED, "task.")
            unused |= {key for key in self.overridden if key.startswith(inherited)}
        return [key for key in self.overridden if key in unused]


def _brief(value: Any) -> Any:
    return f"{value:.4g}" if isinstance(value, float) else value


def _belongs_in_name(key: str) -> bool:
    if key.startswith(("model.", "task.")) or key in _DATA_IN_A_NAME:
        return key != "model.name"
    return re.split(r"[./]", key)[0] not in _NOT_IN_A_NAME
