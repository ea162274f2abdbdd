"""Characters, n-grams and jieba words, all with case and width folded."""

import re
import time
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from operator import add
from typing import Any, Literal

Library = Literal["jieba", "rjieba"]
Mode = Literal["precise", "full", "search"]

_ENTRY = re.compile(r"(.+?)(?:\s+(\d+))?(?:\s+[a-z]+)?")  # a word, its frequency, its tag
_CHARACTERS_REMEMBERED = 30_000_000


def characters(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())


def character_ngrams(text: str, longest: int) -> list[str]:
    folded = characters(text)
    grams, found = list(folded), list(folded)
    for offset in range(1, longest):
        grams = list(map(add, grams, folded[offset:]))
        found += grams
    return found


class Memory:
    """Lets a sweep segment each text once, and counts the time saved, so that costs stay true."""

    current = ContextVar["Memory | None"]("memory", default=None)

    def __init__(self) -> None:
        self.known: dict[Hashable, dict[str, tuple[str, float]]] = defaultdict(dict)
        self.characters, self.saved_seconds = 0, 0.0

    def clock(self) -> float:
        """Runs as if nothing had been remembered."""
        return time.perf_counter() + self.saved_seconds

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = self.current.set(self)
        try:
            yield
        finally:
            self.current.reset(token)


class Segmenter:
    """`dictionary` holds the lines of a jieba user dictionary."""

    def __init__(
        self,
        library: Library | None = None,
        mode: Mode | None = None,
        dictionary: Sequence[str] | None = None,
    ) -> None:
        self.library, self.mode = library or "jieba", mode or "precise"
        self.dictionary = "\n".join(dictionary or ())
        self._backend = _load(self.library, self.dictionary)

    def __call__(self, text: str) -> list[str]:
        if (memory := Memory.current.get()) is None:
            return self._spaced(text).split()
        known = memory.known[self.library, self.mode, self.dictionary]
        if text in known:
            spaced, seconds = known[text]
            memory.saved_seconds += seconds
        else:
            started, spaced = time.perf_counter(), self._spaced(text)
            seconds = time.perf_counter() - started
            if memory.characters < _CHARACTERS_REMEMBERED:
                known[text] = spaced, seconds
                memory.characters += len(text) + 100
        return spaced.split()

    def pieces(self, text: str) -> Sequence[str]:
        """Of the text as it stands, white space included. Modes other than precise overlap."""
        if self.mode == "search":
            return list(self._backend.cut_for_search(text))
        if self.mode == "full" and self.library == "rjieba":
            return list(self._backend.cut_all(text))
        return list(self._backend.cut(text, **{"cut_all": True} if self.mode == "full" else {}))

    def _spaced(self, text: str) -> str:
        return " ".join(self.pieces(characters(text)))


@lru_cache(maxsize=2)
def _load(library: Library, dictionary: str) -> Any:
    backend = _jieba() if library == "jieba" else _rjieba()
    for entry in filter(None, map(_ENTRY.fullmatch, dictionary.split("\n"))):
        word, frequency = characters(entry[1]), entry[2] and int(entry[2])
        if library == "jieba" and frequency == 0:
            backend.FREQ[word] = 0  # add_word would split this word in every other instance too
        else:
            backend.add_word(word, frequency, None)
    return backend


def _jieba() -> Any:
    with warnings.catch_warnings(action="ignore"):  # jieba's source has outdated escapes
        import jieba

    # Filled by hand: initialize() prints, and trusts a cache file that every user shares.
    backend = jieba.Tokenizer()
    backend.FREQ, backend.total = backend.gen_pfdict(backend.get_dict_file())
    backend.initialized = True
    return backend


def _rjieba() -> Any:
    import rjieba

    return rjieba.Jieba()
