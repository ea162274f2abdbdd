"""Characters, n-grams and jieba words, all with case and width folded."""

import unicodedata
import warnings
from functools import cache, lru_cache
from operator import add
from typing import Any


def characters(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())


def character_ngrams(text: str, longest: int) -> list[str]:
    folded = characters(text)
    grams, found = list(folded), list(folded)
    for offset in range(1, longest):
        grams = list(map(add, grams, folded[offset:]))
        found += grams
    return found


def words(text: str) -> list[str]:
    return _spaced(text).split()


@lru_cache(maxsize=2**17)  # a sweep over feature settings then segments each text once
def _spaced(text: str) -> str:
    return " ".join(_segmenter().cut(characters(text)))


@cache
def _segmenter() -> Any:
    with warnings.catch_warnings(action="ignore"):  # jieba's source has outdated escapes
        import jieba

    # Filled by hand: initialize() prints, and trusts a cache file that every user shares.
    segmenter = jieba.Tokenizer()
    segmenter.FREQ, segmenter.total = segmenter.gen_pfdict(segmenter.get_dict_file())
    segmenter.initialized = True
    return segmenter
