"""A file as rows of text cells. Nothing here knows what a column means."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, time
from typing import Any, NamedTuple

from duibi.data import limits
from duibi.errors import UserError, suggest
from duibi.wording import listed

MOST_TITLE_ROWS = 20
SHEETS_OF = {
    "train": ("train", "training", "训练集", "训练"),
    "dev": ("dev", "valid", "validation", "val", "验证集", "验证", "开发集"),
    "test": ("test", "测试集", "测试"),
}


class Record(NamedTuple):
    line: int
    cells: list[str]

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

    records: Iterator[Record]
    names: list[str] | None = None
    inner: Collection[int] = ()  # the columns that came from within a nested object
    lists: Collection[int] = ()


@dataclass(frozen=True)
class Expected:
    """What is known of a file beforehand, which helps to tell how it is laid out."""

    split: str = "train"  # or "dev", "test", or "new" for rows to predict on
    sheet: str | int | None = None
    labels: Collection[str] = ()  # of the training rows
    text_names: Collection[object] = ()
    is_nested: bool = False  # a row may itself hold a list of objects

    @property
    def needs_labels(self) -> bool:
        return self.split in ("train", "dev")

    def pick_sheet(self, names: Sequence[str], tables: Sequence[str] | None = None) -> str:
        """`tables` are those of the sheets that hold more than notes."""
        own = [name for name in names if name.lower() in SHEETS_OF.get(self.split, ())]
        by_key = dict[object, str](enumerate(names)) | {name: name for name in names}
        chosen = by_key.get(str(self.sheet)) or by_key.get(self.sheet)
        # One data.sheet serves every file, and may have been meant for the training file alone.
        is_misplaced = chosen is None or chosen.lower() in SHEETS_OF["train"]
        is_plain = self.split in ("dev", "test") and (own or len(names) == 1)
        if self.sheet is not None and not (is_misplaced and is_plain):
            if chosen is None:
                hint = suggest(str(self.sheet), names)
                raise UserError(f"has no sheet {self.sheet} (data.sheet). {hint}")
            return chosen
        if len(choices := own or tables or names) > 1:
            raise UserError(
                f"has several sheets: {listed(choices, 20)}. Choose one with data.sheet=NAME."
            )
        return choices[0]


def as_cell(value: Any, line: int) -> str:
    """A typed value as its owner sees it. A list becomes JSON, as it would be in a CSV file."""
    if isinstance(value, bytes):
        value = value.decode("utf-8", "replace")
    if isinstance(value, str):
        if len(value) > limits.CELL_CHARACTERS:
            raise limits.too_long(line)
        # JSON can escape half an emoji, which no tokenizer or UTF-8 file accepts.
        return value.replace("\r\n", "\n").replace("\0", "").encode("utf-8", "replace").decode()
    if value is None or value != value:  # NaN
        return ""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else f"{value:.15g}"
    if isinstance(value, date | time):
        return str(value)
    if isinstance(value, bool | list | dict):
        return as_cell(json.dumps(value, ensure_ascii=False, default=str), line)
    return str(value)
