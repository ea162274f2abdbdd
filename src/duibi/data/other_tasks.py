"""Knows a file of entities or questions that was given without its `task`."""

import re
from itertools import chain

from duibi.data.columns import Sheet, looks_like_labels
from duibi.data.names import is_usual_name
from duibi.data.sampling import evenly
from duibi.errors import UserError

_NEEDED = {  # a name from each set
    "choose": ("options choices choice candidates 选项", "answer answers answerkey 答案 正确答案"),
    "qa": ("context context_text passage docid 文章 段落", "question 问题", "answer answers 答案"),
    "tag": ("tokens words", "ner_tags"),
}
_NO_CLASSES = {*" ".join(chain(*_NEEDED.values())).split(), "title", "answer_start"}
_TAG = re.compile(r"O|[BIMES]-\S+")
_SPANS = re.compile(r'\[\s*(\[\s*"?\d+"?,\s*"?\d+"?,\s*"[^\d"]|\{.*"start)')
_HOLDS = {"choose": "questions with options", "qa": "questions and answers", "tag": "entities"}


def refuse_other_task(sheet: Sheet) -> None:
    """Unless it also has a column of ordinary classes."""
    sample = [row.cells for row in evenly(sheet.records, 2000) if not row.is_blank]
    columns = [[cells[i].strip() for cells in sample] for i in range(sheet.width)]
    names = [str(sheet.name(i)).lower().partition(".")[0] for i in range(sheet.width)]
    spans = [i for i, cells in enumerate(columns) if _are_spans(cells)]
    task = next(
        (t for t, sets in _NEEDED.items() if all({*names} & {*s.split()} for s in sets)), None
    )
    has_classes = (
        is_usual_name("label", name) or looks_like_labels(cells)
        for i, (name, cells) in enumerate(zip(names, columns, strict=True))
        if i not in spans and name not in _NO_CLASSES
    )
    if _are_tags(columns[-1]) or ((task or spans) and not any(has_classes)):
        task = task or "tag"
        raise UserError(
            f"seems to hold {_HOLDS[task]}. Add task={task}; or to classify its rows, "
            "name the column of classes with data.label."
        )


def _are_spans(cells: list[str]) -> bool:
    return sum(map(bool, map(_SPANS.match, cells))) > len(cells) / 3


def _are_tags(cells: list[str]) -> bool:
    """Some entity goes on, and some token is in none."""
    places = {cell[0] for cell in cells} if all(map(_TAG.fullmatch, cells)) else set()
    return {"B", "O"} <= places and not places.isdisjoint("IE")
