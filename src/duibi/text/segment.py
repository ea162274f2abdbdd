"""Characters, n-grams and jieba words, all with case and width folded."""

import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from itertools import repeat
from operator import add
from typing import Any, Literal

import loky
import regex

from duibi.clock import own_seconds

type Library = Literal["jieba", "rjieba"]
type Mode = Literal["precise", "full", "search"]

_ENTRY = re.compile(r"(.+?)(?:\s+(\d+))?(?:\s+[a-z]+)?")  # a word, its frequency, its tag
_CHARACTERS_REMEMBERED = 30_000_000
_WORTH_A_PROCESS = 1_200_000  # characters: loading the dictionary takes as long as these
_CHUNK = 500  # texts

_UNSPACED = "Han Hiragana Katakana Bopomofo Yi Thai Lao Khmer Myanmar Tibetan"  # scripts
_LETTER = rf"[\p{{L}}--[{''.join(rf'\p{{scx={name}}}' for name in _UNSPACED.split())}]]"
# A word, a number that stands between spaces, or any other character.
_MIXED = rf"{_LETTER}[{_LETTER}\p{{M}}\d]*|(?<!\S)\d+(?!\S)|\S"
_WITH_SPACES = regex.compile(rf"{_MIXED}|\s", regex.VERSION1)
_IN_A_WORD = rf"[{_LETTER}\p{{M}}\d]"
_TO_READ = regex.compile(rf"{_MIXED}|(?<!{_IN_A_WORD})\s(?!{_IN_A_WORD})", regex.VERSION1)


def characters(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())


def mixed_tokens(text: str, keep_spaces: bool = False) -> list[str]:
    """Chinese by characters, and scripts that are written with spaces by words. Nothing is folded.

    A space beside a word is dropped, unless the tokens must spell the text again.
    """
    return (_WITH_SPACES if keep_spaces else _TO_READ).findall(text)


def mixed_offsets(text: str) -> list[tuple[int, int]]:
    """The start and the end of each of its `mixed_tokens`."""
    return [found.span() for found in _TO_READ.finditer(text)]


def character_ngrams(text: str, longest: int) -> list[str]:
    folded = characters(text)
    grams, found = list(folded), list(folded)
    for offset in range(1, longest):
        grams = list(map(add, grams, folded[offset:]))  # noqa: B912 (the shorter ends it)
        found += grams
    return found


class SegmentCache:
    """Caches segmented texts for a sweep, and counts the time saved, so that costs stay true."""

    current = ContextVar["SegmentCache | None"]("memory", default=None)

    def __init__(self, room: int = _CHARACTERS_REMEMBERED) -> None:
        self.known: dict[Hashable, dict[str, tuple[str, float]]] = defaultdict(dict)
        self.room, self.saved_seconds = room, 0.0

    def clock(self) -> float:
        """A clock that runs as if nothing had been cached."""
        return own_seconds() + self.saved_seconds

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = self.current.set(self)
        try:
            yield
        finally:
            self.current.reset(token)


class Segmenter:
    """Segments texts into words. `dictionary` holds the lines of a jieba user dictionary."""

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
        return next(self.each([text]))

    def each(self, texts: Sequence[str]) -> Iterator[list[str]]:
        """The words of each text. Many are shared among the cores."""
        memory = SegmentCache.current.get() or SegmentCache(room=0)
        known = memory.known[self.library, self.mode, self.dictionary]
        found = [known.get(text) for text in texts]
        new = self._timed([text for text, old in zip(texts, found, strict=True) if old is None])
        with closing(new):
            for text, old in zip(texts, found, strict=True):
                spaced, seconds = old or next(new)
                if old:
                    memory.saved_seconds += seconds
                elif memory.room > 0:
                    known[text] = spaced, seconds
                    memory.room -= len(text) + 100
                yield spaced.split()

    def pieces(self, text: str) -> Sequence[str]:
        """Of the text as it stands, white space included. Modes other than precise overlap."""
        if self.mode == "search":
            return list(self._backend.cut_for_search(text))
        if self.mode == "full" and self.library == "rjieba":
            return list(self._backend.cut_all(text))
        return list(self._backend.cut(text, **{"cut_all": True} if self.mode == "full" else {}))

    def __reduce__(self) -> tuple[Any, ...]:
        return Segmenter, (self.library, self.mode, self.dictionary.split("\n"))

    def _spaced(self, texts: Sequence[str]) -> list[str]:
        return [" ".join(self.pieces(characters(text))) for text in texts]

    def _timed(self, texts: Sequence[str]) -> Generator[tuple[str, float]]:
        """Each text's words, with its share of the time that they were waited for."""
        chunks = [texts[start : start + _CHUNK] for start in range(0, len(texts), _CHUNK)]
        helpers = sum(map(len, texts)) // _WORTH_A_PROCESS if self.library == "jieba" else 0
        with _mapping(helpers) as mapped:
            started = own_seconds()
            for chunk in mapped(self._spaced, chunks):
                yield from zip(chunk, repeat((own_seconds() - started) / len(chunk)))
                started = own_seconds()


@contextmanager
def _mapping(most_processes: int) -> Iterator[Callable[..., Iterator[list[str]]]]:
    if most_processes < 2 or (processes := min(most_processes, loky.cpu_count())) < 2:
        yield map
        return
    # Unlike multiprocessing, loky does not run the user's script again in each process.
    pool = loky.ProcessPoolExecutor(processes, timeout=10)
    try:
        yield pool.map
    finally:
        pool.shutdown(kill_workers=True)


def in_jieba(word: str) -> bool:
    return bool(_load("jieba", "").FREQ.get(word))


@lru_cache(maxsize=2)
def _load(library: Library, dictionary: str) -> Any:
    backend = _jieba(bool(dictionary)) if library == "jieba" else _rjieba()
    for entry in filter(None, map(_ENTRY.fullmatch, dictionary.split("\n"))):
        word, frequency = characters(entry[1]), entry[2] and int(entry[2])
        if library == "jieba" and frequency == 0:
            backend.FREQ[word] = 0  # add_word would split this word in every other instance too
        else:
            backend.add_word(word, frequency, None)
    return backend


def _jieba(is_changed: bool) -> Any:
    with warnings.catch_warnings(action="ignore"):  # jieba's source has outdated escapes
        import jieba

    # Filled by hand: initialize() prints, and trusts a cache file that every user shares.
    backend = jieba.Tokenizer()
    frequencies, backend.total = _jieba_words(jieba)
    backend.FREQ = dict(frequencies) if is_changed else frequencies
    backend.initialized = True
    return backend


@cache
def _jieba_words(jieba: Any) -> tuple[dict[str, int], int]:
    """A sweep over user dictionaries then reads jieba's own once."""
    return jieba.Tokenizer.gen_pfdict(jieba.Tokenizer().get_dict_file())


def _rjieba() -> Any:
    import rjieba

    return rjieba.Jieba()
