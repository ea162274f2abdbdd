"""From cells to the numbers that regression predicts."""

import re
import unicodedata
from collections.abc import Sequence

from duibi.errors import UserError
from duibi.wording import shorten

_NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_LARGEST = 1e18  # its square still fits in 32 bits


def as_value(cell: str) -> float | None:
    plain = unicodedata.normalize("NFKC", cell).replace("−", "-")
    return float(plain) if _NUMBER.fullmatch(plain) else None


def looks_like_values(values: Sequence[str]) -> bool:
    """Mostly numbers, and not a count of the rows."""
    found = [number for cell in values if (number := as_value(cell)) is not None]
    is_count = len(found) > 6 and found == sorted(set(found)) and found[1] - found[0] == 1
    return 2 * len(found) > len(values) and not is_count


def read_value(cell: str, line: int, column: object) -> float:
    if (value := as_value(cell)) is None or abs(value) > _LARGEST:
        hint = f"If it means that the row has none, give \"data.no_label=['{shorten(cell, 20)}']\"."
        hint += " For classes, leave out task=regress."
        if re.search(r"\d", cell):
            hint = "Write it as in 1234.5, with no unit or comma, and under 1e18."
        raise UserError(
            f"has {shorten(cell, 40)!r} on line {line}, where task=regress needs a number "
            f"(data.label={column}). {hint}"
        )
    return value + 0.0  # -0 is 0
