"""Annotations that are one cell: a class, several classes, or a number."""

from collections.abc import Sequence
from functools import cache

from duibi.data.cells import read_value
from duibi.data.example import Example
from duibi.data.formats import RawRow
from duibi.data.inputs import Rows


def read_classes(rows: Rows, records: Sequence[RawRow]) -> list[Example]:
    read = cache(rows.form.read)
    return [rows.example(record, label=read(rows.cell(record, "label"))) for record in records]


def read_values(rows: Rows, records: Sequence[RawRow]) -> list[Example]:
    column = rows.columns.label
    return [
        rows.example(record, value=read_value(rows.cell(record, "label"), record.line, column))
        for record in records
    ]
