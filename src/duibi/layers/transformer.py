from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path

from torch import Tensor, nn

from duibi.layers.batch import Batch
from duibi.layers.encoder import Encoder
from duibi.layers.language_head import LanguageHead


class Transformer(Encoder, ABC):
    """An encoder that can be pre-trained. Its heads are `words`, `pairs` and `detector`."""

    @property
    @abstractmethod
    def embeddings(self) -> Tensor:
        """(vocabulary, inner width)"""

    @abstractmethod
    def tokens_at(self, batch: Batch, places: Tensor) -> Tensor:
        """The states of these tokens alone."""

    @abstractmethod
    def pooler(self, first: Tensor) -> Tensor:
        """From each row's first state to what a pair of sentences is judged by."""

    @abstractmethod
    def language_head(self, must_be_trained: bool = False) -> LanguageHead:
        """The checkpoint's own, if it has one."""

    @abstractmethod
    def smaller(self, share: float) -> Transformer:
        """A new encoder of this share of the width, with the same embeddings."""

    @abstractmethod
    def export(self, folder: Path, heads: Mapping[str, nn.Module]) -> None:
        """As transformers' `from_pretrained` reads it."""
