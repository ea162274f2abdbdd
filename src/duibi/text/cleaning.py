"""Cleans a text before it is featurized. Cleaning it again changes nothing."""

import re
from collections.abc import Callable, Sequence

import regex

from duibi.data import markup
from duibi.text.origins import Origins, Step, Substitution
from duibi.text.segment import Segmenter, characters
from duibi.text.stop_words import is_protected

_EMOJI = regex.compile(
    r"(?:[#*0-9]\uFE0F?\u20E3|[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}]"
    r"[\uFE0F\u200D\U000E0020-\U000E007F]*)+"
)
_INVISIBLE = re.compile("[\u200b\u2060\ufeff\u00ad]")
_HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x3000: 0x20}
_MOST_PASSES = 20


class Cleaner:
    def __init__(
        self,
        *,
        html: bool = False,
        urls: bool = False,
        spaces: bool = False,
        width: bool = False,
        emoji: bool = False,
        simplified: bool = False,
        stop_words: Sequence[str] = (),
        dictionary: Sequence[str] = (),
    ) -> None:
        """Each flag switches a step on. Stop words within a word of `dictionary` stay."""
        steps: list[tuple[object, Callable[[], list[Step]]]] = [
            (html, lambda: _WITHOUT_HTML),
            (urls, lambda: [Substitution(*markup.LINK)]),
            (width, lambda: [_half_width]),
            (emoji, lambda: [Substitution(_EMOJI, " ")]),
            (simplified, lambda: [_simplifier()]),
            (stop_words, lambda: [_StopWords(stop_words, dictionary)]),
            (spaces, lambda: _SINGLE_SPACED),
        ]
        self.steps = [step for is_on, make in steps if is_on for step in make()]

    def __call__(self, text: str, origins: Origins | None = None) -> str:
        """Cleans a text, and notes each change in `origins`."""
        for _ in range(_MOST_PASSES):  # one step may uncover work for another: &lt;br&gt;
            before = text
            for step in self.steps:
                text = origins.follow(step, text) if origins else step(text)
            if text == before:
                break
        return text


def _half_width(text: str) -> str:
    return text.translate(_HALF_WIDTH)


_WITHOUT_HTML: list[Step] = [Substitution(*each) for each in markup.HTML]
_SINGLE_SPACED: list[Step] = [
    Substitution(_INVISIBLE, ""),
    Substitution(re.compile(r"\s{2,}|[^\S ]"), " "),
    Substitution(re.compile(r"\A | \Z"), ""),
]


def _simplifier() -> Callable[[str], str]:
    import opencc

    return opencc.OpenCC("t2s").convert


class _StopWords:
    def __init__(self, words: Sequence[str], dictionary: Sequence[str]) -> None:
        self.words = {word for word in map(characters, words) if not is_protected(word)}
        self.segmenter = Segmenter(dictionary=dictionary)

    def __call__(self, text: str) -> str:
        # A space takes its place, so that its neighbours do not join into a new word.
        pieces = self.segmenter.pieces(text)
        return "".join(" " if p.strip() and characters(p) in self.words else p for p in pieces)
