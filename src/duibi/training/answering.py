"""The steps of predicting that come before and after the network. They need no torch."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError

from duibi.data import Example
from duibi.errors import UserError
from duibi.layers import Features, Featurizer
from duibi.tasks import RowMetric, Rows, Task
from duibi.training import STATE


@dataclass(frozen=True)
class Outline:
    """Factories for the task and the featurizer, which hold no weights."""

    task: Callable[[], Task]
    featurizer: Callable[[], Featurizer]
    metrics: Mapping[str, RowMetric] = field(default_factory=dict, kw_only=True)

    def task_for(self, featurizer: Featurizer) -> Task:
        """Makes a new task, and sets the featurizer up for it."""
        task = self.task().baseline() if featurizer.is_blind else self.task()
        if task.needs_offsets and not featurizer.can_locate:
            raise UserError(
                "This task needs to know where each token stands, which this model's features do "
                "not say. Give model=baseline, the cheap one here, or model=lstm or model=bert."
            )
        task.featurizer, featurizer.locates = featurizer, task.needs_offsets
        featurizer.writes, task.metrics = task.writes, self.metrics
        return task

    def restored(self, folder: Path) -> tuple[Task, dict[str, Any]]:
        """Loads the task and the featurizer from a model's folder, and the rest of its state."""
        state = json.loads((folder / STATE).read_text(encoding="utf-8"))
        task = self.task_for(featurizer := self.featurizer())
        featurizer.restore(state.pop("featurizer"))
        task.restore(state.pop("task"))
        return task, state


class Answering(ABC):
    def __init__(self, task: Task, max_len: int | None) -> None:
        self.task, self.featurizer, self.max_len = task, task.featurizer, max_len

    def session(self) -> AbstractContextManager[None]:
        return nullcontext()

    def rows(self, examples: Sequence[Example]) -> Rows:
        pieces = self.task.pieces(examples, is_training=False)
        return self.task.rows(pieces, self.task.features(pieces.examples, False), self.max_len)

    def predict(
        self, examples: Sequence[Example], rows: Rows | None = None, batch_size: int | None = None
    ) -> list[Example]:
        rows = self.rows(examples) if rows is None else rows
        return self.task.decode(examples, rows, self.outputs(rows.features, batch_size))

    @abstractmethod
    def outputs(self, features: Features, batch_size: int | None = None) -> np.ndarray:
        """Runs the network, and returns the head's outputs for each row."""


@contextmanager
def reading_model(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, SafetensorError) as error:
        raise UserError(
            f"The model in {folder} is damaged or incomplete ({error}). "
            "Delete its run in the MLflow UI, and train it again."
        ) from error
