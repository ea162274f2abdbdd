"""A tokenizer's pieces, and how they are joined into text again."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import regex
from tokenizers import Tokenizer, decoders

from duibi.encoders.backends import id_count
from duibi.errors import UserError
from duibi.layers import Alphabet, Marks
from duibi.text import Ragged

_LETTER = r"[[\p{L}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}]]"
_SPACED = regex.compile(
    rf"(?<={_LETTER}) (?={_LETTER})|(?<={_LETTER}[,.!?;:)]) (?=[a-zA-Z])", regex.VERSION1
)
_WORD = regex.compile(f"{_LETTER}+", regex.VERSION1)


class PieceAlphabet(Alphabet):
    """`roles` names the special tokens, as transformers does: `mask_token` and so on."""

    def __init__(
        self, tokenizer: Tokenizer, roles: dict[str, str], longest: int, by_jieba: bool
    ) -> None:
        self.tokenizer, self.roles, self.longest = tokenizer, roles, longest
        self.size, self.marks = id_count(tokenizer), marks_of(tokenizer, paired=True)
        self.by_jieba, added = by_jieba, tokenizer.get_added_tokens_decoder()
        unused = set(range(self.size)).difference(tokenizer.get_vocab().values())
        self.special = sorted(unused | {number for number, token in added.items() if token.special})
        if not self.marks.closing:
            raise UserError("model.pretrained has no token that ends a text. Choose another.")
        self.end = self.marks.closing[-1]
        self.mask = tokenizer.token_to_id(roles["mask_token"]) if "mask_token" in roles else None

    def encode(self, texts: Sequence[str]) -> Ragged:
        encodings = self.tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        return Ragged.of(each.ids for each in encodings)

    def spell(self, ids: Sequence[int], source: str) -> str:
        if isinstance(pieces := self.tokenizer.decoder, decoders.WordPiece):
            # These keep no spaces, so one stands only where two words would run together.
            spaced = " ".join(self.tokenizer.id_to_token(each) or "" for each in ids)
            joined = spaced.replace(f" {pieces.prefix}", "").removeprefix(pieces.prefix)
            text = " ".join(part.replace(" ", "") for part in _SPACED.split(joined))
        else:
            text = self.tokenizer.decode(ids).strip()
        if (fold := self.tokenizer.normalizer) is None or "A" in fold.normalize_str("A"):
            return text
        written = {word.lower(): word for word in _WORD.findall(source)}
        return _WORD.sub(lambda found: written.get(found[0], found[0]), text)

    def save(self, folder: Path, max_len: int | None = None) -> None:
        from transformers import PreTrainedTokenizerFast, RoFormerTokenizer

        options: dict[str, Any] = {"model_max_length": max_len or self.longest, **self.roles}
        options["model_input_names"] = ["input_ids", "token_type_ids", "attention_mask"]
        options["split_special_tokens"] = max_len is not None  # a masked LM's user types [MASK]
        if self.by_jieba:  # only its own class cuts by jieba when it is loaded
            folded = self.tokenizer.normalizer.normalize_str("É")
            options |= {"do_lower_case": folded.islower(), "strip_accents": folded.isascii()}
            RoFormerTokenizer(self.tokenizer.get_vocab(), **options).save_pretrained(folder)
            return
        own = Tokenizer.from_str(self.tokenizer.to_str())
        PreTrainedTokenizerFast(tokenizer_object=own, **options).save_pretrained(folder)


def marks_of(tokenizer: Tokenizer, paired: bool) -> Marks:
    probe = tokenizer.encode("a", "b" if paired else None)
    ids, is_mark = probe.ids, probe.special_tokens_mask
    start, end = is_mark.index(0), len(ids) - is_mark[::-1].index(0)
    middle = [ids[place] for place in range(start, end) if is_mark[place]]
    return Marks(ids[:start], middle, ids[end:])
