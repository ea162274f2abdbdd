"""Rows that other tools nest: Label Studio's tasks, chats, and a passage's questions."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from duibi.data.formats.table import RawRow, as_cell, as_list, structured

type Row = dict[Any, Any]

CHATS = ("messages", "conversations")
ANNOTATION = "annotation_id"  # blank on a Label Studio task that nobody has labelled
_NESTS = ("data", "paragraphs", "qas", "questions")
_CONTROL = re.compile(r'\[?\{"(choices|taxonomy|rating|number|text)": ?[\[\d-]')
_SYSTEM = ("system", "developer")


def exported(row: Row) -> list[Row]:
    """The plain rows that a task or a chat stands for; none for any other row."""
    annotations = row.get("annotations", row.get("completions"))
    if isinstance(row.get("data"), dict) and _are_objects(annotations):
        return list(_of_task(row, annotations))
    for key in CHATS:
        if key in row and _are_objects(row[key]) and (chat := _of_chat(row[key])):
            return [{name: row[name] for name in row if name != key} | chat]
    if "instruction" in row and isinstance(row.get("history"), list):  # questions and answers
        return [row | {"history": _joined(row["history"])}]
    return []


def questions(row: Row) -> list[Row]:
    """Each with the fields of all that it lies in; or the row itself, if it holds none."""
    for key in (key for key in _NESTS if key in row and _are_objects(row[key])):
        outer = {name: value for name, value in row.items() if name != key}
        return [each for inner in row[key] for each in questions(outer | inner)]
    return [row]


def is_control(value: Any) -> bool:
    """Whether it is what Label Studio stores of a choice, a rating or a typed answer."""
    return isinstance(value, dict) and len(value) == 1 and bool(_CONTROL.match(as_cell(value, 0)))


def read_controls(records: Iterable[RawRow]) -> set[int]:
    """Puts in each control's place its answer, or a list of several. Returns their columns."""
    found = set()
    for line, cells, values, _ in records:
        for index in (i for i, cell in enumerate(cells) if _CONTROL.match(cell)):
            items = as_list(structured(cells[index]))
            if all(map(is_control, items)):
                answers = [_joined(each, "/") for item in items for each in as_list(*item.values())]
                answer: Any = answers[0] if len(answers) == 1 else answers
                (values or cells)[index], cells[index] = answer, as_cell(answer, line)
                found.add(index)
    return found


def _of_task(task: Row, annotations: Any) -> Iterator[Row]:
    """A row for each annotation, with a column for each control, as in its JSON-MIN export."""
    shared = {"id": task.get("id"), "data": task["data"]}
    made = [each for each in annotations if not (each.get("was_cancelled") or each.get("skipped"))]
    for each in sorted(made, key=lambda each: str(each.get("created_at")), reverse=True):
        results = defaultdict(list)
        for result in each["result"] if _are_objects(each.get("result")) else ():
            name = str(result.get("from_name") or result.get("type"))
            results[name].append(result.get("value", result))
        yield shared | results | {ANNOTATION: each.get("id", 0)}
    if not made:
        yield shared | {ANNOTATION: None}


def _of_chat(turns: list[Row]) -> Row:
    """A chat in OpenAI's or ShareGPT's layout, under Alpaca's names. Empty if no user speaks."""
    pairs = ((t.get("role", t.get("from")), t.get("content", t.get("value"))) for t in turns)
    said = [(who, _joined(what)) for who, what in pairs]
    if not any(who in ("user", "human") for who, _ in said):
        return {}
    output = {"output": said.pop()[1]} if said[-1][0] in ("assistant", "gpt") else {}
    *history, last = (text for who, text in said if who not in _SYSTEM)
    system = [text for who, text in said if who in _SYSTEM]
    return {"system": _joined(system), "history": _joined(history), "instruction": last} | output


def _joined(value: Any, between: str = "\n") -> str:
    if isinstance(value, list):
        return between.join(filter(None, (_joined(each, between) for each in value)))
    value = value.get("text") if isinstance(value, dict) else value  # a part of a message
    return "" if value is None else str(value)


def _are_objects(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, dict) for each in value)
