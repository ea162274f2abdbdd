"""From label cells to labels: one for each row, or several."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import regex

from duibi.data.example import Example
from duibi.data.formats import RawRow
from duibi.errors import UserError
from duibi.label import Label, each_of

MARKS = {"1": True, "true": True, "是": True, "0": False, "false": False, "否": False}

_SEPARATORS = (",，", ";；", "|", "、", "#")  # the last is doccano's
_DOUBTFUL_SEPARATORS = ("/", " ", "+")  # as often within one label: 体育/足球, very good
_FASTTEXT = "__label__"
_ITEM = r"""'[^']*'|"[^"]*"|-?\d+(?:\.\d*)?"""
_PYTHON_LIST = re.compile(rf"[\[({{]\s*(?:(?:{_ITEM})(?:\s*,\s*|\s+|(?=[\])}}])))*+[\])}}]")
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cf}\0-\x08\x0e-\x1f\x7f]")
_EMOJI = regex.compile(r"\p{Extended_Pictographic}")
_WHOLE_NUMBER = re.compile(r"^(-?\d+)\.0+$")


@dataclass(frozen=True)
class LabelForm:
    """How the training file spells its labels. The other splits are read the same way."""

    is_multi: bool = False
    has_lists: bool = False
    is_hot: bool = False  # lists of 0 and 1, in which a label is a place
    separators: Sequence[str] = ()

    @classmethod
    def of(cls, cells: Collection[str], multi: bool | str | None, separator: str | None) -> Self:
        """The form that a file's distinct label cells are in."""
        if separator:
            return cls(is_multi=True, separators=[separator])
        if not multi:
            return cls()
        if all(cell.startswith(_FASTTEXT) for cell in cells):
            has_several = any(cell.count(_FASTTEXT) > 1 for cell in cells)
            return cls(has_several or multi is True, separators=[_FASTTEXT])
        lists = {cell: items for cell in cells if (items := _as_list(cell)) is not None}
        # Without a comma or a quote in any of them, [正面] and [负面] are just labels.
        is_spelt = any(re.search("[,，'\"]", cell) or cell == "[]" for cell in lists)
        is_quoted = any(cell.startswith(('["', "['")) for cell in lists)
        if is_quoted or (lists and (multi is True or (is_spelt and 2 * len(lists) > len(cells)))):
            values = {plainest(item) for items in lists.values() for item in items}
            sizes = {len(items) for items in lists.values()}
            form = cls(True, True, values == {"0", "1"} and len(sizes) == 1 and sizes != {1})
            # Among single labels, an empty list is a row that nobody has labelled.
            counts = {len(form.read(cell)) for cell in cells if lists.get(cell) != []}
            return replace(form, is_multi=multi is True or not counts <= {1})
        marks = _SEPARATORS + _DOUBTFUL_SEPARATORS if multi is True else _SEPARATORS
        forms = (cls(is_multi=True, separators=list(each)) for each in marks)
        found = next((form for form in forms if form._fits(cells, is_sure=multi is True)), None)
        return found or cls(is_multi=multi is True)

    def read(self, cell: str) -> Label:
        items = _as_list(cell) if self.has_lists or self.is_multi else None
        if items is None:
            items = re.split("|".join(map(re.escape, self.separators)) or "(?!)", cell)
        elif self.is_hot:
            items = [str(place) for place, item in enumerate(items) if item.startswith("1")]
        labels = tuple(sorted(set(map(visible, items)) - {""}))
        return labels if self.is_multi else " + ".join(labels)

    def _fits(self, cells: Collection[str], is_sure: bool) -> bool:
        """Whether the cells' parts are labels: they also stand alone or, if `is_sure`, recur."""
        split = [parts for cell in cells if len(parts := self.read(cell)) > 1]
        if any("##" in cell for cell in cells):  # PaddleNLP lists a level, then those below it
            return "#" not in self.separators and any("##" in "".join(parts) for parts in split)
        if is_sure:
            uses = Counter(part for cell in cells for part in self.read(cell))
            return 2 * sum(uses[p] > 1 for parts in split for p in parts) > sum(map(len, split))
        is_whole = (all(part in cells for part in parts) for parts in split)
        return sum(is_whole) >= max(2, 0.6 * len(split))


def doubtful_separator(labels: Collection[str]) -> str | None:
    """A character that seems to separate several labels in these cells, if there is one."""
    marks = (*"".join(_SEPARATORS), *_DOUBTFUL_SEPARATORS)
    forms = ((mark, LabelForm(is_multi=True, separators=[mark])) for mark in marks)
    return next((m for m, form in forms if form._fits(labels, m not in _DOUBTFUL_SEPARATORS)), None)


def are_among(cells: Sequence[str], labels: Collection[str]) -> bool:
    """Whether at least half of the cells hold one of the labels."""
    known, filled = set(map(plainest, labels)), list(filter(None, cells))
    forms = LabelForm(), LabelForm.of(set(filled), True, None)
    held = ((label for form in forms for label in each_of(form.read(cell))) for cell in filled)
    return 2 * sum(not known.isdisjoint(map(plainest, each)) for each in held) >= len(cells) > 0


def marked(record: RawRow, names: Mapping[int, str]) -> str:
    """The names of the columns that have a 1, as a list; blank if all of them are."""
    cells = {name: plainest(record.cells[index]) for index, name in names.items()}
    for name in (name for name, cell in cells.items() if cell and cell not in MARKS):
        raise UserError(
            f"has {cells[name][:40]!r} in column {name} on line {record.line}, where a list as "
            "data.label needs 0 or 1. Mend that cell, or give one column."
        )
    chosen = [name for name, cell in cells.items() if MARKS.get(cell)]
    return json.dumps(chosen, ensure_ascii=False) if any(cells.values()) else ""


def _as_list(cell: str) -> list[str] | None:
    """The items of a cell that is a list in JSON, or as Python, NumPy or PostgreSQL print one."""
    if cell[0] == "[" and cell[-1] == "]":
        with suppress(ValueError, RecursionError):
            items = json.loads(cell, parse_int=str, parse_float=str)
            return items if all(isinstance(item, str) for item in items) else None
    if _PYTHON_LIST.fullmatch(cell) and (cell[0] == "[" or {"'", ","} & set(cell)):
        return [item.strip("'\"") for item in re.findall(_ITEM, cell)]
    if cell[0] + cell[-1] in ("[]", "{}") and not re.search(r"[\[\]{}:]", cell[1:-1]):
        return [item.strip(" '\"") for item in re.split("[,，]", cell[1:-1])]
    return None


def merge_rows(examples: Iterable[Example]) -> list[Example]:
    """Rows of one text, each with some of its labels, become one row with all of them."""
    merged: dict[object, Example] = {}
    for example in examples:
        first = merged.setdefault(key := (example.texts, example.group), example)
        if first.label != example.label:
            merged[key] = replace(first, label=tuple(sorted({*first.labels, *example.labels})))
    return list(merged.values())


def visible(label: str) -> str:
    """The cell without outer spaces and invisible characters, but for those within an emoji."""
    return (label if _EMOJI.search(label) else _INVISIBLE.sub("", label)).strip()


def plainest(label: str) -> str:
    """The label without what copying, a spreadsheet or pandas changes, such as 1.0 for 1."""
    label = " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", label)).split())
    return label.lower() if label.lower() in ("true", "false") else _WHOLE_NUMBER.sub(r"\1", label)


def merge_spellings(examples: list[Example], labels: Collection[str]) -> list[Example]:
    """Where `labels` spell one value in several ways, the shortest of them stands for all."""
    ranked = sorted(labels, key=lambda label: (-len(label), label.isprintable(), label))
    chosen = {plainest(label): label for label in ranked}
    if not (merged := {old: new for old in labels if (new := chosen[plainest(old)]) != old}):
        return examples

    def whole(example: Example) -> Example:
        if example.spans:
            spans = {replace(s, label=merged.get(s.label, s.label)) for s in example.spans}
            return replace(example, spans=tuple(sorted(spans)))
        own = tuple(sorted({merged.get(each, each) for each in example.labels}))
        return replace(example, label=own[0] if isinstance(example.label, str) else own)

    return [e if merged.keys().isdisjoint(e.labels) else whole(e) for e in examples]
