"""Errors and correlations, each as the mean of a number for each row.

For a correlation that number is its value on all the rows plus the row's influence on it, so that
resampled rows vary as the correlation itself would.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from duibi.metrics.scorer import MeansScorer


class ValueScorer(MeansScorer):
    is_relative = True

    @property
    def names(self) -> list[str]:
        return ["spearman", "pearson", "mse", "mae"]

    def counts(self, gold: Sequence[float], predicted: Sequence[float]) -> sparse.csr_array:
        x, y = np.array(gold, float), np.array(predicted, float)
        columns = [_spearman(x, y), _pearson(x, y), (x - y) ** 2, abs(x - y), np.ones(len(x))]
        return sparse.csr_array(np.stack(columns, axis=1))


def _pearson(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each row's part in Pearson's r, which is 0 where either side is constant."""
    a, b = _standard(x), _standard(y)
    return a * b + (a * b).mean() * (1 - (a * a + b * b) / 2)


def _spearman(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A row also moves the ranks of all those above it."""
    ranks = [len(x) - _above(side, np.ones(len(x))) for side in (x, y)]
    rows, (a, b) = _pearson(*ranks), map(_standard, ranks)
    moved = sum(
        _above(own, other - rows.mean() * standard) / (own.std() or np.inf)
        for own, standard, other in zip(ranks, (a, b), (b, a), strict=True)
    )
    return rows + moved - np.mean(moved)


def _above(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each value, the weight of the higher ones, and half that of its equals."""
    places = np.unique(values, return_inverse=True)[1]
    sums = np.bincount(places, weights)
    return (sums.sum() - sums.cumsum() + sums / 2)[places]


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / values.std() if np.ptp(values) else np.zeros(len(values))


VALUES = ValueScorer()
