import json
from array import array
from collections.abc import Iterator, Sequence
from itertools import chain, compress
from typing import Any, Literal

import numpy as np
from tokenizers import Tokenizer, normalizers

from duibi.data import Checkpoint, Example
from duibi.errors import UserError
from duibi.layers import Featurizer, TokenRows, stops
from duibi.text import Ragged

_TEXTS_AT_ONCE = 2048


class WordPieces(Featurizer):
    """A pretrained model's own tokenizer.

    `lowercase="auto"` folds case when the vocabulary has no capitals. bert-base-chinese has none
    and yet does not fold, so that NBA and CBA would both be [UNK].
    """

    can_locate = True

    def __init__(self, pretrained: Checkpoint, lowercase: bool | Literal["auto"]) -> None:
        self.pretrained, self.lowercase = pretrained, lowercase

    @property
    def size(self) -> int:
        return int(self.tokenizer.get_vocab_size())

    def fit(self, examples: Sequence[Example]) -> TokenRows:
        from transformers import AutoConfig, AutoTokenizer

        folder = self.pretrained.folder
        try:
            config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
            stock: Any = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            tokenizer = stock.backend_tokenizer
        except Exception as error:  # tokenizers raises nothing more specific
            raise UserError(
                f"model.pretrained: the config or tokenizer in {folder} does not load "
                f"({error}). Fetch the model again, or choose another."
            ) from error
        lacks_capitals = all(tokenizer.token_to_id(letter) is None for letter in "EIT")
        if lacks_capitals if self.lowercase == "auto" else self.lowercase:
            steps = filter(None, [tokenizer.normalizer, normalizers.Lowercase()])
            tokenizer.normalizer = normalizers.Sequence(list(steps))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self._adopt(tokenizer, stock.unk_token_id, examples[0].text_pair is not None)
        positions = getattr(config, "max_position_embeddings", self.longest)
        self.longest = min(positions, stock.model_max_length)
        return self(examples)

    def __call__(self, examples: Sequence[Example]) -> TokenRows:
        places, (opening, middle, closing) = array("i"), self.marks
        ids = Ragged.of(self._ids(examples, places))
        offsets = np.frombuffer(places, np.int32).reshape(-1, 2) if self.locates else None
        rows = TokenRows(
            ids, self.unknown, len(closing), len(opening), stops=self.stops, offsets=offsets
        )
        return rows.in_pairs(opening, middle, closing) if self.paired else rows

    def _ids(self, examples: Sequence[Example], offsets: "array[int]") -> Iterator[list[int]]:
        encode = self.tokenizer.encode_batch if self.locates else self.tokenizer.encode_batch_fast
        for start in range(0, len(examples), _TEXTS_AT_ONCE):
            texts = [text for e in examples[start : start + _TEXTS_AT_ONCE] for text in e.texts]
            for each in encode(texts, add_special_tokens=not self.paired):
                offsets.extend(chain.from_iterable(each.offsets if self.locates else ()))
                yield each.ids

    def _adopt(self, tokenizer: Tokenizer, unknown: int | None, paired: bool) -> None:
        self.tokenizer, self.unknown, self.paired = tokenizer, unknown, paired
        tokenizer.encode_special_tokens = True  # "[SEP]" in a user's text stays text
        probe = tokenizer.encode("a", "b" if paired else None)
        self.marks = _marks(probe.ids, probe.special_tokens_mask)
        self.shortest = sum(map(len, self.marks)) + 1 + paired
        self.stops = stops(
            lambda mark: tokenizer.encode(mark, add_special_tokens=False).ids, unknown
        )

    def state(self) -> dict[str, Any]:
        tokenizer = json.loads(self.tokenizer.to_str())
        return {"tokenizer": tokenizer, "unknown": self.unknown, "paired": self.paired}

    def restore(self, state: dict[str, Any]) -> None:
        tokenizer = Tokenizer.from_str(json.dumps(state["tokenizer"]))
        self._adopt(tokenizer, state["unknown"], state.get("paired", False))


def _marks(ids: list[int], is_mark: list[int]) -> tuple[list[int], list[int], list[int]]:
    """The special tokens before, between and after the texts of an encoding."""
    start, end = is_mark.index(0), len(ids) - is_mark[::-1].index(0)
    return ids[:start], list(compress(ids[start:end], is_mark[start:end])), ids[end:]
