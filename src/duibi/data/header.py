"""Tells a header from a title above it, and from a first row of data."""

import re
from collections.abc import Iterable
from itertools import starmap

from duibi.data.cells import NUMBER_OR_DATE
from duibi.data.columns import Expected
from duibi.data.formats.table import MOST_TITLE_ROWS, RawRow
from duibi.data.labels import visible

_DATE = re.compile(r"\d{4}[-/.年]\d\d?[-/.月]\d")
_LONGEST_NAME = 20


def header_row(records: list[RawRow], expected: Expected, is_plain: bool) -> int:
    """The index of the header, or -1. Plain lines have one only if the user says so."""
    if not records or (wanted := expected.wanted).header is False:
        return -1
    if is_plain and len(records[0].cells) == 1:
        return 0 if wanted.header or visible(records[0].cells[0]) in wanted.names else -1
    top = [list(map(visible, record.cells)) for record in records[:MOST_TITLE_ROWS]]
    first = next((i for i in range(len(top)) if records[i].filled_width > 1), 0)

    filled = [sum(map(bool, row)) for row in top]

    def named(row: int) -> list[int]:
        return [i for i, cell in enumerate(top[row]) if expected.is_name(cell)]

    best = max(range(first, len(top)), key=lambda row: len(named(row)))
    if len(named(best)) >= 2 and not set(named(best)) <= _recurring(records[best:]):
        return best
    # A title may fill some cells too: a date, or who exported the file.
    fullest = max(range(first, len(top)), key=filled.__getitem__)
    has_date = any(map(_DATE.search, top[first])) and first + 1 < len(top)
    is_title = has_date and not any(map(_DATE.search, top[first + 1]))
    likeliest = fullest if 2 * filled[first] <= filled[fullest] else first + is_title
    for row in dict.fromkeys([likeliest, first]):
        if wanted.header or expected.names & set(top[row]):
            return row
        holds_label = any(cell in expected.classes and not cell.isdigit() for cell in top[row])
        every = range(len(top[row]))
        is_likely = named(row) or (not holds_label and _is_header(records[row:], every))
        if is_likely and not _recurring(records[row:]):
            return row
        if _is_header(records[row:], named(row)):  # though another name recurs as a value
            return row
    return -1


def _recurring(records: list[RawRow]) -> set[int]:
    """The columns whose first cell comes back below, as a label does and a name does not."""
    first = records[0].cells
    rows = [row.cells for row in records if row.cells != first]  # joined files repeat their header
    filled = ((i, cell) for i, cell in enumerate(map(str.strip, first)) if cell)
    return {i for i, cell in filled if sum(r[i].strip() == cell for r in rows) > len(rows) / 100}


def _is_header(records: list[RawRow], columns: Iterable[int]) -> bool:
    """Whether the first row stands out in one of these columns."""
    first = [cell.strip() for cell in records[0].cells]
    rows = [row.cells for row in records[1:] if row.cells != records[0].cells]
    below = ((first[i], [row[i].strip() for row in rows]) for i in columns if first[i])
    may_be_names = len(first) > 1 and max(map(len, first)) <= _LONGEST_NAME
    return may_be_names and bool(rows) and any(starmap(_stands_out, below))


def _stands_out(cell: str, values: list[str]) -> bool:
    """Whether `cell` is a word above numbers, or a lone value above recurring ones."""
    if all(NUMBER_OR_DATE.fullmatch(value) for value in values):
        return not NUMBER_OR_DATE.fullmatch(cell)
    return cell not in values and len(set(values)) <= len(values) / 2
