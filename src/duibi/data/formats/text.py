"""Tells a text file's format from its content, since extensions mislead."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, starmap

import regex

from duibi.data import limits
from duibi.data.cells import NEARLY_ALL, mostly
from duibi.data.columns import Expected
from duibi.data.formats.delimited import Delimited, Layout, Lines, find_layout, single_column
from duibi.data.formats.objects import is_json, json_table
from duibi.data.formats.source import InputFile
from duibi.data.formats.table import RawRow, Table, as_cell
from duibi.errors import UserError

log = logging.getLogger(__name__)

_DELIMITERS = "\t,;|\x01"  # the last is Hive's
_LONG_DELIMITER = regex.compile(r"_!_|\|,\||<SEP>|^[^|]+\K\|\|\|(?=[^|]+$)")
_ANY_DELIMITER = re.compile(f"[{_DELIMITERS}]")
_FASTTEXT = re.compile(r"__label__\S+")
_FASTTEXT_CELL = re.compile(r"(__label__\S+ *)+")
_WEB_PAGE = re.compile(r"\s*<(\?xml|!doctype html|html|table|meta)\b", re.IGNORECASE)


def text_table(source: InputFile, expected: Expected) -> Table:
    if is_json(opening := source.first_text()):
        return json_table(source, opening, expected)
    if _WEB_PAGE.match(opening) and re.search("<table", opening, re.IGNORECASE):
        raise UserError("is a web page or XML, whatever its name. Save it from Excel as xlsx.")
    if not (head := list(islice(filter(str.strip, source.lines()), 200))):
        raise UserError("is empty. Give a file with one row for each text.")
    rows = [[cell.strip(' "') for cell in _ANY_DELIMITER.split(line)] for line in head]
    # doccano writes the texts that have no label too, after a space.
    marked = [bool(_FASTTEXT.search(line)) for line in head[1:] or head if line[0] != " "]
    is_fasttext = any(marked) and mostly(marked)
    has_own_cell = [any(map(_FASTTEXT_CELL.fullmatch, row)) for row in rows[1:] or rows]
    if is_fasttext and not mostly(has_own_cell):
        return Table(starmap(_fasttext, source.numbered()), ["label", "text"])
    if all(map(_LONG_DELIMITER.search, head)):
        return _table(lambda: map(partial(_LONG_DELIMITER.sub, "\x01"), source.lines()), "\x01")
    # In a .txt file of unlabelled texts a comma is text, unless the rows show otherwise.
    is_plain = ".txt" in map(str.lower, source.path.suffixes) and not expected.needs_labels
    is_plain = is_plain and not (is_fasttext or _shows_columns(rows, expected))
    if not expected.needs_labels and expected.is_name(head[0], of_text=True):
        return Table(single_column(source.lines(), quoted=not is_plain), is_plain=is_plain)
    delimiters = "\t" if is_plain else _DELIMITERS
    sides = [side for side in ("first", "last") if _has_labels(head, side == "first", expected)]
    if sides and not _is_delimited(find_layout(source.lines, delimiters), rows, expected):
        log.info("Each line is read as a text with its label %s", sides[0])
        halves = ((n, _halves(line, sides[0] == "first")) for n, line in source.numbered())
        return Table(RawRow(n, [as_cell(cell, n) for cell in cells]) for n, cells in halves)
    return replace(_table(source.lines, delimiters), is_plain=is_plain)


def _is_delimited(layout: Layout, rows: list[list[str]], expected: Expected) -> bool:
    if layout.delimiter == "\t" or {len(row) for row in rows} != {2}:
        return layout.share >= NEARLY_ALL
    # Each text may happen to hold one comma, but then neither side of it is a label or a name.
    sides = zip(*rows, strict=True)
    return any(_recur(side) or expected.is_name(side[0], of_text=True) for side in sides)


def _table(lines: Lines, delimiters: str) -> Table:
    layout = find_layout(lines, delimiters)
    if layout.width > limits.COLUMNS:
        raise UserError(f"has over {limits.COLUMNS:,} columns, the limit. Keep those that matter.")
    if layout.width == 1:
        return Table(single_column(lines(), quoted="," in delimiters))
    return Table(Delimited(lines, layout).records())


def _fasttext(number: int, line: str) -> RawRow:
    labels = " ".join(label.rstrip(",") for label in _FASTTEXT.findall(line))
    text = _FASTTEXT.sub("", line).partition(" __comment__")[0].strip().removeprefix(", ")
    return RawRow(number, [labels, as_cell(text, number)])


def _halves(line: str, is_first: bool) -> list[str]:
    if is_first:
        return [*line.split(maxsplit=1), ""][:2]
    return ["", *line.rsplit(maxsplit=1)][-2:]


def _has_labels(head: Sequence[str], is_first: bool, expected: Expected) -> bool:
    rows = [_halves(line, is_first) for line in head]
    labels = [row[0 if is_first else 1] for row in rows]
    if not mostly([all(row) for row in rows]):
        return False
    if expected.classes:
        has_header = any(expected.is_name(cell, of_text=True) for cell in rows[0])
        known = [label in expected.classes for label in labels[has_header:]]
        return mostly(known) and (len(known) > 2 or not any(map(str.isdigit, labels)))
    is_bare = not any(map(_ANY_DELIMITER.search, labels))
    return expected.needs_labels and is_bare and _recur(labels)


def _shows_columns(rows: Sequence[list[str]], expected: Expected) -> bool:
    for number, row in enumerate(rows[:2]):  # the first may be a title
        if len(row) > 1 and any(expected.is_name(cell, of_text=True) for cell in row):
            is_sure = expected.names & set(row) or sum(map(expected.is_name, row)) > 1
            are_rows = mostly(len(later) >= len(row) for later in rows[number:])
            return are_rows or bool(is_sure and number == 0)
    ends = ([len(row) > 1 and row[end] in expected.classes for row in rows] for end in (0, -1))
    return any(map(mostly, ends))


def _recur(values: Sequence[str]) -> bool:
    return len(set(values)) <= len(values) / 2
