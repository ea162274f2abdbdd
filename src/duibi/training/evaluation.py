"""One split's pass through Lightning's validation or test loop."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from duibi.data import Example
from duibi.tasks import Rows
from duibi.training.model import Model


class EvalBatch(NamedTuple):
    indices: Tensor  # of its rows within the split
    inputs: Any  # None in the one batch of a process that has no rows
    targets: Tensor | None  # where the task has a number or an array for each row


class Evaluation:
    """Serves the batches, collects their outputs, and decodes and scores them all together."""

    def __init__(self, model: Model, split: str, examples: Sequence[Example], rows: Rows) -> None:
        self.model, self.split, self.examples, self.rows = model, split, examples, rows
        self._batches = model.batches(rows.features)
        self._outputs: list[Tensor] = []

    def __len__(self) -> int:
        return max(len(self._batches), 1)  # every process must enter the loop

    def __iter__(self) -> Iterator[EvalBatch]:
        rounding, targets = self.model.hardware.rounding(rows=0), self.rows.targets
        is_by_row = isinstance(targets, np.ndarray) and len(targets) == len(self.rows.cut.owners)
        for indices in self._batches:
            inputs = self.rows.features.batch(indices, rounding)
            own = torch.as_tensor(np.asarray(targets)[indices]) if is_by_row else None
            yield EvalBatch(torch.as_tensor(indices), inputs, own)
        if not self._batches:
            yield EvalBatch(torch.zeros(0, dtype=torch.long), None, None)

    def start(self) -> None:
        self._forward, self._outputs = self.model.forward_pass(self.model.network), []
        for name in ("predictions", "scores"):
            vars(self).pop(name, None)

    def step(self, batch: EvalBatch) -> Tensor | None:
        if batch.inputs is None:
            return None
        self._outputs.append(self._forward(batch.inputs))
        return self._outputs[-1]

    def end(self) -> None:
        """Frees the device's memory, and keeps the results."""
        del self._forward
        self._outputs = []

    @property
    def is_whole(self) -> bool:
        """Whether every batch was seen, which a sanity check does not do."""
        return len(self._outputs) == len(self._batches)

    @cached_property
    def predictions(self) -> list[Example]:
        task, outputs = self.model.task, self.model.in_row_order(self._batches, self._outputs)
        decoded = task.decode(self.examples, self.rows, outputs)
        return task.tune(self.examples, decoded) if self.split == "dev" else decoded

    @cached_property
    def scores(self) -> dict[str, float]:
        return self.model.task.all_scores(self.examples, self.predictions)
