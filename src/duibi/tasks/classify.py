"""A label, or several, for each text or pair of texts."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from duibi.data import Example, labels_of
from duibi.layers import Encoder, Features, LongText
from duibi.losses import NO_TARGET
from duibi.metrics import label_scores
from duibi.tasks.labelling import OneLabel, SeveralLabels
from duibi.tasks.task import Head, Rows, Task


class Classifier(Head):
    def __init__(self, width: int, classes: int, loss: nn.Module) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(width, classes) * 0.02)
        self.bias = nn.Parameter(torch.zeros(classes))
        self.loss = loss

    def forward(self, encoder: Encoder, batch: Any) -> Tensor:
        pooled = encoder.pool(batch)
        if isinstance(pooled, Tensor):
            pooled = pooled.float()
        with torch.autocast(self.weight.device.type, enabled=False):  # bf16 logits would tie
            logits: Tensor = pooled @ self.weight + self.bias  # (rows, classes)
        return logits


class Classify(Task):
    """With `long_text="windows"` each window is trained as a row with its text's label."""

    def __init__(self, long_text: LongText = "head") -> None:
        self.long_text = long_text
        self.labelling: OneLabel | SeveralLabels = OneLabel([])

    @property
    def labels(self) -> list[str]:
        return self.labelling.labels

    def fit(self, examples: Sequence[Example]) -> None:
        labels = sorted({label for example in examples for label in example.labels})
        if isinstance(examples[0].label, tuple):
            may_be_empty = not all(example.label for example in examples)
            self.labelling = SeveralLabels(labels, [0.5] * len(labels), may_be_empty)
        else:
            self.labelling = OneLabel(labels)

    def rows(self, examples: Sequence[Example], features: Features, max_len: int | None) -> Rows:
        cut = features.cut(max_len, self.long_text)
        return Rows(cut, self.labelling.targets(examples)[cut.owners])

    def targets(self, rows: Rows, indices: np.ndarray, size: int) -> Tensor:
        real = torch.from_numpy(np.asarray(rows.targets)[indices])
        return torch.cat([real, real.new_full((size - len(real), *real.shape[1:]), NO_TARGET)])

    def head(self, width: int, loss: nn.Module) -> Classifier:
        return Classifier(width, len(self.labels), loss)

    def decode(self, examples: Sequence[Example], rows: Rows, outputs: np.ndarray) -> list[Example]:
        firsts = rows.cut.owners.searchsorted(np.arange(len(examples)))
        chances = self.labelling.chances(outputs.astype(np.float64), firsts, rows.features.lengths)
        return self._decided(examples, chances)

    def tune(self, gold: Sequence[Example], predicted: list[Example]) -> list[Example]:
        if isinstance(self.labelling, OneLabel):
            return predicted
        chances = np.array([list((example.probabilities or {}).values()) for example in predicted])
        self.labelling.tune(chances, gold)
        return self._decided(predicted, chances)

    def score(self, gold: Sequence[Example], predicted: Sequence[Example]) -> dict[str, float]:
        return label_scores(labels_of(gold), labels_of(predicted), self.labels)

    def state(self) -> dict[str, Any]:
        return asdict(self.labelling)

    def restore(self, state: dict[str, Any]) -> None:
        self.labelling = SeveralLabels(**state) if "thresholds" in state else OneLabel(**state)

    def _decided(self, examples: Sequence[Example], chances: np.ndarray) -> list[Example]:
        answers = zip(examples, self.labelling.decide(chances), chances.tolist(), strict=True)
        return [
            replace(example, label=label, probabilities=dict(zip(self.labels, row, strict=True)))
            for example, label, row in answers
        ]
