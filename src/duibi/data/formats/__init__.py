"""Any ordinary table, as records of text cells. Arrow is loaded only when it is needed."""

from pathlib import Path

from duibi.data.columns import Expected
from duibi.data.formats.folder import folder_table
from duibi.data.formats.source import InputFile
from duibi.data.formats.table import RawRow, Table
from duibi.data.formats.workbook import workbook_table

__all__ = ["HUB", "Expected", "RawRow", "Table", "open_file"]

HUB = "hf:"


def open_file(path: Path, expected: Expected) -> Table | InputFile:
    """A table, or for plain text an InputFile. Errors, even later ones, finish "<file> ..."."""
    is_named = path.as_posix().startswith(HUB)
    if is_named or any((path / name).is_file() for name in ("dataset_dict.json", "state.json")):
        from duibi.data.formats.columnar import dataset_table

        return dataset_table(path.as_posix().removeprefix(HUB), is_named, expected)
    if path.is_dir():
        return folder_table(path, expected)
    source = InputFile(path, expected.encoding)
    if expected.split != "new":
        source.check_size()
    if source.opening.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return workbook_table(source, expected)
    if source.opening.startswith(b"PAR1"):
        from duibi.data.formats.columnar import parquet_table

        return parquet_table(source, expected)
    return source
