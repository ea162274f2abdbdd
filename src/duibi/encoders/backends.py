"""What the tokenizers library leaves out: a true count of ids, and RoFormer's cut into words."""

import regex
from tokenizers import NormalizedString, PreTokenizedString, Tokenizer, pre_tokenizers

_CHARACTER_OR_RUN = regex.compile(r"\p{Han}|[^\p{Han}\s]+")


def id_count(tokenizer: Tokenizer) -> int:
    """One more than the highest id. A token that a vocabulary lists twice leaves an id unused."""
    return int(max(tokenizer.get_vocab().values(), default=-1)) + 1


def cut_by_jieba(tokenizer: Tokenizer) -> None:
    """Has it split as RoFormer's does: into the jieba words that it knows, and characters.

    transformers' own cut loses every word when the vocabulary comes from a vocab.txt.
    """
    tokenizer.pre_tokenizer = pre_tokenizers.PreTokenizer.custom(_Words(tokenizer))


def as_json(tokenizer: Tokenizer, by_jieba: bool) -> str:
    """A cut by jieba is Python code, so it is left out, and must be set again on loading."""
    if not by_jieba:
        return tokenizer.to_str()
    own, tokenizer.pre_tokenizer = tokenizer.pre_tokenizer, pre_tokenizers.BertPreTokenizer()
    try:
        return tokenizer.to_str()
    finally:
        tokenizer.pre_tokenizer = own


class _Words:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self.known = set(tokenizer.get_vocab(with_added_tokens=False))

    def pre_tokenize(self, text: PreTokenizedString) -> None:
        text.split(self._split)

    def _split(self, _: int, text: NormalizedString) -> list[NormalizedString]:
        import rjieba

        spans: list[tuple[int, int]] = []
        for word, start, end in rjieba.tokenize(str(text), hmm=False):
            parts = (found.span() for found in _CHARACTER_OR_RUN.finditer(word))
            is_known = word in self.known
            spans += [(start, end)] if is_known else [(start + a, start + b) for a, b in parts]
        return [piece for start, end in spans if (piece := text[start:end]) is not None]
