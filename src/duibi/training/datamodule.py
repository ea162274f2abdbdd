import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from duibi.data import Example
from duibi.errors import UserError
from duibi.layers import Features, Featurizer
from duibi.tasks import Task
from duibi.training.hardware import Hardware

_COVERED_PERCENT = 95


@dataclass(frozen=True)
class Corpus:
    """A dataset through one fitted featurizer. Runs of a sweep share it, so it never changes."""

    examples: Mapping[str, Sequence[Example]]
    featurizer: Featurizer
    features: Mapping[str, Features]
    seconds: float

    @classmethod
    def of(cls, examples: Mapping[str, Sequence[Example]], featurizer: Featurizer) -> Self:
        started = time.perf_counter()
        features = {"train": featurizer.fit(examples["train"])}
        features |= {s: featurizer(rows) for s, rows in examples.items() if s != "train"}
        return cls(examples, featurizer, features, time.perf_counter() - started)

    def settle_max_len(self, max_len: int | Literal["auto"] | None) -> int | None:
        shortest, longest = self.featurizer.shortest, self.featurizer.longest
        if max_len == "auto":
            lengths = self.features["train"].lengths
            covering = int(np.percentile(lengths, _COVERED_PERCENT, method="higher"))
            return min(max(covering, shortest), longest)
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


class TextDataModule(pl.LightningDataModule):
    """Each item of an epoch is one optimizer step: a list of up to `accumulate` Parts.

    With no `batch_size` the step is the whole split; with no `seed`, the rows keep their order.
    """

    def __init__(
        self,
        corpus: Corpus,
        task: Task,
        hardware: Hardware,
        max_len: int | None,
        batch_size: int | None,
        accumulate: int,
        seed: int | None,
    ) -> None:
        super().__init__()
        self.task, self.examples, self.seed = task, corpus.examples, seed
        self.rows = {
            split: task.rows(examples, corpus.features[split], max_len)
            for split, examples in corpus.examples.items()
        }
        self.batch_size = min(batch_size or len(self.rows["train"]), len(self.rows["train"]))
        self.step_size = self.batch_size * accumulate
        self.rounding = hardware.rounding(self.batch_size)

    def train_dataloader(self) -> "Epoch":
        return Epoch(self, self.trainer.current_epoch if self.trainer else 0)

    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        return batch  # a replayed step copies it straight into the graph's own inputs

    def step(self, indices: np.ndarray) -> list[Part]:
        rows = self.rows["train"]
        return [
            Part(
                rows.features.batch(part, self.rounding),
                self.task.targets(rows, part, self.batch_size),
                torch.tensor(len(part) / len(indices)),
            )
            for part in np.split(indices, range(self.batch_size, len(indices), self.batch_size))
        ]


class Epoch:
    """Its order depends on the seed and the epoch's number alone, never on a global generator."""

    def __init__(self, data: TextDataModule, number: int) -> None:
        self.data, self.order = data, np.arange(len(data.rows["train"]))
        if data.seed is not None:
            np.random.default_rng([data.seed, number]).shuffle(self.order)

    def __len__(self) -> int:
        return -(-len(self.order) // self.data.step_size)

    def __iter__(self) -> Iterator[list[Part]]:
        for start in range(0, len(self.order), self.data.step_size):
            yield self.data.step(self.order[start : start + self.data.step_size])
