from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Literal

from pydantic import PositiveInt

from duibi import text
from duibi.data import Example
from duibi.layers import Featurizer, TokenRows, stops
from duibi.text import UNKNOWN, Ragged, Vocabulary


class Tokens(Featurizer):
    """Characters or jieba words, numbered by a vocabulary of the training rows.

    One further token stands between the two texts of a pair.
    """

    def __init__(
        self,
        unit: Literal["characters", "words"],
        min_count: PositiveInt,
        max_size: PositiveInt | None,
        segmenter: text.Library | None = None,
        mode: text.Mode | None = None,
        dictionary: Sequence[str] | None = None,
    ) -> None:
        self.split: Callable[[Sequence[str]], Iterator[Iterable[str]]] = (
            text.Segmenter(segmenter, mode, dictionary).each
            if unit == "words"
            else partial(map, text.characters)
        )
        self.min_count, self.max_size = min_count, max_size
        self.vocabulary = Vocabulary([])

    @property
    def size(self) -> int:
        return len(self.vocabulary) + self.paired

    def fit(self, examples: Sequence[Example]) -> TokenRows:
        self.paired = examples[0].text_pair is not None
        self.shortest = 3 if self.paired else 1
        self.vocabulary, rows = Vocabulary.fit(self._split(examples), self.min_count, self.max_size)
        return self._rows(rows)

    def __call__(self, examples: Sequence[Example]) -> TokenRows:
        return self._rows(self.vocabulary.encode(self._split(examples)))

    def _split(self, examples: Sequence[Example]) -> Iterator[Iterable[str]]:
        # A row without tokens would be taken for filler, so it gets one unknown token.
        return (row or [""] for row in self.split([each for e in examples for each in e.texts]))

    def _rows(self, texts: Ragged) -> TokenRows:
        ends = stops(lambda mark: self.vocabulary.encode([[mark]]).ids.tolist(), UNKNOWN)
        rows = TokenRows(texts, UNKNOWN, stops=ends)
        return rows.in_pairs([], [len(self.vocabulary)], []) if self.paired else rows

    def state(self) -> dict[str, Any]:
        return {"tokens": self.vocabulary.tokens, "paired": self.paired}

    def restore(self, state: dict[str, Any]) -> None:
        self.vocabulary, self.paired = Vocabulary(state["tokens"]), state.get("paired", False)
