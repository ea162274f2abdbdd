from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

from pydantic import PositiveInt

from duibi import text
from duibi.data import Example
from duibi.layers import Featurizer, TokenRows
from duibi.text import UNKNOWN, Vocabulary


class Tokens(Featurizer):
    """Characters or jieba words, numbered by a vocabulary of the training rows."""

    def __init__(
        self,
        unit: Literal["characters", "words"],
        min_count: PositiveInt,
        max_size: PositiveInt | None,
    ) -> None:
        self.unit, self.min_count, self.max_size = unit, min_count, max_size
        self.vocabulary = Vocabulary([])

    @property
    def size(self) -> int:
        return len(self.vocabulary)

    def fit(self, examples: Sequence[Example]) -> TokenRows:
        self.vocabulary, rows = Vocabulary.fit(self._split(examples), self.min_count, self.max_size)
        return TokenRows(rows, UNKNOWN)

    def __call__(self, examples: Sequence[Example]) -> TokenRows:
        return TokenRows(self.vocabulary.encode(self._split(examples)), UNKNOWN)

    def _split(self, examples: Sequence[Example]) -> Iterator[Iterable[str]]:
        split = text.words if self.unit == "words" else text.characters
        # A row without tokens would be taken for filler, so it gets one unknown token.
        return (split(example.text) or [""] for example in examples)

    def state(self) -> dict[str, Any]:
        return {"tokens": self.vocabulary.tokens}

    def restore(self, state: dict[str, Any]) -> None:
        self.vocabulary = Vocabulary(state["tokens"])
