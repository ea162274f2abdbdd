from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from duibi.metrics.scorer import Scorer, ratio


class TallyScorer(Scorer):
    """Pre-training's scores. For each, a document's tally has a sum and how many it is of.

    `mlm_likelihood` is the geometric mean chance of a masked token, so 1 over the perplexity.
    Its sum is of the surprise, in nats.
    """

    @property
    def names(self) -> list[str]:
        return ["mlm_likelihood", "mlm_accuracy", "pair_accuracy", "detection_accuracy"]

    def counts(self, gold: Sequence[Any], predicted: Sequence[Any]) -> sparse.csr_array:
        return sparse.csr_array(np.array(predicted, dtype=float))

    def reduce(self, totals: np.ndarray) -> dict[str, np.ndarray]:
        surprise, *shares = np.moveaxis(ratio(totals[..., ::2], totals[..., 1::2]), -1, 0)
        likelihood = np.exp(-surprise) * (totals[..., 1] > 0)
        return dict(zip(self.names, [likelihood, *shares], strict=True))

    def columns(self, name: str) -> np.ndarray:
        return np.array([2 * self.names.index(name)])


TALLIES = TallyScorer()
