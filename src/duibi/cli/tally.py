"""Counts a launch's runs, and guesses the time left from those of the same model."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from statistics import fmean
from typing import TYPE_CHECKING

from duibi.wording import duration

if TYPE_CHECKING:
    from duibi.schema.record import Result


@dataclass
class Running:
    model: str
    began: float = field(default_factory=time.monotonic)
    first: tuple[float, int] | None = None  # time and step; a resumed run does not start at 0
    seconds_left: float | None = None


class Tally:
    def __init__(self) -> None:
        self.left: Counter[str] = Counter()
        self.statuses: Counter[str] = Counter()
        self.running: dict[str, Running] = {}
        self.seconds: dict[str, list[float]] = defaultdict(list)

    def advance(self, run: str, step: int, steps: int) -> None:
        running, now = self.running[run], time.monotonic()
        running.first = running.first or (now, step)
        if taken := step - running.first[1]:
            running.seconds_left = (now - running.first[0]) / taken * (steps - step)

    def finish(self, result: Result) -> None:
        self.left -= Counter([result.model])
        self.statuses[result.status] += 1
        running = self.running.pop(result.hash, None)
        if result.cost:
            wall = time.monotonic() - running.began if running else result.cost.train_seconds
            self.seconds[result.model].append(wall)

    def summary(self, at_once: int) -> str:
        counts = self.statuses
        total = counts.total() + self.left.total()
        text = (
            f"{counts.total()}/{total} done, {counts['reused']} reused, {counts['failed']} failed"
        )
        guesses = [self._seconds_left(model, count) for model, count in self.left.items()]
        if not any(guesses):
            return text
        known = duration(sum(filter(None, guesses)) / max(at_once, 1))
        return f"{text}, {'over' if None in guesses else 'about'} {known} left"

    def _seconds_left(self, model: str, count: int) -> float | None:
        timed = [
            r for r in self.running.values() if r.model == model and r.seconds_left is not None
        ]
        lefts = [running.seconds_left or 0.0 for running in timed]
        wholes = [time.monotonic() - r.began + left for r, left in zip(timed, lefts, strict=True)]
        if not (samples := self.seconds[model] or wholes):
            return None
        return sum(lefts) + fmean(samples) * (count - len(timed))
