import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from duibi.data import Example, strata_of
from duibi.errors import UserError
from duibi.layers import Features, Featurizer, Rounding
from duibi.losses import POWERS
from duibi.tasks import Pieces, Rows, Task
from duibi.text import SegmentCache
from duibi.training.frozen import Computed
from duibi.training.hardware import Hardware
from duibi.training.model import Blueprint


@dataclass(frozen=True)
class Corpus:
    """A dataset through one fitted featurizer. Runs of a sweep share it."""

    examples: Mapping[str, Sequence[Example]]
    pieces: Mapping[str, Pieces]
    featurizer: Featurizer
    features: Mapping[str, Features]
    seconds: float
    row_seconds: float  # what a new row takes to featurize
    vectors: dict[object, Computed] = field(default_factory=dict)  # a frozen encoder's

    @classmethod
    def of(
        cls,
        examples: Mapping[str, Sequence[Example]],
        blueprint: Blueprint,
        memory: SegmentCache | None = None,
        like: Path | None = None,
    ) -> Self:
        """Its times are what it would take alone, whatever `memory` spares it.

        With `like`, the folder of a saved model, that one's featurizer serves as it is.
        """
        task = blueprint.restored(like)[0] if like else blueprint.task_for(blueprint.featurizer())
        memory, featurizer = memory or SegmentCache(), task.featurizer
        times, others = [memory.clock()], {s: r for s, r in examples.items() if s != "train"}
        with memory.in_use():
            pieces = {"train": task.pieces(examples["train"], is_training=True)}
            features = {"train": task.features(pieces["train"].examples, not like)}
            times.append(memory.clock())
            pieces |= {
                split: task.pieces(rows, is_training=False) for split, rows in others.items()
            }
            features |= {split: task.features(pieces[split].examples, False) for split in others}
        if pieces["train"].examples[0].text_pair is not None and not featurizer.paired:
            raise UserError(
                f"{type(featurizer).__name__} does not read pairs. Have it read Example.texts, "
                "and set its attribute paired; or join the columns with data.text=[A,B]."
            )
        ended, count = memory.clock(), max(1, sum(map(len, others.values())))
        return cls(
            examples, pieces, featurizer, features, ended - times[0], (ended - times[1]) / count
        )

    def settle_max_len(self, max_len: int | Literal["auto"] | None, task: Task) -> int | None:
        shortest, longest = self.featurizer.shortest, self.featurizer.longest - task.reserved
        if max_len == "auto":
            lengths, examples = self.features["train"].lengths, self.examples["train"]
            if isinstance(examples, list) and examples[-1].annotation is None:
                # Unlabelled rows must not give one model of a study longer texts than another.
                lengths = lengths[[example.annotation is not None for example in examples]]
            covering = self.featurizer.covering(lengths)
            return min(covering, longest, task.longest_auto)
        if max_len is not None and not shortest <= max_len <= longest:
            raise UserError(
                f"max_len={max_len} is outside what this model takes. "
                f"Give {shortest} to {longest:,} tokens, or auto."
            )
        return max_len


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
    """Serves a run's steps as one stream, so that a resumed run simply starts further along.

    With no `batch_size` a step is the whole split; with no `seed` the rows keep their order.
    Several processes share each step, so their number does not change the batches.
    """

    def __init__(
        self,
        corpus: Corpus,
        task: Task,
        hardware: Hardware,
        max_len: int | None,
        batch_size: int | None,
        accumulate: int,
        epochs: int,
        seed: int | None,
        sampling: str | None = None,
    ) -> None:
        super().__init__()
        self.task, self.examples, self.seed, self.hardware = task, corpus.examples, seed, hardware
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
        self.steps, self.steps_done = self.steps_per_epoch * epochs, 0

    def train_dataloader(self) -> Iterable[Step]:
        return _Sized(self._steps, self.steps - self.steps_done)

    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        return batch  # a replayed step copies it straight into the graph's own inputs

    def _steps(self) -> Iterator[Step]:
        for done in range(self.steps_done, self.steps):
            epoch, index = divmod(done, self.steps_per_epoch)
            if index == 0 or done == self.steps_done:
                rows = self.task.drawn(self.rows["train"], self.seed or 0, epoch)
                order = np.arange(len(rows))
                draw = np.random.default_rng([self.seed or 0, epoch])
                if self.chances is not None and not self.is_whole:
                    order = draw.choice(order, len(order), p=self.chances)
                elif self.seed is not None:
                    draw.shuffle(order)
            indices = order[index * self.step_size :][: self.step_size]
            if self.chances is not None and self.is_whole:
                parts = self._as_expected(rows, self.chances)
            else:
                parts = self._parts(rows, indices)
            ends_epoch = index + 1 == self.steps_per_epoch
            yield Step(done + 1, self.steps, epoch + 1, ends_epoch, self.seed or 0, parts)

    def _as_expected(self, rows: Rows, chances: np.ndarray) -> list[Part]:
        """A step over every row draws none, and weighs each by its chance instead."""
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
    """Of each row, in a draw. Unlabelled rows, if there are any, get half of the draws."""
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
    """Lightning reads ahead of a stream whose length it does not know."""

    stream: Callable[[], Iterator[Step]]
    length: int

    def __iter__(self) -> Iterator[Step]:
        return self.stream()

    def __len__(self) -> int:
        return self.length
