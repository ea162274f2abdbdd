"""A number for each text or pair of texts."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from duibi.data import Example, annotations_of
from duibi.layers import Features, LongText
from duibi.losses import NO_TARGET
from duibi.metrics import VALUES
from duibi.tasks.labelling import voted
from duibi.tasks.task import Pieces, Rows, Task

if TYPE_CHECKING:
    from torch import nn

    from duibi.tasks.head import Head


class Regress(Task):
    """Regression on standardised values, so that no setting depends on their unit."""

    losses = ("values",)

    def __init__(self, long_text: LongText = "head") -> None:
        self.long_text, self.mean, self.sd = long_text, 0.0, 1.0

    def unanswered(self, example: Example) -> Example:
        return replace(example, value=math.nan)

    def fit(self, examples: Sequence[Example]) -> None:
        values = np.array([example.value for example in examples if example.value is not None])
        self.mean, self.sd = float(values.mean()), float(values.std()) or 1.0

    def rows(self, pieces: Pieces, features: Features, max_len: int | None) -> Rows:
        cut, values = features.cut(max_len, self.long_text), self.as_outputs(pieces.examples)
        return Rows(pieces, cut, np.nan_to_num(values, nan=NO_TARGET)[cut.owners])

    def as_outputs(self, examples: Sequence[Example]) -> np.ndarray:
        values = np.array([[example.value] for example in examples], float)
        return ((values - self.mean) / self.sd).astype(np.float32)

    def head(self, width: int, loss: nn.Module) -> Head:
        from duibi.tasks.classifier import Classifier  # loads torch

        return Classifier(width, 1, loss)

    def decode(self, examples: Sequence[Example], rows: Rows, outputs: np.ndarray) -> list[Example]:
        firsts = rows.cut.owners.searchsorted(np.arange(len(examples)))
        scores = voted(outputs.astype(np.float64), firsts, rows.features.lengths)[:, 0]
        values = (self.mean + self.sd * scores).tolist()
        return [replace(e, value=value) for e, value in zip(examples, values, strict=True)]

    def score(self, gold: Sequence[Example], predicted: Sequence[Example]) -> dict[str, float]:
        return VALUES.scores(annotations_of(gold), annotations_of(predicted))

    def state(self) -> dict[str, Any]:
        return {"mean": self.mean, "sd": self.sd}

    def restore(self, state: dict[str, Any]) -> None:
        self.mean, self.sd = state["mean"], state["sd"]
