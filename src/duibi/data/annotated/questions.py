"""A question's answers, with where in its passage they stand; or the texts to generate."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from duibi.data.annotated.entities import in_characters
from duibi.data.example import ANSWER, Example, Span
from duibi.data.formats.exports import ANNOTATION
from duibi.data.formats.table import RawRow, as_cell, as_list, structured
from duibi.data.inputs import Rows
from duibi.errors import UserError

type Answer = tuple[str, int | None]  # with its offset, if it has one

_BLANK = "the answer is blank, so the question counts as one that has none"
_MOVED = "an answer's offset is wrong, so the answer was looked for in its passage"
_ABSENT = "no answer stands in the passage, so the question is scored but not trained on"
_LISTS = ("answers", "outputs", "targets")
_PYTHON = re.compile(r"\s*(\[\{?'|\{'text|\[\]$)")
_AROUND = 40  # characters, in which the question's own tell two places of an answer apart


def read_questions(rows: Rows, records: Sequence[RawRow]) -> list[Example]:
    columns, examples, found = rows.columns, [], []
    for record in records:
        texts, answers = rows.texts(record), list(_answers(rows, record))
        found += [[answer in (text or "") for text in texts] for answer, _ in answers[:1]]
        spans = _span(rows, record, answers, rows.offsets == "utf16")
        examples.append(rows.example(record, answers=tuple(dict(answers)), spans=spans))
    in_text, in_pair = (sum(sides[side] for sides in found) for side in (0, 1))
    if in_pair > max(in_text, len(found) / 2):
        raise UserError(
            "has its answers in the second text. The passage comes first: give "
            f"data.text={columns.text_pair} data.text_pair={columns.text}."
        )
    if in_text < len(found) / 2:
        raise UserError(
            f"has {len(found):,} answers in column {columns.label}, and only {in_text:,} stand in "
            "their passages. task=qa copies an answer from its passage; check data.text and "
            "data.label. For answers in other words, give task=generate."
        )
    return examples


def read_outputs(rows: Rows, records: Sequence[RawRow]) -> list[Example]:
    return [rows.example(record, outputs=outputs_of(rows, record)) for record in records]


def outputs_of(rows: Rows, record: RawRow) -> tuple[str, ...]:
    """The texts to generate for a row. Of a list, each one is right."""
    value = record.value(index := rows.found["label"][0])
    # A cell has no type, so there it takes Python's quotes or a plural name to make a list.
    is_plural = rows.sheet.own_names[index] in _LISTS or ANNOTATION in rows.places
    is_spelt = not record.values and (is_plural or _PYTHON.match(value))
    value, text = structured(value) if is_spelt else value, record.exact(index).strip()
    if isinstance(value, list | dict) and all(map(_is_answer, as_list(value))):
        return tuple(dict(_answers(rows, record)))
    return (text,) if text else ()


def _is_answer(value: object) -> bool:
    """Whether it is a text, or an object that holds one. Any other is itself to be written."""
    return "text" in value if isinstance(value, dict) else not isinstance(value, list)


def _answers(rows: Rows, record: RawRow) -> Iterator[Answer]:
    if str(rows.field(record, "is_impossible")).lower() in ("true", "1"):
        return
    [value], starts = rows.labels(record), rows.field(record, "answer_start")
    if isinstance(value, dict) and isinstance(texts := structured(value.get("text")), list):
        starts, value = structured(value.get("answer_start")), texts
    if starts is None and isinstance(spans := rows.field(record, "spans"), list):
        starts = [span.get("start") for span in spans if isinstance(span, dict)]
    for answer, start in zip_longest(as_list(value), as_list(starts)):
        if isinstance(answer, dict):
            span = answer.get("span") or [None]
            start = answer.get("answer_start", answer.get("start", span[0]))
            answer = answer.get("text")
        text, offset = as_cell(answer, record.line), as_cell(start, record.line).removesuffix(".0")
        if text.strip():
            indent = len(text) - len(text.lstrip())
            yield text.strip(), int(offset) + indent if offset.isdecimal() else None
        elif not isinstance(value, list) and rows.layout.needs_question:
            rows.flaws[_BLANK].append(record.line)


def _span(rows: Rows, record: RawRow, answers: list[Answer], is_utf16: bool) -> tuple[Span, ...]:
    """Where the first answer that can be found stands in the passage."""
    passage, question = rows.texts(record)
    for text, given in answers:
        if given and (is_utf16 or not passage.startswith(text, given)):
            given = int(in_characters(passage, given))
        if (start := _place(passage, set(question or ""), text, given)) is not None:
            if given not in (None, start):
                rows.flaws[_MOVED].append(record.line)
            return (Span.of(passage, start, start + len(text), ANSWER),)
    if answers:
        rows.flaws[_ABSENT].append(record.line)
    return ()


def _place(passage: str, asked: set[str], answer: str, given: int | None) -> int | None:
    if given is not None and passage.startswith(answer, given):
        return given
    flags = re.NOFLAG if answer in passage else re.IGNORECASE
    places = [found.start() for found in re.finditer(re.escape(answer), passage, flags)]
    if given is not None:
        return min(places, key=lambda place: abs(place - given), default=None)

    def likeness(place: int) -> int:
        return len(asked & set(passage[max(place - _AROUND, 0) : place + len(answer) + _AROUND]))

    return max(places, key=likeness, default=None)
