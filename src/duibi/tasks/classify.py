"""One label for each text."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn

from duibi.data import Example, labels_of
from duibi.layers import Encoder, Features
from duibi.losses import NO_TARGET
from duibi.metrics import label_scores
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
    def __init__(self) -> None:
        self.labels: list[str] = []

    def fit(self, examples: Sequence[Example]) -> None:
        self.labels = sorted(set(labels_of(examples)))

    def rows(self, examples: Sequence[Example], features: Features, max_len: int | None) -> Rows:
        ids: dict[str | None, int] = {label: i for i, label in enumerate(self.labels)}
        targets = np.array([ids.get(example.label, NO_TARGET) for example in examples])
        cut = features.cut(max_len)
        return Rows(cut, targets, truncated=int((cut.lengths < features.lengths).sum()))

    def targets(self, rows: Rows, indices: np.ndarray, size: int) -> Tensor:
        targets = torch.full((size,), NO_TARGET)
        targets[: len(indices)] = torch.from_numpy(np.asarray(rows.targets)[indices])
        return targets

    def head(self, width: int, loss: nn.Module) -> Classifier:
        return Classifier(width, len(self.labels), loss)

    def decode(self, examples: Sequence[Example], outputs: Sequence[np.ndarray]) -> list[Example]:
        probabilities = softmax(np.array(outputs, dtype=np.float64), axis=1)
        return [
            replace(
                example,
                label=self.labels[row.argmax()],
                probabilities=dict(zip(self.labels, row.tolist(), strict=True)),
            )
            for example, row in zip(examples, probabilities, strict=True)
        ]

    def score(self, gold: Sequence[Example], predicted: Sequence[Example]) -> dict[str, float]:
        return label_scores(labels_of(gold), labels_of(predicted), self.labels)

    def state(self) -> dict[str, Any]:
        return {"labels": self.labels}

    def restore(self, state: dict[str, Any]) -> None:
        self.labels = state["labels"]
