"""Numbers and users' text as they are shown to people."""

from collections.abc import Iterable
from itertools import islice


def printable(text: object) -> str:
    """Removes control characters, so that a user's text cannot act on the terminal."""
    return "".join(c if c.isprintable() else " " for c in str(text))


def shorten(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def percent(score: float | None) -> str:
    return "" if score is None else f"{100 * score:z.1f}"


def megabytes(size: float | None) -> str:
    return "" if size is None else f"{size:,.0f} MB" if size >= 10 else f"{size:.2g} MB"


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def roughly(number: float) -> str:
    """Formats a number to two significant digits."""
    return f"{float(f'{number:.2g}'):,.10g}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Iterable[object], most: int = 5) -> str:
    shown = [str(item) for item in islice(items, most + 1)]
    return ", ".join([*shown[:most], "…"] if len(shown) > most else shown)


def at_lines(numbers: list[int]) -> str:
    return f"{'lines' if len(numbers) > 1 else 'line'} {listed(numbers)}"


def short_key(key: str) -> str:
    """Shortens a setting's key where that stays clear: `model.encoder.hidden` to `hidden`."""
    return key.rpartition(".")[2] if key.startswith(("model.", "task.")) else key
