"""Knows a file of entities or questions that was given without its `task`."""

import re

from duibi.data.columns import Sheet
from duibi.data.names import is_usual_name
from duibi.data.sampling import evenly
from duibi.errors import UserError

_NEEDED = {  # a name from each set
    "choose": ("options choices choice candidates 选项", "answer answers answerkey 答案 正确答案"),
    "qa": ("context context_text passage docid 文章 段落", "question 问题", "answer answers 答案"),
    "tag": ("spans entities entity_list ner_tags",),
}
_TAG = re.compile(r"O|[BIMES]-\S+")
_SPANS = re.compile(r'\[\s*(\[\s*"?\d+"?,\s*"?\d+"?,\s*"[^\d"]|\{.*"start)')
_HOLDS = {"choose": "questions with options", "qa": "questions and answers", "tag": "entities"}


def refuse_other_task(sheet: Sheet) -> None:
    if task := _by_names(sheet) or _by_cells(sheet):
        raise UserError(
            f"seems to hold {_HOLDS[task]}. Add task={task}; or to classify its rows, "
            "name the column of classes with data.label."
        )


def _by_names(sheet: Sheet) -> str | None:
    names = {name.lower().partition(".")[0] for name in sheet.names or ()}
    if any(is_usual_name("label", name) for name in names):
        return None
    fitting = (task for task, sets in _NEEDED.items() if all(names & {*s.split()} for s in sets))
    return next(fitting, None)


def _by_cells(sheet: Sheet) -> str | None:
    """In the last column: a tag for each token, or lists of offsets."""
    cells = [row.cells[-1].strip() for row in evenly(sheet.records, 2000) if not row.is_blank]
    places = {cell[0] for cell in cells if _TAG.fullmatch(cell)}
    are_tags = all(map(_TAG.fullmatch, cells)) and "B" in places and places & {"I", "E"}
    return "tag" if are_tags or sum(map(bool, map(_SPANS.match, cells))) > len(cells) / 2 else None
