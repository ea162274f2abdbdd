"""What every LightningModule of duibi shares: the loss, and the validation and test loops."""

import logging
from collections.abc import Iterable
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor

from duibi.errors import UserError
from duibi.training.datamodule import Part, Step, TextDataModule
from duibi.training.evaluation import EvalBatch, Evaluation
from duibi.training.hardware import Hardware
from duibi.training.model import Network
from duibi.training.replay import Replay

log = logging.getLogger(__name__)


class BaseModule(pl.LightningModule):
    """Logs `train/loss`, and each summary score as `dev/NAME` or `test/NAME`."""

    def __init__(self, network: Network, hardware: Hardware) -> None:
        super().__init__()
        self.network, self.hardware = network, hardware
        self.replays: list[Replay] = []
        self.rate: float | None = None  # the highest learning rate of the last step

    @property
    def is_replayed(self) -> bool:
        """Whether its steps run as CUDA graphs that have passed their check."""
        return bool(self.replays) and all(replay.is_trusted for replay in self.replays)

    @property
    def is_stock(self) -> bool:
        """Whether its class is one of duibi's, and not a user's subclass."""
        return type(self).__module__.startswith("duibi.")

    @property
    def data(self) -> TextDataModule:
        if not isinstance(data := getattr(self.trainer, "datamodule", None), TextDataModule):
            raise UserError("This module needs the DataModule that duibi.lightning gave with it.")
        return data

    def forward(self, batch: Any) -> Any:
        with self.hardware.autocast():
            return self.network(batch)

    def loss(self, part: Part) -> Tensor:
        loss = (
            self.network.head.cost(self(part.batch), part.targets, part.batch)
            + self.network.encoder.extra_loss()
        )
        return loss * part.share

    def setup(self, stage: str) -> None:
        """Refuses a script's Trainer whose options would be at odds with the run's settings."""
        trainer, hardware = self.trainer, self.hardware
        wanted = {
            f"accelerator={hardware.device.type!r}, or change runtime.devices": (
                trainer.strategy.root_device.type == hardware.device.type
            ),
            "devices=1, and use duibi train for DDP": trainer.world_size == hardware.processes,
            "no precision, and set runtime.precision": trainer.precision == "32-true",
            "no accumulate_grad_batches, and set accumulate": trainer.accumulate_grad_batches == 1,
        }
        for advice in (advice for advice, holds in wanted.items() if not holds):
            raise UserError(f"Give the Trainer {advice}.")

    def on_fit_start(self) -> None:
        self.train()  # transformers loads its models in eval mode

    def on_train_batch_start(self, step: Step, index: int) -> None:
        # No generator's state then needs saving, and processes draw different dropout masks.
        self.hardware.seed(step.seed, step.number, self.hardware.rank)
        self.network.encoder.advance(step.number / step.total)
        if not self.network.training:  # a prediction left it so
            self.network.train()

    def log_loss(self, step: Step, loss: Tensor) -> None:
        """Logs the loss at the steps that reach a logger, since `log` is slow for every step."""
        if step.ends_epoch or step.number % getattr(self.trainer, "log_every_n_steps", 1) == 0:
            self.log("train/loss", loss, prog_bar=True)

    def on_train_end(self) -> None:
        self.zero_grad()

    def on_validation_model_zero_grad(self) -> None:
        """Keeps the gradients, whose buffer must stay at one address."""

    def on_validation_epoch_start(self) -> None:
        if self.hardware.processes > 1:  # running means, as a batch norm's, drift apart
            for buffer in filter(torch.is_floating_point, self.network.buffers()):
                buffer.copy_(self.trainer.strategy.broadcast(buffer.cpu()))
        self._start(self.data.evaluation("dev"))

    def validation_step(self, batch: EvalBatch, index: int = 0) -> Tensor | None:
        """Returns the head's outputs for each row, such as its logits."""
        return self.data.evaluation("dev").step(batch)

    def on_validation_epoch_end(self) -> None:
        self._log_scores(self.data.evaluation("dev"))

    def on_test_epoch_start(self) -> None:
        self._start(self.data.evaluation("test"))

    def test_step(self, batch: EvalBatch, index: int = 0) -> Tensor | None:
        return self.data.evaluation("test").step(batch)

    def on_test_epoch_end(self) -> None:
        self._log_scores(self.data.evaluation("test"))

    def trained_weights(self) -> list[Tensor]:
        return [weight for weight in self.parameters() if weight.requires_grad]

    def _start(self, evaluation: Evaluation) -> None:
        evaluation.model.remember(self.data.examples["train"])
        evaluation.start()

    def _log_scores(self, evaluation: Evaluation) -> None:
        if evaluation.is_whole and evaluation.examples[0].annotation is not None:
            split, scores = evaluation.split, evaluation.scores
            self.log_dict({f"{split}/{name}": scores[name] for name in scores if "/" not in name})
        elif not (evaluation.is_whole or self.trainer.sanity_checking):
            log.warning(
                "The %s split is not scored, since only a part of it was seen", evaluation.split
            )
        evaluation.end()


class RuleModule(BaseModule):
    """The module of a rule-based baseline, which has nothing to optimise."""


def matrices(weights: Iterable[Tensor]) -> list[Tensor]:
    """The weights of two or more dimensions: all but the biases and the norms' scales."""
    return [weight for weight in weights if weight.ndim > 1]
