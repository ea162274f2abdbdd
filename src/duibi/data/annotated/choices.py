"""Which option is the right one: a file names it by its text, its letter or its number."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from duibi.data.annotated.fields import Fields, Flaws, Item, structured
from duibi.data.columns import Column
from duibi.data.example import Example
from duibi.data.formats.table import as_cell
from duibi.errors import UserError
from duibi.wording import shorten

_WAYS: dict[str, Callable[[str, Sequence[str]], int]] = {
    "text": lambda answer, options: options.index(answer) if answer in options else -1,
    "letter": lambda answer, _: ord(answer.upper()[0]) - ord("A") if len(answer) == 1 else -1,
    "from 0": lambda answer, _: int(answer) if answer.isdecimal() and len(answer) < 9 else -1,
    "from 1": lambda answer, _: int(answer) - 1 if answer.isdecimal() and len(answer) < 9 else -1,
}


def read_choices(
    rows: Sequence[tuple[Item, Example]], fields: Fields, flaws: Flaws
) -> list[Example]:
    for item, example in rows:
        if len(example.options or ()) < 2:
            raise UserError(f"has fewer than two options on line {item.line}. See data.options.")
    answers = [_answer(item, fields.found["label"]) for item, _ in rows]
    options = [fields.all_options(item) for item, _ in rows]
    given = list(zip(answers, options, strict=True))
    places = {name: [way(*each) for each in given] for name, way in _WAYS.items()}
    misses = {
        name: [
            n
            for n, place in enumerate(found)
            if not (0 <= place < len(options[n]) and options[n][place])
        ]
        for name, found in places.items()
    }
    way = min(misses, key=lambda name: len(misses[name]))
    for number in misses[way]:
        raise UserError(
            f"has the answer {shorten(answers[number], 40)!r} on line {rows[number][0].line}, "
            "which is none of its options. Give the option's text, letter or number."
        )
    if way == "from 0" and not misses["from 1"]:
        raise UserError(
            "numbers its answers, and they could count from 0 or from 1. Give them as letters."
        )
    numbered = [places[name] for name in ("from 0", "from 1") if not misses[name]]
    if way == "text" and numbered and places[way] not in numbered and fields.label != "answers":
        raise UserError(
            "has answers that could be an option's text or its place. "
            "If they are texts, name their column answers; otherwise give them as letters."
        )
    return [
        replace(example, answers=(own[place],))
        for (_, example), own, place in zip(rows, options, places[way], strict=True)
    ]


def _answer(item: Item, field: Column) -> str:
    value = structured(item.values.get(field))
    return as_cell(
        value[0] if isinstance(value, list) and len(value) == 1 else value, item.line
    ).strip()
