"""How sure a difference is, given both sources of chance: the test rows and the seeds.

The rows' part is a paired bootstrap, the seeds' part a t interval, and the two add in squares.
It needs only per-row counts and their reducer, so it serves any task's score.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

LEVEL = 0.05
_RESAMPLES = 2000
_THINNEST_TAIL = 5 / _RESAMPLES  # further out the resamples are too few, and a normal tail is used
_CELLS_AT_ONCE, _EVERY = 2**22, slice(None)
_MOST_SEEDS, _MOST_ROWS_FACTOR = 30, 100  # beyond these, advice to add more is no use


class Seeds(NamedTuple):
    """One model's runs: for each seed, the (rows, columns) counts of the same rows."""

    counts: Sequence[sparse.csr_array]
    is_random: bool


@dataclass(frozen=True)
class Sample:
    """A model's scores. All the samples of one call to `resample` saw the same draws of rows."""

    totals: np.ndarray  # (seeds, columns)
    scores: np.ndarray  # (seeds,)
    resampled: np.ndarray  # (resamples,), each a mean over the seeds
    unit_counts: sparse.csr_array  # (rows or groups, relevant columns), summed over the seeds
    is_random: bool
    groups: float | None  # how many equal groups the rows are worth, where they are in groups

    @property
    def seeds(self) -> int:
        return len(self.scores)

    @property
    def lacks_seeds(self) -> bool:
        return self.is_random and self.seeds == 1


def resample(
    models: Sequence[Seeds],
    score: Callable[[np.ndarray], np.ndarray],
    groups: Sequence[Hashable] | None = None,
    relevant: np.ndarray | slice = _EVERY,
) -> list[Sample]:
    """Rows that share a value in `groups` are drawn together. `score` reads `relevant` columns."""
    worth = None
    runs = [counts for model in models for counts in model.counts]
    if groups is not None and len(numbers := dict.fromkeys(groups)) < len(groups):
        index = {group: number for number, group in enumerate(numbers)}
        members = [index[group] for group in groups], np.arange(len(groups))
        gather = sparse.csr_array((np.ones(len(groups)), members))
        worth = len(groups) ** 2 / float((gather.sum(axis=1) ** 2).sum())
        runs = [gather @ counts for counts in runs]
    resampled, samples, start = _bootstrap(runs, score), [], 0
    for counts, is_random in models:
        own = slice(start, start := start + len(counts))
        totals = np.stack([each.sum(axis=0) for each in runs[own]])
        summed, means = sum(runs[own][1:], runs[own][0])[:, relevant], resampled[:, own].mean(1)
        samples.append(Sample(totals, score(totals), means, summed, is_random, worth))
    return samples


def _bootstrap(
    runs: Sequence[sparse.csr_array], score: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """(resamples, runs). One product of weights and counts scores every run on a draw."""
    counts = sparse.hstack(runs, format="csr", dtype=np.float32)
    units, columns = counts.shape
    if counts.nnz > 0.12 * units * columns:  # BLAS is then faster, zeros and all
        counts = counts.toarray()
    draw, scores = np.random.default_rng(0), []
    at_once = max(1, _CELLS_AT_ONCE // max(units, columns))
    for done in range(0, _RESAMPLES, at_once):
        weights = np.empty((min(at_once, _RESAMPLES - done), units), np.float32)
        for row in weights:
            row[:] = np.bincount(draw.integers(units, size=units), minlength=units)
        totals = (weights @ counts).astype(np.float64)
        scores.append(score(totals.reshape(len(weights), len(runs), -1)))
    return np.concatenate(scores)


class Remedy(NamedTuple):
    """What would settle a difference, if it stays as large. None: no more of that is needed."""

    seeds: int | None
    rows_factor: float | None


class Estimate:
    """The mean score of `a`, or its difference from that of `b`."""

    def __init__(self, a: Sample, b: Sample | None = None) -> None:
        self.a, self.b = a, b
        self.value = float(a.scores.mean() - (b.scores.mean() if b else 0))
        self._resampled = np.sort(a.resampled - (b.resampled if b else 0))
        self._random = [each for each in (a, b) if each and each.is_random and each.seeds > 1]

    def interval(self, level: float = LEVEL) -> tuple[float, float]:
        seeds = self._seed_margin(level)
        return (
            self.value - math.hypot(self._row_margin(level, lower=True), seeds),
            self.value + math.hypot(self._row_margin(level, lower=False), seeds),
        )

    @cached_property
    def p(self) -> float | None:
        """The smallest level at which the interval excludes 0. None with a lone random seed."""
        if self.b is None or self.a.lacks_seeds or self.b.lacks_seeds:
            return None
        excluding, including = 0.0, -12.0  # powers of ten
        for _ in range(20):
            middle = (excluding + including) / 2
            low, high = self.interval(10**middle)
            if low > 0 or high < 0:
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

    def remedy(self, level: float) -> Remedy | None:
        """None if the difference is too small for any practical number of seeds or rows."""
        gap, rows = self.value**2, self._row_margin(level, lower=self.value > 0) ** 2
        now = min((each.seeds for each in self._random), default=_MOST_SEEDS)
        margins = {n: self._seed_margin(level, n) ** 2 for n in range(now + 1, _MOST_SEEDS + 1)}
        seeds_now = self._seed_margin(level) ** 2
        fewest = (1 - math.log2(level)) / max(self.differing, 1)  # times as many must differ
        enough = next((seeds for seeds, margin in margins.items() if margin + rows < gap), None)
        if enough and fewest <= 1:
            return Remedy(enough, None)
        options = [(None, seeds_now), *margins.items()]
        for seeds, margin in (option for option in options if option[1] < gap / 2):
            if (factor := max(rows / (gap - margin), fewest)) <= _MOST_ROWS_FACTOR:
                return Remedy(seeds, factor)
        return None

    def _row_margin(self, level: float, lower: bool) -> float:
        tail = max(level / 2, _THINNEST_TAIL)
        place = (len(self._resampled) - 1) * (tail if lower else 1 - tail)
        below, above = self._resampled[int(place) : int(place) + 2]
        percentile = below + (above - below) * (place % 1)
        stretch = special.ndtri(level / 2) / special.ndtri(tail) if level / 2 < tail else 1
        if self.a.groups:  # a bootstrap of few groups takes their spread for known, and too small
            freedom = max(self.a.groups - 1, 1)
            stretch *= special.stdtrit(freedom, level / 2) / special.ndtri(level / 2)
            stretch *= math.sqrt(1 + 1 / freedom)
        return float(abs(self.value - percentile) * stretch)

    def _seed_margin(self, level: float, seeds: int | None = None) -> float:
        """With `seeds`, what it would be if each random model had at least so many."""
        sizes = [max(each.seeds, seeds or 0) for each in self._random]
        variances = [spread / size for spread, size in zip(self._spreads, sizes, strict=True)]
        if (total := sum(variances)) < 1e-24:
            return 0.0
        freedom: float = min(sizes) - 1
        if len(set(sizes)) == 1:  # Welch's, which is too bold for a few unequal seeds
            freedom *= total**2 / sum(variance**2 for variance in variances)
        return float(-special.stdtrit(freedom, level / 2) * math.sqrt(total))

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
