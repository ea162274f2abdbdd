"""Text to tokens, and tokens to ids."""

from duibi.text.segment import character_ngrams, characters, words
from duibi.text.vocabulary import COVERED_PERCENT, UNKNOWN, Ragged, Vocabulary

__all__ = [
    "COVERED_PERCENT",
    "UNKNOWN",
    "Ragged",
    "Vocabulary",
    "character_ngrams",
    "characters",
    "words",
]
