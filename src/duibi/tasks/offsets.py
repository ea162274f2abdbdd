"""Between a text's characters and the tokens of one of its windows."""

import numpy as np

from duibi.data import Span
from duibi.layers import TokenRows


def tokens_of(
    windows: TokenRows, row: int, starts: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The first and the last token that each span touches. With none, the last comes first."""
    before, offsets = windows.located(row)
    first = offsets[:, 1].searchsorted(starts, "right")
    return before + first, before + offsets[:, 0].searchsorted(ends) - 1


def span_of(
    text: str, windows: TokenRows, row: int, first: int, last: int, label: str
) -> Span | None:
    """Without marks and outer white space; None if that leaves nothing."""
    before, offsets = windows.located(row)
    own = offsets[max(first - before, 0) : max(last + 1 - before, 0)]
    start, end = (int(own[0, 0]), int(own[-1, 1])) if len(own) else (0, 0)
    if not (bare := text[start:end].strip()):
        return None
    start = text.index(bare, start)
    return Span(start, start + len(bare), label, bare)
