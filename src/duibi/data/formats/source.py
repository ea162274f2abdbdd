"""A file's bytes, unpacked if it is gzip, and its text. Each can be read from the start again."""

import codecs
import gzip
import io
import logging
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any

import charset_normalizer

from duibi.data import limits
from duibi.errors import UserError, suggest

log = logging.getLogger(__name__)

_ENCODINGS = ["utf_8", "gb18030", "cp950", "utf_16", "cp1252"]
_SAMPLE_BYTES = 2**20


def encoding_of(sample: bytes) -> str | None:
    # Almost any bytes are valid UTF-16 without its mark, so that needs a sign of its own.
    candidates = _ENCODINGS + ["utf_16_le"] * bool(re.search(b'[\n\r"]\0', sample))
    # At the default threshold, real reviews full of ！！！ and ^_^ are taken for noise.
    found = charset_normalizer.from_bytes(sample, cp_isolation=candidates, threshold=10)
    names = [each.encoding for each in found if each.encoding != "cp1252" or each.chaos < 0.2]
    return next((name for name in ("utf_8", "utf_16", *names) if name in names), None)


class Source:
    def __init__(self, path: Path) -> None:
        self.path, self.is_packed = path, False
        self.is_packed = self.opening.startswith(b"\x1f\x8b")

    @contextmanager
    def binary(self) -> Iterator[IO[Any]]:
        try:
            file: Any = gzip.open(self.path) if self.is_packed else self.path.open("rb")  # noqa: SIM115
            with file:
                yield file
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise UserError(f"is a damaged gzip file ({error}). Copy or pack it again.") from error
        except OSError as error:
            hint = suggest(self.path.name, (path.name for path in self.path.parent.glob("*.*")))
            hint = hint if hint.startswith("Did") else "Check the path."
            raise UserError(f"cannot be read: {error.strerror}. {hint}") from error

    @property
    def opening(self) -> bytes:
        with self.binary() as file:
            return file.read(8)

    def check_size(self) -> None:
        limits.check_size(self.path.stat().st_size)
        if self.is_packed:
            with self.binary() as file:
                limits.check_size(file.seek(limits.FILE_BYTES + 1))

    @cached_property
    def encoding(self) -> str:
        with self.binary() as file:
            blocks = iter(lambda: file.read(_SAMPLE_BYTES) + file.readline(2**26), b"")
            # ASCII fits every encoding, so it is the first block with more that tells.
            sample = next((block for block in blocks if not block.isascii()), b"")
        if sample.startswith(codecs.BOM_UTF16_LE) or b"\0" in sample:
            sample = sample.removesuffix(b"\n") if len(sample) % 2 else sample  # half a character
        if (encoding := encoding_of(sample)) is None:
            raise self._undecodable("utf_8")
        if encoding != "utf_8":
            # A few characters can fit several encodings, so the guess is shown.
            opening = sample[:120].decode(encoding, "ignore")[:30]
            log.info("%s is read as %s, and begins %r", self.path.name, encoding, opening)
        return encoding

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        """Every kind of line end reads as a newline."""
        encoding = "utf_8_sig" if self.encoding == "utf_8" else self.encoding
        with self.binary() as file:
            try:
                yield io.TextIOWrapper(file, encoding)
            except UnicodeError as error:
                raise self._undecodable(self.encoding) from error

    def first_text(self) -> str:
        with self.text() as text:
            return text.read(2**16).replace("\0", "")

    def _undecodable(self, encoding: str) -> UserError:
        with self.binary() as file:
            lines = enumerate(io.TextIOWrapper(file, encoding, "replace"), 1)
            line = next((number for number, text in lines if "\ufffd" in text), 1)
        return UserError(
            f"is not a text file, mixes encodings, or has a broken character: line {line} is not "
            f"{encoding}. Mend that line, or save all of it as CSV in UTF-8 or as xlsx."
        )

    def lines(self) -> Iterator[str]:
        """Without their ends, and without the empty ones that close the file."""
        with self.text() as text:
            empty = 0
            for number, line in enumerate(
                iter(partial(text.readline, limits.LINE_CHARACTERS), ""), 1
            ):
                if len(line) == limits.LINE_CHARACTERS:
                    raise limits.too_long(number)
                # A mark opens each of several files that were joined.
                if line := line.replace("\0", "").lstrip("\ufeff").removesuffix("\n"):
                    yield from [""] * empty
                    yield line
                empty = 0 if line else empty + 1
