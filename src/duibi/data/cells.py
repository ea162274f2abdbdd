"""What a column's cells look like."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import regex

NEARLY_ALL, MOST = 0.9, 0.6
NUMBER_OR_DATE = re.compile(r"[\d\s.,:/+\-年月日eET]*")
MARKUP = regex.compile(  # an entity as BosonNLP, YEDDA, Rasa and XML mark it
    r"\{\{(?P<label>\w+)[:：](?P<name>.+?)\}\}|\[[@$](?P<name>[^\[\]]+?)#(?P<label>[\w-]+)\*\]"
    r"|\[(?P<name>[^\[\]]+)\]\((?P<label>[\w-]+)\)|<(?P<label>[\w-]+)>(?P<name>.+?)</(?P=label)>"
)
_SPANS = re.compile(  # offsets, objects with a start, or a sentence's tags
    r"""\[\s*([\[(]\s*"?\d+"?,\s*"?\d+"?,\s*["'][^\d"]|\{.*["'](start|begin))"""
    r"|((O|[BIMES][-_][^\s\x02]+)([ \x02]|$)){2,}$"
)
_NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")


def mostly(answers: Iterable[object], share: float = NEARLY_ALL) -> bool:
    given = list(map(bool, answers))
    return bool(given) and sum(given) >= share * len(given)


def are_labels(cells: Sequence[str]) -> bool:
    return 2 <= len(set(cells)) <= max(2, len(cells) / 2)


def are_texts(cells: Sequence[str]) -> bool:
    return are_wordy(cells) and len(set(cells)) > min(len(cells) / 2, 200)


def are_wordy(cells: Sequence[str]) -> bool:
    return sum(not NUMBER_OR_DATE.fullmatch(cell) for cell in cells) > len(cells) / 2


def are_spans(cells: Sequence[str]) -> bool:
    return mostly((_SPANS.match(cell) for cell in cells if cell not in ("", "[]")), MOST)


def are_values(cells: Sequence[str]) -> bool:
    return 2 * sum(as_value(cell) is not None for cell in cells) > len(cells)


def are_row_numbers(cells: Sequence[str]) -> bool:
    found = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 20]
    is_rising = len(found) > max(6, len(cells) / 2) and found == sorted(set(found))
    return is_rising and found[1] - found[0] == 1


def as_value(cell: str) -> float | None:
    plain = unicodedata.normalize("NFKC", cell).replace("−", "-")
    return float(plain) if _NUMBER.fullmatch(plain) else None
