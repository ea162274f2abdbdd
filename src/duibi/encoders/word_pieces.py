import json
import logging
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, Literal

import numpy as np
from tokenizers import Tokenizer, normalizers

from duibi.data import Checkpoint, Example
from duibi.encoders.families import first_position
from duibi.encoders.loading import NEW_POSITIONS, NEW_SPECIAL, read_config
from duibi.encoders.piece_alphabet import PieceAlphabet, marks_of
from duibi.errors import UserError
from duibi.layers import Alphabet, Featurizer, TokenRows, stops
from duibi.text import Ragged

log = logging.getLogger(__name__)

_TEXTS_AT_ONCE = 2048
_MOST_NEW_TOKENS, _LEAST_COUNT = 30_000, 2


class WordPieces(Featurizer):
    """A pretrained model's own tokenizer; without one, BERT's, on the training rows' words.

    `lowercase="auto"` folds case when the vocabulary has no capitals. bert-base-chinese has none
    and yet does not fold, so that NBA and CBA would both be [UNK].
    """

    can_locate = True

    def __init__(
        self, pretrained: Checkpoint | None = None, lowercase: bool | Literal["auto"] | None = None
    ) -> None:
        self.pretrained, self.lowercase = pretrained, lowercase

    @property
    def size(self) -> int:
        return int(self.tokenizer.get_vocab_size())

    def fit(self, examples: Sequence[Example]) -> TokenRows:
        self.learn(examples)
        return self(examples)

    def learn(self, examples: Sequence[Example]) -> None:
        if self.pretrained:
            stock, self.longest = _stock_tokenizer(self.pretrained)
        else:
            stock, self.longest = _new_tokenizer(examples, bool(self.lowercase)), NEW_POSITIONS
        tokenizer = stock.backend_tokenizer
        lacks_capitals = all(tokenizer.token_to_id(letter) is None for letter in "EIT")
        if lacks_capitals if self.lowercase == "auto" else self.lowercase:
            steps = filter(None, [tokenizer.normalizer, normalizers.Lowercase()])
            tokenizer.normalizer = normalizers.Sequence(list(steps))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self.roles = {k: v for k, v in stock.special_tokens_map.items() if isinstance(v, str)}
        self._adopt(tokenizer, stock.unk_token_id, examples[0].text_pair is not None)

    def alphabet(self) -> Alphabet:
        return PieceAlphabet(self.tokenizer, self.roles, self.longest)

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
        self.marks = marks_of(tokenizer, paired)
        self.shortest = sum(map(len, self.marks)) + 1 + paired
        self.stops = stops(
            lambda mark: tokenizer.encode(mark, add_special_tokens=False).ids, unknown
        )

    def state(self) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in ("unknown", "paired", "roles")}
        return {"tokenizer": json.loads(self.tokenizer.to_str()), **plain}

    def restore(self, state: dict[str, Any]) -> None:
        tokenizer = Tokenizer.from_str(json.dumps(state["tokenizer"]))
        self.roles = state.get("roles", {})
        self._adopt(tokenizer, state["unknown"], state.get("paired", False))


def _stock_tokenizer(checkpoint: Checkpoint) -> tuple[Any, int]:
    """Also the most tokens that its model takes."""
    from transformers import AutoTokenizer, BertTokenizer

    folder, config = checkpoint.folder, read_config(checkpoint)
    try:
        stock: Any = AutoTokenizer.from_pretrained(folder, config=config, trust_remote_code=False)
        # Chinese ALBERTs and BARTs bring BERT's vocabulary, which their own classes would not read.
        if len(stock) <= len(stock.all_special_ids) + 1 and (folder / "vocab.txt").exists():
            stock = BertTokenizer.from_pretrained(folder)
        size = stock.backend_tokenizer.get_vocab_size()
    except Exception as error:  # tokenizers raises nothing more specific
        raise UserError(
            f"model.pretrained: the tokenizer in {folder} does not load ({error}). "
            "Fetch the model again, or choose another."
        ) from error
    sizes = f"the tokenizer in {folder} has {size:,} tokens and the model {config.vocab_size:,}"
    if size <= len(stock.all_special_ids) + 1:
        raise UserError(f"model.pretrained: {sizes}. Use the tokenizer that it was trained with.")
    if size < 0.9 * config.vocab_size - 128:  # some models have rows to spare
        log.warning("model.pretrained: %s, so they may not belong together", sizes)
    positions = getattr(config, "max_position_embeddings", Featurizer.longest)
    return stock, min(positions - first_position(config), stock.model_max_length)


def _new_tokenizer(examples: Iterable[Example], lowercase: bool) -> Any:
    """Chinese characters and whole words. A rare word is spelt in letters, but never a number."""
    from transformers import BertTokenizer

    def made(tokens: Iterable[str]) -> Any:
        numbers = {token: n for n, token in enumerate(dict.fromkeys([*NEW_SPECIAL, *tokens]))}
        return BertTokenizer(vocab=numbers, do_lower_case=lowercase, strip_accents=False)

    bare, counts = made(()).backend_tokenizer, Counter[str]()
    for text in (text for example in examples for text in example.texts):
        words = bare.pre_tokenizer.pre_tokenize_str(bare.normalizer.normalize_str(text))
        counts.update(word for word, _ in words)
    common = [word for word, n in counts.most_common(_MOST_NEW_TOKENS) if n >= _LEAST_COUNT]
    letters = sorted({c for word in counts if len(word) > 1 for c in word if c.isalpha()})
    return made([*common, *letters, *(f"##{letter}" for letter in letters)])
