"""Any file of these tasks as flat items: one for each sentence, or for each question."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from duibi.data import limits
from duibi.data.annotated.fields import USUAL, Flaws, Item
from duibi.data.annotated.tags import tagged_sentences
from duibi.data.columns import Column
from duibi.data.formats import Expected, Table, open_file
from duibi.data.formats.objects import is_json, json_rows
from duibi.data.formats.table import MOST_TITLE_ROWS
from duibi.data.formats.text import text_table
from duibi.data.names import is_usual_name
from duibi.data.settings import DataSettings
from duibi.errors import UserError

_GENERATING = ("sources", "outputs")
_NESTS = ("data", "paragraphs", "qas", "questions")


def read_items(
    path: Path,
    settings: DataSettings,
    split: str,
    flaws: Flaws,
    like: DataSettings = DataSettings(),
) -> Iterator[Item]:
    kinds = (kind for kind in USUAL if settings.annotations == "outputs" or kind not in _GENERATING)
    names = {
        *" ".join(map(USUAL.__getitem__, kinds)).split(),
        *settings.columns.names,
        *like.columns.names,
    }
    sheet = None if split == "documents" else settings.sheet_of(split)
    expected = Expected(split, sheet, text_names=names, is_nested=True)
    if isinstance(opened := open_file(path, expected), Table):
        return _of_table(opened, names, settings.header)
    if is_json(opening := opened.first_text()):
        return _of_json(json_rows(opened, opening, expected)())
    if settings.annotations == "spans" and (
        sentences := tagged_sentences(opened, settings, split, flaws)
    ):
        return (Item(*sentence) for sentence in sentences)
    return _of_table(text_table(opened, expected), names, settings.header)


def _of_json(rows: Iterator[tuple[int, Any]]) -> Iterator[Item]:
    """Where one value holds many questions, they go by their number instead of a line."""
    number = 0
    for line, row in rows:
        if isinstance(row, list) and len(row) > 1 and all(isinstance(x, list) for x in row[:2]):
            row = {"context": row[0], "questions": row[1]}  # as in C3
        row = dict(enumerate(row)) if isinstance(row, list) else row
        for values in _unnested(row if isinstance(row, dict) else {0: row}, line):
            number += 1
            yield Item(line if values is row else number, values)


def _unnested(row: dict[Column, Any], line: int, depth: int = 0) -> Iterator[dict[Column, Any]]:
    if depth > limits.JSON_DEPTH:
        raise UserError(f"has JSON on line {line} that is nested too deeply.")
    for key in _NESTS:
        if isinstance(inner := row.get(key), list) and all(isinstance(x, dict) for x in inner):
            outer = {name: value for name, value in row.items() if name != key}
            for each in inner:
                yield from _unnested(outer | each, line, depth + 1)
            return
    yield row


def _of_table(table: Table, known: set[str], has_header: bool | None) -> Iterator[Item]:
    records, names = (record for record in table.records if not record.is_blank), table.names
    top = list(islice(records, MOST_TITLE_ROWS))
    if names is None and has_header is not False and top:
        rows = ([cell.strip() for cell in record.cells] for record in top)
        hits = [
            sum(bool({c, c.lower()} & known) or is_usual_name("text", c) for c in own)
            for own in rows
        ]
        row = hits.index(max(hits)) if max(hits) > 1 else 0  # a title may stand above
        if hits[row] or has_header:
            names, top = [cell.strip() for cell in top[row].cells], top[row + 1 :]
    for line, cells in chain(top, records):
        if cells == names and len(cells) > 1:  # files that were joined repeat their header
            continue
        values: dict[Column, Any] = {}
        for index, cell in enumerate(cells):
            name: Column = names[index] if names and names[index] else index
            if index in table.inner:
                outer, _, inner = str(name).partition(".")
                values.setdefault(outer, {})[inner] = cell
            else:
                values[index if name in values else name] = cell
        yield Item(line, values)
