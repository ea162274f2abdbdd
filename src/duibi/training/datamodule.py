"""The LightningDataModule, and the steps that it serves."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from duibi.data import strata_of
from duibi.layers import Rounding
from duibi.losses import POWERS
from duibi.tasks import Rows
from duibi.training.corpus import Corpus
from duibi.training.evaluation import Evaluation
from duibi.training.model import Model

_UNSET_EPOCHS = (None, -1, 1000)  # the last is what Lightning puts in place of None


class Part(NamedTuple):
    """One batch of an optimizer step, and its share of that step's rows."""

    batch: Any
    targets: Tensor
    share: Tensor


class Step(NamedTuple):
    """One optimizer step. Its rows and its randomness follow from the seed and its number alone."""

    number: int  # from 1
    total: int
    epoch: int  # from 1
    ends_epoch: bool
    seed: int
    parts: list[Part]


class TextDataModule(pl.LightningDataModule):
    """Serves each epoch's optimizer steps, and the dev and test rows in batches.

    With no `batch_size` a step is the whole split; with no `seed` the rows keep their order.
    Several processes share each step, so their number does not change the batches.
    """

    def __init__(
        self,
        corpus: Corpus,
        model: Model,
        batch_size: int | None,
        accumulate: int,
        epochs: int,
        seed: int | None,
        sampling: str | None = None,
    ) -> None:
        super().__init__()
        task, hardware, max_len = model.task, model.hardware, model.max_len
        self.model, self.task, self.hardware = model, task, hardware
        self.examples, self.epochs, self.seed = corpus.examples, epochs, seed
        self.evaluations: dict[str, Evaluation] = {}  # by split
        self.rows = {
            split: task.rows(pieces, corpus.features[split], max_len)
            for split, pieces in corpus.pieces.items()
        }
        task.check(self.rows["train"])
        size, self.is_whole = len(self.rows["train"]), batch_size is None
        self.chances = _chances(self.rows["train"], POWERS[sampling]) if sampling else None
        batch_size = min(batch_size or size, size)
        self.step_size = batch_size * accumulate
        self.part_size = math.ceil(batch_size / hardware.processes)
        self.rounding = hardware.rounding(self.part_size, self.rows["train"].features.lengths)
        self.steps_per_epoch = math.ceil(size / self.step_size)

    @property
    def steps(self) -> int:
        return self.steps_per_epoch * self.epochs

    def setup(self, stage: str) -> None:
        """Takes the epochs from the Trainer if it was given any, and else gives it its own."""
        if stage == "fit" and self.trainer:
            if (given := self.trainer.max_epochs) not in _UNSET_EPOCHS:
                self.epochs = given or 0
            elif self.trainer.max_steps > 0:
                self.epochs = math.ceil(self.trainer.max_steps / self.steps_per_epoch)
            self.trainer.fit_loop.max_epochs = self.epochs

    def train_dataloader(self) -> Iterable[Step]:
        return _Sized(self._rest_of_epoch, self.steps_per_epoch)

    def val_dataloader(self) -> Evaluation:
        return self.evaluation("dev")

    def test_dataloader(self) -> Evaluation:
        return self.evaluation("test")

    def evaluation(self, split: str) -> Evaluation:
        if split not in self.evaluations:
            rows = self.examples[split], self.rows[split]
            self.evaluations[split] = Evaluation(self.model, split, *rows)
        return self.evaluations[split]

    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        return batch  # a replayed step copies it straight into the graph's own inputs

    def steps_of(self, epoch: int, first: int = 0) -> Iterator[Step]:
        """The steps of an epoch, from the one at `first`. Both numbers count from 0."""
        rows = self.task.drawn(self.rows["train"], self.seed or 0, epoch)
        order, draw = np.arange(len(rows)), np.random.default_rng([self.seed or 0, epoch])
        if self.chances is not None and not self.is_whole:
            order = draw.choice(order, len(order), p=self.chances)
        elif self.seed is not None:
            draw.shuffle(order)
        for index in range(first, self.steps_per_epoch):
            if self.chances is not None and self.is_whole:
                parts = self._as_expected(rows, self.chances)
            else:
                parts = self._parts(rows, order[index * self.step_size :][: self.step_size])
            number, ends_epoch = (
                epoch * self.steps_per_epoch + index + 1,
                index + 1 == self.steps_per_epoch,
            )
            yield Step(number, self.steps, epoch + 1, ends_epoch, self.seed or 0, parts)

    def _rest_of_epoch(self) -> Iterator[Step]:
        """The steps left in the Trainer's epoch, read lazily since a checkpoint may move it."""
        if self.trainer is None:
            yield from self.steps_of(0)
        else:
            yield from self.steps_of(
                self.trainer.current_epoch, self.trainer.fit_loop.batch_idx + 1
            )

    def _as_expected(self, rows: Rows, chances: np.ndarray) -> list[Part]:
        """A full-batch step in which each row is weighted by its chance of being sampled."""
        groups = (np.flatnonzero(chances == chance) for chance in np.unique(chances))
        return [
            Part(
                *self.task.batch(rows, own, Rounding(len(own))),
                torch.tensor(chances[own].sum(), dtype=self.hardware.weight_type),
            )
            for own in groups
        ]

    def _parts(self, rows: Rows, indices: np.ndarray) -> list[Part]:
        size, ours = self.part_size, indices[self.hardware.rank :: self.hardware.processes]
        return [
            Part(
                *self.task.batch(rows, part, self.rounding),
                torch.tensor(len(part) / len(indices)),
            )
            for part in (ours[start : start + size] for start in range(0, len(ours), size))
        ]


def _chances(rows: Rows, power: float) -> np.ndarray:
    """Each row's chance of being sampled. Unlabelled rows, if any, get half of the draws."""
    examples = rows.pieces.examples
    is_labelled = np.array([example.label is not None for example in examples])[rows.cut.owners]
    strata = np.array(strata_of(examples))[rows.cut.owners][is_labelled]
    _, classes, sizes = np.unique(strata, return_inverse=True, return_counts=True)
    weights = sizes[classes] ** -power
    chances = np.full(len(rows), weights.sum() / max((~is_labelled).sum(), 1))
    chances[is_labelled] = weights
    return chances / chances.sum()


@dataclass(frozen=True)
class _Sized:
    """An iterable with a length, without which Lightning would read a step ahead."""

    stream: Callable[[], Iterator[Step]]
    length: int

    def __iter__(self) -> Iterator[Step]:
        return self.stream()

    def __len__(self) -> int:
        return self.length
