"""From settings to a job with its data and its hash. No torch, so reuse costs no import."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any

from duibi.data import Checkpoint, Dataset, fetch_checkpoint, load_dataset
from duibi.data.reading import Reading
from duibi.digests import digest_data
from duibi.errors import UserError, suggest
from duibi.metrics import score_names
from duibi.runs.overrides import split_override
from duibi.runs.settings import AXES, Settings, short_key

_NOT_IN_A_NAME = ("name", "model", "data", "task", "seed", "runtime", "hydra")
_DATA_IN_A_NAME = ("data.limit", "data.shots", "data.seed")


@dataclass(frozen=True)
class Job:
    settings: Settings
    dataset: Dataset
    checkpoint: Checkpoint | None
    overridden: tuple[str, ...]  # the keys that the user set

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that can change the result, and nothing else. Stored hashes rest on this layout."""
        settings, model = self.settings, self.settings.model
        return {
            **{axis: getattr(settings, axis) for axis in AXES},
            "metric": None if "metric" in model.ignores else settings.metric,
            "rows": self.dataset.digests,
            "task": settings.task,
            "loss": settings.loss,
            "featurizer": model.featurizer,
            "encoder": model.encoder,
            "module": model.module,
            "pretrained": self.checkpoint and self.checkpoint.digest,
        }

    @cached_property
    def hash(self) -> str:
        return digest_data(self.identity)

    @property
    def group(self) -> str:
        """Equal for jobs that differ only in seed."""
        return digest_data(self.identity | {"seed": None})

    @property
    def scored_on(self) -> str:
        return digest_data(self.dataset.digests | {"train": None})

    @property
    def experiment(self) -> str:
        return self.settings.name or self.dataset.name

    @cached_property
    def name(self) -> str:
        """Such as "bert lr=2e-05 seed=1": the model, and what the user changed about it."""
        params = self.settings.params()
        if "model.pretrained" in params:
            params["model.pretrained"] = PurePath(params["model.pretrained"]).name
        keys = [key for key in self.overridden if _belongs_in_name(key)] + ["seed"]
        changes = [f"{short_key(key)}={params[key]}" for key in keys if key in params]
        return " ".join([self.settings.model.name, *changes])

    @property
    def ignored(self) -> list[str]:
        ignores = set(self.settings.model.ignores) - {"metric"}
        return [key for key in self.overridden if key.removeprefix("model.") in ignores]


class Planner:
    """Reads each file and digests each checkpoint once. It lives for one launch, never longer."""

    def __init__(self) -> None:
        self._readings: dict[str, Reading] = {}
        self._datasets: dict[str, Dataset] = {}
        self._checkpoints: dict[str, Checkpoint] = {}

    def plan(
        self, settings: Settings, overrides: Sequence[str] = (), revision: str | None = None
    ) -> Job:
        settings = settings.effective()
        if (key := settings.data.model_dump_json()) not in self._datasets:
            self._datasets[key] = load_dataset(settings.data, self._readings)
        dataset = self._datasets[key]
        if settings.metric not in (known := score_names(dataset.labels)):
            hint = suggest(settings.metric, known)
            raise UserError(f"There is no metric={settings.metric}. {hint}")
        if (pretrained := settings.model.pretrained) and pretrained not in self._checkpoints:
            self._checkpoints[pretrained] = fetch_checkpoint(pretrained, revision)
        keys = tuple(dict.fromkeys(split_override(override)[0] for override in overrides))
        return Job(settings, dataset, self._checkpoints.get(pretrained or ""), keys)


def _belongs_in_name(key: str) -> bool:
    if key.startswith("model.") or key in _DATA_IN_A_NAME:
        return key != "model.name"
    return key.partition(".")[0] not in _NOT_IN_A_NAME
