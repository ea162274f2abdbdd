"""An item's entities, in the shapes that CLUENER, doccano and others give them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from duibi.data.annotated import tags
from duibi.data.annotated.fields import Fields, Flaws, Item, structured
from duibi.data.example import Example, Span
from duibi.data.formats.table import as_cell
from duibi.errors import UserError
from duibi.wording import shorten

_OVERLAP = "entities overlap; all are scored, and only task.head=span trains on all"
_MOVED = "an entity's offsets miss its text, and were moved to the nearest place of that"
_INCLUSIVE = "end_idx is read as exclusive; if it is inclusive, give each entity's text too"
_KEYS = (
    ("start", "start_offset", "start_idx", "start_pos", "begin"),
    ("end", "end_offset", "end_idx", "end_pos"),
    ("label", "type", "labels", "entity_type", "category"),
    ("text", "entity", "word", "mention", "name"),
)


def read_entities(
    rows: Sequence[tuple[Item, Example]], fields: Fields, flaws: Flaws
) -> list[Example]:
    values = [structured(item.values.get(fields.found["label"]) or []) for item, _ in rows]
    values = [_items(value) if isinstance(value, str) else value for value in values]
    has_ends = tags.marks_ends(tag for value in values if _is_tags(value) for tag in value)
    examples = []
    for (item, example), value in zip(rows, values, strict=True):
        if _is_tags(value):
            example, given = _of_tags(fields.tokens(item), example, value, has_ends, flaws)
        else:
            given = _given(value, flaws[_INCLUSIVE], item.line)
        try:
            spans = sorted({_span(example, flaws, *each) for each in given})
        except (TypeError, ValueError, AttributeError) as error:
            raise UserError(
                f"has entities that cannot be read on line {item.line}: {shorten(str(value), 80)}. "
                'Write each as [start, end, label] or {"start": 0, "end": 2, "label": "LOC"}.'
            ) from error
        if any(earlier.end > later.start for earlier, later in pairwise(spans)):
            flaws[_OVERLAP].append(item.line)
        examples.append(replace(example, spans=tuple(spans)))
    return examples


def _is_tags(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(x, str | int) for x in value)


def _items(cell: str) -> list[str]:
    return cell.split("\x02") if "\x02" in cell else cell.split()  # the first is PaddleNLP's way


def _of_tags(
    listed: list[Any], example: Example, given: list[Any], has_ends: bool, flaws: Flaws
) -> tuple[Example, Iterator[Sequence[Any]]]:
    """The tags are of the listed tokens, of the words of the text, or of its characters."""
    line, readings = example.line or 0, [listed, _items(example.text), list(example.text)]
    if (tokens := next((each for each in readings if len(each) == len(given)), None)) is None:
        raise UserError(f"has {len(given)} tags on line {line}, and not as many tokens.")
    text, spans = tags.spanned(
        [as_cell(t, line) for t in tokens],
        tags.entities(given, [line] * len(given), has_ends, flaws),
    )
    return replace(example, text=text), iter(spans)


def _given(value: Any, doubtful: list[int], line: int) -> Iterator[Sequence[Any]]:
    """Each entity's start, end, label and perhaps text."""
    if isinstance(value, dict):  # CLUENER's, whose ends are inclusive
        for label, names in value.items():
            for text, places in (names or {}).items():
                yield from ((start, _offset(end) + 1, label, text) for start, end in places or ())
        return
    for each in value:
        if isinstance(each, dict):
            if (
                "end_idx" in each
                and each.keys().isdisjoint(_KEYS[-1])
                and line not in doubtful[-1:]
            ):
                doubtful.append(line)
            each = [next((each[key] for key in keys if key in each), None) for keys in _KEYS]
        yield each


def _offset(value: Any) -> int:
    return int(str(value).removesuffix(".0"))  # as pandas writes a column that has a gap


def _span(
    example: Example, flaws: Flaws, start: Any, end: Any, label: Any, name: Any = None
) -> Span:
    text, line, start, end = example.text, example.line or 0, _offset(start), _offset(end)
    label = label[0] if isinstance(label, list) and label else label
    if not (label := as_cell(label, line).strip()):
        raise ValueError(label)
    if name and text[start : end + 1] == name:  # the end was inclusive
        end = start + len(name)
    if not 0 <= start < end <= len(text):
        raise UserError(
            f"has an entity from {start} to {end} on line {line}, outside its text of "
            f"{len(text)} characters. Offsets count characters from 0, and the end is exclusive."
        )
    if name and text[start:end] != name:
        places = [
            place
            for place in (text.rfind(name, 0, start + len(name)), text.find(name, start))
            if place >= 0
        ]
        if not places:
            raise UserError(
                f"has the entity {shorten(name, 40)!r} on line {line}, which is not in its text."
            )
        start = min(places, key=lambda place: abs(place - start))
        end = start + len(name)
        flaws[_MOVED].append(line)
    start = text.index(bare := text[start:end].strip() or text[start:end], start)
    return Span(start, start + len(bare), label, bare)  # a drag often takes in a space
