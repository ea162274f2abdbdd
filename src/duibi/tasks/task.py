from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor, nn

from duibi.data import Example
from duibi.layers import Cut, Features


@dataclass(frozen=True)
class Rows:
    """What a model sees of some examples. One example may give several rows."""

    cut: Cut
    targets: Sequence[Any] | np.ndarray

    @property
    def features(self) -> Features:
        return self.cut.features

    def __len__(self) -> int:
        return len(self.targets)


class Head(nn.Module):
    """`forward(encoder, batch)` gives the outputs, and `loss(outputs, targets)` their mean loss."""

    loss: nn.Module


class Task(ABC):
    """Everything that is particular to a task. It holds no weights, and its state is plain data."""

    @abstractmethod
    def fit(self, examples: Sequence[Example]) -> None:
        """Learns what it needs from the training examples, such as their labels."""

    @abstractmethod
    def rows(self, examples: Sequence[Example], features: Features, max_len: int | None) -> Rows:
        """`features` holds each example's whole text."""

    @abstractmethod
    def targets(self, rows: Rows, indices: np.ndarray, size: int) -> Tensor:
        """The targets of these rows, filled up to `size` rows with ones that the loss ignores."""

    @abstractmethod
    def head(self, width: int, loss: nn.Module) -> Head: ...

    @abstractmethod
    def decode(self, examples: Sequence[Example], rows: Rows, outputs: np.ndarray) -> list[Example]:
        """Predictions from the head's output for each row."""

    def tune(self, gold: Sequence[Example], predicted: list[Example]) -> list[Example]:
        """Fits to dev whatever decoding leaves open, and gives dev's predictions with that."""
        return predicted

    @abstractmethod
    def score(self, gold: Sequence[Example], predicted: Sequence[Example]) -> dict[str, float]: ...

    @abstractmethod
    def state(self) -> dict[str, Any]: ...

    @abstractmethod
    def restore(self, state: dict[str, Any]) -> None: ...
