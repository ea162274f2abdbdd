"""Which way a score is better, and how it is shown."""

import math
from typing import NamedTuple


class Scale(NamedTuple):
    """A fraction is shown in points, and an error in the data's own units."""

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
        return self.show(gap) + " points" * (self.factor == 100)


def scale_of(metric: str) -> Scale:
    """`metric` may begin with its split."""
    name = metric.removeprefix("dev/").removeprefix("test/")
    if name in ("mse", "mae"):
        return Scale(sign=-1, factor=1, most=math.inf)
    return Scale(least=-1.0 if name in ("pearson", "spearman") else 0.0)
