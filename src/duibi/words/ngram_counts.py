"""The counts of an n-gram model in sorted arrays, and the chances that follow from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

Smoothing = Literal["mle", "laplace", "backoff", "kneser_ney"]

_USUAL_DISCOUNT = 0.75  # where the counts are too few to estimate one


@dataclass(frozen=True)
class Level:
    """The n-grams whose contexts have one length. A key is a number * the base + a token."""

    contexts: np.ndarray  # keys: the context that is shorter by its first token, and that token
    grams: np.ndarray  # keys: a context, and the token after it
    counts: np.ndarray


@dataclass(frozen=True)
class NgramCounts:
    """Tokens are 0 to `size` - 1, and `size` stands before a sentence."""

    size: int
    smoothing: Smoothing
    levels: list[Level]

    @classmethod
    def of(cls, histories: np.ndarray, tokens: np.ndarray, size: int, smoothing: Smoothing) -> Self:
        """`histories` is (tokens, order - 1), nearest first; -1 lies beyond a sentence's start."""
        levels, base = list[Level](), size + 1
        rows, nodes = np.arange(len(tokens)), np.zeros(len(tokens), np.int64)
        contexts, found, lower = np.zeros(1, np.int64), nodes, nodes
        for depth in range(histories.shape[1] + 1):
            if depth:
                goes_on = histories[rows, depth - 1] >= 0
                rows, lower = rows[goes_on], found[goes_on]
                keys = nodes[goes_on] * base + histories[rows, depth - 1]
                contexts, nodes = np.unique(keys, return_inverse=True)
            grams, found, counts = np.unique(
                nodes * base + tokens[rows], return_inverse=True, return_counts=True
            )
            if depth and smoothing == "kneser_ney":
                # A shorter n-gram counts the different tokens before it, if there can be any.
                suffixes = np.zeros(len(grams), np.int64)
                suffixes[found] = lower
                kinds = np.bincount(suffixes, minlength=len(levels[-1].counts))
                np.copyto(levels[-1].counts, kinds, where=kinds > 0)
            levels.append(Level(contexts, grams, counts))
        return cls(size, smoothing, levels)

    def chances(self, histories: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        """The probability of each token after its history."""
        chances = np.full(len(tokens), 1 / self.size)
        for depth, (rows, nodes) in enumerate(self._walk(histories)):
            level, (totals, discount, leftover) = self.levels[depth], self._masses[depth]
            is_known = nodes >= 0
            if self.smoothing in ("mle", "laplace"):  # only the whole history counts
                chances[rows] = 0 if self.smoothing == "mle" else 1 / self.size
            rows, nodes = rows[is_known], nodes[is_known]
            places = _find(level.grams, nodes * (self.size + 1) + tokens[rows])
            counts = np.where(places >= 0, level.counts[places], 0)
            if self.smoothing in ("mle", "laplace"):
                added = self.smoothing == "laplace"
                chances[rows] = (counts + added) / (totals[nodes] + added * self.size)
            else:
                passed = leftover[nodes] * chances[rows]
                passed *= (counts == 0) | (self.smoothing == "kneser_ney")
                chances[rows] = np.maximum(counts - discount, 0) / totals[nodes] + passed
        return chances

    def _walk(self, histories: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each level, the rows whose history is so long, and its number there or -1."""
        rows, nodes = np.arange(len(histories)), np.zeros(len(histories), np.int64)
        yield rows, nodes
        for level, earlier in zip(self.levels[1:], histories.T, strict=True):
            goes_on = earlier[rows] >= 0
            rows = rows[goes_on]
            nodes = _find(level.contexts, nodes[goes_on] * (self.size + 1) + earlier[rows])
            yield rows, nodes

    @cached_property
    def _masses(self) -> list[tuple[np.ndarray, float, np.ndarray]]:
        """For each level: each context's total, the discount, and the shorter context's weight."""
        masses, base, kept = [], self.size + 1, np.zeros(0)
        for depth, level in enumerate(self.levels):
            nodes = level.grams // base
            once = (level.counts == 1).sum()
            twice = (level.counts == 2).sum()
            totals = np.bincount(nodes, level.counts)
            discount = float(once / (once + 2 * twice)) if once and twice else _USUAL_DISCOUNT
            leftover = discount * np.bincount(nodes) / totals
            if self.smoothing == "backoff":  # it all goes to the tokens that were not seen here
                below = np.full(len(nodes), 1 / self.size)
                if depth:
                    suffixes = level.contexts[nodes] // base * base + level.grams % base
                    below = kept[self.levels[depth - 1].grams.searchsorted(suffixes)]
                leftover /= 1 - np.bincount(nodes, below)
                kept = (level.counts - discount) / totals[nodes]
            masses.append((totals, discount, leftover))
        return masses


def _find(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The index of each wanted key among the sorted ones, or -1."""
    if not len(keys):
        return np.full(len(wanted), -1)
    places = keys.searchsorted(wanted).clip(max=len(keys) - 1)
    return np.where(keys[places] == wanted, places, -1)
