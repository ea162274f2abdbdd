"""JSON Lines, JSON arrays, and the wrappings that pandas and databases put around them."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, count, islice
from typing import IO, Any

from duibi.data import limits
from duibi.data.columns import Expected
from duibi.data.formats.exports import exported, is_control, questions
from duibi.data.formats.source import InputFile
from duibi.data.formats.table import Number, RawRow, Table, as_list
from duibi.errors import UserError

type Rows = Callable[[], Iterator[tuple[int, Any]]]  # each call starts again from the top

_DECODER = json.JSONDecoder(parse_float=Number, parse_constant=lambda _: None, strict=False)
# Between values there may be comments, or the fence that a chat model puts around its answer.
_GAP = re.compile(r"(?:[\s,\0\ufeff]+|(?:```|//|#).*\n|```)*")
_OPENING = re.compile(r'\{\s*["}]|\[\s*(\{\s*"|\[\s*["\[\d-]|"|\]$)')
_ARRAY_OF_ROWS = re.compile(r"\[\s*[{\[]")
_CHARACTERS_AT_ONCE = 2**20


def is_json(opening: str) -> bool:
    lines = opening[_after_gap(opening, 0) :].strip().split("\n")[:20]
    with suppress(ValueError, RecursionError):  # a list may just open a line of text or of cells
        rest = lines[0][_DECODER.raw_decode(lines[0])[1] :]
        if lines[0].startswith("[") and rest.strip()[:1] not in ("", "[", ","):
            return False
    objects = sum(line.lstrip().startswith('{"') for line in lines)
    return bool(_OPENING.match(" ".join(lines).replace("[[[", '[["'))) or objects > len(lines) / 2


def json_table(source: InputFile, opening: str, expected: Expected) -> Table:
    is_array = bool(_ARRAY_OF_ROWS.match(opening, _after_gap(opening, 0)))

    def values() -> Iterator[tuple[int, Any]]:
        with source.text() as text:
            yield from _values(text, is_array)

    first = list(islice(values(), 2))
    if is_array or len(first) > 1:
        return object_table(values, expected)
    rows = _unwrapped(first[0][1], expected)
    return object_table(lambda: enumerate(rows, 1), expected)


def _after_gap(text: str, at: int) -> int:
    return gap.end() if (gap := _GAP.match(text, at)) else at


def _values(text: IO[str], is_array: bool) -> Iterator[tuple[int, Any]]:
    """Each value with its line; or each element of the array with its number."""
    buffer, at, line, number, is_open = "", 0, 1, 0, False
    while True:
        start = _after_gap(buffer, at)
        line, at = line + buffer.count("\n", at, start), start
        if is_array and buffer[at : at + 1] == ("]" if is_open else "["):
            at, is_open = at + 1, not is_open
            continue
        try:
            value, end = _DECODER.raw_decode(buffer, at)
        except RecursionError as error:
            raise limits.too_deep(line) from error
        except json.JSONDecodeError as error:
            may_go_on = error.pos > len(buffer) - 12 or error.msg.startswith("Unterminated")
            if may_go_on and len(buffer) - at > limits.JSON_CHARACTERS:
                raise UserError(
                    f"has a JSON value of over {limits.JSON_CHARACTERS:,} characters, the limit, "
                    f"on line {line}. Save it as JSON Lines: one object on each line."
                ) from error
            if may_go_on and (more := text.read(max(_CHARACTERS_AT_ONCE, len(buffer) - at))):
                buffer, at = buffer[at:] + more, 0
                continue
            if at == len(buffer) and not is_open:
                return
            # A line that is cut short shows only at the start of the next.
            later = buffer.count("\n", at, error.pos)
            line += later if later > 1 else 0
            cause = "the file ends too soon" if at == len(buffer) else error.msg.removesuffix(" at")
            raise UserError(
                f"has no valid JSON on line {line} ({cause}). Mend that line."
            ) from error
        except ValueError as error:  # Python reads no integer of thousands of digits
            raise UserError(f"has a number too long to read on line {line}. Quote it.") from error
        if buffer.count("[", at, end) + buffer.count("{", at, end) > limits.JSON_DEPTH:
            _check_depth(value, line)
        number += 1
        yield number if is_array else line, value
        line, at = line + buffer.count("\n", at, end), end


def _unwrapped(value: Any, expected: Expected) -> list[Any]:
    """The rows of a file that is one value."""
    if not isinstance(value, dict) or exported(value):
        return as_list(value)
    parts = list(value.values())
    if isinstance(value.get("columns"), list) and _are(value.get("data"), list):
        return [dict(zip(map(str, value["columns"]), row, strict=False)) for row in value["data"]]
    tables = dict(_lists_of_objects(value, depth=0))
    tables.pop("schema.fields", None)  # pandas' description of the columns
    is_row = any(isinstance(value[key], str) and expected.is_name(key, True) for key in value)
    if tables and not (is_row and (expected.is_nested or not expected.needs_labels)):
        return tables[expected.pick_sheet(list(tables)) if len(tables) > 1 else min(tables)]
    if _are(parts, list) and len({len(part) for part in parts}) == 1:
        return [dict(zip(value, row, strict=True)) for row in zip(*parts, strict=True)]
    if _are(parts, dict):
        inner = list(dict.fromkeys(chain(*parts)))
        is_numbered, are_numbered = (all(map(str.isdigit, keys)) for keys in (value, inner))
        if len(inner) > len(parts) if is_numbered == are_numbered else are_numbered:
            return [{name: column.get(key) for name, column in value.items()} for key in inner]
        return parts
    return [value]


def _lists_of_objects(value: dict[str, Any], depth: int) -> Iterator[tuple[str, list[Any]]]:
    for key, part in value.items():
        if _are(part, dict):
            yield key, part
        elif isinstance(part, dict) and depth < 2 and not key.isdigit():
            yield from ((f"{key}.{k}", rows) for k, rows in _lists_of_objects(part, depth + 1))


def _are(items: Any, kind: type) -> bool:
    return isinstance(items, list) and bool(items) and all(isinstance(i, kind) for i in items)


def object_table(rows: Rows, expected: Expected) -> Table:
    """A table of JSON objects. They are read twice, since any may bring a new column."""
    seen, inner, lists = dict[Any, None](), set[Any](), set[Any]()
    for line, row, _ in _plain(rows, expected):
        seen |= dict.fromkeys(cells := _flat(row, expected.is_nested))
        inner |= cells.keys() - row.keys()
        lists.update([name for name, cell in cells.items() if isinstance(cell, list)])
        if len(seen) > limits.COLUMNS:
            raise UserError(f"has over {limits.COLUMNS:,} columns, the limit, by line {line}.")
    late = set() if expected.is_nested or 0 in seen else inner | lists
    names = sorted(seen, key=late.__contains__)  # plain columns keep their index

    def records() -> Iterator[RawRow]:
        for line, row, whole in _plain(rows, expected):
            cells = _flat(row, expected.is_nested) if inner else row
            yield RawRow.of(line, [cells.get(name) for name in names], expected, whole)

    places = [{i for i, name in enumerate(names) if name in kind} for kind in (inner, lists)]
    return Table(records(), None if 0 in seen else names, inner=places[0], lists=places[1])


def _plain(rows: Rows, expected: Expected) -> Iterator[tuple[int, dict[Any, Any], Any]]:
    """Each row, with the object that it is. A passage's questions go by number, not by line."""
    numbers, kind = count(1), None
    for line, value in rows():
        own = type(value) if isinstance(value, dict | list) else str
        if (kind := kind or own) is not own:
            raise UserError(f"has a JSON value unlike the others on line {line}. Mend it.")
        if expected.is_nested and kind is list and len(value) > 1 and _are(value[:2], list):
            value = {"context": value[0], "questions": value[1]}  # as in C3
        if not isinstance(value, dict):
            yield line, dict(enumerate(as_list(value))), None
        elif expected.is_nested and (inner := questions(value)) != [value]:
            yield from ((next(numbers), each, None) for each in inner)
        else:  # a task may have several annotations, and gets one prediction
            each = (exported(value) or [value])[: 1 if expected.split == "new" else None]
            yield from ((line, row, value) for row in each)


def _flat(row: dict[Any, Any], is_nested: bool) -> dict[Any, Any]:
    """An inner object gives columns such as `user.name`, unless the task reads objects."""
    flat: dict[Any, Any] = {}
    for name, cell in row.items():
        if isinstance(cell, dict) and (name == "data" or not (is_nested or is_control(cell))):
            flat |= {f"{name}.{key}": each for key, each in _flat(cell, is_nested).items()}
        else:
            flat[name] = cell
    return flat


def _check_depth(value: Any, line: int, depth: int = 1) -> None:
    if depth > limits.JSON_DEPTH:
        raise limits.too_deep(line)
    for each in value.values() if isinstance(value, dict) else value:
        if isinstance(each, dict | list):
            _check_depth(each, line, depth + 1)
