"""Temperature scaling (Guo et al. 2017), and the confidence below which a model should abstain."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel
from pydantic_core import from_json
from scipy.special import log_softmax, softmax

from duibi.data import Example
from duibi.errors import UserError

log = logging.getLogger(__name__)

_LEAST_CHANCE = 1e-300
_MARGIN = 0.5  # standard errors
_ABSENT = -1e9  # the log chance of an option that a row lacks


@dataclass(frozen=True)
class Chances:
    """A run's saved predictions, where each is one class or option."""

    logs: np.ndarray  # (rows, classes)
    gold: np.ndarray  # a column of `logs`, or -1 for a class that the model lacks
    in_train: np.ndarray

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                rows = [_row(from_json(line)) for line in file]
            logs, gold, in_train = zip(*rows, strict=True)
        except (OSError, ValueError, LookupError) as error:
            raise UserError(f"{path} is damaged. Delete its run, and train it again.") from error
        return cls._padded(logs, gold, in_train)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        rows = (
            row for part in parts for row in zip(part.logs, part.gold, part.in_train, strict=True)
        )
        return cls._padded(*zip(*rows, strict=True))

    @classmethod
    def _padded(cls, logs: Sequence[Any], gold: Sequence[int], in_train: Sequence[bool]) -> Self:
        padded = np.full((len(logs), max(map(len, logs))), _ABSENT)
        for row, own in zip(padded, logs, strict=True):
            row[: len(own)] = own
        return cls(padded, np.array(gold), np.array(in_train))

    def subset(self, rows: np.ndarray) -> Self:
        return type(self)(self.logs[rows], self.gold[rows], self.in_train[rows])

    def curve(self, temperature: float = 1.0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each confidence, from the highest; the share of rows that reach it; their accuracy."""
        confidences = softmax(self.logs / temperature, axis=1).max(axis=1)
        negated, places, sizes = np.unique(-confidences, return_inverse=True, return_counts=True)
        right = np.bincount(places, self.logs.argmax(axis=1) == self.gold).cumsum()
        return -negated, sizes.cumsum() / len(places), right / sizes.cumsum()


class Calibration(BaseModel):
    """A model's temperature and its accuracy at each confidence, from dev. It holds no text."""

    temperature: float
    rows: int
    steps: list[tuple[float, float, float]]  # of the curve; each is more accurate than the next

    @classmethod
    def fit(cls, dev: Chances) -> Self:
        """Fits to dev, without its rows that are also in train, which would promise too much."""
        dev = dev if dev.in_train.all() else dev.subset(~dev.in_train)
        temperature, rows = _temperature(dev.subset(dev.gold >= 0)), len(dev.gold)
        confidences, covered, accuracies = dev.curve(temperature)
        confidences[-1] = 0  # where all of dev is answered, all is
        # Laplace's rule, less a margin, since the lowest threshold that passes is a lucky one.
        expected = (accuracies * covered * rows + 1) / (covered * rows + 2)
        expected -= _MARGIN * np.sqrt(expected * (1 - expected) / (covered * rows + 2))
        best_from = np.maximum.accumulate(expected[::-1])[::-1]
        steps = np.stack([confidences, covered, expected], axis=1)
        kept = steps[expected > np.append(best_from[1:], 0)]
        return cls(temperature=temperature, rows=rows, steps=kept.tolist())

    def threshold(self, accuracy: float) -> tuple[float, float]:
        """The lowest confidence that gives this accuracy, and the share of dev that it answers."""
        if not 0 < accuracy < 1:
            raise UserError(f"--accuracy {accuracy:g} is not between 0 and 1. For 97%, give 0.97.")
        if not (enough := [step for step in self.steps if step[2] >= accuracy]):
            raise UserError(
                f"--accuracy {accuracy:g} is more than this model's {self.rows:,} dev rows can "
                f"promise. Give {int(self.steps[0][2] * 1000) / 1000} or less."
            )
        confidence, coverage, _ = enough[-1]
        error = 2 * math.sqrt(accuracy * (1 - accuracy) / (coverage * self.rows))
        log.info(
            "It answers %.1f%% of the %s dev rows, which settle its accuracy to within %.1f points",
            *(100 * coverage, f"{self.rows:,}", 100 * error),
        )
        return confidence, coverage

    def apply(self, predicted: Example, threshold: float) -> Example:
        if not (given := predicted.probabilities):
            return predicted
        chances = softmax(_logs(list(given.values())) / self.temperature)
        predicted = replace(
            predicted, probabilities=dict(zip(given, chances.tolist(), strict=True))
        )
        if chances.max() >= threshold:
            return predicted
        return replace(predicted, label=None, answers=predicted.answers and (), abstained=True)


def _row(row: dict[str, Any]) -> tuple[np.ndarray, int, bool]:
    names, gold = list(row.get("probabilities") or ()), row["gold"]
    if not names or isinstance(row.get("label"), list):
        raise UserError(
            "Only a model that picks one class or one option can be calibrated, or abstain."
        )
    gold = gold[0] if isinstance(gold, list) else gold
    place = names.index(gold) if gold in names else -1
    return _logs(list(row["probabilities"].values())), place, row.get("in_train", False)


def _logs(chances: Sequence[float]) -> np.ndarray:
    return np.log(np.maximum(chances, _LEAST_CHANCE))


def _temperature(dev: Chances) -> float:
    """The temperature that fits dev best, with one wrong row added so that none is certain."""
    from scipy.optimize import minimize_scalar  # slow to import, and no other command needs it

    if not len(dev.gold):
        return 1.0
    is_open = dev.logs > _ABSENT

    def surprise(power: float) -> float:
        logs = log_softmax(dev.logs / 10**power, axis=1)
        return -logs[np.arange(len(logs)), dev.gold].sum() - logs[is_open].mean()

    return float(10 ** minimize_scalar(surprise, bounds=(-2, 2), method="bounded").x)
