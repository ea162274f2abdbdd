from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from duibi.data import Label, each_of, label_text
from duibi.metrics.scorer import Scorer, ratio

_OVERALL = ("accuracy", "macro_f1", "weighted_f1")
_PER_CLASS = ("precision", "recall", "f1")


class LabelScorer(Scorer):
    def __init__(self, labels: Iterable[Label]) -> None:
        """A tuple among `labels` makes it multi-label, where accuracy asks for all of a row's."""
        distinct = set(labels)
        self.is_multi = any(isinstance(label, tuple) for label in distinct)
        classes = sorted({each for label in distinct for each in each_of(label)})
        self.index = {label: i for i, label in enumerate(classes)}

    @property
    def names(self) -> list[str]:
        each = (f"{name}/{label}" for label in self.index for name in _PER_CLASS)
        return [*_OVERALL, *["micro_f1"] * self.is_multi, *each]

    def counts(self, gold: Sequence[Label], predicted: Sequence[Label]) -> sparse.csr_array:
        """(rows, 3 * classes): each row's hits, predictions and gold labels, at their classes.

        Multi-label rows have two more columns: whether all is right, and 1.
        """
        wanted, given = self._marks(gold), self._marks(predicted)
        parts = [wanted * given, given, wanted]
        if self.is_multi:
            is_right = abs(wanted - given).sum(axis=1) == 0
            parts.append(sparse.csr_array(np.stack([is_right, np.ones(len(gold))], axis=1)))
        return sparse.hstack(parts, format="csr")

    def reduce(self, totals: np.ndarray) -> dict[str, np.ndarray]:
        hits, predicted, gold = np.split(totals[..., : 3 * len(self.index)], 3, axis=-1)
        f1 = ratio(2 * hits, predicted + gold)
        right, rows = (
            (totals[..., -2], totals[..., -1]) if self.is_multi else (hits.sum(-1), gold.sum(-1))
        )
        return {
            "accuracy": ratio(right, rows),
            # As in scikit-learn, a class that is neither present nor predicted does not count.
            "macro_f1": ratio(f1.sum(-1), (predicted + gold > 0).sum(-1)),
            "micro_f1": ratio(2 * hits.sum(-1), predicted.sum(-1) + gold.sum(-1)),
            "weighted_f1": ratio((f1 * gold).sum(-1), gold.sum(-1)),
            "precision": ratio(hits, predicted),
            "recall": ratio(hits, gold),
            "f1": f1,
            "rows": gold,
        }

    def columns(self, name: str) -> np.ndarray:
        kind, _, label = name.partition("/")
        classes = np.array([self.index[label]] if label else list(self.index.values()))
        size = len(self.index)
        if kind == "accuracy" and self.is_multi:
            return np.array([3 * size])
        return classes if kind in ("accuracy", "recall") else np.append(classes, size + classes)

    def _marks(self, labels: Sequence[Label]) -> sparse.csr_array:
        rows = list(map(each_of, labels))
        columns = np.array([self.index[label] for row in rows for label in row], np.int32)
        starts, shape = np.cumsum([0, *map(len, rows)]), (len(rows), len(self.index))
        return sparse.csr_array((np.ones(len(columns)), columns, starts), shape)


def label_scores(
    gold: Sequence[Label], predicted: Sequence[Label], labels: Sequence[str]
) -> dict[str, float]:
    """Every score, for `labels` and any further gold ones."""
    return LabelScorer([*labels, *gold]).scores(gold, predicted)


class Confusion(NamedTuple):
    labels: list[str]
    counts: Counter[tuple[str, str]]  # by (gold, predicted)


def confusion(gold: Sequence[Label], predicted: Sequence[Label]) -> Confusion:
    """Labels come commonest first. Several labels on a row count as one class."""
    wanted, given = (list(map(label_text, side)) for side in (gold, predicted))
    sizes = Counter(wanted)
    labels = sorted({*wanted, *given}, key=lambda label: (-sizes[label], label))
    return Confusion(labels, Counter(zip(wanted, given, strict=True)))
