"""xlsx, xls, and the other workbooks that calamine reads."""

import logging
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import python_calamine as calamine

from duibi.data import limits
from duibi.data.columns import SHEETS_OF, Expected
from duibi.data.formats.source import InputFile
from duibi.data.formats.table import RawRow, Table, as_cell
from duibi.errors import UserError
from duibi.wording import listed

log = logging.getLogger(__name__)

_MOST_ROWS_OF_NOTES = 10


def workbook_table(source: InputFile, expected: Expected) -> Table:
    try:
        with source.binary() as file:
            if source.opening.startswith(b"PK"):
                limits.check_size(sum(part.file_size for part in zipfile.ZipFile(file).infolist()))
                file.seek(0)
            sheet, merges = _sheet(calamine.load_workbook(file), expected)
    except calamine.PasswordError as error:
        raise UserError("has a password. Save a copy without one.") from error
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise UserError(
            f"is not a workbook that can be read ({error}). "
            "If it is an archive, unpack it; otherwise save it again as xlsx or CSV."
        ) from error
    if sheet.start is None:
        raise UserError("is empty. Give a file with one row for each text.")
    return Table(_records(sheet, merges, expected.split == "new"))


def _sheet(book: Any, expected: Expected) -> tuple[Any, list[Any]]:
    """The sheet to read, and its merged ranges."""
    tables = None
    if expected.sheet is None and len(book.sheet_names) > 1:
        heights = {
            about.name: book.get_sheet_by_name(about.name, load_merged_cells=False).height
            for about in book.sheets_metadata
            if about.visible == calamine.SheetVisibleEnum.Visible
            and about.typ == calamine.SheetTypeEnum.WorkSheet
        }
        tables = [name for name, height in heights.items() if height > _MOST_ROWS_OF_NOTES]
        if not (tables and expected.needs_labels):
            tables = [name for name in heights if heights[name]]
    name = expected.pick_sheet(book.sheet_names, tables)
    if len(book.sheet_names) > 1:
        others = [n for n in book.sheet_names if n.lower() in SHEETS_OF["dev"] + SHEETS_OF["test"]]
        hint = f". For {listed(others)}, give this file as data.dev or data.test too"
        hint = hint if others and expected.split == "train" else ""
        log.info("Reading the sheet %r; the workbook has %d%s", name, len(book.sheet_names), hint)
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        return sheet, sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:  # ods
        return book.get_sheet_by_name(name, load_merged_cells=False), []


def _records(sheet: Any, merges: list[Any], is_typed: bool) -> Iterator[RawRow]:
    margin = [""] * sheet.start[1]  # calamine leaves out empty columns on the left
    merged = defaultdict(list)  # a label that is merged down over several rows belongs to each
    for (top, column), (bottom, right) in merges:
        for row in range(top + 1, min(bottom, sheet.end[0]) + 1) if column == right else ():
            merged[row].append(column)
    above: list[Any] = []
    for row, found in enumerate(sheet.iter_rows()):
        values = margin + list(map(_as_shown, found))
        if any(str(value).strip() for value in values):
            for column in merged.get(row, ()):
                values[column : column + 1] = above[column : column + 1]
            above = values
        if above:
            cells = [str(v).upper() if isinstance(v, bool) else as_cell(v, row + 1) for v in values]
            yield RawRow(row + 1, cells, values if is_typed else None)


def _as_shown(value: Any) -> Any:
    """A cell's value as Excel shows it: with 15 digits, and a whole number without a point."""
    if isinstance(value, float):
        return int(value) if value.is_integer() else float(f"{value:.15g}")
    return value
