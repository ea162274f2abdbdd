"""A file as rows of text cells. Nothing here knows what a column means."""

import ast
import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, time
from typing import Any, NamedTuple, Self

from duibi.data import limits
from duibi.data.columns import Expected

MOST_TITLE_ROWS = 20
_UNFIT = re.compile("[\r\0\ud800-\udfff]")
_AS_JSON = json.JSONEncoder(ensure_ascii=False, default=str).encode


class Number(float):
    """A JSON number with its spelling, since the label 1.10 is not 1.1."""

    def __init__(self, typed: str) -> None:
        self.typed = typed


class RawRow(NamedTuple):
    line: int
    cells: list[str]
    values: list[Any] | None = None  # the cells as they were typed, where those are wanted
    whole: Any = None  # the JSON object that the row is

    @classmethod
    def of(cls, line: int, values: list[Any], expected: Expected, whole: Any = None) -> Self:
        cells = [as_cell(value, line) for value in values]
        if expected.split == "new":
            return cls(line, cells, values, whole)
        return cls(line, cells, values if expected.is_nested else None)

    def value(self, index: int) -> Any:
        return (self.values or self.cells)[index]

    def exact(self, index: int) -> str:
        """A cell's text with each of its characters, since offsets count them all."""
        if isinstance(value := self.value(index), str) and value != self.cells[index]:
            return value.encode("utf-8", "replace").decode()
        return self.cells[index]

    @property
    def filled_width(self) -> int:
        return max((number for number, cell in enumerate(self.cells, 1) if cell.strip()), default=0)

    @property
    def is_blank(self) -> bool:
        return not "".join(self.cells).strip()


@dataclass(frozen=True)
class Table:
    """Records of equal width, read as they are asked for, and once only.

    `names` is set where the format names its columns; otherwise row one may be a header.
    """

    records: Iterator[RawRow]
    names: list[str] | None = None
    inner: Collection[int] = ()  # the columns that came from within a nested object
    lists: Collection[int] = ()
    is_plain: bool = False  # lines of text, of which the first is no header unless the user says so
    is_tall: bool = False  # each token of a row was on a line of its own


def as_cell(value: Any, line: int) -> str:
    """A typed value as its owner sees it. A list becomes JSON, as it would be in a CSV file."""
    if isinstance(value, bytes):
        value = value.decode("utf-8", "replace")
    if isinstance(value, str):
        if len(value) > limits.CELL_CHARACTERS:
            raise limits.too_long(line)
        if not _UNFIT.search(value):
            return value
        # JSON can escape half an emoji, which no tokenizer or UTF-8 file accepts.
        return value.replace("\r\n", "\n").replace("\0", "").encode("utf-8", "replace").decode()
    if value is None or value != value:  # NaN
        return ""
    if isinstance(value, float):
        return getattr(value, "typed", str(int(value)) if value.is_integer() else repr(value))
    if isinstance(value, date | time):
        return str(value)
    if isinstance(value, bool | list | dict):
        return as_cell(_AS_JSON(value), line)
    return str(value)


def structured(value: Any) -> Any:
    """A cell that spells a list or an object, as JSON or as Python prints it."""
    if isinstance(value, str) and (cell := value.strip())[:1] + cell[-1:] in ("[]", "{}"):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return parse(cell)
    return value


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
