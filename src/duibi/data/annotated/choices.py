"""Which option is the right one: a file names it by its text, its letter or its number."""

from collections.abc import Callable, Sequence

from duibi.data.example import Example
from duibi.data.formats import RawRow
from duibi.data.formats.table import as_cell, as_list
from duibi.data.inputs import Rows
from duibi.errors import UserError
from duibi.wording import shorten

_WAYS: dict[str, Callable[[str, Sequence[str]], int]] = {
    "text": lambda answer, options: options.index(answer) if answer in options else -1,
    "letter": lambda answer, _: ord(answer.upper()[0]) - ord("A") if len(answer) == 1 else -1,
    "from 0": lambda answer, _: int(answer) if answer.isdecimal() and len(answer) < 9 else -1,
    "from 1": lambda answer, _: int(answer) - 1 if answer.isdecimal() and len(answer) < 9 else -1,
}


def read_choices(rows: Rows, records: Sequence[RawRow]) -> list[Example]:
    options = list(map(rows.options, records))
    for record, own in zip(records, options, strict=True):
        if sum(map(bool, own)) < 2:
            raise UserError(f"has fewer than two options on line {record.line}. See data.options.")
    lists = ((as_list(rows.labels(record)[0]), record.line) for record in records)
    answers = [as_cell(own[0] if len(own) == 1 else own, line).strip() for own, line in lists]
    given = list(zip(answers, options, strict=True))
    places = {name: [way(*each) for each in given] for name, way in _WAYS.items()}
    allowed = [{place for place, option in enumerate(own) if option} for own in options]
    misses = {way: [n for n, p in enumerate(places[way]) if p not in allowed[n]] for way in _WAYS}
    way = min(misses, key=lambda name: len(misses[name]))
    for number in misses[way]:
        raise UserError(
            f"has the answer {shorten(answers[number], 40)!r} on line {records[number].line}, "
            "which is none of its options. Give the option's text, letter or number."
        )
    if way == "from 0" and not misses["from 1"]:
        raise UserError(
            "numbers its answers, and they could count from 0 or from 1. Give them as letters."
        )
    numbered = [places[name] for name in ("from 0", "from 1") if not misses[name]]
    are_texts = rows.columns.label == "answers"
    if way == "text" and numbered and places[way] not in numbered and not are_texts:
        raise UserError(
            "has answers that could be an option's text or its place. "
            "If they are texts, name their column answers; otherwise give them as letters."
        )
    chosen = zip(records, options, places[way], strict=True)
    return [rows.example(record, answers=(own[place],)) for record, own, place in chosen]
