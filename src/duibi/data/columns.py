"""Finds the text and label columns, where there is one sensible reading."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from duibi.data import limits
from duibi.data.formats import Record, Table
from duibi.data.header import NUMBER_OR_DATE, header_row
from duibi.data.names import is_id_name, is_usual_name, usual_pair
from duibi.data.sampling import evenly
from duibi.data.values import looks_like_values
from duibi.errors import UserError, suggest
from duibi.wording import shorten

type Column = str | int

_PROSE = re.compile(r"[一-鿿，]{7}|(?:[a-z]+ ){4}")


@dataclass(frozen=True)
class Columns:
    """What the user said about a file's columns, or what was found. None means: find it."""

    text: Column | Sequence[Column] | None = None  # several are joined
    label: Column | None = None
    header: bool | None = None
    text_pair: Column | None = None
    group: Column | None = None
    time: Column | None = None
    is_numeric: bool = False  # the label is a value

    @property
    def texts(self) -> list[Column]:
        if isinstance(self.text, str | int):
            return [self.text]
        return list(self.text or ())

    @property
    def names(self) -> set[str]:
        every = [*self.texts, self.text_pair, self.label, self.group, self.time]
        return {column for column in every if isinstance(column, str)}


class Sheet:
    """A table with its header told apart from its rows.

    Columns are judged by `records`: all of them, or with `look_at` only so many. `like` and
    `labels` are the training file's.
    """

    def __init__(
        self,
        table: Table,
        wanted: Columns,
        like: Columns,
        labels: Collection[str] = (),
        look_at: int | None = None,
    ) -> None:
        self.names, self._table, self.is_numeric = table.names, table, wanted.is_numeric
        self.records = list(islice(table.records, look_at or limits.ROWS + 1))
        limits.check_rows(len(self.records))
        self.width = len(self.records[0].cells) if self.records else 0
        may_have_header = self.names is None and wanted.header is not False and self.records
        known = wanted.names | like.names
        if (
            may_have_header
            and (row := header_row(self.records, wanted.header, known, labels)) is not None
        ):
            self.names = [cell.strip() for cell in self.records[row].cells]
            del self.records[: row + 1]
        if all(record.is_blank for record in self.records):
            raise UserError("has a header but no rows. Give a file with one row for each text.")

    def __iter__(self) -> Iterator[Record]:
        return chain(self.records, self._table.records)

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
        hint = suggest(str(given), names) if names else ""
        hint = hint if hint.startswith("Did") else "Give one of those, by name or index."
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
        if may_pair and not texts and pair is None and (both := self._pair()):
            return [both[0]], both[1]
        if not texts and self.names is None and (like.text_pair is not None or len(like.texts) > 1):
            wordy = self._fitting(range(self.width), looks_like_text)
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
        """By name, else by content; each time the plain columns before those of nested JSON."""
        is_text, table = role == "text", self._table
        free = [
            i for i in range(self.width) if i not in taken and not (is_text and i in table.lists)
        ]
        nested = [i for i in free if i in table.inner or i in table.lists]
        plain = [i for i in free if i not in nested]
        fits = looks_like_text if is_text else looks_like_labels
        if self.is_numeric and not is_text:
            role, fits = "value", looks_like_values
        for indices in (plain, nested):
            if found := [i for i in indices if is_usual_name(role, self._own_name(i))]:
                return found if len(found) == 1 else self._fitting(found, fits)
        if len(plain) == 1 and not nested:
            return plain
        plain = [i for i in plain if role == "label" or not is_id_name(str(self.name(i)))]
        return self._fitting(plain, fits) or self._fitting(nested, fits)

    def _pair(self) -> tuple[int, int] | None:
        """Names such as q1 and q2 are common in surveys too, beside the real text."""
        if (both := usual_pair(self.names or [])) is None:
            return None
        first, second = map(self.values, both)
        others = (str(self.name(index)) for index in range(self.width) if index not in both)
        is_pair = _is_wordy(first) and _is_wordy(second) and len(second) >= 0.9 * len(first)
        is_only = not any(is_usual_name("text", name) for name in others)
        return both if is_pair and is_only else None

    def prose(self, taken: Collection[int | None]) -> list[Column]:
        """The other columns that hold sentences, not names or codes."""
        sample = evenly(self.records, 500)
        free = (i for i in range(self.width) if i not in taken and i not in self._table.lists)
        sentences = {
            i: {row.cells[i] for row in sample if _PROSE.search(row.cells[i])} for i in free
        }
        return [self.name(i) for i, found in sentences.items() if len(found) > len(sample) / 2]

    def values(self, index: int) -> list[str]:
        return [value for record in self.records if (value := record.cells[index].strip())]

    def _fitting(self, indices: Sequence[int], fits: Callable[[list[str]], bool]) -> list[int]:
        return [index for index in indices if fits(self.values(index))]

    def _own_name(self, index: int) -> str:
        name = str(self.name(index))
        return name.rpartition(".")[2] if index in self._table.inner else name

    def _listing(self) -> str:
        shown = self.names or [f"{cell[:12]!r}" for cell in self.records[0].cells]
        return ", ".join(f"{index}: {shorten(name, 40)}" for index, name in enumerate(shown[:30]))


def looks_like_labels(values: Sequence[str]) -> bool:
    return 2 <= len(set(values)) <= max(2, len(values) / 2)


def looks_like_text(values: Sequence[str]) -> bool:
    return _is_wordy(values) and len(set(values)) > min(len(values) / 2, 200)


def _is_wordy(values: Sequence[str]) -> bool:
    return sum(not NUMBER_OR_DATE.fullmatch(value) for value in values) > len(values) / 2
