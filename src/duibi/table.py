"""Rows of text, which the terminal, the report and each file format draw in their own way."""

from collections.abc import Sequence
from typing import NamedTuple

from duibi.wording import printable


class TextTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    words: frozenset[str]  # the columns that are not numbers


def table(
    title: str, header: Sequence[str], rows: Sequence[Sequence[object]], *words: str
) -> TextTable:
    """Makes a table, without the columns that are empty throughout."""
    cells = [[printable("" if cell is None else cell) for cell in row] for row in rows]
    kept = [i for i in range(len(header)) if any(row[i] for row in cells)]
    cells = [[row[i] for i in kept] for row in cells]
    return TextTable(
        printable(title), [printable(header[i]) for i in kept], cells, frozenset(words)
    )
