"""Writes rows to a file that a spreadsheet will open. Nothing in it can act as a formula."""

import csv
import json
import logging
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any

from duibi.data.formats.table import Number
from duibi.errors import UserError

log = logging.getLogger(__name__)

type Row = Sequence[str | float | None]

_FORMULA_OPENINGS = ("=", "+", "-", "@")
# What Excel shows as it was written: no leading zero, and too short for it to round or abridge.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,10})(\.[0-9]{0,3}[1-9])?")
_NUMBER, _ID = re.compile(r"[-+]?[0-9.]+"), re.compile(r"[0-9]{12,}|0[0-9]+")
_DATE = re.compile(r"(19[1-9]|20\d)\d-\d\d-\d\d( \d\d:\d\d:\d\d)?")
_ENCODE = json.JSONEncoder(ensure_ascii=False, default=str).encode
_EXCEL_ROWS, _EXCEL_CELL, _COLUMN_WIDTH = 1_048_576, 32_767, 21


def as_spreadsheet_text(cell: str) -> str:
    """A cell for CSV, with an apostrophe where it would otherwise be run as a formula."""
    is_formula = cell.lstrip().startswith(_FORMULA_OPENINGS) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def check_output(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS or path.is_dir():
        raise UserError(f"--output {path} should be a file ending in {', '.join(_WRITERS)}.")


def write_rows(path: Path, names: Sequence[str], rows: Iterable[Row | Mapping[str, Any]]) -> None:
    """Writes rows to a file as they come. JSON Lines also takes rows that are objects."""
    _WRITERS[path.suffix.lower()](path, names, rows)


def _xlsx(path: Path, names: Sequence[str], rows: Iterable[Row]) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True}
    with path.open("wb") as file, xlsxwriter.Workbook(file, options) as book:
        styles = [book.add_format({"num_format": f"yyyy-mm-dd{t}"}) for t in ("", " hh:mm:ss")]
        for number, row in enumerate(rows):
            if (place := number % (_EXCEL_ROWS - 1)) == 0:
                sheet = book.add_worksheet()
                sheet.freeze_panes(1, 0)
                sheet.set_column(0, len(names) - 1, _COLUMN_WIDTH)
                for column, name in enumerate(names):
                    sheet.write_string(0, column, name)
            for column, cell in enumerate(row):
                if isinstance(cell, str) and len(cell) > _EXCEL_CELL:
                    raise UserError(
                        f"Row {number + 1:,} has a cell of {len(cell):,} characters, and Excel "
                        f"holds {_EXCEL_CELL:,}. Give --output a name ending in .csv or .jsonl."
                    )
                if isinstance(value := _typed(cell), datetime):
                    sheet.write_datetime(place + 1, column, value, styles[" " in str(cell)])
                elif isinstance(value, float):
                    sheet.write_number(place + 1, column, value)
                elif value:
                    sheet.write_string(place + 1, column, value)


def _typed(cell: str | float | None) -> str | float | datetime | None:
    """A number or a date, where Excel would show it just as it is written."""
    if isinstance(cell, str) and _PLAIN_NUMBER.fullmatch(cell):
        return float(cell)
    if isinstance(cell, str) and _DATE.fullmatch(cell):
        with suppress(ValueError):
            return datetime.fromisoformat(cell)
    return cell


def _csv(path: Path, names: Sequence[str], rows: Iterable[Row]) -> None:
    has_ids = False
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # the mark is for Excel
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        for row in chain([names], rows):
            has_ids = has_ids or any(isinstance(c, str) and _ID.fullmatch(c) for c in row)
            writer.writerow([as_spreadsheet_text(c) if isinstance(c, str) else c for c in row])
    if has_ids:
        log.warning("Excel alters long IDs and leading zeros in a CSV file. For Excel, write .xlsx")


def _json_lines(path: Path, names: Sequence[str], rows: Iterable[Any]) -> None:
    # Half of an emoji is written as JSON escapes it.
    with path.open("w", encoding="utf-8", errors="backslashreplace") as file:
        for row in rows:
            fields = row if isinstance(row, dict) else dict(zip(names, row, strict=True))
            file.write(_as_json(fields) + "\n")


def _as_json(value: Any) -> str:
    """A value as JSON, with each number as it was typed."""
    if isinstance(value, dict):
        pairs = (f"{_as_json(str(key))}: {_as_json(each)}" for key, each in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_as_json, value))}]"
    if isinstance(value, Number):
        return value.typed
    return "null" if isinstance(value, float) and not math.isfinite(value) else _ENCODE(value)


_WRITERS: dict[str, Callable[[Path, Sequence[str], Iterable[Any]], None]]
_WRITERS = {".xlsx": _xlsx, ".csv": _csv, ".tsv": _csv, ".jsonl": _json_lines}
