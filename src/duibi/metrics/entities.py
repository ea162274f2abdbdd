from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from duibi.metrics.classification import LabelScorer
from duibi.metrics.scorer import ratio

_OVER_ALL = ("f1", "precision", "recall")


class EntityScorer(LabelScorer):
    """Entity-level scores: one is right if its start, end and type are. `f1` is over them all."""

    @property
    def names(self) -> list[str]:
        return [*_OVER_ALL, "macro_f1", *(name for name in super().names if "/" in name)]

    def counts(self, gold: Sequence[Any], predicted: Sequence[Any]) -> sparse.csr_array:
        hits = [
            set(wanted).intersection(given) for wanted, given in zip(gold, predicted, strict=True)
        ]
        types = (
            [tuple(span.label for span in row) for row in rows] for rows in (hits, predicted, gold)
        )
        return sparse.hstack(list(map(self._marks, types)), format="csr")

    def reduce(self, totals: np.ndarray) -> dict[str, np.ndarray]:
        hits, predicted, gold = (part.sum(-1) for part in np.split(totals, 3, axis=-1))
        overall = {"micro_precision": ratio(hits, predicted), "micro_recall": ratio(hits, gold)}
        return super().reduce(totals) | overall

    def pick(self, name: str, reduced: dict[str, np.ndarray]) -> np.ndarray:
        return super().pick(f"micro_{name}" if name in _OVER_ALL else name, reduced)
