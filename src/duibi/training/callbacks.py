"""The callbacks of every run: its curves, the watch for divergence, and its best epoch."""

import math
import time
from typing import Any, Protocol, cast

import pytorch_lightning as pl
import torch
from torch import Tensor
from torchmetrics import MeanMetric

from duibi.data import Example
from duibi.errors import DivergedError, UserError
from duibi.metrics import scale_of
from duibi.training.base_module import BaseModule
from duibi.training.datamodule import Step, TextDataModule

_MOST_POINTS = 200
_READ_SECONDS = 0.5
_BLOWN_UP = 10  # times the loss before any learning


class Observer(Protocol):
    def advance(self, step: int, steps: int) -> None: ...

    def record(self, values: dict[str, float], step: int) -> None: ...


class Curves(pl.Callback):
    """Records the loss and the learning rate, and stops a run that has diverged."""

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
        if (loss := outputs.get("loss")) is None:  # a subclass may skip a step
            loss = torch.zeros((), device=module.device)
        self.losses.append(loss)
        if step.number == 1:
            self.first_loss = float(loss)
        if step.ends_epoch or step.number % math.ceil(step.total / _MOST_POINTS) == 0:
            self._close_point(outputs, cast(BaseModule, module).rate, step.number)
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

    def _close_point(self, outputs: dict[str, Any], rate: float | None, step: int) -> None:
        losses, self.losses = torch.stack(self.losses).float(), []
        self.mean.update(losses)
        for number, loss in enumerate(outputs.get("iterations", ()), 1):  # of a full-batch step
            self.record({"train/loss": float(loss)}, number)
        if rate is not None:
            self.unread.append((losses.mean(), rate, step))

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


class CurveLogger(pl.loggers.Logger):
    """Adds what a module or a callback gives `self.log` to the curves, and so to MLflow."""

    name = version = ""

    def __init__(self, curves: Curves, data: TextDataModule) -> None:
        super().__init__()
        self.curves, self.data = curves, data

    def log_metrics(self, metrics: dict[str, float], step: int | None = None) -> None:
        drawn = {"epoch", "train/loss"}  # these and the scores are recorded elsewhere
        for split, evaluation in self.data.evaluations.items():
            drawn.update(f"{split}/{name}" for name in vars(evaluation).get("scores", ()))
        if values := {name: float(metrics[name]) for name in metrics.keys() - drawn}:
            self.curves.record(values, (step or 0) + 1)

    def log_hyperparams(self, *args: Any, **kwargs: Any) -> None:
        """Does nothing, since the run's settings are logged already."""


class BestEpoch(pl.Callback):
    """Keeps the weights that scored best on dev, and ends with them. Of equals it keeps the first.

    It comes before the other callbacks, since one may swap the weights back after validation.
    """

    def __init__(self, data: TextDataModule, metric: str, curves: Curves, is_alone: bool) -> None:
        """`is_alone` promises that nothing else changes the weights after the last validation."""
        self.data, self.model, self.metric = data, data.model, metric
        self.curves, self.is_alone = curves, is_alone
        self.epoch, self.score = 0, -math.inf
        self.predictions: list[Example] = []
        self.weights: dict[str, Tensor] = {}

    def on_validation_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if not (dev := self.data.evaluation("dev")).is_whole:
            raise UserError(f"{type(module).__name__}.validation_step must call its parent's.")
        scores, epoch = dev.scores, trainer.current_epoch + 1
        shown = [name for name in scores if "/" not in name or name == self.metric]
        self.curves.record({f"epoch/dev_{name}": scores[name] for name in shown}, epoch)
        if "/" in self.metric:  # the module logs no score of a single class
            module.log(f"dev/{self.metric}", scores[self.metric])
        if (score := scale_of(self.metric).sign * scores[self.metric]) > self.score:
            self.epoch, self.score, self.predictions = epoch, score, dev.predictions
            self.weights = {}  # freed before the next copy is made
            if trainer.global_step < self.data.steps or not self.is_alone:
                self.weights = self.model.hardware.fetch(dict(self.model.network.state_dict()))

    def restore(self) -> None:
        """Puts the best weights back, after the last epoch if there was any."""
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
