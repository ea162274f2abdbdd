"""A table with its header told apart from its rows."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from duibi.data import limits
from duibi.data.cells import are_row_numbers
from duibi.data.columns import Column, Expected
from duibi.data.formats import RawRow, Table
from duibi.data.formats.exports import ANNOTATION, read_controls
from duibi.data.header import header_row
from duibi.data.labels import visible
from duibi.data.names import is_bookkeeping
from duibi.data.sampling import evenly
from duibi.errors import UserError, suggest
from duibi.wording import shorten

_SAMPLE_ROWS = 2000


class Sheet:
    """A table's column names and `records`: all, or the first of a file that is streamed."""

    def __init__(self, table: Table, expected: Expected) -> None:
        self.table, self.names, self.expected = table, table.names, expected
        is_streamed = expected.split == "new"
        self.records = list(islice(table.records, _SAMPLE_ROWS if is_streamed else limits.ROWS + 1))
        limits.check_rows(len(self.records))
        self.width = len(self.records[0].cells) if self.records else 0
        if self.names is None and (row := header_row(self.records, expected, table.is_plain)) >= 0:
            self.names = list(map(visible, self.records[row].cells))
            del self.records[: row + 1]
        if not (filled := [record for record in self.records if not record.is_blank]):
            raise UserError("has no rows. Give a file with one row for each text.")
        self._sample, self.lists = evenly(filled, _SAMPLE_ROWS), set(table.lists)
        if not is_streamed and (not expected.is_nested or self.has(ANNOTATION)):
            self.lists -= read_controls(self.records)
        # In lower case, and without the objects that they lie in.
        own = enumerate(str(self.name(index)).lower() for index in range(self.width))
        self.own_names = [name.rpartition(".")[2] if i in table.inner else name for i, name in own]

    def __iter__(self) -> Iterator[RawRow]:
        return chain(self.records, self.table.records)

    def name(self, index: int) -> Column:
        is_named = self.names and self.names[index] and self.names.count(self.names[index]) == 1
        return self.names[index] if self.names and is_named else index

    def telling(self, indices: Iterable[int]) -> list[int]:
        """Those of these columns that are not ids, annotators, dates or row numbers."""
        heads = ((i, [record.cells[i] for record in self.records[:500]]) for i in indices)
        named = ((str(self.name(i)).rpartition(".")[2], i, head) for i, head in heads)
        return [i for name, i, head in named if not (is_bookkeeping(name) or are_row_numbers(head))]

    def is_empty(self, index: int) -> bool:
        return not any(record.cells[index].strip("[] ") for record in self.records)

    def has(self, column: Column) -> bool:
        return bool(self._places(column))

    def look_up(self, key: str, given: Column) -> int:
        if len(places := self._places(given)) == 1:
            return places[0]
        if places:
            raise UserError(f"has several columns named {given}. Give data.{key} as an index.")
        hint = suggest(str(given), self.names) if self.names else ""
        hint = hint if hint.startswith("Did") else "Give one of those, by name or index."
        raise UserError(f"has no column {given} (data.{key}). {self.listing} {hint}")

    def values(self, index: int) -> list[str]:
        return [value for record in self.records if (value := record.cells[index].strip())]

    def sample(self, index: int) -> list[str]:
        """Cells from all over the column, the blank ones too."""
        return [record.cells[index].strip() for record in self._sample]

    @property
    def listing(self) -> str:
        shown = self.names or [f"{cell[:12]!r}" for cell in self._sample[0].cells]
        each = (f"{index}: {shorten(name, 40)}" for index, name in enumerate(shown[:30]))
        return f"Its columns are {', '.join(each)}."

    @property
    def header_note(self) -> str:
        """A hint for a table without labels, whose header may have been read as data."""
        if self.names or self.table.is_plain or self.expected.wanted.header is False:
            return ""
        first = shorten(", ".join(self.records[0].cells), 20)
        return f". Its first row ({first}) is data too; if it is a header, give data.header=true"

    def _places(self, column: Column) -> list[int]:
        """The indices of a column. Label Studio may have put its name under `data`."""
        if isinstance(column, int) and 0 <= column < self.width:
            return [column]
        names, bare = self.names or [], str(column).removeprefix("data.")
        own = next((name for name in (str(column), bare, f"data.{bare}") if name in names), None)
        return [index for index, name in enumerate(names) if name == own]
