"""The two ways of labelling a text: with one class, or with any number of labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy.special import expit, softmax

from duibi.data import Example, Label
from duibi.losses import NO_TARGET

_FEWEST_POSITIVES = 10  # in dev, for a label to get a threshold of its own


@dataclass
class OneLabel:
    labels: list[str]

    def targets(self, examples: Sequence[Example]) -> np.ndarray:
        ids: dict[Label | None, int] = {label: i for i, label in enumerate(self.labels)}
        return np.array([ids.get(example.label, NO_TARGET) for example in examples])

    def chances(self, logits: np.ndarray, firsts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        return softmax(voted(logits, firsts, sizes), axis=1)

    def decide(self, chances: np.ndarray) -> list[Label]:
        return [self.labels[best] for best in chances.argmax(axis=1)]


@dataclass
class SeveralLabels:
    labels: list[str]
    thresholds: list[float]
    may_be_empty: bool  # otherwise a row always gets its likeliest label, as in training

    def targets(self, examples: Sequence[Example]) -> np.ndarray:
        ids = {label: i for i, label in enumerate(self.labels)}
        marks = np.zeros((len(examples), len(ids)), np.float32)
        for row, example in zip(marks, examples, strict=True):
            row[[ids[label] for label in example.labels if label in ids]] = 1
        marks[[example.label is None for example in examples]] = NO_TARGET
        return marks

    def chances(self, logits: np.ndarray, firsts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """A text has a label if any of its windows has."""
        return expit(np.maximum.reduceat(logits, firsts))

    def decide(self, chances: np.ndarray) -> list[Label]:
        chosen = chances >= np.array(self.thresholds)
        if not self.may_be_empty:
            empty = np.flatnonzero(~chosen.any(axis=1))
            chosen[empty, chances[empty].argmax(axis=1)] = True
        return [tuple(compress(self.labels, row)) for row in chosen.tolist()]

    def tune(self, chances: np.ndarray, gold: Sequence[Example]) -> None:
        """Each label's threshold gives its best F1; rare ones share that of the best micro-F1."""
        wanted = self.targets(gold) > 0
        shared = _best_threshold(chances.ravel(), wanted.ravel())
        self.thresholds = [
            _best_threshold(own, marks) if marks.sum() >= _FEWEST_POSITIVES else shared
            for own, marks in zip(chances.T, wanted.T, strict=True)
        ]


def voted(outputs: np.ndarray, firsts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """An example's rows begin at `firsts`. Its windows vote by their `sizes`."""
    if len(firsts) == len(outputs):
        return outputs
    weights = sizes[:, None]
    return np.add.reduceat(outputs * weights, firsts) / np.add.reduceat(weights, firsts)


def _best_threshold(chances: np.ndarray, wanted: np.ndarray) -> float:
    """Halfway between the last row to take and the first to leave."""
    if not wanted.any():
        return 0.5
    order = np.argsort(-chances, kind="stable")
    ranked = np.append(chances[order], 0.0)
    f1 = 2 * wanted[order].cumsum() / (np.arange(1, len(order) + 1) + wanted.sum())
    last = int(np.where(ranked[:-1] > ranked[1:], f1, -1).argmax())  # equal chances go together
    return float(ranked[last : last + 2].mean())
