"""Which way a score is better, and how it is shown."""

import math
import re
from typing import NamedTuple

_SPLIT = re.compile(r"^(dev|test|test_unseen)/")
_SHARE = re.compile(r"(.+_)?(accuracy|f1|precision|recall|likelihood)|em|bleu|rouge_.")


class Scale(NamedTuple):
    """A score's direction and range. A fraction is shown in points, an error in its own units."""

    sign: int = 1  # -1 where lower is better
    factor: int = 100
    least: float = 0.0
    most: float = 1.0

    def show(self, score: float | None, plus: str = "") -> str:
        if score is None:
            return ""
        if self.factor == 100:
            return f"{100 * score:{plus}z.1f}"
        return format(score, f"{plus}z,.0f" if abs(score) >= 999.5 else f"{plus}z.3g")

    def span(self, low: float | None, high: float | None) -> str:
        return "" if low is None else f"{self.show(low)} to {self.show(high)}"

    def amount(self, gap: float) -> str:
        return f"{self.show(gap)} points" if self.factor == 100 else self.show(gap)


def scale_of(metric: str) -> Scale:
    """The scale of a metric, whose name may begin with its split."""
    name = _SPLIT.sub("", metric).partition("/")[0]
    if name in ("mse", "mae"):
        return Scale(sign=-1, factor=1, most=math.inf)
    return Scale() if _SHARE.fullmatch(name) else Scale(least=-1.0)  # a correlation, or a user's
