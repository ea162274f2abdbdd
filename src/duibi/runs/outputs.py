"""A prediction as a line of JSON, or as cells beside its row."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from duibi.data import Annotations, Example, as_spreadsheet_text
from duibi.data.formats import Expected, open_table
from duibi.data.spreadsheets import Row
from duibi.errors import UserError

_PREDICTION, _PROBABILITY = "prediction", "probability"
_NUMBERED = re.compile(r" \(\d+\)$")


def added_names(annotations: Annotations | None) -> list[str]:
    """Only a class or an option has a chance."""
    return [_PREDICTION, _PROBABILITY] if annotations in (None, "options") else [_PREDICTION]


def is_earlier_output(path: Path, names: Sequence[str]) -> bool:
    """Whether it has these very columns, or ends in both of those that are added."""
    with suppress(UserError):
        table = open_table(path, Expected("new"))
        found = table.names or next(table.records).cells
        last = [_NUMBERED.sub("", name) for name in found[-2:]]
        is_same = found in (names, list(map(as_spreadsheet_text, names)))
        return is_same or last == added_names(None)
    return False


def as_json(predicted: Example) -> dict[str, Any]:
    content = predicted.content()
    if content.pop("answers", None) is not None:
        return {"answer": predicted.answer} | content
    if content.pop("outputs", None) is not None:
        return {"output": predicted.output} | content
    if predicted.value is not None:
        return content | {"value": None} if math.isnan(predicted.value) else content
    return content if "spans" in content else {"label": None, "probabilities": None} | content


def added_cells(predicted: Example) -> Row:
    if predicted.abstained:
        return None, round(max((predicted.probabilities or {}).values()), 4)
    if predicted.value is not None:
        return None if math.isnan(predicted.value) else float(f"{predicted.value:.8g}"), None
    if predicted.label is None:
        chance = (predicted.probabilities or {}).get(predicted.summary)
        return predicted.summary or None, chance and round(chance, 4)
    chances = [round((predicted.probabilities or {})[label], 4) for label in predicted.labels]
    if isinstance(predicted.label, str):
        return predicted.label, chances[0]
    return "; ".join(predicted.labels) or None, "; ".join(map(str, chances)) or None


def distinct(names: Sequence[str]) -> list[str]:
    taken: dict[str, None] = {}
    for name in names:
        numbered = (f"{name} ({number})" for number in range(2, len(names) + 2))
        taken[next(n for n in numbered if n not in taken) if name in taken else name] = None
    return list(taken)
