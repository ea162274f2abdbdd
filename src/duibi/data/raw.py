"""Text without labels, read from its file as often as it is needed and never held."""

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress, islice
from pathlib import Path
from typing import Any

import numpy as np

from duibi.data import limits
from duibi.data.example import Example
from duibi.data.formats import Expected, Table, open_file
from duibi.data.formats.objects import is_json
from duibi.data.formats.source import InputFile
from duibi.data.formats.text import text_table
from duibi.data.inputs import Rows
from duibi.data.layouts import CLASSES
from duibi.data.sheet import Sheet
from duibi.errors import UserError, blaming

_LOOKED_AT = 2000  # lines or rows
_LINES_A_DOCUMENT = 100  # on average at most; rarer blank lines are strays
_SEPARATOR = re.compile(r"[\s,;|]+")


@dataclass(frozen=True)
class RawFile:
    """A table's rows; a folder's files; or lines, in documents if blank lines stand between."""

    path: Path
    origin: str
    expected: Expected
    by_line: bool = False  # no blank line then joins the others into documents

    def __iter__(self) -> Iterator[Example]:
        with blaming(self.origin):
            if isinstance(opened := self._open(), InputFile):
                yield from _documents(opened.lines(), self.by_line)
                return
            rows = Rows(opened)
            for record in opened:
                text = "\n".join(filter(None, rows.texts(record))).strip()
                if text and record.cells != opened.names:
                    yield Example(text, line=record.line)

    def has_labels(self) -> bool:
        """Whether the file has labels. In doubt it raises, since raw text is all trained on."""
        with blaming(self.origin):
            if isinstance(opened := self._open(), InputFile):
                return _are_labelled(list(islice(filter(str.strip, opened.lines()), _LOOKED_AT)))
            filled = {i: own for i in range(opened.width) if set(own := opened.values(i)) - {"[]"}}
            if len(filled) < 2:
                return False
            for index, cells in filled.items():
                if (
                    CLASSES.is_usual_name("label", str(opened.name(index)))
                    or len(set(cells)) <= len(cells) / 2
                ):
                    return True
            for index in Rows(opened).unread:
                raise UserError(
                    f"also has the column {opened.name(index)}. If a task will learn that, "
                    "name the task, as in data.read_as=regress, so that its dev and test rows "
                    "stay out. Otherwise give data.read_as=raw."
                )
        return False

    def _open(self) -> Sheet | InputFile:
        if isinstance(opened := open_file(self.path, self.expected), Table):
            return Sheet(opened, self.expected)
        is_plain = ".txt" in map(str.lower, self.path.suffixes) and not is_json(opened.first_text())
        if self.by_line and is_plain and self.expected.wanted.text is None:
            return opened
        sheet = Sheet(text_table(opened, self.expected), self.expected)
        is_table = (
            sheet.names or is_json(opened.first_text()) or self.expected.wanted.text is not None
        )
        is_table = is_table or (sheet.width > 1 and _is_delimited(opened))
        return sheet if is_table else opened


def _is_delimited(source: InputFile) -> bool:
    head = list(islice(filter(str.strip, source.lines()), _LOOKED_AT))
    is_named = {".csv", ".tsv"} & set(map(str.lower, source.path.suffixes))
    return bool(is_named) or sum("\t" in line.strip() for line in head) > 0.9 * len(head)


def _documents(lines: Iterator[str], by_line: bool) -> Iterator[Example]:
    head = list(islice(lines, _LOOKED_AT))
    inner = "\n".join(line.strip() for line in head).strip()
    breaks = 0 if by_line else len(re.findall("\n\n+", inner))
    has_breaks = breaks > 1 and breaks * _LINES_A_DOCUMENT >= len(head)
    held, size = list[str](), 0
    for number, line in enumerate(chain(head, lines, [""]), 1):
        line = line.strip()
        if held and not (line and has_breaks and size < limits.CELL_CHARACTERS):
            yield Example("\n".join(held), line=number - len(held))
            held, size = [], 0
        if line:
            held.append(line)
            size += len(line)


def _are_labelled(lines: Sequence[str]) -> bool:
    """Whether nearly every line opens, or closes, with one of a few words."""
    rows = [row for line in lines if len(row := _SEPARATOR.split(line.strip())) > 1]
    if len(rows) < 0.9 * len(lines) or all("".join(row).isdigit() for row in rows):
        return False  # among numeric ids a label could not be told
    return any(
        len(words) <= len(rows) / 10 and all(re.search(r"\w", word) for word in words)
        for words in ({row[0] for row in rows}, {row[-1] for row in rows})
    )


class Documents(Sequence[Example]):
    """The documents of `source` that `kept` marks. Reaching one means reading all before it."""

    def __init__(self, source: Iterable[Example], kept: np.ndarray) -> None:
        self.source, self.kept = source, kept
        self.checksum: int | None = None

    def __len__(self) -> int:
        return int(self.kept.sum())

    def __iter__(self) -> Iterator[Example]:
        checksum = 0
        for example in compress(self.source, self.kept):
            checksum = zlib.crc32(example.text.encode(), checksum)
            yield as_document(example)
        if self.checksum not in (None, checksum):
            raise UserError("The corpus has changed since the launch began. Launch again.")
        self.checksum = checksum

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(islice(self, *index.indices(len(self))))
        return next(islice(self, range(len(self))[index], None))


def as_document(example: Example) -> Example:
    return Example(example.text, line=example.line, tally=())
