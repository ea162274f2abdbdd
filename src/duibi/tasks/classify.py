"""A label, or several, for each text or pair of texts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy.special import logit

from duibi.data import Example, labels_of
from duibi.errors import UserError
from duibi.layers import Features, LongText
from duibi.losses import Classes, Kind
from duibi.metrics import label_scores
from duibi.tasks.labelling import OneLabel, SeveralLabels
from duibi.tasks.task import Pieces, Rows, Task

if TYPE_CHECKING:
    from torch import nn

    from duibi.tasks.head import Head

_LEAST_CHANCE = 1e-15


class Classify(Task):
    """With `long_text="windows"` each window is trained as a row with its text's label."""

    losses: tuple[Kind, ...] = ("plain", "softmax", "classes")
    needs_one_label: ClassVar[bool] = False

    def __init__(self, long_text: LongText = "head") -> None:
        self.long_text = long_text
        self.labelling: OneLabel | SeveralLabels = OneLabel([])

    @property
    def labels(self) -> list[str]:
        return self.labelling.labels

    def fit(self, examples: Sequence[Example]) -> None:
        examples = [example for example in examples if example.label is not None]
        labels = sorted({label for example in examples for label in example.labels})
        if isinstance(examples[0].label, tuple):
            if self.needs_one_label:
                raise UserError("This model takes one label on each row. Give model=bert.")
            may_be_empty = not all(example.label for example in examples)
            self.labelling = SeveralLabels(labels, [0.5] * len(labels), may_be_empty)
        else:
            self.labelling = OneLabel(labels)

    def rows(self, pieces: Pieces, features: Features, max_len: int | None) -> Rows:
        cut = features.cut(max_len, self.long_text)
        return Rows(pieces, cut, self.labelling.targets(pieces.examples)[cut.owners])

    def as_outputs(self, examples: Sequence[Example]) -> np.ndarray:
        chances = [[(e.probabilities or {})[label] for label in self.labels] for e in examples]
        inverse = logit if isinstance(self.labelling, SeveralLabels) else np.log
        return inverse(np.clip(chances, _LEAST_CHANCE, 1 - _LEAST_CHANCE)).astype(np.float32)

    def classes(self, rows: Rows) -> Classes:
        examples = [example for example in rows.pieces.examples if example.label is not None]
        counts = Counter(label for example in examples for label in example.labels)
        is_multi = isinstance(self.labelling, SeveralLabels)
        return Classes(self.labels, counts, len(examples) if is_multi else None)

    def head(self, width: int, loss: nn.Module) -> Head:
        from duibi.tasks.classifier import Classifier  # loads torch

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
