"""A file as rows of text cells. Nothing here knows what a column means."""

import json
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import charset_normalizer

from duibi.data.delimited import Record, split_records
from duibi.errors import UserError

log = logging.getLogger(__name__)

_ENCODINGS = ["utf_8", "gb18030", "cp950", "utf_16", "cp1252"]


@dataclass(frozen=True)
class Table:
    """`names` is set where the format names its columns; otherwise row one may be a header."""

    records: list[Record]
    names: list[str] | None = None

    @property
    def width(self) -> int:
        return len(self.records[0].cells)


def read_lines(path: Path) -> list[str]:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise UserError(f"cannot be read: {error.strerror}. Check the path.") from error
    decoded = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS).best()
    if decoded is None:
        raise UserError("is not a text file. Save it as CSV, TSV or JSON Lines, in UTF-8.")
    if decoded.encoding != "utf_8":
        # A few characters can fit several encodings, so the guess is shown.
        log.info("%s is read as %s, and begins %r", path, decoded.encoding, str(decoded)[:30])
    # Not splitlines(): it also breaks at characters that are ordinary inside a text.
    text = (
        str(decoded)
        .lstrip("\ufeff")
        .replace("\0", "")
        .replace("\r\n", "\n")
        .replace("\r", "\n")
        .rstrip("\n")
    )
    if not text.strip():
        raise UserError("is empty. Give a file with one row for each text.")
    return text.split("\n")


def read_table(path: Path) -> Table:
    return parse_table(read_lines(path))


def parse_table(lines: list[str], delimiters: str = "\t,;|") -> Table:
    """Tells the format from the content, since extensions mislead."""
    openings = ["".join(line[:200].split())[:3] for line in lines[:20]]
    if "".join(openings).startswith('[{"'):
        raise UserError("is one JSON array. Save it as JSON Lines: one object on each line.")
    if (
        "".join(openings).startswith('{"')
        or sum(o[:2] == '{"' for o in openings) > len(openings) / 2
    ):
        return _from_objects(list(_json_lines(lines)))
    return Table(split_records(lines, delimiters))


def read_labelled_lines(path: Path) -> Table:
    """Each line is a label, a space, then the text."""
    parts = (line.partition(" ") for line in read_lines(path))
    records = [Record(n, [label, text]) for n, (label, _, text) in enumerate(parts, 1) if label]
    return Table(records, names=["label", "text"])


def _json_lines(lines: list[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            # Numbers stay as they were typed: the label 1.10 is not 1.1.
            row = json.loads(line, parse_int=str, parse_float=str, parse_constant=lambda _: None)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", "nested too deeply")
            raise UserError(
                f"has no valid JSON on line {number} ({reason}). Put one object on each line."
            ) from error
        if not isinstance(row, dict):
            raise UserError(f"has no JSON object on line {number}. Put one object on each line.")
        yield number, row


def _from_objects(rows: list[tuple[int, dict[str, Any]]]) -> Table:
    names = list(dict.fromkeys(name for _, row in rows for name in row))
    nested = {
        name for _, row in rows for name, cell in row.items() if isinstance(cell, list | dict)
    }
    names = [name for name in names if name not in nested]
    if not names:
        raise UserError("has only lists and objects as values. A text or a label is one value.")
    return Table([Record(n, [_cell(row.get(name)) for name in names]) for n, row in rows], names)


def _cell(value: str | bool | None) -> str:
    if isinstance(value, str):
        # JSON can escape half an emoji, which no tokenizer or UTF-8 file accepts.
        return (
            value.replace("\r\n", "\n").replace("\0", "").encode("utf-8", "replace").decode("utf-8")
        )
    return "" if value is None else json.dumps(value)
