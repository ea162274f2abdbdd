"""A row's entities: by offsets, by tags, by their texts, or marked within the text."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from duibi.data.cells import MARKUP
from duibi.data.example import Example, Span
from duibi.data.formats import RawRow
from duibi.data.formats.table import as_cell, as_list
from duibi.data.inputs import TOKENS, Rows
from duibi.data.labels import visible
from duibi.data.tags import BETWEEN, TAG, joined
from duibi.errors import UserError
from duibi.wording import shorten

WORD = "word"  # the label where tags mark boundaries alone
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")  # in UTF-16 each of these is two units
_PLACES = dict(zip("BIMESLUW", "BIIESESS", strict=True))
_CLOSING = re.compile(r"""(^|[\x02 "'])[ELe]([-_\x02 "']|$)""")  # a tag of BIOES, BMES or BILOU
_ILL_FORMED = "a tag sequence is ill-formed, and its entity is taken as far as it goes"
_OVERLAP = "entities overlap; all are scored, and only task.head=span trains on all"
_MOVED = "an entity's offsets miss its text, and were moved to the nearest place of that"
_INCLUSIVE = "end_idx is read as exclusive; if it is inclusive, give each entity's text too"
_ABSENT = "an entity has no offsets and is not in its text, so it is left out"
_REPEATED = "an entity has no offsets and is in its text more than once, so the first is taken"
_KEYS = (
    ("start", "start_offset", "start_idx", "start_pos", "begin"),
    ("end", "end_offset", "end_idx", "end_pos"),
    ("label", "type", "labels", "entity_type", "category"),
    ("text", "entity", "word", "mention", "name"),
)

type Marked = tuple[str, list[Given]]  # a text and its entities


class Given(NamedTuple):
    """An entity as its file has it: with offsets, with its text, or with both."""

    start: Any
    end: Any
    label: Any
    name: Any = None


def read_entities(rows: Rows, records: Sequence[RawRow]) -> list[Example]:
    has_ends = any(_CLOSING.search(rows.cell(record, "label")) for record in records)
    parsed, examples = [_parsed(rows, record, has_ends) for record in records], []
    is_utf16 = _is_utf16(parsed, records) if rows.offsets == "auto" else rows.offsets == "utf16"
    for record, (text, entities) in zip(records, parsed, strict=True):
        spans = set[Span]()
        for each in sorted(entities, key=lambda each: (each.start is None, -len(each.name or ""))):
            if each.start is None:
                spans.update(_by_text(rows, record.line, text, each, spans))
                continue
            readings = (_in_utf16(text, each), each) if is_utf16 else (each,)
            best = next((own for own in readings if _fits(text, own)), readings[0])
            spans.add(_span(rows, record.line, text, best))
        if any(earlier.end > later.start for earlier, later in pairwise(sorted(spans))):
            rows.flaws[_OVERLAP].append(record.line)
        examples.append(rows.example(record, text=text, spans=tuple(sorted(spans))))
    return examples


def in_characters(text: str, units: int) -> float:
    """An offset in UTF-16 units, as browsers count, in characters. Within one, it has a half."""
    place = float(units)
    for found in _ASTRAL.finditer(text):
        place -= min(max(place - found.start(), 0), 2) / 2
    return place


def _in_utf16(text: str, each: Given) -> Given:
    start, end = in_characters(text, each.start), in_characters(text, each.end)
    return each._replace(start=int(start), end=-1 if start % 1 or end % 1 else int(end))


def _fits(text: str, each: Given) -> bool:
    start, end, _, name = each
    return 0 <= end <= len(text) and (not name or name in (text[start:end], text[start : end + 1]))


def _is_utf16(parsed: Sequence[Marked], records: Sequence[RawRow]) -> bool:
    """Whether more entities fit so than by characters. If both fit all, it asks."""
    lead, doubtful = 0, []
    for (text, entities), record in zip(parsed, records, strict=True):
        for each in entities if _ASTRAL.search(text) else ():
            if each.start is not None and (other := _in_utf16(text, each)) != each:
                lead += _fits(text, other) - _fits(text, each)
                doubtful += [] if each.name else [record.line]
    if doubtful and not lead:
        raise UserError(
            f"has an emoji or a rare character before an entity on line {doubtful[0]}, where "
            "offsets may count it as one or as two. For a file from doccano or Label Studio give "
            "data.offsets=utf16; for offsets as in Python, data.offsets=characters."
        )
    return lead > 0


def _parsed(rows: Rows, record: RawRow, has_ends: bool) -> Marked:
    if rows.found["label"] == rows.found["text"]:
        return _unmarked(rows.text(record).strip())
    each = [_of_cell(rows, record, value or [], has_ends) for value in rows.labels(record)]
    return each[0][0], [entity for _, entities in each for entity in entities]


def _of_cell(rows: Rows, record: RawRow, value: Any, has_ends: bool) -> Marked:
    line = record.line
    if isinstance(value, str):
        value = value.split(BETWEEN if BETWEEN in value else None)
    if value and isinstance(value, list) and all(isinstance(tag, str | int) for tag in value):
        return _of_tags(rows, record, value, has_ends)
    try:
        found = [own for each in _spelt(value) for own in _checked(Given(*each), line)]
    except (TypeError, ValueError, AttributeError) as error:
        raise UserError(
            f"has entities that cannot be read on line {line}: {shorten(str(value), 80)}. "
            'Write each as [start, end, label] or {"start": 0, "end": 2, "label": "LOC"}.'
        ) from error
    if "end_idx" in rows.cell(record, "label") and not all(each.name for each in found):
        rows.flaws[_INCLUSIVE].append(line)
    return rows.text(record), found


def _spelt(value: Any) -> Iterator[Sequence[Any]]:
    for label, names in value.items() if isinstance(value, dict) else ():
        for name in as_list(names) if not isinstance(names, dict) else ():  # slots
            if name not in (None, ""):
                yield None, None, label, name
        for name, places in names.items() if isinstance(names, dict) else ():  # CLUENER's
            yield from ((start, int(last) + 1, label, name) for start, last in places or ())
    for own in () if isinstance(value, dict) else value:
        keyed = (next((own[key] for key in keys if key in own), None) for keys in _KEYS)
        yield list(keyed) if isinstance(own, dict) else own


def _checked(each: Given, line: int) -> list[Given]:
    """One for each of its labels."""
    labels = [visible(as_cell(label, line)) for label in as_list(each.label)]
    name = as_cell(each.name, line) if isinstance(each.name, int | float) else each.name
    if not (labels and all(labels) and isinstance(name, str | None)):
        raise ValueError(labels)
    # pandas writes 3.0 in a column that has a gap.
    offsets = (int(str(offset).removesuffix(".0")) for offset in each[:2])
    start, end = (None, None) if each.start is None and name else offsets
    return [Given(start, end, label, name) for label in labels]


def _unmarked(marked: str) -> Marked:
    text, found, at = "", [], 0
    for mark in MARKUP.finditer(marked):
        text, at = text + marked[at : mark.start()] + mark["name"], mark.end()
        found.append(Given(len(text) - len(mark["name"]), len(text), mark["label"], mark["name"]))
    return text + marked[at:], found


def _of_tags(rows: Rows, record: RawRow, tags: list[Any], has_ends: bool) -> Marked:
    """The text and entities of a row that has a tag for each token, word or character."""
    text, found, is_open = record.exact(rows.found["text"][0]), list[Given](), False
    lists = [rows.pieces(record), *(rows.field(record, name) for name in TOKENS)]
    readings = (each for each in [*lists, text.split(), list(text)] if isinstance(each, list))
    if (tokens := next((each for each in readings if len(each) == len(tags)), None)) is None:
        raise UserError(f"has {len(tags)} tags on line {record.line}, and not as many tokens.")
    text, starts = joined(tokens := [as_cell(token, record.line) for token in tokens])
    for number, tag in enumerate([*tags, "O"]):
        line = record.line + min(number, len(tags) - 1) * rows.sheet.table.is_tall
        if not (parts := TAG.fullmatch(str(tag).strip())):
            raise UserError(
                f"has the tag {str(tag)[:40]!r} on line {line}, which cannot be read. "
                "Write O, or one of B, I, M, E and S with the type, as in B-LOC."
            )
        place = _PLACES.get((parts[1] or parts[3] or "O").upper(), "O")
        label = WORD if place == "O" else visible(parts[2] or parts[4] or WORD)
        goes_on = is_open and place in "IE" and label == found[-1].label
        is_broken = not goes_on and (place in "IE" or (is_open and has_ends))
        if is_broken and line not in rows.flaws[_ILL_FORMED][-1:]:
            rows.flaws[_ILL_FORMED].append(line)
        if place != "O":
            start = found.pop().start if goes_on else starts[number]
            end = starts[number] + len(tokens[number])
            found.append(Given(start, end, label, text[start:end]))
        is_open = place in "BI"
    return text, found


def _by_text(rows: Rows, line: int, text: str, each: Given, taken: set[Span]) -> list[Span]:
    """The span of an entity without offsets: its first place outside the longer entities."""
    places = re.finditer(re.escape(each.name.strip() or each.name), text)
    found = [Span.of(text, *place.span(), each.label) for place in places]
    free = [a for a in found if not any(a.start < b.end and b.start < a.end for b in taken)]
    if len(free or found) != 1:
        rows.flaws[_REPEATED if found else _ABSENT].append(line)
    return (free or found)[:1]


def _span(rows: Rows, line: int, text: str, each: Given) -> Span:
    start, end, label, name = each
    if name and name not in text:
        raise UserError(f"has the entity {name[:40]!r} on line {line}, which is not in its text.")
    if name and not _fits(text, each):
        places = (found.start() for found in re.finditer(f"(?={re.escape(name)})", text))
        start = min(places, key=lambda place: abs(place - each.start))
        rows.flaws[_MOVED].append(line)
    if not 0 <= start < (end := start + len(name) if name else end) <= len(text):
        raise UserError(
            f"has an entity from {start} to {end} on line {line}, outside its text of "
            f"{len(text)} characters. Offsets count from 0, and the end is exclusive."
        )
    start = text.index(bare := text[start:end].strip() or text[start:end], start)
    return Span(start, start + len(bare), label, bare)  # a drag often takes in a space
