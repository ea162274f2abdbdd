"""Tells a header from a title above it, and from a first row of data."""

import re
from collections.abc import Collection

from duibi.data.formats.table import MOST_TITLE_ROWS, Record
from duibi.data.names import is_usual_name

NUMBER_OR_DATE = re.compile(r"[\d\s.,:/+\-年月日eET]*")
_DATE = re.compile(r"\d{4}[-/.年]\d\d?[-/.月]\d")
_LONGEST_NAME = 20


def header_row(
    records: list[Record], is_sure: bool | None, known: set[str], labels: Collection[str]
) -> int | None:
    """`known` are names that the user or the training file gave, and `labels` that file's."""
    top = [[cell.strip() for cell in record.cells] for record in records[:MOST_TITLE_ROWS]]
    first = next((i for i in range(len(top)) if records[i].filled_width > 1), 0)

    def named(row: int) -> list[int]:
        return [i for i, cell in enumerate(top[row]) if cell in known or _is_usual(cell)]

    def filled(row: int) -> int:
        return sum(map(bool, top[row]))

    best = max(range(first, len(top)), key=lambda row: len(named(row)))
    if len(named(best)) >= 2 and not set(named(best)) <= _recurring(records[best:]):
        return best
    # A title may fill some cells too: a date, or who exported the file.
    fullest = max(range(first, len(top)), key=filled)
    has_date = any(map(_DATE.search, top[first])) and first + 1 < len(top)
    is_title = has_date and not any(map(_DATE.search, top[first + 1]))
    likeliest = fullest if 2 * filled(first) <= filled(fullest) else first + is_title
    for row in dict.fromkeys([likeliest, first]):
        if is_sure or known & set(top[row]):
            return row
        holds_label = any(cell in labels and not cell.isdigit() for cell in top[row])
        if (not holds_label or named(row)) and _is_header(records[row:]):
            return row
    return None


def _is_usual(cell: str) -> bool:
    return is_usual_name("text", cell) or is_usual_name("label", cell)


def _recurring(records: list[Record]) -> set[int]:
    """The columns whose first cell comes back below, as a label does and a name does not."""
    first = records[0].cells
    rows = [row.cells for row in records if row.cells != first]  # joined files repeat their header
    return {
        i
        for i, cell in enumerate(map(str.strip, first))
        if cell and sum(cells[i].strip() == cell for cells in rows) > len(rows) / 100
    }


def _is_header(records: list[Record]) -> bool:
    first = [cell.strip() for cell in records[0].cells]
    if _recurring(records):
        return False
    if any(map(_is_usual, first)):
        return True
    if len(first) == 1 or any(len(cell) > _LONGEST_NAME for cell in first):
        return False
    rows = [row.cells for row in records[1:] if row.cells != records[0].cells]
    return any(
        _stands_out(cell, [cells[i].strip() for cells in rows])
        for i, cell in enumerate(first)
        if cell and rows
    )


def _stands_out(cell: str, values: list[str]) -> bool:
    """Whether `cell` is a word above numbers, or a lone value above recurring ones."""
    if all(NUMBER_OR_DATE.fullmatch(value) for value in values):
        return not NUMBER_OR_DATE.fullmatch(cell)
    return cell not in values and len(set(values)) <= len(values) / 2
