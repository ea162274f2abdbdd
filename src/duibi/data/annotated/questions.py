"""A question's answers, and where in its passage they stand."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from duibi.data.annotated.fields import Fields, Flaws, Item, structured
from duibi.data.columns import Column
from duibi.data.example import ANSWER, Example, Span
from duibi.data.formats.table import as_cell
from duibi.errors import UserError

_BLANK = "the answer is blank, so the question counts as one that has none"
_MOVED = "an answer's offset is wrong, so the answer was looked for in its passage"
_ABSENT = "no answer stands in the passage, so the question is scored but not trained on"
_AROUND = 40  # characters, in which the question's own tell two places of an answer apart


def read_questions(
    rows: Sequence[tuple[Item, Example]], fields: Fields, flaws: Flaws
) -> list[Example]:
    field = fields.found["label"]
    given = [list(answers_of(item, field, flaws)) for item, _ in rows]
    examples = [example for _, example in rows]
    pairs = [(e, answers[0][0]) for e, answers in zip(examples, given, strict=True) if answers]
    in_text, in_pair = (sum(answer in e.texts[side] for e, answer in pairs) for side in (0, 1))
    if in_pair > max(in_text, len(pairs) / 2):
        raise UserError(
            "has its answers in the second text. The passage comes first: give "
            f"data.text={fields.found['text_pair']} data.text_pair={fields.columns.text}."
        )
    if in_text < len(pairs) / 2:
        raise UserError(
            f"has {len(pairs):,} answers in column {field}, and only {in_text:,} stand in their "
            "passages. task=qa copies an answer from its passage; check data.text and data.label. "
            "For answers in other words, give task=generate."
        )
    return [_answered(*each, flaws) for each in zip(examples, given, strict=True)]


def answers_of(item: Item, field: Column, flaws: Flaws) -> Iterator[tuple[str, int | None]]:
    """Each with its offset, if it has one."""
    values = item.values
    if str(values.get("is_impossible")).lower() in ("true", "1"):
        return
    value, starts = structured(values.get(field)), structured(values.get("answer_start"))
    if isinstance(value, dict) and isinstance(texts := structured(value.get("text")), list):
        starts, value = structured(value.get("answer_start")), texts
    if starts is None and isinstance(spans := values.get("spans"), list):
        starts = [span.get("start") for span in spans if isinstance(span, dict)]
    for answer, start in zip_longest(*(x if isinstance(x, list) else [x] for x in (value, starts))):
        if isinstance(answer, dict):
            start = answer.get(
                "answer_start", answer.get("start", (answer.get("span") or [None])[0])
            )
            answer = answer.get("text")
        text, offset = as_cell(answer, item.line), as_cell(start, item.line).removesuffix(".0")
        if text.strip():
            indent = len(text) - len(text.lstrip())
            yield text.strip(), int(offset) + indent if offset.isdecimal() else None
        elif not isinstance(value, list):
            flaws[_BLANK].append(item.line)


def _answered(example: Example, answers: list[tuple[str, int | None]], flaws: Flaws) -> Example:
    """Its span is that of the first answer that can be found."""
    answered = replace(example, answers=tuple(dict.fromkeys(text for text, _ in answers)), spans=())
    for text, given in answers:
        if (start := _place(example, text, given)) is not None:
            if given not in (None, start):
                flaws[_MOVED].append(example.line or 0)
            return replace(
                answered, spans=(Span.of(example.text, start, start + len(text), ANSWER),)
            )
    if answers:
        flaws[_ABSENT].append(example.line or 0)
    return answered


def _place(example: Example, answer: str, given: int | None) -> int | None:
    passage, asked = example.text, set(example.text_pair or "")
    if given is not None and passage.startswith(answer, given):
        return given
    flags = re.NOFLAG if answer in passage else re.IGNORECASE
    places = [found.start() for found in re.finditer(re.escape(answer), passage, flags)]
    if given is not None:
        return min(places, key=lambda place: abs(place - given), default=None)

    def likeness(place: int) -> int:
        return len(asked & set(passage[max(place - _AROUND, 0) : place + len(answer) + _AROUND]))

    return max(places, key=likeness, default=None)
