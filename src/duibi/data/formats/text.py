"""Tells a text file's format from its content, since extensions mislead."""

import logging
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from duibi.data import limits
from duibi.data.formats.delimited import Delimited, Lines, find_layout, single_column
from duibi.data.formats.objects import is_json, json_table
from duibi.data.formats.source import Source
from duibi.data.formats.table import Expected, Record, Table, as_cell
from duibi.data.names import is_usual_name
from duibi.errors import UserError

log = logging.getLogger(__name__)

_DELIMITERS = "\t,;|\x01"  # the last is Hive's
_TOUTIAO = "_!_"
_ANY_DELIMITER = re.compile(f"[{_DELIMITERS}]")
_FASTTEXT = re.compile(r"__label__\S+")
_FASTTEXT_CELL = re.compile(r"(__label__\S+ *)+")
_WEB_PAGE = re.compile(r"\s*<(\?xml|!doctype html|html|table|meta)\b", re.IGNORECASE)
_NEARLY_ALL = 0.9


def text_table(source: Source, expected: Expected) -> Table:
    if is_json(opening := source.first_text()):
        return json_table(source, opening, expected)
    if _WEB_PAGE.match(opening) and re.search("<table", opening, re.IGNORECASE):
        raise UserError(
            "is a web page or XML, whatever its name. Open it in Excel; save it as xlsx."
        )
    if not (head := list(islice(filter(str.strip, source.lines()), 200))):
        raise UserError("is empty. Give a file with one row for each text.")
    return _by_lines(source, head, expected)


def _by_lines(source: Source, head: list[str], expected: Expected) -> Table:
    """`head` holds the first lines that are not blank."""
    rows = [[cell.strip(' "') for cell in _ANY_DELIMITER.split(line)] for line in head]
    is_fasttext = _mostly([bool(_FASTTEXT.search(line)) for line in head[1:] or head])
    has_own_cell = [any(map(_FASTTEXT_CELL.fullmatch, row)) for row in rows[1:] or rows]
    if is_fasttext and not _mostly(has_own_cell):
        return Table(_fasttext(source.lines()), ["label", "text"])
    if all(_TOUTIAO in line for line in head):
        return _table(lambda: (line.replace(_TOUTIAO, "\x01") for line in source.lines()), "\x01")
    # In a .txt file of unlabelled texts a comma is text, unless the rows show otherwise.
    is_plain = ".txt" in map(str.lower, source.path.suffixes) and not expected.needs_labels
    is_plain = is_plain and not (is_fasttext or _shows_columns(rows, expected))
    if not expected.needs_labels and _is_text_name(head[0], expected):
        return Table(single_column(source.lines(), quoted=not is_plain))
    delimiters = "\t" if is_plain else _DELIMITERS
    sides = [side for side in ("first", "last") if _has_labels(head, side == "first", expected)]
    if sides and not _is_delimited(source, delimiters, rows, expected):
        log.info("Each line is read as a text with its label %s", sides[0])
        return Table(labelled_lines(source.lines(), sides[0] == "first"))
    return _table(source.lines, delimiters)


def _is_delimited(
    source: Source, delimiters: str, rows: list[list[str]], expected: Expected
) -> bool:
    layout = find_layout(source.lines, delimiters)
    if layout.delimiter == "\t" or {len(row) for row in rows} != {2}:
        return layout.share >= _NEARLY_ALL
    # Each text may happen to hold one comma, but then neither side of it is a label or a name.
    return any(_recur(side) or _is_text_name(side[0], expected) for side in zip(*rows, strict=True))


def labelled_lines(lines: Iterator[str], is_first: bool = True) -> Iterator[Record]:
    """Each line is a label, white space, then the text; or the other way round."""
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield Record(number, [as_cell(cell, number) for cell in _halves(line, is_first)])


def _table(lines: Lines, delimiters: str) -> Table:
    layout = find_layout(lines, delimiters)
    if layout.width > limits.COLUMNS:
        raise UserError(f"has over {limits.COLUMNS:,} columns, the limit. Keep those that matter.")
    if layout.width == 1:
        return Table(single_column(lines(), quoted="," in delimiters))
    return Table(Delimited(lines, layout).records())


def _fasttext(lines: Iterator[str]) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            labels = " ".join(label.rstrip(",") for label in _FASTTEXT.findall(line))
            text = _FASTTEXT.sub("", line).strip().removeprefix(", ")
            yield Record(number, [labels, as_cell(text, number)])


def _halves(line: str, is_first: bool) -> list[str]:
    if is_first:
        return [*line.split(maxsplit=1), ""][:2]
    return ["", *line.rsplit(maxsplit=1)][-2:]


def _has_labels(head: Sequence[str], is_first: bool, expected: Expected) -> bool:
    rows = [_halves(line, is_first) for line in head]
    labels = [row[0 if is_first else 1] for row in rows]
    if not _mostly([all(row) for row in rows]):
        return False
    if expected.labels:
        has_header = any(_is_text_name(cell, expected) for cell in rows[0])
        known = [label in expected.labels for label in labels[has_header:]]
        return _mostly(known) and (len(known) > 2 or not any(map(str.isdigit, labels)))
    is_bare = not any(map(_ANY_DELIMITER.search, labels))
    return expected.needs_labels and is_bare and _recur(labels)


def _shows_columns(rows: Sequence[list[str]], expected: Expected) -> bool:
    for number, row in enumerate(rows[:2]):  # the first may be a title
        if len(row) > 1 and any(_is_text_name(cell, expected) for cell in row):
            return _mostly([len(later) >= len(row) for later in rows[number:]]) or number == 0
    ends = ([len(row) > 1 and row[end] in expected.labels for row in rows] for end in (0, -1))
    return any(map(_mostly, ends))


def _recur(values: Sequence[str]) -> bool:
    return len(set(values)) <= len(values) / 2


def _is_text_name(cell: str, expected: Expected) -> bool:
    return cell.strip() in expected.text_names or is_usual_name("text", cell)


def _mostly(answers: Sequence[bool]) -> bool:
    return sum(answers) >= _NEARLY_ALL * len(answers)
