"""Sentences, passages, and BM25 to find those that suit a question."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from duibi.text.segment import character_ngrams

_SENTENCE = re.compile(r"\S.*?(?:[。！？!?；;]+[”’」』）)]*|\.(?=\s)|$)", re.MULTILINE)
_TITLE = 40  # characters that open a document, which say what all of its passages are about


class Passage(NamedTuple):
    document: str
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.document[self.start : self.end]


def sentences(text: str) -> list[tuple[int, int]]:
    return [found.span() for found in _SENTENCE.finditer(text)]


def passages(document: str, size: int) -> Iterator[Passage]:
    """Cuts a text into passages of whole sentences, which overlap by up to a half."""
    bounds = [
        (start, min(start + size, end))
        for first, end in sentences(document)
        for start in range(first, end, size)
    ]
    starts, ends = np.array(bounds, dtype=int).reshape(-1, 2).T
    first = after = 0
    while after < len(bounds):
        after = int(ends.searchsorted(starts[first] + size, "right"))
        yield Passage(document, int(starts[first]), int(ends[after - 1]))
        if after < len(bounds):  # far enough on to take in a new sentence
            earliest = max(ends[after - 1] - size // 2, ends[after] - size)
            first = min(after, max(first + 1, int(starts.searchsorted(earliest))))


class Retriever:
    """A BM25 index over characters and their bigrams, which need no segmenter."""

    def __init__(self, documents: Sequence[str], size: int) -> None:
        import bm25s  # no other task needs it

        self.passages = [each for document in documents for each in passages(document, size)]
        titled = (p.document[: min(p.start, _TITLE)] + p.text for p in self.passages)
        self.index = bm25s.BM25()
        self.index.index([character_ngrams(text, 2) for text in titled], show_progress=False)

    def search(self, question: str, count: int) -> list[Passage]:
        scores = self.index.get_scores(character_ngrams(question, 2) or [""])
        return [self.passages[place] for place in np.argsort(-scores, kind="stable")[:count]]


@lru_cache(maxsize=1)
def retriever(documents: tuple[str, ...], size: int) -> Retriever:
    """The runs of a sweep share one."""
    return Retriever(documents, size)
