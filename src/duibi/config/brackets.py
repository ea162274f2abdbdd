"""Splits a typed value at the commas that stand outside its brackets and quotes."""

import re
from itertools import pairwise

_PAIRS = (
    ("(（", ")）"),
    ("[", "]"),
    ("{", "}"),
    ("【", "】"),
    ("《", "》"),
    ("「", "」"),
    ("“", "”"),
)
# A quotation mark in the middle of an item, as in it's, is text.
_QUOTED = re.compile(
    r"""(?:^|(?<=[,，(\[{=:]))\s*(['"])(?:\\.|(?!\1)[^\\])*\1(?=\s*(?:[,，)\]}]|$))""", re.DOTALL
)
_HALF_OPEN = re.compile(r"\[{0},{0}\)|\({0},{0}\]".format(r"[-+\d.∞ ]+"))  # as in [0,1)
_INNERMOST = re.compile(
    "|".join("[{0}][^{0}{1}]*[{1}]".format(*map(re.escape, pair)) for pair in _PAIRS)
)


def split_items(value: str, commas: str = ",") -> list[str]:
    cuts = [place for place, mark in enumerate(_outside(value)) if mark in commas]
    return [value[start + 1 : end].strip() for start, end in pairwise([-1, *cuts, len(value)])]


def enclosed(item: str, opening: str, closing: str) -> str | None:
    """What stands between its first bracket and its last, if those two are a pair."""
    if not (item.startswith(opening) and item.endswith(closing)):
        return None
    inner = item[len(opening) : -1]
    return None if closing in _outside(inner) else inner


def _outside(value: str) -> str:
    """The value with all that is in brackets or quotes blanked out. A lone bracket is text."""
    for pattern in (_QUOTED, _HALF_OPEN, _INNERMOST):
        found = 1
        while found:
            value, found = pattern.subn(lambda match: " " * len(match[0]), value)
    return value
