"""Text to cleaner text, to tokens, and to ids."""

from duibi.text.cleaning import Cleaner
from duibi.text.dictionary import Dictionary
from duibi.text.label_words import label_words
from duibi.text.origins import Origins
from duibi.text.segment import (
    Library,
    Mode,
    SegmentCache,
    Segmenter,
    character_ngrams,
    characters,
    in_jieba,
    mixed_offsets,
    mixed_tokens,
)
from duibi.text.stop_words import STOP_WORDS
from duibi.text.vocabulary import COVERED_PERCENT, UNKNOWN, Ragged, Vocabulary

__all__ = [
    "COVERED_PERCENT",
    "STOP_WORDS",
    "UNKNOWN",
    "Cleaner",
    "Dictionary",
    "Library",
    "Mode",
    "Origins",
    "Ragged",
    "SegmentCache",
    "Segmenter",
    "Vocabulary",
    "character_ngrams",
    "characters",
    "in_jieba",
    "label_words",
    "mixed_offsets",
    "mixed_tokens",
]
