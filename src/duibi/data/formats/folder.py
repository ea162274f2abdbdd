"""A folder for each class, with a file for each text."""

import logging
from collections.abc import Iterator
from pathlib import Path

from duibi.data import limits
from duibi.data.columns import Expected
from duibi.data.formats.source import AS_WINDOWS, InputFile, encoding_of
from duibi.data.formats.table import RawRow, Table, as_cell
from duibi.data.sampling import evenly
from duibi.errors import UserError, blaming
from duibi.wording import listed

log = logging.getLogger(__name__)

_LITTER = ("thumbs.db", "desktop.ini", "__macosx")
_TABLES = (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx", ".xls")
_SAMPLE_FILES = 500


def folder_table(folder: Path, expected: Expected) -> Table:
    files = sorted(p for p in folder.rglob("*") if p.is_file() and not _is_litter(p, folder))
    if table := next((path for path in files if path.suffix.lower() in _TABLES), None):
        raise UserError(f"is a folder of tables, not of texts. Give one file, such as {table}.")
    in_classes = [path for path in files if path.parent != folder]
    classes = {path.relative_to(folder).parts[0] for path in in_classes}
    if {"train", "test"} <= classes or {"train", "dev"} <= classes:
        raise UserError(f"holds splits, not classes. Give data.train={folder / 'train'} and so on.")
    if not in_classes and (expected.needs_labels or not files):
        raise UserError("is a folder with no folder of texts for each class. Give a file in it.")
    if in_classes and (loose := [path.name for path in files if path.parent == folder]):
        log.warning("Left out of %s, being in no class's folder: %s", folder, listed(loose))
    files = in_classes or files
    limits.check_size(sum(path.stat().st_size for path in files))
    return Table(_records(folder, files, expected.encoding), ["file", "text", "label"])


def _records(folder: Path, files: list[Path], given: str | None) -> Iterator[RawRow]:
    # One short text can fit several encodings, so those that are not UTF-8 are judged together.
    others = [path for path in files if not _is_utf8(_read(path))]
    sample = b"".join(map(_read, evenly(others, _SAMPLE_FILES)))
    encodings = dict.fromkeys(others, encoding_of(sample, given))
    for number, path in enumerate(files, 1):
        try:
            text = path.read_text(encodings.get(path, "utf-8"), AS_WINDOWS).lstrip("\ufeff")
        except UnicodeError as error:
            raise UserError(
                f"has {path}, which is not text in the encoding of the rest. Save it in UTF-8."
            ) from error
        label = path.relative_to(folder).parts[0] if path.parent != folder else ""
        yield RawRow(number, [as_cell(cell, number) for cell in (path.name, text, label)])


def _read(path: Path) -> bytes:
    with blaming(f"has {path}, which"), InputFile(path).binary() as file:
        return file.read()


def _is_utf8(content: bytes) -> bool:
    return content.decode("utf-8", "ignore").encode() == content


def _is_litter(path: Path, folder: Path) -> bool:
    return any(p.startswith(".") or p.lower() in _LITTER for p in path.relative_to(folder).parts)
