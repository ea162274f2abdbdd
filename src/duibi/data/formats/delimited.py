"""CSV and TSV as people write them: a quote may open a cell, or just be part of the text."""

import csv
import logging
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from duibi.data import limits
from duibi.data.formats.table import MOST_TITLE_ROWS, RawRow
from duibi.errors import UserError

log = logging.getLogger(__name__)

type Lines = Callable[[], Iterator[str]]  # each call starts again from the top

_SAMPLE_ROWS = 200
_MOST_VALUES = 2 * limits.CLASSES  # remembered of a column


class Layout(NamedTuple):
    delimiter: str
    width: int
    share: float  # of the first rows that have this width


def find_layout(lines: Lines, delimiters: str) -> Layout:
    """The delimiter that gives the most rows one width."""
    best = Layout(delimiters[0], 1, 0.0)
    top = "".join(islice(filter(str.strip, lines()), _SAMPLE_ROWS))
    for delimiter in filter(top.__contains__, delimiters):
        parsed = (row for row, _ in _parse(lines(), delimiter) if not row.is_blank)
        widths = [len(row.cells) for row in islice(parsed, _SAMPLE_ROWS)]
        split = Counter(width for width in widths if width > 1)
        if split.total() <= 0.6 * len(widths) or max(widths[:MOST_TITLE_ROWS]) == 1:
            continue
        width, count = split.most_common(1)[0]
        if (share := count / len(widths)) > best.share:
            # Unquoted delimiters in the text widen rows; the first row then tells the truth.
            first = next(width for width in widths if width > 1)
            best = Layout(delimiter, width if share > 0.9 else first, share)
    return best


def single_column(lines: Iterable[str], quoted: bool) -> Iterator[RawRow]:
    """Lines as records of one cell. With `quoted`, quotes that protect commas are removed."""
    if not quoted:
        yield from (_checked(RawRow(number, [line])) for number, line in enumerate(lines, 1))
        return
    is_told = False
    for (line, cells, *_), spanned in _parse(lines, "\0"):
        if len(spanned) > 1 and not is_told:
            is_told = True
            log.warning(
                "The quote on line %d makes one text of several lines. "
                "If each line is a text, name the file .txt",
                line,
            )
        yield _checked(RawRow(line, cells or [""]))


class Delimited:
    def __init__(self, lines: Lines, layout: Layout) -> None:
        self.lines, self.delimiter, self.usual_width = lines, layout.delimiter, layout.width

    def records(self) -> Iterator[RawRow]:
        """The records, without the empty lines."""
        # A header may name columns that the rows leave out; R's leaves out that of the row numbers.
        top = list(islice(self._ragged(), MOST_TITLE_ROWS))
        width = max(self.usual_width, next((r.filled_width for r in top if r.filled_width > 1), 0))
        is_from_r = 1 < len(top[0].cells) == width - 1 and all(
            row.filled_width == width and row.cells[0] == str(n)
            for n, row in enumerate(top[1:4], 1)
        )
        for record in self._ragged():
            if is_from_r and record.line == top[0].line:
                record.cells.insert(0, "")
            yield record if len(record.cells) == width else self._fit(record, width)

    def _ragged(self) -> Iterator[RawRow]:
        for record, spanned in _parse(self.lines(), self.delimiter):
            if len(spanned) > 1:
                yield from map(_checked, self._swallowed(record, spanned) or [record])
            elif len(record.cells) > 1 or not record.is_blank:
                yield record if len(spanned[0]) <= limits.CELL_CHARACTERS else _checked(record)

    def _swallowed(self, record: RawRow, spanned: list[str]) -> list[RawRow]:
        """The rows between two stray quotes, which the CSV rules read as one long cell."""
        widths = (line.count(self.delimiter) + 1 for line in spanned if line.strip())
        if any(width != self.usual_width for width in widths):
            return []
        numbered = enumerate(spanned, record.line)
        rows = [RawRow(n, line.split(self.delimiter)) for n, line in numbered if line.strip()]
        # Lines of one real cell could look so too, but would not each hold a label.
        known = (sum(row.cells[i] in seen for row in rows) for i, seen in enumerate(self._seen))
        has_labels = any(len(seen) <= seen.total() / 2 for seen in self._seen if seen)
        if self.delimiter != "\t":  # commas are common in text
            are_rows = len(rows) in known
        else:
            are_rows = not has_labels or max(known) >= 2
        if len(rows) < 2 or not are_rows or self._is_strict:
            return []
        log.info("Lines %d to %d are read as rows with stray quotes", rows[0].line, rows[-1].line)
        return rows

    @cached_property
    def _is_strict(self) -> bool:
        """Whether a program wrote it: some cell is quoted for a reason, and no quote is bare."""
        has_reason = False
        for (_, cells, *_), spanned in _parse(self.lines(), self.delimiter):
            raw = "\n".join(spanned)
            quoted = (cell.replace('"', '""') for cell in cells if '"' in cell)
            if any(f'"{cell}"' not in raw for cell in quoted):
                return False
            is_needed = any('"' in cell or self.delimiter in cell for cell in cells)
            has_reason = has_reason or (is_needed and len(spanned) == 1) or raw.count('"') > 2
        return has_reason

    def _fit(self, record: RawRow, width: int) -> RawRow:
        cells, join = record.cells, self.delimiter.join
        if not "".join(cells[width:]).strip():
            return RawRow(record.line, (cells + [""] * width)[:width])
        if width == 2:  # a text with unquoted delimiters, if a label stands at just one end
            first, last = (self._seen[end][cells[end]] > 1 for end in (0, -1))
            if first != last:
                parts = [cells[0], join(cells[1:])] if first else [join(cells[:-1]), cells[-1]]
                return _checked(RawRow(record.line, parts))
        raise UserError(
            f"has {len(cells)} cells on line {record.line}, where other rows have {width}. "
            f"Put double quotes around a text that contains {self.delimiter!r}."
        )

    @cached_property
    def _seen(self) -> list[Counter[str]]:
        """Each column's short values, in the rows about which there is no doubt."""
        seen = [Counter[str]() for _ in range(self.usual_width)]
        for (_, cells, *_), spanned in _parse(self.lines(), self.delimiter):
            if len(spanned) == 1 and len(cells) == len(seen):
                for values, cell in zip(seen, cells, strict=True):
                    if cell in values or (len(values) < _MOST_VALUES and len(cell) < 200):
                        values[cell] += 1
        return seen


def _parse(lines: Iterable[str], delimiter: str) -> Iterator[tuple[RawRow, list[str]]]:
    """Each record with its lines. A line that breaks the CSV rules is split as it stands."""
    source, again, taken = iter(lines), deque[str](), list[str]()

    def feed() -> Iterator[str]:
        while (line := again.popleft() if again else next(source, None)) is not None:
            taken.append(line)
            yield f"{line}\n"

    # The limit is the whole process's, and can only be raised safely while others may be reading.
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))
    number = 1
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=delimiter, strict=True):
                is_spaced = len(taken) == 1 and f'"{delimiter} "' in taken[0]  # "a", "b"
                if is_spaced and '""' not in taken[0] and any(c.startswith(' "') for c in cells):
                    cells = _unquoted(taken[0], delimiter) or cells
                yield RawRow(number, cells), taken
                number, taken = number + len(taken), []
            return
        except csv.Error:
            cells = _unquoted(taken[0], delimiter) or taken[0].split(delimiter)
            yield RawRow(number, cells), taken[:1]
            again.extendleft(reversed(taken[1:]))
            number, taken = number + 1, []


def _unquoted(line: str, delimiter: str) -> list[str]:
    """The cells of a line that quotes each of them, but not by the rules; else nothing."""
    cells = re.split(f'" *{re.escape(delimiter)} *"', line[1:-1])
    is_quoted = line.startswith('"') and line.endswith('"') and len(cells) > 1
    return [cell.replace('\\"', '"') for cell in cells] if is_quoted else []


def _checked(record: RawRow) -> RawRow:
    if max(map(len, record.cells)) > limits.CELL_CHARACTERS:
        raise limits.too_long(record.line)
    return record
