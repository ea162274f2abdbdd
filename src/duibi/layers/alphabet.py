from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from duibi.text import Ragged


class Marks(NamedTuple):
    """The special tokens before, between and after the texts of a row."""

    opening: list[int]
    middle: list[int]
    closing: list[int]


class Alphabet(ABC):
    """A featurizer's tokens, as the tasks that predict tokens need them."""

    size: int
    marks: Marks  # of a pair
    special: list[int]  # never masked, and never written
    end: int
    mask: int | None = None

    @abstractmethod
    def encode(self, texts: Sequence[str]) -> Ragged:
        """Without marks."""

    @abstractmethod
    def spell(self, ids: Sequence[int], source: str) -> str:
        """`source` may tell what the tokens have lost, such as their case."""

    def save(self, folder: Path, max_len: int | None = None) -> None:
        """As transformers reads it."""
        raise NotImplementedError
