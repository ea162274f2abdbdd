import json
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from tokenizers import Tokenizer, normalizers

from duibi.data import Checkpoint, Example
from duibi.errors import UserError
from duibi.layers import Featurizer, TokenRows
from duibi.text import Ragged

_TEXTS_AT_ONCE = 2048


class WordPieces(Featurizer):
    """A pretrained model's own tokenizer.

    `lowercase="auto"` folds case when the vocabulary has no capitals. bert-base-chinese has none
    and yet does not fold, so that NBA and CBA would both be [UNK].
    """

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
        self._adopt(tokenizer, stock.unk_token_id)
        positions = getattr(config, "max_position_embeddings", self.longest)
        self.longest = min(positions, stock.model_max_length)
        return self(examples)

    def __call__(self, examples: Sequence[Example]) -> TokenRows:
        return TokenRows(Ragged.of(self._ids(examples)), self.unknown, self.closing)

    def _ids(self, examples: Sequence[Example]) -> Iterator[list[int]]:
        for start in range(0, len(examples), _TEXTS_AT_ONCE):
            texts = [example.text for example in examples[start : start + _TEXTS_AT_ONCE]]
            yield from (encoded.ids for encoded in self.tokenizer.encode_batch_fast(texts))

    def _adopt(self, tokenizer: Tokenizer, unknown: int | None) -> None:
        self.tokenizer, self.unknown = tokenizer, unknown
        tokenizer.encode_special_tokens = True  # "[SEP]" in a user's text stays text
        added = tokenizer.encode("a").special_tokens_mask
        self.closing, self.shortest = added[::-1].index(0), sum(added) + 1

    def state(self) -> dict[str, Any]:
        return {"tokenizer": json.loads(self.tokenizer.to_str()), "unknown": self.unknown}

    def restore(self, state: dict[str, Any]) -> None:
        self._adopt(Tokenizer.from_str(json.dumps(state["tokenizer"])), state["unknown"])
