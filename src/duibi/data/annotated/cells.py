"""Annotations that are one cell: a class, several classes, or a number."""

import re
from collections.abc import Sequence
from functools import cache

from duibi.data.cells import as_value
from duibi.data.example import Example
from duibi.data.formats import RawRow
from duibi.data.inputs import Rows
from duibi.errors import UserError
from duibi.wording import shorten

_LARGEST = 1e18  # its square still fits in 32 bits


def read_classes(rows: Rows, records: Sequence[RawRow]) -> list[Example]:
    read = cache(rows.form.read)
    return [rows.example(record, label=read(rows.cell(record, "label"))) for record in records]


def read_values(rows: Rows, records: Sequence[RawRow]) -> list[Example]:
    column = rows.columns.label
    return [
        rows.example(record, value=_read_value(rows.cell(record, "label"), record.line, column))
        for record in records
    ]


def _read_value(cell: str, line: int, column: object) -> float:
    if (value := as_value(cell)) is None or abs(value) > _LARGEST:
        hint = f"If it means that the row has none, give \"data.no_label=['{shorten(cell, 20)}']\"."
        hint += " For classes, leave out task=regress."
        if re.search(r"\d", cell):
            hint = "Write it as in 1234.5, with no unit or comma, and under 1e18."
        raise UserError(
            f"has {shorten(cell, 40)!r} on line {line}, where task=regress needs a number "
            f"(data.label={column}). {hint}"
        )
    return value + 0.0  # -0 is 0
