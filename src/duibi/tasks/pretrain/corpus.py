"""A corpus in tokens, which lie in a temporary file and are mapped into memory."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from duibi.data import Example, in_chunks
from duibi.layers import Featurizer
from duibi.text import Dictionary, Segmenter
from duibi.text.passages import sentences

_TOKEN = np.dtype([("id", "i4"), ("opens_unit", "?")])


class Units:
    """What is masked as a whole: a listed phrase, else a word; with no segmenter, a token."""

    def __init__(self, segmenter: Segmenter | None, phrases: Sequence[str]) -> None:
        self.segmenter, self.phrases = segmenter, Dictionary(phrases)

    def openings(self, text: str) -> np.ndarray:
        """For each character and the end, whether a unit begins there."""
        opens = np.full(len(text) + 1, self.segmenter is None)
        if self.segmenter:
            opens[np.cumsum([0, *map(len, self.segmenter.pieces(text))])] = True
        for start, end in self.phrases.matches(text) if self.phrases else ():
            if end > start + 1:
                opens[start + 1 : end], opens[[start, end]] = False, True
        return opens


@dataclass(frozen=True)
class TokenStore:
    tokens: np.ndarray  # of _TOKEN, without marks
    sentences: np.ndarray  # the first token of each, and the end
    documents: np.ndarray  # likewise
    marks: int  # that a row of one text gets
    unknown_share: float

    @classmethod
    def of(cls, examples: Iterable[Example], featurizer: Featurizer, units: Units) -> Self:
        firsts, sizes, total, unknown = [], [], 0, 0
        with tempfile.TemporaryFile() as file:  # the mapping outlives it, and nothing is left over
            for chunk in in_chunks(examples, 2048, 200_000):
                rows: Any = featurizer(chunk)
                for tokens, openings in _documents(chunk, rows, units):
                    file.write(tokens.tobytes())
                    firsts += [total + openings]
                    sizes.append(len(tokens))
                    total += len(tokens)
                firsts[-len(chunk) :] = [np.concatenate(firsts[-len(chunk) :])]
                unknown += int(np.count_nonzero(rows.rows.ids == rows.unknown))
            file.write(np.zeros(1, _TOKEN).tobytes())  # an empty file cannot be mapped
            file.flush()
            mapped = np.asarray(np.memmap(file, _TOKEN, "r"))
        starts, marks = np.concatenate([*firsts, [total]]), rows.opening + rows.closing
        return cls(mapped, starts, np.cumsum([0, *sizes]), marks, unknown / max(total, 1))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.documents) + self.marks + 1  # a pair's mark between

    def inner_sentences(self, start: int, end: int) -> np.ndarray:
        """Those that begin after `start` and before `end`."""
        return self.sentences[slice(*self.sentences.searchsorted([start + 1, end]))]


def _documents(
    examples: Sequence[Example], rows: Any, units: Units
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The tokens of each, and those of them that open a sentence."""
    for number, example in enumerate(examples):
        first, offsets = rows.located(number)
        tokens, starts = np.empty(len(offsets), _TOKEN), offsets[:, 0]
        tokens["id"] = rows.rows.ids[rows.rows.starts[number] + first :][: len(tokens)]
        tokens["opens_unit"] = units.openings(example.text)[starts]
        if units.segmenter:  # several tokens may spell one character
            tokens["opens_unit"][1:] &= starts[1:] > starts[:-1]
        places = starts.searchsorted([0, *(start for start, _ in sentences(example.text))])
        yield tokens, np.unique(places[places < len(tokens)])
