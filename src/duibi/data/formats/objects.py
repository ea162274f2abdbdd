"""JSON Lines, JSON arrays, and the wrappings that pandas and databases put around them."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import IO, Any

from duibi.data import limits
from duibi.data.formats.source import Source
from duibi.data.formats.table import Expected, Record, Table, as_cell
from duibi.errors import UserError

type Rows = Callable[[], Iterator[tuple[int, Any]]]  # each call starts again from the top

# Numbers stay as they were typed: the label 1.10 is not 1.1.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
)
# Between values there may be comments, or the fence that a chat model puts around its answer.
_GAP = re.compile(r"(?:[\s,\0\ufeff]+|(?:```|//|#).*\n|```)*")
_OPENING = re.compile(r'\{\s*["}]|\[\s*(\{\s*"|\[\s*["\[\d-]|"|\]$)')
_ARRAY_OF_ROWS = re.compile(r"\[\s*[{\[]")
_CHARACTERS_AT_ONCE = 2**20
_TOO_DEEP = f"nested too deeply: the limit is {limits.JSON_DEPTH} levels"


def is_json(opening: str) -> bool:
    lines = opening[_after_gap(opening, 0) :].strip().split("\n")[:20]
    with suppress(ValueError, RecursionError):  # a list may just open a line of text or of cells
        rest = lines[0][_DECODER.raw_decode(lines[0])[1] :]
        if lines[0].startswith("[") and rest.strip()[:1] not in ("", "[", ","):
            return False
    objects = sum(line.lstrip().startswith('{"') for line in lines)
    return bool(_OPENING.match(" ".join(lines).replace("[[[", '[["'))) or objects > len(lines) / 2


def json_table(source: Source, opening: str, expected: Expected) -> Table:
    return _table(json_rows(source, opening, expected))


def json_rows(source: Source, opening: str, expected: Expected) -> Rows:
    is_array = bool(_ARRAY_OF_ROWS.match(opening, _after_gap(opening, 0)))

    def values() -> Iterator[tuple[int, Any]]:
        with source.text() as text:
            yield from _values(text, is_array)

    first = list(islice(values(), 2))
    if is_array or len(first) > 1:
        return values
    rows = _unwrapped(first[0][1], expected)
    return lambda: enumerate(rows, 1)


def _after_gap(text: str, at: int) -> int:
    return gap.end() if (gap := _GAP.match(text, at)) else at


def _values(text: IO[str], is_array: bool) -> Iterator[tuple[int, Any]]:
    """Each value with its line; or each element of the array with its number."""
    buffer, at, line, count, is_open = "", 0, 1, 0, False
    while True:
        start = _after_gap(buffer, at)
        line, at = line + buffer.count("\n", at, start), start
        if is_array and buffer[at : at + 1] == ("]" if is_open else "["):
            at, is_open = at + 1, not is_open
            continue
        try:
            value, end = _DECODER.raw_decode(buffer, at)
        except RecursionError as error:
            raise UserError(f"has JSON on line {line} that is {_TOO_DEEP}.") from error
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
            cause = "the file ends too soon" if at == len(buffer) else error.msg.removesuffix(" at")
            raise UserError(
                f"has no valid JSON on line {line + later * (later > 1)} ({cause}). Mend that line."
            ) from error
        count += 1
        yield count if is_array else line, value
        line, at = line + buffer.count("\n", at, end), end


def _unwrapped(value: Any, expected: Expected) -> list[Any]:
    """The rows of a file that is one value."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    parts = list(value.values())
    if isinstance(value.get("columns"), list) and _are(value.get("data"), list):
        return [dict(zip(map(str, value["columns"]), row, strict=False)) for row in value["data"]]
    tables = dict(_lists_of_objects(value, depth=0))
    tables.pop("schema.fields", None)  # pandas' description of the columns
    is_row = any(isinstance(value.get(str(name)), str) for name in ("text", *expected.text_names))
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


def _table(rows: Rows) -> Table:
    """Objects are gone through twice, since any of them may bring a new column."""
    _, first = next(rows(), (0, None))
    seen, inner, lists = dict[Any, None](), set[Any](), set[Any]()
    for line, row in rows():
        if type(row) is not type(first):
            raise UserError(
                f"has a JSON value unlike the others on line {line}. Make each an object."
            )
        seen |= dict.fromkeys(cells := _flat(row, line))
        if cells is not row and isinstance(row, dict):
            inner |= cells.keys() - row.keys()
            lists |= {name for name, cell in cells.items() if isinstance(cell, list)}
        if len(seen) > limits.COLUMNS:
            raise UserError(f"has over {limits.COLUMNS:,} columns, the limit, by line {line}.")
    names = sorted(seen, key=(inner | lists).__contains__)  # plain columns keep their index

    def records() -> Iterator[Record]:
        for line, row in rows():
            cells = _flat(row, line)
            yield Record(line, [as_cell(cells.get(name), line) for name in names])

    places = ({i for i, name in enumerate(names) if name in kind} for kind in (inner, lists))
    return Table(records(), names if isinstance(first, dict) else None, *places)


def _flat(row: Any, line: int, depth: int = 1) -> dict[Any, Any]:
    """A nested object gives columns such as `user.name`."""
    if depth > limits.JSON_DEPTH:
        raise UserError(f"has JSON on line {line} that is {_TOO_DEEP}.")
    if not isinstance(row, dict):
        row = dict(enumerate(row)) if isinstance(row, list) else {0: row}
    if not any(isinstance(cell, dict | list) for cell in row.values()):
        return row
    flat: dict[Any, Any] = {}
    for name, cell in row.items():
        inner = _flat(cell, line, depth + 1) if isinstance(cell, dict | list) else {}
        flat |= (
            {f"{name}.{k}": v for k, v in inner.items()} if isinstance(cell, dict) else {name: cell}
        )
    return flat
