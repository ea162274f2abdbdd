"""How sure a score or a difference is, given the chance in the test rows, seeds and folds.

The rows' part is a paired bootstrap, the seeds' part a t interval, and the two add in squares.
Over folds, the interval is the wider of that and a t interval over the folds.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from duibi.analysis.bootstrap import RESAMPLES, Sample

LEVEL = 0.05
_THINNEST_TAIL = 5 / RESAMPLES  # further out the resamples are too few, and a normal tail is used
_MOST_SEEDS, _MOST_ROWS_FACTOR = 30, 100  # beyond these, advice to add more is no use
_UNSEEN_ROWS = 3  # a bootstrap cannot draw a kind of row that the test rows happen to lack


class Remedy(NamedTuple):
    """What would settle a difference, if it stays as large. None: no more of that is needed."""

    seeds: int | None = None
    rows_factor: float | None = None
    splits: int | None = None


class Estimate:
    """The mean score of `a`, or its difference from that of `b`."""

    def __init__(self, a: Sample, b: Sample | None = None) -> None:
        self.a, self.b = a, b
        self.value = float(a.scores.mean() - (b.scores.mean() if b else 0))
        self._deviations = np.sort(a.deviations - (b.deviations if b else 0))
        self._by_fold = a.fold_scores - (b.fold_scores if b else 0)
        self._bias = a.bias - (b.bias if b else 0)
        self._swing = max(a.swing, b.swing if b else 0)
        self._random = [each for each in (a, b) if each and each.is_random and each.seeds > 1]

    def interval(self, level: float = LEVEL) -> tuple[float, float]:
        return self.value - self._margin(level, True), self.value + self._margin(level, False)

    @cached_property
    def p(self) -> float | None:
        """The smallest level at which the interval excludes 0. None with a lone random seed."""
        if self.b is None or self.a.lacks_seeds or self.b.lacks_seeds:
            return None
        excluding, including = 0.0, -12.0  # powers of ten
        for _ in range(20):
            middle = (excluding + including) / 2
            if self._margin(10**middle, lower=self.value > 0) < abs(self.value):
                excluding = middle
            else:
                including = middle
        # A bootstrap is blind when few rows differ, but k coins all fall one way this often.
        return min(1.0, max(10**excluding, 2.0 ** (1 - self.differing)))

    @cached_property
    def differing(self) -> int:
        """The rows or groups on which the two models differ in a way that the score sees."""
        assert self.b
        gaps = self.a.unit_counts * self.b.seeds - self.b.unit_counts * self.a.seeds
        return int(np.count_nonzero(abs(gaps).sum(axis=1)))

    def remedy(self, level: float, bound: float = 0, can_split: bool = False) -> Remedy | None:
        """What would move the interval off `bound`. None if no practical amount of anything would.

        `can_split` says that the folds are separate splits, of which there can be more.
        """
        gap, lower = (self.value - bound) ** 2, self.value > bound
        rows = (self._row_margin(level, lower) + self._allowance(lower)) ** 2
        fewest = 0 if bound else (1 - math.log2(level)) / max(self.differing, 1)  # times as many
        if len(self._by_fold) == 1:
            return self._seeds_or_rows(level, gap, rows, fewest)
        if can_split and rows < gap and fewest <= 1:
            for splits in range(len(self._by_fold) + 1, _MOST_SEEDS + 1):
                if self._fold_margin(level, splits) ** 2 < gap:
                    return Remedy(splits=splits)
        factor = max(self._margin(level, lower) ** 2 / gap, fewest) if gap else math.inf
        return Remedy(rows_factor=factor) if factor <= _MOST_ROWS_FACTOR else None

    def _seeds_or_rows(self, level: float, gap: float, rows: float, fewest: float) -> Remedy | None:
        """The seeds or rows to settle a squared `gap`, with at least `fewest` times the rows."""
        now = min((each.seeds for each in self._random), default=_MOST_SEEDS)
        margins = {n: self._seed_margin(level, n) ** 2 for n in range(now + 1, _MOST_SEEDS + 1)}
        enough = next((seeds for seeds, margin in margins.items() if margin + rows < gap), None)
        if enough and fewest <= 1:
            return Remedy(enough)
        options = [(None, self._seed_margin(level) ** 2), *margins.items()]
        for seeds, margin in (option for option in options if option[1] < gap / 2):
            if (factor := max(rows / (gap - margin), fewest)) <= _MOST_ROWS_FACTOR:
                return Remedy(seeds, factor)
        return None

    def _margin(self, level: float, lower: bool) -> float:
        pooled = math.hypot(self._row_margin(level, lower), self._seed_margin(level))
        if self.b is None and (folds := len(self._by_fold)) > 1:
            # The folds' models share most training rows, so lucky ones lift all their scores.
            pooled *= math.sqrt(folds / (folds - 1))
        return max(pooled, self._fold_margin(level)) + self._allowance(lower)

    def _allowance(self, lower: bool) -> float:
        """The margin for the score's bias, on the side where the truth would then lie."""
        return max(-self._bias if lower else self._bias, 0.0)

    def _row_margin(self, level: float, lower: bool) -> float:
        tail, z = max(level / 2, _THINNEST_TAIL), -special.ndtri(level / 2)
        place = (len(self._deviations) - 1) * (tail if lower else 1 - tail)
        below, above = self._deviations[int(place) : int(place) + 2]
        percentile = below + (above - below) * (place % 1)
        stretch = z / -special.ndtri(tail) if level / 2 < tail else 1
        # A bootstrap of few rows or groups takes their spread for known, and too small.
        freedom = max(self.a.units - 1, 1)
        stretch *= -special.stdtrit(freedom, level / 2) / z * math.sqrt(1 + 1 / freedom)
        return math.hypot(percentile * stretch, z * self._swing * math.sqrt(_UNSEEN_ROWS))

    def _seed_margin(self, level: float, seeds: int | None = None) -> float:
        """The margin of error from seeds; with `seeds`, if each model had at least so many."""
        sizes = [max(each.seeds, seeds or 0) for each in self._random]
        variances = [spread / size for spread, size in zip(self._spreads, sizes, strict=True)]
        if (total := sum(variances)) < 1e-24:
            return 0.0
        freedom: float = min(sizes) - 1
        if len(set(sizes)) == 1:  # Welch's, which is too bold for a few unequal seeds
            freedom *= total**2 / sum(variance**2 for variance in variances)
        return float(-special.stdtrit(freedom, level / 2) * math.sqrt(total))

    def _fold_margin(self, level: float, folds: int | None = None) -> float:
        """The margin of error from folds, by Student's t; with `folds`, if there were so many."""
        if (folds := folds or len(self._by_fold)) == 1:
            return 0.0
        return float(-special.stdtrit(folds - 1, level / 2) * self._fold_sd / math.sqrt(folds))

    @cached_property
    def _fold_sd(self) -> float:
        return float(self._by_fold.std(ddof=1))

    @cached_property
    def _spreads(self) -> list[float]:
        return [float(each.scores.var(ddof=1)) for each in self._random]


def holm(p_values: Sequence[float | None]) -> list[float]:
    """The level that each p must not exceed, so that any false verdict has a chance of LEVEL."""
    levels = [LEVEL] * len(p_values)
    ranked = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    left = len(ranked)
    for p, index in ranked:
        levels[index] = LEVEL / left
        left -= p <= levels[index]  # after a miss the level stays, so all larger p miss too
    return levels
