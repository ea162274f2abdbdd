"""Recognises a file of entities or questions that was given without its `task`."""

from duibi.data.cells import MARKUP, are_labels, are_spans
from duibi.data.layouts import CLASSES
from duibi.data.names import is_bookkeeping
from duibi.data.sheet import Sheet
from duibi.data.tags import TAG
from duibi.errors import UserError

_NEEDED = {  # a name from each set
    "choose": ("options choices choice candidates 选项", "answer answers answerkey 答案 正确答案"),
    "qa": ("context context_text passage docid 文章 段落", "question 问题", "answer answers 答案"),
    "tag": ("tokens words", "ner_tags"),
}
_NO_CLASSES = {*" ".join(map(" ".join, _NEEDED.values())).split(), "title", "answer_start"}
_HOLDS = {"choose": "questions with options", "qa": "questions and answers", "tag": "entities"}


def refuse_other_task(sheet: Sheet) -> None:
    """Raises for such a file, unless it also has a column of ordinary classes."""
    columns = list(map(sheet.sample, range(sheet.width)))
    given = sheet.names or [""] * sheet.width
    names = [name.removeprefix("data.").partition(".")[0].lower() for name in given]
    spans = [i for i, cells in enumerate(columns) if are_spans(cells)]
    has_markup = sheet.width == 1 and any(map(MARKUP.search, columns[0]))
    task = next((t for t in _NEEDED if all({*names} & {*s.split()} for s in _NEEDED[t])), None)
    may_guess = not any(CLASSES.is_usual_name("label", names[index]) for index in spans)
    has_classes = sheet.width > 1 and any(
        CLASSES.is_usual_name("label", name) or (may_guess and are_labels(cells))
        for i, (name, cells) in enumerate(zip(names, columns, strict=True))
        if i not in spans and name not in _NO_CLASSES and not is_bookkeeping(name)
    )
    # A tag on each row: some entity goes on, and some token is in none.
    places = ({cell[0] for cell in own} for own in columns if all(map(TAG.fullmatch, own)))
    has_tags = any({"B", "O"} <= own and not own.isdisjoint("IE") for own in places)
    if has_tags or ((task or spans or has_markup) and not has_classes):
        task = task or "tag"
        raise UserError(
            f"seems to hold {_HOLDS[task]}. Add task={task}; or to classify its rows, "
            "name the column of classes with data.label."
        )
