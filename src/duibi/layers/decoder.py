"""What writes a text, a token at a time, after an encoder has read another."""

from abc import ABC, abstractmethod
from typing import Any

from torch import Tensor, nn

from duibi.layers.batch import Batch


class Writing(ABC):
    """A decoder's cache for some rows, each with several beams."""

    @abstractmethod
    def step(self, tokens: Tensor | None) -> Tensor:
        """From each beam's last token, None at first, to logits: (rows, beams, vocabulary)."""

    @abstractmethod
    def follow(self, parents: Tensor) -> None:
        """(rows, beams): which of its row's beams each one now continues."""

    @abstractmethod
    def keep(self, rows: Tensor) -> None:
        """Drops the other rows."""


class Decoder(nn.Module, ABC):
    @abstractmethod
    def forward(self, encoder: Any, source: Batch, target: Batch) -> Tensor:
        """(target tokens, vocabulary): the logits for each, from the tokens before it alone."""

    @abstractmethod
    def begin(self, encoder: Any, source: Batch, beams: int, steps: int) -> Writing: ...
