from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

_OVERALL = ("accuracy", "macro_f1", "weighted_f1")
_PER_CLASS = ("precision", "recall", "f1")


class LabelScorer:
    """`counts` says what each row adds; `reduce` makes scores of the sum over any rows."""

    def __init__(self, labels: Iterable[str]) -> None:
        self.index = {label: i for i, label in enumerate(sorted(set(labels)))}

    @property
    def names(self) -> list[str]:
        return [*_OVERALL, *(f"{name}/{label}" for label in self.index for name in _PER_CLASS)]

    def counts(self, gold: Sequence[str], predicted: Sequence[str]) -> sparse.csr_array:
        """(rows, 3 * classes): each row's hit, prediction and gold label, marked at their class."""
        wanted, given = self._marks(gold), self._marks(predicted)
        return sparse.hstack([wanted * given, given, wanted], format="csr")

    def reduce(self, totals: np.ndarray) -> dict[str, np.ndarray]:
        """Scores from summed counts, (..., columns). Per-class scores keep a last axis."""
        hits, predicted, gold = np.split(totals, 3, axis=-1)
        f1 = _ratio(2 * hits, predicted + gold)
        return {
            "accuracy": _ratio(hits.sum(-1), gold.sum(-1)),
            # As in scikit-learn, a class that is neither present nor predicted does not count.
            "macro_f1": _ratio(f1.sum(-1), (predicted + gold > 0).sum(-1)),
            "weighted_f1": _ratio((f1 * gold).sum(-1), gold.sum(-1)),
            "precision": _ratio(hits, predicted),
            "recall": _ratio(hits, gold),
            "f1": f1,
            "rows": gold,
        }

    def score(self, name: str, totals: np.ndarray) -> np.ndarray:
        return self.pick(name, self.reduce(totals))

    def pick(self, name: str, reduced: dict[str, np.ndarray]) -> np.ndarray:
        kind, _, label = name.partition("/")
        return reduced[kind][..., self.index[label]] if label else reduced[kind]

    def _marks(self, labels: Sequence[str]) -> sparse.csr_array:
        columns = np.fromiter(map(self.index.__getitem__, labels), np.int32, len(labels))
        starts = np.arange(len(labels) + 1)
        shape = len(labels), len(self.index)
        return sparse.csr_array((np.ones(len(columns)), columns, starts), shape)


def label_scores(
    gold: Sequence[str], predicted: Sequence[str], labels: Sequence[str]
) -> dict[str, float]:
    """Every score, for `labels` and any further gold ones."""
    scorer = LabelScorer([*labels, *gold])
    reduced = scorer.reduce(scorer.counts(gold, predicted).sum(axis=0))
    return {name: float(scorer.pick(name, reduced)) for name in scorer.names}


class Confusion(NamedTuple):
    labels: list[str]
    counts: Counter[tuple[str, str]]  # by (gold, predicted)


def confusion(gold: Sequence[str], predicted: Sequence[str]) -> Confusion:
    """Labels come commonest first."""
    sizes = Counter(gold)
    labels = sorted({*gold, *predicted}, key=lambda label: (-sizes[label], label))
    return Confusion(labels, Counter(zip(gold, predicted, strict=True)))


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom == 0, 1, bottom)
