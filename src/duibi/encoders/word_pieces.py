import json
from array import array
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, Literal

import numpy as np
from tokenizers import Tokenizer, normalizers

from duibi.data import Checkpoint, Example
from duibi.encoders.backends import as_json, cut_by_jieba, id_count
from duibi.encoders.piece_alphabet import PieceAlphabet, marks_of
from duibi.layers import Alphabet, Featurizer, TokenRows, stops
from duibi.text import Ragged

_TEXTS_AT_ONCE = 2048


class WordPieces(Featurizer):
    """A pretrained model's own tokenizer; without one, BERT's, on the training rows' words.

    `lowercase="auto"` folds case when the vocabulary has no capitals. bert-base-chinese has none
    and yet does not fold, so that NBA and CBA would both be [UNK].
    """

    can_locate = True
    _alphabet: PieceAlphabet | None

    def __init__(
        self, pretrained: Checkpoint | None = None, lowercase: bool | Literal["auto"] | None = None
    ) -> None:
        self.pretrained, self.lowercase = pretrained, lowercase

    @property
    def size(self) -> int:
        return self._size

    def fit(self, examples: Sequence[Example]) -> TokenRows:
        self.learn(examples)
        return self(examples)

    def learn(self, examples: Sequence[Example]) -> None:
        from duibi.encoders.tokenizing import new_tokenizer, stock_tokenizer  # loads torch

        if self.pretrained:
            stock, self.longest = stock_tokenizer(self.pretrained)
        else:
            stock, self.longest = new_tokenizer(examples, bool(self.lowercase))
        tokenizer = stock.backend_tokenizer
        lacks_capitals = all(tokenizer.token_to_id(letter) is None for letter in "EIT")
        if lacks_capitals if self.lowercase == "auto" else self.lowercase:
            steps = filter(None, [tokenizer.normalizer, normalizers.Lowercase()])
            tokenizer.normalizer = normalizers.Sequence(list(steps))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self.roles = {k: v for k, v in stock.special_tokens_map.items() if isinstance(v, str)}
        self.by_jieba = type(stock).__name__ == "RoFormerTokenizer"
        self._adopt(tokenizer, stock.unk_token_id, examples[0].text_pair is not None)

    def alphabet(self) -> Alphabet:
        if self._alphabet is None:
            self._alphabet = PieceAlphabet(self.tokenizer, self.roles, self.longest, self.by_jieba)
        return self._alphabet

    def __call__(self, examples: Sequence[Example]) -> TokenRows:
        places, (opening, middle, closing) = array("i"), self.marks
        ids = Ragged.of(self._ids(examples, places))
        offsets = np.frombuffer(places, np.int32).reshape(-1, 2) if self.locates else None
        rows = TokenRows(
            ids, self.unknown, len(closing), len(opening), stops=self.stops, offsets=offsets
        )
        return rows.in_pairs(opening, middle, closing) if self.paired else rows

    def _ids(self, examples: Sequence[Example], offsets: array[int]) -> Iterator[list[int]]:
        encode = self.tokenizer.encode_batch if self.locates else self.tokenizer.encode_batch_fast
        for start in range(0, len(examples), _TEXTS_AT_ONCE):
            texts = [text for e in examples[start : start + _TEXTS_AT_ONCE] for text in e.texts]
            for each in encode(texts, add_special_tokens=not self.paired):
                offsets.extend(chain.from_iterable(each.offsets if self.locates else ()))
                yield each.ids

    def _adopt(self, tokenizer: Tokenizer, unknown: int | None, paired: bool) -> None:
        self.tokenizer, self.unknown, self.paired = tokenizer, unknown, paired
        self._size = id_count(tokenizer)
        self._alphabet = None
        if self.by_jieba:
            cut_by_jieba(tokenizer)
        tokenizer.encode_special_tokens = True  # "[SEP]" in a user's text stays text
        self.marks = marks_of(tokenizer, paired)
        self.shortest = sum(map(len, self.marks)) + 1 + paired
        self.stops = stops(
            lambda mark: tokenizer.encode(mark, add_special_tokens=False).ids, unknown
        )

    def state(self) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in ("unknown", "paired", "roles", "longest")}
        plain |= {"by_jieba": True} if self.by_jieba else {}
        return {"tokenizer": json.loads(as_json(self.tokenizer, self.by_jieba)), **plain}

    def restore(self, state: dict[str, Any]) -> None:
        tokenizer = Tokenizer.from_str(json.dumps(state["tokenizer"]))
        self.roles, self.longest = state.get("roles", {}), state.get("longest", 512)
        self.by_jieba = state.get("by_jieba", False)
        self._adopt(tokenizer, state["unknown"], state.get("paired", False))
