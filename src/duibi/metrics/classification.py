from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

OVERALL = ("accuracy", "macro_f1", "weighted_f1")
PER_CLASS = ("precision", "recall", "f1")


class Confusion(NamedTuple):
    labels: list[str]
    counts: Counter[tuple[str, str]]  # by (gold, predicted)


def score_names(labels: Sequence[str]) -> list[str]:
    return [*OVERALL, *(f"{name}/{label}" for label in labels for name in PER_CLASS)]


def row_counts(gold: np.ndarray, predicted: np.ndarray, classes: int) -> sparse.csr_array:
    """(rows, 3 * classes): each row's hit, prediction and gold label, marked at their class."""
    columns = np.stack([gold, classes + predicted, 2 * classes + gold], axis=1)
    values = np.ones(columns.shape)
    values[:, 0] = gold == predicted
    starts = 3 * np.arange(len(gold) + 1)
    return sparse.csr_array((values.ravel(), columns.ravel(), starts), (len(gold), 3 * classes))


def reduce_counts(totals: np.ndarray) -> dict[str, np.ndarray]:
    """Scores from summed counts, (..., 3 * classes). Per-class scores keep a last axis."""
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
    }


def label_scores(
    gold: Sequence[str], predicted: Sequence[str], labels: Sequence[str]
) -> dict[str, float]:
    """Every score in `score_names`, for `labels` and any further gold ones."""
    index = {label: i for i, label in enumerate(sorted({*labels, *gold}))}
    gold_ids, predicted_ids = (np.array([index[x] for x in side]) for side in (gold, predicted))
    scores = reduce_counts(row_counts(gold_ids, predicted_ids, len(index)).sum(axis=0))
    return {name: float(scores[name]) for name in OVERALL} | {
        f"{name}/{label}": float(scores[name][i])
        for label, i in index.items()
        for name in PER_CLASS
    }


def confusion(gold: Sequence[str], predicted: Sequence[str]) -> Confusion:
    """Labels come commonest first."""
    sizes = Counter(gold)
    labels = sorted({*gold, *predicted}, key=lambda label: (-sizes[label], label))
    return Confusion(labels, Counter(zip(gold, predicted, strict=True)))


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom == 0, 1, bottom)
