"""From label cells to labels: one for each row, or several."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, Self

from duibi.data.example import Example, Label

_SEPARATORS = (",，", ";；", "|", "、")
_DOUBTFUL_SEPARATORS = ("/", " ", "+", "#")  # as often within one label: 体育/足球, very good
_FASTTEXT = "__label__"
_ITEM = r"""'[^']*'|"[^"]*"|-?\d+(?:\.\d*)?"""
_PYTHON_LIST = re.compile(rf"[\[({{]\s*(?:(?:{_ITEM})(?:\s*,\s*|\s+|(?=[\])}}])))*+[\])}}]")
_WHOLE_NUMBER = re.compile(r"^(-?\d+)\.0+$")


@dataclass(frozen=True)
class LabelForm:
    """How the training file spells its labels. The other splits are read the same way."""

    is_multi: bool = False
    has_lists: bool = False
    is_hot: bool = False  # lists of 0 and 1, in which a label is a place
    separators: Sequence[str] = ()
    is_fasttext: bool = False

    @classmethod
    def of(
        cls, cells: Collection[str], multi: bool | Literal["auto"] | None, separator: str | None
    ) -> Self:
        """`cells` are the distinct ones."""
        if separator:
            return cls(is_multi=True, separators=[separator])
        if not multi:
            return cls()
        if all(cell.startswith(_FASTTEXT) for cell in cells):
            has_several = any(cell.count(_FASTTEXT) > 1 for cell in cells)
            return cls(has_several or multi is True, is_fasttext=True)
        lists = [items for cell in cells if (items := _as_list(cell)) is not None]
        # Without a comma or a quote in any of them, [正面] and [负面] are just labels.
        is_spelt = any(re.search("[,，'\"]", cell) for cell in cells) or multi is True
        if lists and is_spelt and (2 * len(lists) > len(cells) or multi is True):
            values = {plainest(item) for items in lists for item in items}
            sizes = {len(items) for items in lists}
            form = cls(True, True, values == {"0", "1"} and len(sizes) == 1 and sizes != {1})
            is_single = multi == "auto" and all(len(form.read(cell)) == 1 for cell in cells)
            return replace(form, is_multi=not is_single)
        forms = (
            cls(is_multi=True, separators=list(each))
            for each in _SEPARATORS + _DOUBTFUL_SEPARATORS * (multi is True)
        )
        found = next((form for form in forms if form._fits(cells, is_sure=multi is True)), None)
        return found or cls(is_multi=multi is True)

    def read(self, cell: str) -> Label:
        items = _as_list(cell) if self.has_lists or self.is_multi else None
        if self.is_fasttext:
            items = cell.split(_FASTTEXT)
        elif items is None:
            items = self._parts(cell)
        elif self.is_hot:
            items = [str(place) for place, item in enumerate(items) if item.startswith("1")]
        labels = tuple(sorted({item.strip() for item in items} - {""}))
        return labels if self.is_multi else " + ".join(labels)

    def _parts(self, cell: str) -> list[str]:
        parts = [cell]
        for separator in self.separators:
            parts = [part for whole in parts for part in whole.split(separator)]
        return parts

    def _fits(self, cells: Collection[str], is_sure: bool) -> bool:
        """Parts of a cell are labels if they also stand alone or, when asked for, just recur."""
        split = [parts for cell in cells if len(parts := self.read(cell)) > 1]
        if is_sure:
            uses = Counter(part for cell in cells for part in self.read(cell))
            return bool(split) and 2 * sum(uses[p] > 1 for ps in split for p in ps) > sum(
                map(len, split)
            )
        alone = sum(all(part in cells for part in parts) for parts in split)
        return alone >= max(2, 0.6 * len(split))


def doubtful_separator(labels: Collection[str]) -> str | None:
    """One between parts that are also labels of their own."""
    forms = ((each, LabelForm(is_multi=True, separators=[each])) for each in _DOUBTFUL_SEPARATORS)
    return next((each for each, form in forms if form._fits(labels, is_sure=False)), None)


def _as_list(cell: str) -> list[str] | None:
    """From JSON, or as Python, NumPy and PostgreSQL print a list."""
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


def plainest(label: str) -> str:
    """Without what a spreadsheet or pandas changes: 1.0 for 1, TRUE for true."""
    return label.lower() if label.lower() in ("true", "false") else _WHOLE_NUMBER.sub(r"\1", label)


def merge_spellings(examples: list[Example], labels: Collection[str]) -> list[Example]:
    """Where `labels` spell one value in several ways, the shortest of them stands for all."""
    chosen = {plainest(label): label for label in sorted(labels, key=lambda x: (-len(x), x))}
    if not (merged := {old: new for old in labels if (new := chosen[plainest(old)]) != old}):
        return examples

    def whole(label: Label | None) -> Label | None:
        if isinstance(label, tuple):
            return tuple(sorted({merged.get(each, each) for each in label}))
        return label and merged.get(label, label)

    return [replace(example, label=whole(example.label)) for example in examples]
