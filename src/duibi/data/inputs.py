"""A file's rows as Examples, still without their annotations."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from duibi.data.columns import Expected
from duibi.data.example import Example
from duibi.data.formats import RawRow, Table, open_file
from duibi.data.formats.objects import is_json
from duibi.data.formats.table import as_cell, structured
from duibi.data.formats.text import text_table
from duibi.data.labels import LabelForm
from duibi.data.roles import Roles
from duibi.data.sheet import Sheet
from duibi.data.tags import BETWEEN, by_sentence, joined, tagged_table
from duibi.digests import digest_data
from duibi.errors import blaming

log = logging.getLogger(__name__)

TOKENS = "tokens", "words"


def open_sheet(path: Path, expected: Expected, is_segmented: bool | None = None) -> Sheet:
    is_tagged = expected.wanted.layout.has_tags
    if not isinstance(opened := open_file(path, expected), Table):
        may_be_tagged = is_tagged and not is_json(opened.first_text())
        tagged = may_be_tagged and tagged_table(opened, expected.split, bool(is_segmented))
        opened = tagged or text_table(opened, expected)
    return by_sentence(Sheet(opened, expected)) if is_tagged else Sheet(opened, expected)


class Rows(Roles):
    """Reads a sheet's records by role. A question without a passage finds it in `documents`."""

    def __init__(self, sheet: Sheet, documents: Mapping[str, str] = {}) -> None:
        super().__init__(sheet, bool(documents))
        self.documents, self.dates = documents, dict[str, datetime]()
        self.form = LabelForm()  # how its cells spell their labels
        self.offsets: str | None = None  # the unit of its offsets
        self.flaws = defaultdict[str, list[int]](list)  # what was amiss, with the lines
        self.places = {name: i for i, name in reversed(list(enumerate(sheet.own_names)))}

    def cell(self, record: RawRow, role: str) -> str:
        return record.cells[self.found[role][0]].strip() if role in self.found else ""

    def labels(self, record: RawRow) -> list[Any]:
        """One value for each of the label's columns."""
        return [structured(record.value(index)) for index in self.found["label"]]

    def field(self, record: RawRow, name: str) -> Any:
        """The value in a column that has no role, such as answer_start."""
        return structured(record.value(self.places[name])) if name in self.places else None

    def text(self, record: RawRow) -> str:
        if len(places := self.found.get("text", [])) != 1:
            joint = "\n".join(filter(None, (record.cells[index].strip() for index in places)))
            return joint or self.documents.get(self.cell(record, "document"), "")
        if self.is_plain:
            return record.cells[places[0]]
        if pieces := self.pieces(record):
            return joined(pieces)[0] if self.layout.has_tags else "\n".join(pieces)
        return record.exact(places[0]) or self.documents.get(self.cell(record, "document"), "")

    def pieces(self, record: RawRow) -> list[str]:
        """The tokens or the paragraphs, where the text is a list of those."""
        value = record.value(index := self.found["text"][0])
        if isinstance(value, str) and BETWEEN in value and self.layout.has_tags:
            return value.split(BETWEEN)
        value = structured(value) if index in map(self.places.get, TOKENS) else value
        return [as_cell(each, record.line) for each in value] if isinstance(value, list) else []

    def options(self, record: RawRow) -> list[str]:
        """A question's options in the order of their letters, the blank ones too."""
        value: Any = [record.value(index) for index in self.found["options"]]
        if len(value) == 1 and isinstance(value := structured(value[0]), dict):
            keys = sorted(value, key=lambda key: (len(str(key)), str(key).lower()))
            value = value.get("text") or [value[key] for key in keys]
        if not isinstance(value, list):
            value = as_cell(value, record.line).replace("｜", "|").replace("\n", "|").split("|")
        return [as_cell(each, record.line).strip() for each in value]

    def texts(self, record: RawRow) -> tuple[str, str | None]:
        """The text and the second text. Where offsets point into it, the text is not stripped."""
        text, pair = self.text(record), None
        for index in self.found.get("text_pair", ()):
            pair = (record.cells[index] if self.is_plain else record.exact(index)).strip()
        if self.layout.has_options:
            return (text.strip(), pair or None) if text.strip() else (pair or "", None)
        is_exact = self.layout.has_offsets or (self.split == "new" and self.is_plain)
        return text if is_exact else text.strip(), pair

    def example(self, record: RawRow, **annotations: Any) -> Example:
        """The record as an Example. A passage is its questions' group, unless one is named."""
        text, pair = self.texts(record)
        is_question = pair and not (self.is_plain or self.split == "new")
        group = self.cell(record, "group") or (digest_data(text)[:12] if is_question else None)
        options = tuple(filter(None, self.options(record))) if self.layout.has_options else None
        time, text = self.dates.get(self.cell(record, "time")), annotations.pop("text", text)
        annotations |= {"text_pair": pair, "group": group, "time": time, "options": options}
        return Example(text, line=record.line, **annotations)


class Inputs:
    """Every row of a file to predict on, blank ones too, read as they are needed."""

    def __init__(self, path: Path, origin: str, expected: Expected) -> None:
        with blaming(origin):
            self.rows = Rows(open_sheet(path, expected))
        self.origin, sheet = origin, self.rows.sheet
        self.names = sheet.names or [f"column {n}" for n in range(1, sheet.width + 1)]
        read = self.rows.columns if sheet.names or sheet.width > 1 else "a text on each line"
        log.info("%s: reading %s%s", origin, read, sheet.header_note)

    def __iter__(self) -> Iterator[tuple[Example, RawRow]]:
        with blaming(self.origin):
            yield from ((self.rows.example(record), record) for record in self.rows.sheet)
