"""CSV and TSV as people write them: a quote may open a cell, or just be part of the text."""

import csv
import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

from duibi.errors import UserError

log = logging.getLogger(__name__)

_SAMPLE_ROWS = 200


class Record(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled_width(self) -> int:
        return max((number for number, cell in enumerate(self.cells, 1) if cell.strip()), default=0)

    @property
    def is_blank(self) -> bool:
        return not "".join(self.cells).strip()


def split_records(lines: list[str], delimiters: str) -> list[Record]:
    """Rows of equal width. Empty lines are dropped, unless the file is one column."""
    with _long_cells():
        delimiter, width = _layout(lines, delimiters)
        if width == 1:
            return single_column(lines, quoted="," in delimiters)
        parsed = [row for row in _parse(lines, delimiter) if len(row.cells) > 1 or not row.is_blank]
    records = list(_unswallow(parsed, lines, delimiter, width))
    # A header may name columns that the rows leave out.
    width = max(width, next((n for record in records[:5] if (n := record.filled_width) > 1), 0))
    return [_fit(record, width, delimiter) for record in records]


def single_column(lines: list[str], quoted: bool) -> list[Record]:
    """`quoted` is for a file that might have had commas as delimiters, and so protects them."""
    if not quoted:
        return [Record(number, [line]) for number, line in enumerate(lines, 1)]
    with _long_cells():
        records = [Record(line, cells or [""]) for line, cells in _parse(lines, "\0")]
    if spanning := next((record for record in records if "\n" in record.cells[0]), None):
        log.warning(
            "The quote on line %d makes one text of several lines. "
            "If each line is a text, name the file .txt",
            spanning.line,
        )
    return records


@contextmanager
def _long_cells() -> Iterator[None]:
    limit = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(limit)


def _parse(lines: list[str], delimiter: str) -> Iterator[Record]:
    """Reads by the CSV rules; a line that breaks them is split as it stands, quotes and all."""
    start = 0
    while start < len(lines):
        offset = start
        source = (lines[index] + "\n" for index in range(offset, len(lines)))
        reader = csv.reader(source, delimiter=delimiter, strict=True)
        try:
            for cells in reader:
                yield Record(start + 1, cells)
                start = offset + reader.line_num
        except csv.Error:
            yield Record(start + 1, lines[start].split(delimiter))
            start += 1


def _layout(lines: list[str], delimiters: str) -> tuple[str, int]:
    """The delimiter that gives the most rows one width, and that width."""
    best, best_share = (delimiters[0], 1), 0.0
    for delimiter in delimiters:
        parsed = (row for row in _parse(lines, delimiter) if not row.is_blank)
        widths = [len(row.cells) for row in islice(parsed, _SAMPLE_ROWS)]
        split = Counter(width for width in widths if width > 1)
        if split.total() <= 0.6 * len(widths) or max(widths[:5]) == 1:
            continue
        width, count = split.most_common(1)[0]
        if count / len(widths) > best_share:
            # Unquoted delimiters in the text widen rows; the first row then tells the truth.
            first = next(width for width in widths if width > 1)
            consistent = count > 0.9 * len(widths)
            best, best_share = (delimiter, width if consistent else first), count / len(widths)
    return best


def _unswallow(
    records: list[Record], lines: list[str], delimiter: str, width: int
) -> Iterator[Record]:
    """Gives back the rows between two stray quotes, which the CSV rules read as one long cell."""
    breaks = [sum(cell.count("\n") for cell in record.cells) for record in records]
    if not any(breaks):
        yield from records
        return
    whole = (record.cells for record, count in zip(records, breaks, strict=True) if not count)
    seen = [set(column) for column in zip(*(c for c in whole if len(c) == width), strict=True)]
    for record, count in zip(records, breaks, strict=True):
        numbers = range(record.line, record.line + count + 1) if count else ()
        rows = [Record(n, lines[n - 1].split(delimiter)) for n in numbers if lines[n - 1].strip()]
        stand_alone = len(rows) > 1 and all(len(row.cells) == width for row in rows)
        # Commas are common in text, so there each line must also hold a value seen elsewhere.
        if stand_alone and (
            delimiter == "\t"
            or any(all(row.cells[i] in values for row in rows) for i, values in enumerate(seen))
        ):
            yield from rows
        else:
            yield record


def _fit(record: Record, width: int, delimiter: str) -> Record:
    if len(record.cells) == width:
        return record
    if "".join(record.cells[width:]).strip():
        raise UserError(
            f"has {len(record.cells)} cells on line {record.line}, where other rows have {width}. "
            f"Put double quotes around a text that contains {delimiter!r}."
        )
    return Record(record.line, (record.cells + [""] * width)[:width])
