"""A file's bytes, unpacked if it is gzip, and its text. Each can be read from the start again."""

import codecs
import gzip
import io
import logging
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import dropwhile, islice
from pathlib import Path
from typing import IO, Any

import chardet

from duibi.data import limits
from duibi.errors import UserError, blaming, suggest

log = logging.getLogger(__name__)

AS_WINDOWS = "duibi.windows"  # an `errors` for decoding
_ENCODINGS = ["utf-8", "gb18030", "big5hkscs", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_LIKELY, _SURE = 0.07, 0.5


def encoding_of(sample: bytes, given: str | None = None) -> str:
    """The encoding of a file's bytes. `given` is used only where the bytes cannot tell."""
    sample = sample.replace(b"\xa3\xe1", b"\xa1\xe1")  # Big5's €, which chardet does not know
    found = chardet.detect(sample, max_bytes=len(sample) + 1, include_encodings=_ENCODINGS)
    is_told = found["confidence"] > (_SURE if given else _LIKELY)
    is_told &= not (given and found["encoding"] == "Windows-1252")  # which nearly any bytes fit
    return codec_name((is_told and found["encoding"]) or given or "gb18030")


def codec_name(encoding: str) -> str:
    """The codec for an encoding's name: the superset that such files are really in."""
    name = codecs.lookup(encoding).name
    wider = {"gb": "gb18030", "big5": "cp950", "ascii": "utf-8", "utf-8": "utf-8"}
    return next((codec for start, codec in wider.items() if name.startswith(start)), name)


def _as_windows(error: Any) -> tuple[str, int]:
    """What Windows writes and Python's codecs lack: € in GBK, and Hong Kong's Big5."""
    pair = error.object[error.start : error.start + 2]
    if error.encoding == "cp950":
        return pair.decode("big5hkscs"), error.start + 2
    if error.encoding == "gb18030" and pair[0] == 0x80:
        return "€", error.start + 1
    raise error


codecs.register_error(AS_WINDOWS, _as_windows)


class InputFile:
    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path, self.given_encoding, self.is_packed = path, encoding, False
        self.is_packed = self.opening.startswith(b"\x1f\x8b")

    @property
    def opening(self) -> bytes:
        with self.binary() as file:
            return file.read(8)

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

    def check_size(self) -> None:
        limits.check_size(self.path.stat().st_size)
        if self.is_packed:
            with self.binary() as file:
                limits.check_size(file.seek(limits.FILE_BYTES + 1))

    @cached_property
    def encoding(self) -> str:
        with self.binary() as file:
            # ASCII fits every encoding, so it is the first block with more that tells.
            blocks = dropwhile(bytes.isascii, iter(partial(file.read, 1024), b""))
            sample = b"".join(islice(blocks, 1024))
        if (encoding := encoding_of(sample, self.given_encoding) if sample else "utf-8") != "utf-8":
            opening = sample[:120].decode(encoding.replace("cp950", "big5hkscs"), "ignore")[:30]
            log.info("%s is read as %s, and begins %r", self.path.name, encoding, opening)
        return encoding

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        """Every kind of line end reads as a newline."""
        with self.binary() as file:
            try:
                yield io.TextIOWrapper(file, self.encoding, AS_WINDOWS)
            except UnicodeError as error:
                line, encoding = max((self._bad_line(e), e) for e in (self.encoding, "utf-8"))
                raise UserError(
                    f"is not a text file, mixes encodings, or has a broken character: line {line} "
                    f"is not {encoding}. Mend that line, or name the encoding with data.encoding."
                ) from error

    def first_text(self) -> str:
        with self.text() as text:
            return text.read(2**16).replace("\0", "").lstrip("\ufeff")

    def _bad_line(self, encoding: str) -> int:
        with self.binary() as file:
            lines = enumerate(io.TextIOWrapper(file, encoding, "replace"), 1)
            return next((number for number, text in lines if "\ufffd" in text), 1)

    def numbered(self) -> Iterator[tuple[int, str]]:
        return ((number, line) for number, line in enumerate(self.lines(), 1) if line.strip())

    def lines(self) -> Iterator[str]:
        """The lines without their ends, and without the empty ones that close the file."""
        with self.text() as text:
            empty = 0
            pieces = iter(partial(text.readline, limits.LINE_CHARACTERS), "")
            for number, line in enumerate(pieces, 1):
                if len(line) == limits.LINE_CHARACTERS:
                    raise limits.too_long(number)
                # A mark opens each of several files that were joined.
                if line := line.replace("\0", "").lstrip("\ufeff").removesuffix("\n"):
                    yield from [""] * empty
                    yield line
                empty = 0 if line else empty + 1


def read_word_list(key: str, file: object) -> list[str]:
    with blaming(f"{key}{file}"):
        (source := InputFile(Path(str(file)).expanduser())).check_size()
        if not (lines := [line.strip() for line in source.lines() if line.strip()]):
            raise UserError("is empty. Give a file with a word on each line.")
    return lines
