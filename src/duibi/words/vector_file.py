"""word2vec's formats: text, with or without its header, or binary; perhaps gzipped."""

import gzip
import re
from collections.abc import Container, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path

import numpy as np

from duibi.data.formats.source import InputFile
from duibi.digests import digest_file
from duibi.errors import UserError, blaming
from duibi.text import characters

_HEADER = re.compile(r"\s*(\d+)[ \t]+(\d+)\s*")
_NOT_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_TEXT_ROW = re.compile(rb"\s*\S+(?:[ \t]+[-+.\deE]+){2}")
_WIDEST, _LONGEST_WORD = 8192, 4096
_FORM = "Each line should be a word and its numbers, with spaces between them."


class VectorFile:
    """A file of word vectors. It is streamed, since it may hold millions of words."""

    def __init__(self, path: Path, origin: str) -> None:
        self.path, self.origin = path, origin
        with blaming(origin):
            self.width = len(next(self._entries(None))[1])

    @cached_property
    def digest(self) -> str:
        return digest_file(self.path)

    @lru_cache(maxsize=2)  # noqa: B019 (a sweep asks for the same tokens again and again)
    def of(self, tokens: frozenset[str] | None = None) -> dict[str, np.ndarray]:
        """By word, with case and width folded. Of two that are then the same, the first counts."""
        found: dict[str, np.ndarray] = {}
        with blaming(self.origin):
            for word, vector in self._entries(tokens):
                found.setdefault(word, vector)
        return found

    def _entries(self, wanted: Container[str] | None) -> Iterator[tuple[str, np.ndarray]]:
        with (source := InputFile(self.path)).binary() as file:
            header = _HEADER.fullmatch(file.readline(100).decode("latin_1"))
            opening = file.read(2**14)
        # A word may be made of anything, so it is the numbers after the first that tell.
        is_binary = header and _NOT_TEXT.search(opening) and not _TEXT_ROW.match(opening)
        entries = _binary(source) if is_binary else _text(source)
        for place, word, numbers in entries:
            if wanted is None or characters(word) in wanted:
                try:
                    vector = (
                        np.array(numbers.split(), np.float32)
                        if isinstance(numbers, str)
                        else numbers
                    )
                except ValueError as error:
                    raise UserError(
                        f"has something other than a number {place}. {_FORM}"
                    ) from error
                if not np.isfinite(vector).all():
                    raise UserError(
                        f"has a number that is not finite {place}. Train the vectors again."
                    )
                yield characters(word), vector


def write_vectors(path: Path, words: Sequence[str], vectors: np.ndarray) -> None:
    """Writes word2vec's text format, gzipped if the name ends in .gz."""
    with gzip.GzipFile(path, "wb", mtime=0) if path.suffix == ".gz" else path.open("wb") as file:
        file.write(f"{len(words)} {vectors.shape[1]}\n".encode())
        for word, vector in zip(words, vectors, strict=True):
            file.write(f"{word} {' '.join(map(str, vector))}\n".encode())


def _text(source: InputFile) -> Iterator[tuple[str, str, str | np.ndarray]]:
    lines = (
        (n, x.rstrip().replace("\t", " ")) for n, x in enumerate(source.lines(), 1) if x.strip()
    )
    if (first := next(lines, None)) is None:
        raise UserError("is empty. Give a file of word vectors.")
    header, count = _HEADER.fullmatch(first[1]), 0
    if not 1 < (width := int(header[2]) if header else len(first[1].split()) - 1) <= _WIDEST:
        raise UserError(f"is not a file of word vectors. {_FORM}")
    for number, line in lines if header else chain([first], lines):
        word, _, numbers = line.partition(" ")
        if numbers.count(" ") != width - 1:  # a word may hold spaces, and some files align numbers
            *parts, numbers = word, " ".join((cells := numbers.split())[-width:])
            parts += cells[:-width]
            if len(cells) < width or any(re.fullmatch(r"[-+.\deE]*\d", part) for part in parts[1:]):
                raise UserError(f"has {len(cells)} numbers on line {number}, not {width}. {_FORM}")
            word = " ".join(parts)
        count += 1
        yield f"on line {number}", word, numbers
    if header and count < max(int(header[1]), 1):
        raise UserError(
            f"has {count:,} vectors, and its first line promises {header[1]}. Copy it again."
        )


def _binary(source: InputFile) -> Iterator[tuple[str, str, str | np.ndarray]]:
    with source.binary() as file:
        count, width = map(int, file.readline().split())
        if not (count and 1 < width <= _WIDEST):
            raise UserError(f"is not a file of word vectors. {_FORM}")
        for number in range(1, count + 1):
            word = bytearray()
            while (byte := file.read(1)) not in (b" ", b"") and len(word) < _LONGEST_WORD:
                word += byte
            if byte != b" " or len(raw := file.read(4 * width)) < 4 * width:
                raise UserError(f"breaks off at vector {number:,} of {count:,}. Copy it again.")
            yield f"in vector {number:,}", word.decode(errors="replace"), np.frombuffer(raw, "<f4")
