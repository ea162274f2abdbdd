"""Files to Examples."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from duibi.data.columns import Column, Columns, Sheet, is_usual_name
from duibi.data.delimited import single_column
from duibi.data.example import Example
from duibi.data.giveaways import gives_away
from duibi.data.table import Table, parse_table, read_lines
from duibi.errors import UserError

__all__ = ["Columns", "Reading", "blaming", "labelled_examples", "read_texts"]

_GIVEAWAY_ROWS = 5000


@dataclass(frozen=True)
class Reading:
    """The usable rows of one file, and the lines that had no text or no label."""

    examples: list[Example]
    columns: Columns = field(default_factory=Columns)
    skipped: list[int] = field(default_factory=list)
    giveaways: list[str] = field(default_factory=list)


@contextmanager
def blaming(origin: str) -> Iterator[None]:
    """Readers finish the sentence "<file> ..."; this puts the file in front."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{origin} {error}") from error


def labelled_examples(table: Table, wanted: Columns, like: Columns | None = None) -> Reading:
    """`like` holds the training file's columns, which serve wherever this file has them too."""
    if table.width < 2:
        raise UserError(
            "has one column. It needs a text and a label on each row, as CSV, TSV or JSON Lines."
        )
    sheet = Sheet(table, wanted)
    like = like or Columns()
    given_label = _or_same(wanted.label, like.label, sheet)
    given_text = _or_same(wanted.text, like.text, sheet)
    taken = None if given_label is None else sheet.find("label", given_label)
    text = sheet.find("text", given_text, taken)
    label = sheet.find("label", given_label, text)
    if text == label:
        raise UserError(f"would use column {sheet.name(text)} as data.text and as data.label.")
    examples, skipped = [], []
    for line, cells in (record for record in sheet.records if not record.is_blank):
        if cells[text].strip() and cells[label].strip():
            examples.append(Example(cells[text].strip(), cells[label].strip(), line=line))
        else:
            skipped.append(line)
    if not examples:
        raise UserError(
            f"has no row with both a text (column {sheet.name(text)}) "
            f"and a label (column {sheet.name(label)})."
        )
    columns = Columns(sheet.name(text), sheet.name(label))
    return Reading(examples, columns, skipped, _giveaways(sheet, text, label))


def _giveaways(sheet: Sheet, text: int, label: int) -> list[str]:
    rows = [cells for _, cells in sheet.records if cells[label].strip()]
    rows = rows[:: -(-len(rows) // _GIVEAWAY_ROWS)]
    labels = [cells[label].strip() for cells in rows]
    return [
        str(sheet.name(index))
        for index in range(sheet.width)
        if index != label and gives_away([cells[index] for cells in rows], labels, index == text)
    ]


def read_texts(path: Path, wanted: Columns, like: Columns) -> list[Example]:
    """Every row of a file to predict on, blank ones too, so that outputs line up with inputs."""
    with blaming(str(path)):
        lines, plain = read_lines(path), path.suffix.lower() == ".txt"  # where a comma is text
        if lines[0].strip() in (wanted.text, like.text) or is_usual_name("text", lines[0]):
            table = Table(single_column(lines, quoted=not plain))
        else:
            table = parse_table(lines, "\t") if plain else parse_table(lines)
        if wanted.header is None and like.text in table.records[0].cells:
            wanted = replace(wanted, header=True)
        sheet = Sheet(table, wanted)
        text = sheet.find("text", _or_same(wanted.text, like.text, sheet))
    return [Example(cells[text], line=line) for line, cells in sheet.records]


def merge_whole_numbers(examples: list[Example], labels: set[str | None]) -> list[Example]:
    """Where both `1` and a spreadsheet's `1.0` occur among `labels`, they are one class."""
    wholes = {label: re.sub(r"^(-?\d+)\.0+$", r"\1", label) for label in labels if label}
    merged = {old: new for old, new in wholes.items() if new != old and new in labels}
    return [replace(e, label=merged[e.label]) if e.label in merged else e for e in examples]


def _or_same(given: Column | None, earlier: Column | None, sheet: Sheet) -> Column | None:
    if given is None and earlier in (sheet.names or ()):
        return earlier
    return given
