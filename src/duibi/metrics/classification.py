from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from duibi.label import Label, each_of, label_text
from duibi.metrics.scorer import Scorer, ratio

_OVERALL = ("accuracy", "macro_f1", "weighted_f1")
_PER_CLASS = ("precision", "recall", "f1")
_MOST_SWUNG = 200  # classes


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
        return [*_OVERALL, "micro_f1", *each] if self.is_multi else [*_OVERALL, *each]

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
        hits, predicted, gold = self._thirds(totals)
        f1 = ratio(2 * hits, predicted + gold)
        return {
            "accuracy": self._accuracy(totals),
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
        kind, classes, size = name.partition("/")[0], self._classes(name), len(self.index)
        if kind == "accuracy" and self.is_multi:
            return np.array([3 * size])
        return classes if kind in ("accuracy", "recall") else np.append(classes, size + classes)

    def score(self, name: str, totals: np.ndarray) -> np.ndarray:
        return self._accuracy(totals) if name == "accuracy" else super().score(name, totals)

    def resampled_score(self, name: str, totals: np.ndarray) -> np.ndarray:
        """Macro-F1 stays a mean over all the classes, also those that a resample has no row of."""
        if name != "macro_f1":
            return self.score(name, totals)
        return self._smoothed_f1(totals).mean(-1)

    def bias(self, name: str, totals: np.ndarray) -> float:
        """F1 is a ratio, and on n labels and predictions is up to F1 (1 - F1) / (n + 1) too low."""
        if name != "macro_f1" or not (sizes := self._sizes(totals)).any():
            return 0.0
        f1 = self._smoothed_f1(totals, weight=2)
        return float((f1 * (1 - f1) / (sizes + 1))[sizes > 0].mean())

    def swing(self, name: str, totals: np.ndarray) -> float:
        """The root mean square over the classes that the row could be of."""
        if not self.index:
            return 0.0
        classes, size = self._classes(name), len(self.index)
        classes = classes[:: -(-len(classes) // _MOST_SWUNG)]
        wrong, rows = np.tile(totals, (len(classes), 1)), np.arange(len(classes))
        wrong[rows, size + classes] += 1
        wrong[rows, 2 * size + classes] += 1
        wrong[:, 3 * size + 1 :] += 1
        right = wrong.copy()
        right[rows, classes] += 1
        right[:, 3 * size : 3 * size + 1] += 1
        return float(np.sqrt(np.mean((self.score(name, right) - self.score(name, wrong)) ** 2)))

    def _accuracy(self, totals: np.ndarray) -> np.ndarray:
        if self.is_multi:
            return ratio(totals[..., -2], totals[..., -1])
        hits, _, gold = self._thirds(totals)
        return ratio(hits.sum(-1), gold.sum(-1))

    def _smoothed_f1(self, totals: np.ndarray, weight: float = 0.5) -> np.ndarray:
        """Each class's F1, as if it had `weight` more labels that score the mean of the classes."""
        share = 1 / (self._sizes(totals) + weight)
        own, lent = 2 * self._thirds(totals)[0] * share, weight * share
        mean = ratio(own.sum(-1), (1 - lent).sum(-1))
        return own + lent * mean[..., None]

    def _thirds(self, totals: np.ndarray) -> list[np.ndarray]:
        """Each class's hits, predictions and gold labels."""
        return np.split(totals[..., : 3 * len(self.index)], 3, axis=-1)

    def _sizes(self, totals: np.ndarray) -> np.ndarray:
        _, predicted, gold = self._thirds(totals)
        return predicted + gold

    def _classes(self, name: str) -> np.ndarray:
        label = name.partition("/")[2]
        return np.array([self.index[label]] if label else list(self.index.values()))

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
    """The confusion matrix, commonest labels first. Several labels on a row are one class."""
    wanted, given = (list(map(label_text, side)) for side in (gold, predicted))
    sizes = Counter(wanted)
    labels = sorted({*wanted, *given}, key=lambda label: (-sizes[label], label))
    return Confusion(labels, Counter(zip(wanted, given, strict=True)))
