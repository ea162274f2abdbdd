"""What happens around the steps: curves, the watch for divergence, and keeping the best epoch."""

import math
from typing import Any, Protocol

import pytorch_lightning as pl
import torch
from torch import Tensor
from torchmetrics import MeanMetric

from duibi.data import Example
from duibi.errors import DivergedError
from duibi.training.datamodule import Step, TextDataModule
from duibi.training.model import Model

_MOST_POINTS = 200
_BLOWN_UP = 10  # times the loss before any learning


class Observer(Protocol):
    def advance(self, step: int, steps: int) -> None: ...

    def record(self, values: dict[str, float], step: int) -> None: ...


class Curves(pl.Callback):
    """Reads the loss from the device at intervals only, and stops a run that has diverged."""

    def __init__(self, observer: Observer, device: torch.device) -> None:
        self.observer = observer
        # The loss is already that of all processes. A look for NaN would wait for the device.
        self.means = {
            span: MeanMetric(nan_strategy="disable", sync_on_compute=False).to(device)
            for span in ("interval", "epoch")
        }
        for mean in self.means.values():
            mean.persistent(True)
        self.first_loss = 0.0
        self.points: list[tuple[dict[str, float], int]] = []

    def record(self, values: dict[str, float], step: int) -> None:
        self.points.append((values, step))
        self.observer.record(values, step)

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: pl.LightningModule, outputs: Any, step: Step, index: int
    ) -> None:
        for mean in self.means.values():
            mean.update(outputs["loss"].float())
        if step.number == 1:
            self.first_loss = float(outputs["loss"])
        if step.ends_epoch or step.number % math.ceil(step.total / _MOST_POINTS) == 0:
            self._close_interval(outputs, step.number)
        if step.ends_epoch:
            self._close_epoch(step.epoch)
        self.observer.advance(step.number, step.total)

    def state_dict(self) -> dict[str, Any]:
        means = {span: mean.state_dict() for span, mean in self.means.items()}
        return {"means": means, "first_loss": self.first_loss, "points": self.points}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.first_loss = state["first_loss"]
        for span, mean in self.means.items():
            mean.load_state_dict({k: v.to(mean.device) for k, v in state["means"][span].items()})
        for values, step in state["points"]:
            self.record(values, step)

    def _take(self, span: str) -> float:
        mean = float(self.means[span].compute())
        self.means[span].reset()
        return mean

    def _close_interval(self, outputs: dict[str, Any], step: int) -> None:
        if not math.isfinite(mean := self._take("interval")):
            raise DivergedError(f"the loss became {mean} by step {step}. Lower lr.")
        if "iterations" in outputs:  # one full-batch step holds a whole curve
            for number, loss in enumerate(outputs["iterations"], 1):
                self.record({"train/loss": float(loss)}, number)
        else:
            self.record({"train/loss": mean, "train/lr": outputs["lr"]}, step)

    def _close_epoch(self, epoch: int) -> None:
        # Clipping and saturating gates can keep a ruined run's loss finite.
        if (mean := self._take("epoch")) > _BLOWN_UP * max(self.first_loss, 1.0):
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
        if scores[self.metric] > self.score:
            self.epoch, self.score, self.predictions = step.epoch, scores[self.metric], predictions
            self.weights = {}  # freed before the next copy is made
            if step.number < step.total:
                state = self.model.network.state_dict()
                self.weights = {name: t.to("cpu", copy=True) for name, t in state.items()}

    def on_train_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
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
        dev = self.data.examples["dev"]
        return self.model.task.tune(dev, self.model.predict(dev, self.data.rows["dev"]))
