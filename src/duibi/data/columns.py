"""Finds the header, and the text and label columns, where there is one sensible reading."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from duibi.data import limits
from duibi.data.formats import Record, Table
from duibi.data.names import is_usual_name, usual_pair
from duibi.errors import UserError, suggest
from duibi.wording import shorten

Column = str | int

_NUMBER_OR_DATE = re.compile(r"[\d\s.,:/+\-年月日eET]*")
_LONGEST_NAME, _MOST_TITLE_ROWS = 20, 20


@dataclass(frozen=True)
class Columns:
    """What the user said about a file's columns, or what was found. None means: find it."""

    text: Column | Sequence[Column] | None = None  # several are joined
    label: Column | None = None
    header: bool | None = None
    text_pair: Column | None = None
    group: Column | None = None
    time: Column | None = None

    @property
    def texts(self) -> list[Column]:
        if isinstance(self.text, Column):
            return [self.text]
        return list(self.text or ())

    @property
    def names(self) -> set[str]:
        every = [*self.texts, self.text_pair, self.label, self.group, self.time]
        return {column for column in every if isinstance(column, str)}


class Sheet:
    """A table with its header told apart from its rows.

    Columns are judged by `records`: all of them, or with `look_at` only so many.
    """

    def __init__(
        self, table: Table, wanted: Columns, like: Columns, look_at: int | None = None
    ) -> None:
        self.names, self._rest = table.names, table.records
        self.records = list(islice(table.records, look_at or limits.ROWS + 1))
        if len(self.records) > limits.ROWS:
            raise UserError(f"has over {limits.ROWS:,} rows, the limit. Take a part of it.")
        self.width = len(self.records[0].cells) if self.records else 0
        may_have_header = self.names is None and wanted.header is not False and self.records
        known = wanted.names | like.names
        if may_have_header and (row := _header_row(self.records, wanted, known)) is not None:
            self.names = [cell.strip() for cell in self.records[row].cells]
            del self.records[: row + 1]
        if all(record.is_blank for record in self.records):
            raise UserError("has a header but no rows. Give a file with one row for each text.")

    def __iter__(self) -> Iterator[Record]:
        return chain(self.records, self._rest)

    def name(self, index: int) -> Column:
        is_named = self.names and self.names[index] and self.names.count(self.names[index]) == 1
        return self.names[index] if self.names and is_named else index

    def has(self, column: Column | None) -> bool:
        if isinstance(column, int):
            return 0 <= column < self.width
        return column in (self.names or ())

    def look_up(self, role: str, given: Column) -> int:
        names = self.names or []
        if isinstance(given, int) and self.has(given):
            return given
        if names.count(str(given)) == 1:
            return names.index(str(given))
        if str(given) in names:
            raise UserError(f"has several columns named {given}. Give data.{role} as an index.")
        hint = suggest(str(given), names) if names else "Give an index, counting from 0."
        raise UserError(
            f"has no column {given} (data.{role}). Its columns are {self._listing()}. {hint}"
        )

    def find_texts(
        self, wanted: Columns, like: Columns, taken: Collection[int]
    ) -> tuple[list[int], int | None]:
        """The columns to join as the text, and that of its pair. `like` is the training file's."""
        texts, pair = wanted.texts, wanted.text_pair
        if like.texts and all(isinstance(c, str) and self.has(c) for c in like.texts):
            texts = texts or like.texts
        if pair is None and isinstance(like.text_pair, str) and self.has(like.text_pair):
            pair = like.text_pair
        may_pair = like.text_pair is not None or not like.texts
        both = usual_pair(self.names or []) if may_pair and not texts and pair is None else None
        if both and self.values(both[1]):
            return [both[0]], both[1]
        if not texts and self.names is None and (like.text_pair is not None or len(like.texts) > 1):
            wordy = self._fitting(range(self.width), _looks_like_text)
            if len(wordy) == len(like.texts) + (like.text_pair is not None):
                return (wordy, None) if like.text_pair is None else (wordy[:-1], wordy[-1])
        if pair is None and like.text_pair is not None:
            raise UserError(
                f"has no second text, and training had pairs. Its columns are {self._listing()}. "
                "Choose one with data.text_pair=NAME."
            )
        if not texts and len(like.texts) > 1:
            texts = like.texts  # so that the error names the one that is missing
        second = None if pair is None else self.look_up("text_pair", pair)
        found = [self.look_up("text", column) for column in texts]
        return found or [self.find("text", [*taken, second])], second

    def find(self, role: str, taken: Collection[int | None]) -> int:
        """The column that plays `role`: "text" or "label"."""
        if len(found := self.candidates(role, taken)) == 1:
            return found[0]
        hint = f"Choose one with data.{role}=NAME or data.{role}=INDEX."
        if role == "text" and found:
            first, second = map(self.name, found[:2])
            hint += f" To join two, give 'data.text=[{first},{second}]'; for pairs, data.text_pair."
        raise UserError(
            f"has {'several columns that could be' if found else 'no column that looks like'} "
            f"the {role}. Its columns are {self._listing()}. {hint}"
        )

    def candidates(self, role: str, taken: Collection[int | None]) -> list[int]:
        free = [index for index in range(self.width) if index not in taken]
        found = [index for index in free if is_usual_name(role, str(self.name(index)))]
        if len(found) != 1 and len(free) > 1:
            fits = _looks_like_text if role == "text" else _looks_like_labels
            found = self._fitting(found or free, fits)
        return (
            [index for index in found if not self._is_nested(index)]
            or found
            or free[: len(free) == 1]
        )

    def values(self, index: int) -> list[str]:
        return [value for record in self.records if (value := record.cells[index].strip())]

    def _fitting(self, indices: Sequence[int], fits: Callable[[list[str]], bool]) -> list[int]:
        return [index for index in indices if fits(self.values(index))]

    def _is_nested(self, index: int) -> bool:
        return "." in str(self.name(index)) or all(v[0] + v[-1] == "[]" for v in self.values(index))

    def _listing(self) -> str:
        shown = self.names or [f"{cell[:12]!r}" for cell in self.records[0].cells]
        return ", ".join(f"{index}: {shorten(name, 40)}" for index, name in enumerate(shown[:30]))


def _looks_like_labels(values: Sequence[str]) -> bool:
    return 2 <= len(set(values)) <= max(2, len(values) / 2)


def _looks_like_text(values: Sequence[str]) -> bool:
    wordy = sum(not _NUMBER_OR_DATE.fullmatch(value) for value in values)
    return wordy > len(values) / 2 and len(set(values)) > min(len(values) / 2, 200)


def _header_row(records: list[Record], wanted: Columns, known: set[str]) -> int | None:
    """Rows above a header are a title. Without a header, they are rows like any other."""
    top = records[:_MOST_TITLE_ROWS]
    first = next((i for i, row in enumerate(top) if row.filled_width > 1), 0)

    def names_in(row: int) -> int:
        cells = {cell.strip() for cell in top[row].cells}
        return sum(
            c in known or is_usual_name("text", c) or is_usual_name("label", c) for c in cells
        )

    def filled(row: int) -> int:
        return sum(bool(cell.strip()) for cell in top[row].cells)

    # A title may fill some cells too: a date, or who exported the file.
    best = max(range(first, len(top)), key=names_in)
    if names_in(best) >= 2 and not _recurs(records[best:]):
        return best
    fullest = max(range(first, len(top)), key=filled)
    for row in dict.fromkeys([fullest if 2 * filled(first) <= filled(fullest) else first, first]):
        if wanted.header or _is_header(records[row:], known):
            return row
    return None


def _recurs(records: list[Record]) -> bool:
    """A name does not come back as a value of its own column; a label does."""
    first = records[0].cells
    rows = [row.cells for row in records if row.cells != first]  # joined files repeat their header
    return any(
        cell.strip() and sum(cells[i].strip() == cell.strip() for cells in rows) > len(rows) / 100
        for i, cell in enumerate(first)
    )


def _is_header(records: list[Record], known: set[str]) -> bool:
    first = [cell.strip() for cell in records[0].cells]
    if known & set(first):
        return True
    if _recurs(records):
        return False
    if any(is_usual_name(role, cell) for role in ("text", "label") for cell in first):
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
    if all(_NUMBER_OR_DATE.fullmatch(value) for value in values):
        return not _NUMBER_OR_DATE.fullmatch(cell)
    return cell not in values and len(set(values)) <= len(values) / 2
