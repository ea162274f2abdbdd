from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from duibi.data import Example
from duibi.errors import UserError
from duibi.layers import Cut, Features, Featurizer, LongText
from duibi.losses import Classes, Kind

if TYPE_CHECKING:
    from torch import Tensor, nn

    from duibi.layers import Rounding
    from duibi.tasks.head import Head


# From the gold and the predicted examples, a number for each row. Their mean is the score.
type RowMetric = Callable[[Sequence[Example], Sequence[Example]], Sequence[float] | np.ndarray]


class Pieces(NamedTuple):
    """What a featurizer reads of some examples: each one, or each of its options or passages."""

    examples: Sequence[Example]
    owners: np.ndarray  # the example that each came from, in order


@dataclass(frozen=True)
class Rows:
    """What a model sees of some pieces. One piece may give several rows.

    A training batch is a draw from `targets`, each of which stands for a row or for several.
    """

    pieces: Pieces
    cut: Cut
    targets: Sequence[Any] | np.ndarray

    @property
    def features(self) -> Any:
        return self.cut.features

    def by_example(self) -> list[np.ndarray]:
        """The rows of each example."""
        owners = self.pieces.owners[self.cut.owners]
        return np.split(np.arange(len(owners)), np.flatnonzero(np.diff(owners)) + 1)

    def __len__(self) -> int:
        return len(self.targets)


class Task(ABC):
    """A task's targets, head and decoding. It holds no weights, and its state is plain data."""

    needs_offsets: ClassVar[bool] = False
    longest_auto: ClassVar[int] = 1_000_000  # the most that max_len=auto may come to
    writes: ClassVar[bool] = False
    losses: tuple[Kind, ...] = ("plain", "softmax")  # the kinds that suit it
    reserved = 0  # of the model's positions, for what is written after the text
    featurizer: Featurizer  # given before anything is asked of the task
    metrics: Mapping[str, RowMetric] = MappingProxyType({})  # likewise: those of task.metrics

    def baseline(self) -> Task:
        """The same task, answered by a rule of thumb."""
        raise UserError("This task has no model=baseline. Give model=tfidf_lr.")

    def accept(self, example: Example, is_paired: bool) -> Example:
        """A new example to predict on. `is_paired` is how the featurizer was fitted."""
        if (example.text_pair is not None) != is_paired:
            raise UserError(
                "This model takes pairs. Give each --text a --text-pair; in Python, tuples."
                if is_paired
                else "This model takes single texts, and was given pairs."
            )
        return example

    def unanswered(self, example: Example) -> Example:
        """The prediction for a blank text."""
        return example

    def pieces(self, examples: Sequence[Example], is_training: bool) -> Pieces:
        """Makes the texts that the featurizer reads. It runs before `fit`, once for a sweep."""
        return Pieces(examples, np.arange(len(examples)))

    def features(self, examples: Sequence[Example], is_training: bool) -> Features:
        """Featurizes the pieces' examples. The training ones come first, and fit the featurizer."""
        return self.featurizer.fit(examples) if is_training else self.featurizer(examples)

    def fit(self, examples: Sequence[Example]) -> None:
        """Learns what it needs from the training examples, such as their labels."""

    @abstractmethod
    def rows(self, pieces: Pieces, features: Features, max_len: int | None) -> Rows:
        """Cuts each piece's features to `max_len`, or into windows, and adds the targets."""

    def check(self, rows: Rows) -> None:
        """Raises if these training rows will not do."""

    def check_loss(self, loss: nn.Module) -> None:
        """Raises if one of duibi's losses does not suit this task."""
        if (kind := getattr(loss, "kind", self.losses[0])) in self.losses:
            return
        advice = {
            "values": "task=regress takes loss=squared, absolute or huber.",
            "plain": "A CRF has a loss of its own. Remove it, or give task.head=softmax or span.",
            "softmax": "Class weights and dice need classes, as in task=classify or task=tag.",
        }
        hint = advice.get(self.losses[-1]) if kind != "values" else "It is for task=regress."
        raise UserError(f"The loss {type(loss).__name__} does not suit this task. {hint}")

    def as_outputs(self, examples: Sequence[Example]) -> np.ndarray:
        """What the head would give for these predictions, for a student to learn."""
        raise UserError(f"{type(self).__name__} has no as_outputs, so it takes no teacher.")

    def classes(self, rows: Rows) -> Classes:
        """The class of each training target, for a loss with class weights."""
        raise NotImplementedError

    def support(self, examples: Sequence[Example]) -> Sequence[Example]:
        """Those of these labelled examples that the head must remember in order to predict."""
        return ()

    def drawn(self, rows: Rows, seed: int, epoch: int) -> Rows:
        """The training rows for one epoch, where they change."""
        return rows

    def batch(self, rows: Rows, indices: np.ndarray, rounding: Rounding) -> tuple[Any, Tensor]:
        """A training batch for these of `rows.targets`, and its targets."""
        from duibi.tasks.head import filled  # loads torch

        targets = filled(np.asarray(rows.targets)[indices], rounding.rows)
        return rows.features.batch(indices, rounding), targets

    @abstractmethod
    def head(self, width: int, loss: nn.Module) -> Head: ...

    @abstractmethod
    def decode(self, examples: Sequence[Example], rows: Rows, outputs: np.ndarray) -> list[Example]:
        """Predictions from the head's output for each row."""

    def tune(self, gold: Sequence[Example], predicted: list[Example]) -> list[Example]:
        """Fits to dev whatever decoding leaves open, and gives dev's predictions with that."""
        return predicted

    @abstractmethod
    def score(self, gold: Sequence[Example], predicted: Sequence[Example]) -> dict[str, float]: ...

    def row_scores(
        self, gold: Sequence[Example], predicted: Sequence[Example]
    ) -> dict[str, np.ndarray]:
        """Each row's number, for each of the user's own metrics."""
        found = {name: np.array(of(gold, predicted), float) for name, of in self.metrics.items()}
        for name, scores in found.items():
            if scores.shape != (len(gold),) or not np.isfinite(scores).all():
                raise UserError(f"task.metrics.{name} must give one finite number for each row.")
        return found

    def all_scores(self, gold: Sequence[Example], predicted: Sequence[Example]) -> dict[str, float]:
        """Those of `score`, and the user's own."""
        own = {name: float(each.mean()) for name, each in self.row_scores(gold, predicted).items()}
        return self.score(gold, predicted) | own

    def export(self, encoder: Any, head: Any, folder: Path) -> None:
        """Makes `folder`, if the run leaves an encoder for others to start from."""

    def state(self) -> dict[str, Any]:
        return {}

    def restore(self, state: dict[str, Any]) -> None:
        """Restores the state that `state` returned."""


def without_windows(long_text: LongText | None, what: str) -> LongText:
    if long_text == "windows":
        raise UserError(f"{what} has no windows. Give long_text=head or head_tail.")
    return long_text or "head"
