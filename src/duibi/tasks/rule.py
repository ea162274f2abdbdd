"""A task's cheap baseline, which has no weights."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from duibi.data import Example
from duibi.layers import Encoder, Features, SparseBatch
from duibi.tasks.head import Head
from duibi.tasks.task import Pieces, Rows, Task
from duibi.text import character_ngrams


class Rule[T: Task](Task):
    def __init__(self, task: T) -> None:
        self.task = task

    @abstractmethod
    def guess(self, example: Example) -> Example: ...

    def terms(self, text: str) -> set[str]:
        """The units that a baseline counts overlap in."""
        return set(character_ngrams(self.featurizer.cleaned(text), 2))

    def accept(self, example: Example, is_paired: bool) -> Example:
        return self.task.accept(example, is_paired=False)

    def unanswered(self, example: Example) -> Example:
        return self.task.unanswered(example)

    def pieces(self, examples: Sequence[Example], is_training: bool) -> Pieces:
        return super().pieces([Example("")] * len(examples), is_training)

    def fit(self, examples: Sequence[Example]) -> None:
        self.task.fit(examples)

    def rows(self, pieces: Pieces, features: Features, max_len: int | None) -> Rows:
        return Rows(pieces, features.cut(None), pieces.owners)

    def head(self, width: int, loss: nn.Module) -> Head:
        return _NoHead()

    def decode(self, examples: Sequence[Example], rows: Rows, outputs: np.ndarray) -> list[Example]:
        return list(map(self.guess, examples))

    def score(self, gold: Sequence[Example], predicted: Sequence[Example]) -> dict[str, float]:
        return self.task.score(gold, predicted)

    def state(self) -> dict[str, Any]:
        return self.task.state()

    def restore(self, state: dict[str, Any]) -> None:
        self.task.restore(state)


class _NoHead(Head):
    def forward(self, encoder: Encoder, batch: SparseBatch) -> Tensor:
        return torch.zeros(batch.matrix.shape)
