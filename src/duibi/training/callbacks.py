"""What happens around the steps: curves, the watch for divergence, and keeping the best epoch."""

import math
import time
from typing import Any, Protocol

import pytorch_lightning as pl
import torch
from torch import Tensor
from torchmetrics import MeanMetric

from duibi.data import Example
from duibi.errors import DivergedError
from duibi.metrics import scale_of
from duibi.training.datamodule import Step, TextDataModule
from duibi.training.model import Model

_MOST_POINTS = 200
_READ_SECONDS = 0.5
_BLOWN_UP = 10  # times the loss before any learning


class Observer(Protocol):
    def advance(self, step: int, steps: int) -> None: ...

    def record(self, values: dict[str, float], step: int) -> None: ...


class Curves(pl.Callback):
    """Reads losses from the device only now and then, and stops a run that has diverged."""

    def __init__(self, observer: Observer, device: torch.device) -> None:
        self.observer = observer
        # The loss is already that of all processes. A look for NaN would wait for the device.
        self.mean = MeanMetric(nan_strategy="disable", sync_on_compute=False).to(device)
        self.mean.persistent(True)
        self.first_loss, self.read_at = 0.0, 0.0
        self.losses: list[Tensor] = []  # of the steps since the last point
        self.unread: list[tuple[Tensor, float, int]] = []  # each point's loss, rate and step
        self.points: list[tuple[dict[str, float], int]] = []

    def record(self, values: dict[str, float], step: int) -> None:
        self.points.append((values, step))
        self.observer.record(values, step)

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: pl.LightningModule, outputs: Any, step: Step, index: int
    ) -> None:
        self.losses.append(outputs["loss"])
        if step.number == 1:
            self.first_loss = float(outputs["loss"])
        if step.ends_epoch or step.number % math.ceil(step.total / _MOST_POINTS) == 0:
            self._close_point(outputs, step.number)
        # Processes must stop at one step, so they cannot each go by their own clock.
        is_due = trainer.world_size > 1 or time.monotonic() > self.read_at + _READ_SECONDS
        if self.unread and (is_due or step.ends_epoch):
            self._read()
        if step.ends_epoch:
            self._close_epoch(step.epoch)
        self.observer.advance(step.number, step.total)

    def state_dict(self) -> dict[str, Any]:
        kept = {name: getattr(self, name) for name in ("first_loss", "losses", "unread", "points")}
        return kept | {"mean": self.mean.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.first_loss, self.unread = state["first_loss"], state["unread"]
        self.losses = [loss.to(self.mean.device) for loss in state["losses"]]
        self.mean.load_state_dict({k: v.to(self.mean.device) for k, v in state["mean"].items()})
        for values, step in state["points"]:
            self.record(values, step)

    def _close_point(self, outputs: dict[str, Any], step: int) -> None:
        losses, self.losses = torch.stack(self.losses).float(), []
        self.mean.update(losses)
        for number, loss in enumerate(outputs.get("iterations", ()), 1):  # of a full-batch step
            self.record({"train/loss": float(loss)}, number)
        if "lr" in outputs:
            self.unread.append((losses.mean(), outputs["lr"], step))

    def _read(self) -> None:
        for loss, lr, step in self.unread:
            if not math.isfinite(mean := float(loss)):
                raise DivergedError(f"the loss became {mean} by step {step}. Lower lr.")
            self.record({"train/loss": mean, "train/lr": lr}, step)
        self.unread, self.read_at = [], time.monotonic()

    def _close_epoch(self, epoch: int) -> None:
        mean = float(self.mean.compute())
        self.mean.reset()
        # Clipping and saturating gates can keep a ruined run's loss finite.
        if not mean <= _BLOWN_UP * max(self.first_loss, 1.0):
            raise DivergedError(
                f"the loss rose from {self.first_loss:.3g} to {mean:.3g} in epoch {epoch}. "
                "Lower lr."
            )
        self.record({"epoch/train_loss": mean}, epoch)


class BestEpoch(pl.Callback):
    """Scores each epoch on dev, and ends with the weights of the first best one."""

    def __init__(self, model: Model, data: TextDataModule, metric: str, curves: Curves) -> None:
        self.model, self.data, self.metric, self.curves = model, data, metric, curves
        self.epoch, self.score = 0, -math.inf
        self.predictions: list[Example] = []
        self.weights: dict[str, Tensor] = {}

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: pl.LightningModule, outputs: Any, step: Step, index: int
    ) -> None:
        if not step.ends_epoch:
            return
        if self.model.hardware.processes > 1:  # running means, as a batch norm's, drift apart
            for buffer in filter(torch.is_floating_point, self.model.network.buffers()):
                buffer.copy_(trainer.strategy.broadcast(buffer.cpu()))
        predictions = self._predict()
        scores = self.model.task.score(self.data.examples["dev"], predictions)
        shown = [name for name in scores if "/" not in name or name == self.metric]
        self.curves.record({f"epoch/dev_{name}": scores[name] for name in shown}, step.epoch)
        if (score := scale_of(self.metric).sign * scores[self.metric]) > self.score:
            self.epoch, self.score, self.predictions = step.epoch, score, predictions
            self.weights = {}  # freed before the next copy is made
            if step.number < step.total:
                self.weights = self.model.hardware.fetch(dict(self.model.network.state_dict()))

    def settle(self) -> None:
        """After the last epoch, if there was any."""
        if self.weights:
            self.model.network.load_state_dict(self.weights)
            self.weights = {}
        # A checkpoint holds no text, and the task's thresholds are still the last epoch's.
        dev = self.data.examples["dev"]
        self.predictions = self.model.task.tune(dev, self.predictions or self._predict())

    def state_dict(self) -> dict[str, Any]:
        return {"epoch": self.epoch, "score": self.score, "weights": self.weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.epoch, self.score, self.weights = state["epoch"], state["score"], state["weights"]

    def _predict(self) -> list[Example]:
        self.model.remember(self.data.examples["train"])
        dev = self.data.examples["dev"]
        return self.model.task.tune(dev, self.model.predict(dev, self.data.rows["dev"]))
