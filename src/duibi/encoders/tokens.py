from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, Literal

import numpy as np
from pydantic import PositiveInt

from duibi import text
from duibi.data import Example
from duibi.errors import UserError
from duibi.layers import Alphabet, Featurizer, Marks, TokenRows, stops
from duibi.text import UNKNOWN, Ragged, Vocabulary


class Tokens(Featurizer):
    """Characters or jieba words, numbered by a vocabulary of the training rows.

    The unit `mixed` reads Chinese by characters and other scripts by words.
    One further token stands between the two texts of a pair, and ends a text that is written.
    """

    can_locate = True

    def __init__(
        self,
        unit: Literal["mixed", "characters", "words"],
        min_count: PositiveInt,
        max_size: PositiveInt | None,
        segmenter: text.Library | None = None,
        mode: text.Mode | None = None,
        dictionary: Sequence[str] | None = None,
    ) -> None:
        self.segmenter = text.Segmenter(segmenter, mode, dictionary) if unit == "words" else None
        self.is_mixed, self.min_count, self.max_size = unit == "mixed", min_count, max_size
        self.vocabulary = Vocabulary([])

    @property
    def size(self) -> int:
        return len(self.vocabulary) + (self.paired or self.writes)

    def fit(self, examples: Sequence[Example]) -> TokenRows:
        return self._rows(*self._learn(examples))

    def learn(self, examples: Sequence[Example]) -> None:
        self._learn(examples)

    def alphabet(self) -> Alphabet:
        return _Alphabet(self)

    def _learn(self, examples: Sequence[Example]) -> tuple[Ragged, np.ndarray | None]:
        self.paired = examples[0].text_pair is not None
        self.shortest = 3 if self.paired else 1
        tokens, offsets = self.split(examples)
        self.vocabulary, rows = Vocabulary.fit(tokens, self.min_count, self.max_size)
        return rows, offsets

    def __call__(self, examples: Sequence[Example]) -> TokenRows:
        tokens, offsets = self.split(examples)
        return self._rows(self.vocabulary.encode(tokens), offsets)

    def split(
        self, examples: Sequence[Example]
    ) -> tuple[Iterable[Iterable[str]], np.ndarray | None]:
        texts = [each for example in examples for each in example.texts]
        # A row without tokens would be taken for filler, so it gets one unknown token.
        if not (self.locates or self.writes):
            return (row or [""] for row in self._folded(texts)), None
        if self.segmenter and self.segmenter.mode != "precise":
            raise UserError(
                "This task needs words that do not overlap. Give model.featurizer.mode=precise."
            )
        if self.writes:
            return [self._pieces(each) for each in texts], None
        # Folded piece by piece, since folding may change a text's length.
        fold, offsets = cache(text.characters), [self._offsets(each) for each in texts]
        rows = (
            [fold(each[start:end]) for start, end in own.tolist()]
            for each, own in zip(texts, offsets, strict=True)
        )
        return rows, np.concatenate(offsets)

    def _folded(self, texts: Sequence[str]) -> Iterable[Sequence[str]]:
        if self.segmenter:
            return self.segmenter.each(texts)
        folded = map(text.characters, texts)
        return map(text.mixed_tokens, folded) if self.is_mixed else folded

    def _pieces(self, whole: str) -> Sequence[str]:
        """Joined, they are the text again."""
        if self.is_mixed:
            return text.mixed_tokens(whole, keep_spaces=True) or [""]
        return (self.segmenter.pieces(whole) if self.segmenter else whole) or [""]

    def _offsets(self, whole: str) -> np.ndarray:
        """(tokens, 2)"""
        if self.is_mixed:
            return np.array(text.mixed_offsets(whole) or [(0, 0)])
        bounds = np.cumsum([0, *map(len, self._pieces(whole))])
        return np.stack([bounds[:-1], bounds[1:]], axis=1)

    def _rows(self, texts: Ragged, offsets: np.ndarray | None) -> TokenRows:
        ends = stops(lambda mark: self.vocabulary.encode([[mark]]).ids.tolist(), UNKNOWN)
        rows = TokenRows(texts, UNKNOWN, stops=ends, offsets=offsets)
        return rows.in_pairs([], [len(self.vocabulary)], []) if self.paired else rows

    def state(self) -> dict[str, Any]:
        return {"tokens": self.vocabulary.tokens, "paired": self.paired}

    def restore(self, state: dict[str, Any]) -> None:
        self.vocabulary, self.paired = Vocabulary(state["tokens"]), state.get("paired", False)


class _Alphabet(Alphabet):
    def __init__(self, tokens: Tokens) -> None:
        self.tokens, self.size, self.end = tokens, tokens.size, len(tokens.vocabulary)
        self.marks, self.special = Marks([], [self.end], []), [UNKNOWN, self.end]

    def encode(self, texts: Sequence[str]) -> Ragged:
        return self.tokens.vocabulary.encode(self.tokens.split(list(map(Example, texts)))[0])

    def spell(self, ids: Sequence[int], source: str) -> str:
        return "".join(self.tokens.vocabulary.tokens[number - 1] for number in ids).strip()
