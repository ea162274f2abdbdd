"""Finds the header, and the text and label columns, where there is one sensible reading."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from duibi.data.table import Table
from duibi.errors import UserError, suggest

Column = str | int

_USUAL_NAMES = {
    "text": re.compile(
        r"(text|review|sentence|content|comment|title|body|query|question|message)s?([_ ]?[ab12])?"
        r"|(评论|评价|新闻|文本|微博)?(内容|正文|标题|文本)|评论|评价|句子|问题|留言|評論|內容|標題"
    ),
    "label": re.compile(
        r"labels?|class|category|target|sentiment|intent|(情感)?(标签|类别|分类|倾向)"
        r"|情感|意图|標籤|類別|分類"
    ),
}
_NUMBER_OR_DATE = re.compile(r"[\d\s.,:/+\-年月日eET]*")
_LONGEST_NAME = 20


@dataclass(frozen=True)
class Columns:
    """What the user said about a file's columns. None means: find it."""

    text: Column | None = None
    label: Column | None = None
    header: bool | None = None


class Sheet:
    """A table with its header told apart from its rows."""

    def __init__(self, table: Table, wanted: Columns) -> None:
        self.names, self.records = table.names, table.records
        if self.names is None and wanted.header is not False:
            # Rows of one cell or none may be a title, but only if a header follows them.
            start = next((i for i, row in enumerate(self.records[:8]) if row.filled_width > 1), 0)
            if wanted.header or _has_header(Table(self.records[start:]), wanted):
                self.names = [cell.strip() for cell in self.records[start].cells]
                self.records = self.records[start + 1 :]
        if all(record.is_blank for record in self.records):
            raise UserError("has a header but no rows. Give a file with one row for each text.")
        self.width = table.width

    def name(self, index: int) -> Column:
        return self.names[index] if self.names and self.names[index] else index

    def find(self, role: str, given: Column | None, taken: int | None = None) -> int:
        """The index of the column that plays `role`: "text" or "label"."""
        if given is not None:
            return self._look_up(role, given)
        free = [index for index in range(self.width) if index != taken]
        found = [index for index in free if is_usual_name(role, str(self.name(index)))]
        if len(found) != 1 and len(free) > 1:
            fits = _looks_like_text if role == "text" else _looks_like_labels
            found = [index for index in found or free if fits(self._values(index))]
        elif not found:
            found = free
        if len(found) != 1:
            raise UserError(
                f"has {'several columns that could be' if found else 'no column that looks like'} "
                f"the {role}. Its columns are {self._listing()}. "
                f"Choose one with data.{role}=NAME or data.{role}=INDEX."
            )
        return found[0]

    def _look_up(self, role: str, given: Column) -> int:
        names = self.names or []
        if isinstance(given, int) and 0 <= given < self.width:
            return given
        if names.count(str(given)) == 1:
            return names.index(str(given))
        if str(given) in names:
            raise UserError(f"has several columns named {given}. Give data.{role} as an index.")
        hint = suggest(str(given), names) if names else "Give an index, counting from 0."
        raise UserError(
            f"has no column {given} (data.{role}). Its columns are {self._listing()}. {hint}"
        )

    def _values(self, index: int) -> list[str]:
        return [value for record in self.records if (value := record.cells[index].strip())]

    def _listing(self) -> str:
        shown = self.names or [f"{cell[:12]!r}" for cell in self.records[0].cells]
        return ", ".join(f"{index}: {name}" for index, name in enumerate(shown[:30]))


def is_usual_name(role: str, name: str) -> bool:
    return _USUAL_NAMES[role].fullmatch(name.strip().lower()) is not None


def _looks_like_labels(values: Sequence[str]) -> bool:
    return 2 <= len(set(values)) <= max(2, len(values) / 2)


def _looks_like_text(values: Sequence[str]) -> bool:
    wordy = sum(not _NUMBER_OR_DATE.fullmatch(value) for value in values)
    return wordy > len(values) / 2 and len(set(values)) > min(len(values) / 2, 200)


def _has_header(table: Table, wanted: Columns) -> bool:
    first = [cell.strip() for cell in table.records[0].cells]
    if wanted.text in first or wanted.label in first:
        return True
    columns = [[row.cells[i].strip() for row in table.records[1:]] for i in range(table.width)]
    # A name does not come back as a value of its own column; a label does.
    if any(
        cell and values.count(cell) > len(values) / 100
        for cell, values in zip(first, columns, strict=True)
    ):
        return False
    if any(is_usual_name(role, cell) for role in _USUAL_NAMES for cell in first):
        return True
    if table.width == 1 or any(len(cell) > _LONGEST_NAME for cell in first):
        return False
    return any(
        _stands_out(cell, values)
        for cell, values in zip(first, columns, strict=True)
        if cell and values
    )


def _stands_out(cell: str, values: list[str]) -> bool:
    """Whether `cell` is a word above numbers, or a lone value above recurring ones."""
    if all(_NUMBER_OR_DATE.fullmatch(value) for value in values):
        return not _NUMBER_OR_DATE.fullmatch(cell)
    return cell not in values and len(set(values)) <= len(values) / 2
