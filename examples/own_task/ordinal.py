"""Ordinal regression: ratings such as 1 to 5 stars, whose levels have an order but no distances."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad, softplus

from duibi import UserError
from duibi.data import Example, annotations_of
from duibi.layers import Encoder, Features
from duibi.losses import NO_TARGET
from duibi.metrics import VALUES
from duibi.tasks import Head, Pieces, Rows, Task

MOST_LEVELS = 20


class CumulativeLink(Head):
    """One score for each text, and rising thresholds that cut it into levels (McCullagh 1980)."""

    def __init__(self, width: int, levels: int, loss: nn.Module) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(width, 1) * 0.02)
        self.bias = nn.Parameter(torch.zeros(1))
        self.gaps = nn.Parameter(torch.zeros(levels - 1))
        self.loss = loss

    def forward(self, encoder: Encoder, batch: Any) -> Tensor:
        """The log probability of each level, which cross-entropy takes as it takes logits."""
        score = (encoder.pool(batch) @ self.weight).to(self.bias.dtype) + self.bias  # (rows, 1)
        thresholds = softplus(self.gaps).cumsum(0)
        room = thresholds - thresholds.mean() - score  # (rows, levels - 1)
        # A level's chance is the difference of two sigmoids. As a product it keeps its precision.
        below, above, width = -softplus(-room), -softplus(room), -softplus(-self.gaps[1:])
        return pad(below, (0, 1)) + pad(above, (1, 0)) + pad(width, (1, 1))


class Ordinal(Task):
    def __init__(self) -> None:
        self.levels: list[float] = []

    def fit(self, examples: Sequence[Example]) -> None:
        self.levels = sorted({example.value for example in examples if example.value is not None})
        if len(self.levels) > MOST_LEVELS:
            raise UserError(f"The ratings have over {MOST_LEVELS} levels. Give task=regress.")

    def rows(self, pieces: Pieces, features: Features, max_len: int | None) -> Rows:
        places: dict[float | None, int] = {level: i for i, level in enumerate(self.levels)}
        targets = np.array([places.get(example.value, NO_TARGET) for example in pieces.examples])
        return Rows(pieces, features.cut(max_len), targets)

    def head(self, width: int, loss: nn.Module) -> Head:
        return CumulativeLink(width, len(self.levels), loss)

    def decode(self, examples: Sequence[Example], rows: Rows, outputs: np.ndarray) -> list[Example]:
        """Each text gets its median level, which has the least expected absolute error."""
        medians = (np.exp(outputs).cumsum(axis=1) >= 0.5).argmax(axis=1)
        return [replace(e, value=self.levels[i]) for e, i in zip(examples, medians, strict=True)]

    def unanswered(self, example: Example) -> Example:
        return replace(example, value=math.nan)

    def score(self, gold: Sequence[Example], predicted: Sequence[Example]) -> dict[str, float]:
        return VALUES.scores(annotations_of(gold), annotations_of(predicted))

    def state(self) -> dict[str, Any]:
        return {"levels": self.levels}

    def restore(self, state: dict[str, Any]) -> None:
        self.levels = state["levels"]


def within(gold: Sequence[Example], predicted: Sequence[Example], distance: float) -> np.ndarray:
    """For each row, whether its rating is off by no more than `distance`."""
    return abs(np.array(annotations_of(gold)) - annotations_of(predicted)) <= distance


def kappa(gold: Sequence[Example], predicted: Sequence[Example]) -> np.ndarray:
    """Quadratic weighted kappa: 1 less the squared error, as a share of that of shuffled ratings.

    It is no mean over rows, so each row gets the whole kappa plus its own influence on it. The mean
    of those is kappa, and it varies among resampled rows as kappa does.
    """
    x, y = np.array(annotations_of(gold)), np.array(annotations_of(predicted))
    if not (by_chance := x.var() + y.var() + (x.mean() - y.mean()) ** 2):
        return np.ones(len(x))
    errors = (x - y) ** 2
    shuffled = (x - y.mean()) ** 2 + (y - x.mean()) ** 2 - (x.mean() - y.mean()) ** 2
    share = errors.mean() / by_chance
    return 1 - share - (errors - share * shuffled) / by_chance
