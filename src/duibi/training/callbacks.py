"""What happens around the steps: curves, the watch for divergence, and keeping the best epoch."""

import math
from typing import Any, Protocol

import pytorch_lightning as pl
from torch import Tensor
from torchmetrics import MeanMetric

from duibi.data import Example
from duibi.errors import DivergedError
from duibi.training.datamodule import TextDataModule
from duibi.training.model import Model

_MOST_POINTS = 200
_BLOWN_UP = 10  # times the loss before any learning


class Observer(Protocol):
    def advance(self, step: int, steps: int) -> None: ...

    def record(self, values: dict[str, float], step: int) -> None: ...


class Curves(pl.Callback):
    """Reads the loss from the device at intervals only, and stops a run that has diverged."""

    def __init__(self, observer: Observer) -> None:
        self.observer = observer
        # Looking for NaN at each update would wait for the device, and hide what it found.
        self.interval_loss, self.epoch_loss = (MeanMetric("disable") for _ in range(2))
        self.first_loss: Tensor | None = None

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self.steps = int(trainer.estimated_stepping_batches)
        self.interval = math.ceil(self.steps / _MOST_POINTS)
        self.interval_loss.to(module.device)
        self.epoch_loss.to(module.device)
        self.observer.advance(0, self.steps)

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: pl.LightningModule, outputs: Any, *_: Any
    ) -> None:
        step, loss = trainer.global_step, outputs["loss"].float()
        self.first_loss = loss if self.first_loss is None else self.first_loss
        self.interval_loss.update(loss)
        self.epoch_loss.update(loss)
        if step % self.interval == 0 or trainer.is_last_batch:
            mean = float(self.interval_loss.compute())
            self.interval_loss.reset()
            if not math.isfinite(mean):
                raise DivergedError(f"the loss became {mean} by step {step}. Lower lr.")
            if "iterations" in outputs:  # one full-batch step holds a whole curve
                for number, value in enumerate(outputs["iterations"], 1):
                    self.observer.record({"train/loss": float(value)}, number)
            else:
                self.observer.record({"train/loss": mean, "train/lr": outputs["lr"]}, step)
        self.observer.advance(step, self.steps)

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        mean, first = float(self.epoch_loss.compute()), float(self.first_loss or 0)
        self.epoch_loss.reset()
        # Clipping and saturating gates can keep a ruined run's loss finite.
        if mean > _BLOWN_UP * max(first, 1.0):
            raise DivergedError(
                f"the loss rose from {first:.3g} to {mean:.3g} "
                f"in epoch {trainer.current_epoch + 1}. Lower lr."
            )
        self.observer.record({"epoch/train_loss": mean}, trainer.current_epoch + 1)


class BestEpoch(pl.Callback):
    """Scores each epoch on dev, and ends with the weights of the first best one."""

    def __init__(self, model: Model, data: TextDataModule, metric: str, observer: Observer) -> None:
        self.model, self.data, self.metric, self.observer = model, data, metric, observer
        self.epoch, self.score = 0, -math.inf
        self.predictions: list[Example] = []
        self.weights: dict[str, Tensor] = {}

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        gold, epoch = self.data.examples["dev"], trainer.current_epoch + 1
        predictions = self.model.predict(gold, self.data.rows["dev"])
        scores = self.model.task.score(gold, predictions)
        shown = [name for name in scores if "/" not in name or name == self.metric]
        self.observer.record({f"epoch/dev_{name}": scores[name] for name in shown}, epoch)
        if scores[self.metric] > self.score:
            self.epoch, self.score, self.predictions = epoch, scores[self.metric], predictions
            self.weights = {}  # freed before the next copy is made
            if epoch != trainer.max_epochs:
                state = self.model.network.state_dict()
                self.weights = {name: t.to("cpu", copy=True) for name, t in state.items()}

    def on_train_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if self.weights:
            self.model.network.load_state_dict(self.weights)
            self.weights = {}
