"""Small line and dot charts, laid out here and drawn as SVG by the template.

The reader's browser sets the text, so Chinese needs no font on the machine that writes them.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

WIDTH, HEIGHT = 360, 236
LEFT, RIGHT, TOP, BOTTOM = 42, 344, 10, 196


class Point(NamedTuple):
    x: float
    y: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Series:
    name: str
    colour: int
    points: Sequence[Point]
    joined: bool = True
    dotted: bool = True
    faint: bool = False


class Axis:
    """Maps values onto pixels from `start` to `end`, with a margin and round ticks."""

    def __init__(
        self, values: Sequence[float], start: float, end: float, is_log: bool = False
    ) -> None:
        self.start, self.end = start, end
        self.warp: Callable[[float], float] = math.log10 if is_log else float
        low, high = self.warp(min(values)), self.warp(max(values))
        margin = 0.07 * (high - low) or 1
        self.low, self.high = low - margin, high + margin

    def __call__(self, value: float) -> float:
        share = (self.warp(value) - self.low) / (self.high - self.low)
        return round(self.start + share * (self.end - self.start), 1)

    def round_values(self, finest: float = 0) -> list[float]:
        rough = max((self.high - self.low) / 5.5, finest)
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
        first, last = math.ceil(self.low / step), math.floor(self.high / step)
        return [round(number * step, 10) for number in range(first, last + 1)]


@dataclass
class Chart:
    """A line chart. `marks` names places on the x axis; without them it gets round numbers."""

    title: str
    x_title: str
    series: Sequence[Series]
    marks: dict[float, str] = field(default_factory=dict)
    is_log: bool = False
    has_legend: bool = False

    def __post_init__(self) -> None:
        points = [point for series in self.series for point in series.points]
        heights = [value for point in points for value in point[1:] if value is not None]
        self.x = Axis([*self.marks, *(point.x for point in points)], LEFT, RIGHT, self.is_log)
        self.y = Axis(heights, BOTTOM, TOP)
        self.marks = self.marks or {value: f"{value:,.0f}" for value in self.x.round_values(1)}

    @property
    def x_ticks(self) -> list[tuple[float, str]]:
        """The ticks of the x axis whose names do not run into each other."""
        ticks, taken = [], -math.inf
        for value, name in sorted(self.marks.items()):
            if self.x(value) - 3.5 * len(name) > taken:
                ticks.append((self.x(value), name))
                taken = self.x(value) + 3.5 * len(name) + 4
        return ticks
