from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np
from scipy import sparse


class Scorer(ABC):
    """A task's metrics: `counts` says what each row adds, and `reduce` makes scores of a sum."""

    index: Mapping[str, int] = MappingProxyType({})  # the classes that have scores of their own
    is_relative = False  # whether a row's counts depend on the other rows

    @property
    @abstractmethod
    def names(self) -> list[str]: ...

    @abstractmethod
    def counts(self, gold: Sequence[Any], predicted: Sequence[Any]) -> sparse.csr_array:
        """What each row adds, as (rows, columns), from its gold and predicted annotation."""

    @abstractmethod
    def reduce(self, totals: np.ndarray) -> dict[str, np.ndarray]:
        """Scores from summed counts, (..., columns). Per-class scores keep a last axis."""

    @abstractmethod
    def columns(self, name: str) -> np.ndarray:
        """The columns of the counts in which two models must differ for this score to differ."""

    def pick(self, name: str, reduced: dict[str, np.ndarray]) -> np.ndarray:
        kind, _, label = name.partition("/")
        return reduced[kind][..., self.index[label]] if label else reduced[kind]

    def score(self, name: str, totals: np.ndarray) -> np.ndarray:
        return self.pick(name, self.reduce(totals))

    def resampled_score(self, name: str, totals: np.ndarray) -> np.ndarray:
        """The score of resampled rows. Only its spread over the resamples is used."""
        return self.score(name, totals)

    def bias(self, name: str, totals: np.ndarray) -> float:
        """How much higher the score may be on many rows, just because these are few."""
        return 0.0

    def swing(self, name: str, totals: np.ndarray) -> float:
        """What one more row adds by being right and not wrong; 0 where no row is just either."""
        return 0.0

    def scores(self, gold: Sequence[Any], predicted: Sequence[Any]) -> dict[str, float]:
        reduced = self.reduce(self.counts(gold, predicted).sum(axis=0))
        return {name: float(self.pick(name, reduced)) for name in self.names}


class MeansScorer(Scorer):
    """Scores that are means over the rows. The counts are a column for each, and then 1."""

    def reduce(self, totals: np.ndarray) -> dict[str, np.ndarray]:
        return {name: ratio(totals[..., i], totals[..., -1]) for i, name in enumerate(self.names)}

    def columns(self, name: str) -> np.ndarray:
        return np.array([self.names.index(name)])


class StoredScorer(MeansScorer):
    """A user's metric, from the number that the run stored for each row. No code of theirs runs."""

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def names(self) -> list[str]:
        return [self.name]

    def counts(self, gold: Sequence[Any], predicted: Sequence[float]) -> sparse.csr_array:
        return sparse.csr_array(np.column_stack([predicted, np.ones(len(predicted))]))

    def swing(self, name: str, totals: np.ndarray) -> float:
        return float(1 / (totals[-1] + 1))


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom == 0, 1, bottom)
